//! Finds the files that a compiler's messages name, and the places in them. It blocks.

use crate::{limits, project::Mirror};
use rmproxy_adapters::compilers::{Message, true_column};
use rmproxy_protocol::{Diagnostic, build::BuildDiagnostic};
use std::{
    cell::LazyCell,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

/// Where a build ran.
pub(super) struct Folders {
    pub cwd: PathBuf,
    /// Those that its commands change to, from `cwd`.
    pub entered: Vec<String>,
}

/// Returns the messages that have a place, and the others.
pub(super) fn locate(
    messages: Vec<Message>,
    Folders { cwd, entered }: &Folders,
    mirror: Option<&Mirror>,
) -> (Vec<BuildDiagnostic>, Vec<Diagnostic>) {
    let known = LazyCell::new(|| mirror.and_then(|mirror| mirror.known_paths().ok()).unwrap_or_default());
    // A script or a recipe can change the folder without a word.
    let by_their_end = |path: &str| -> Vec<PathBuf> {
        let alike = known.iter().filter(|known| Path::new(known).ends_with(path.trim_start_matches(['.', '/'])));
        alike.filter_map(|known| Some(mirror?.root.join(known))).take(limits::BUILD_NAMESAKES).collect()
    };
    let (mut located, mut unplaced) = (Vec::new(), Vec::new());
    for message in messages {
        let named = &message.diagnostic.path;
        let folders = message.folders.iter().chain(entered).map(|folder| cwd.join(folder)).chain([cwd.clone()]);
        let likely: Vec<_> = folders.map(|folder| folder.join(named)).filter(|path| path.is_file()).collect();
        let file = likely.iter().find(|path| fits(path, &message)).cloned().or_else(|| {
            let alike = if named.is_empty() { Vec::new() } else { by_their_end(named) };
            let only = alike.first().filter(|_| alike.len() == 1);
            let fitting = alike.iter().find(|path| message.has_evidence() && fits(path, &message));
            fitting.or(likely.first()).or(only).cloned()
        });
        // A header's mistake is reported for each file that includes it.
        match file {
            Some(file) => add_once(&mut located, place_in(&file, message, mirror)),
            None if named.is_empty() || message.symbol.is_some() => {
                let found = Diagnostic::error("build_failed", message.diagnostic.message);
                add_once(&mut unplaced, Diagnostic { field: Some("build".into()), ..found });
            }
            None => add_once(&mut located, message.diagnostic),
        }
    }
    (located, unplaced)
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn lines(path: &Path) -> impl Iterator<Item = String> + use<> {
    let reader = File::open(path).ok().map(|file| BufReader::new(file.take(limits::BUILD_SOURCE_BYTES)));
    let lines = reader.into_iter().flat_map(|reader| reader.split(b'\n').map_while(Result::ok));
    lines.map(|line| String::from_utf8_lossy(&line).into_owned())
}

fn source_line(path: &Path, line: u32) -> Option<String> {
    lines(path).nth(line.checked_sub(1)? as usize)
}

/// The line and column of a name that the linker gave. Its last use is more likely a call than a declaration.
fn last_use(path: &Path, symbol: &str) -> Option<(u32, u32)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let column = |text: &str| {
        let is_whole = |at: &usize| !text[..*at].ends_with(is_word) && !text[at + symbol.len()..].starts_with(is_word);
        let at = text.match_indices(symbol).map(|(at, _)| at).find(is_whole)?;
        u32::try_from(text[..at].chars().count() + 1).ok()
    };
    (1..).zip(lines(path)).filter_map(|(line, text)| Some((line, column(&text)?))).last()
}

/// Whether nothing in the message speaks against this file.
fn fits(path: &Path, message: &Message) -> bool {
    match (&message.quote, &message.symbol) {
        (Some(quote), _) => source_line(path, message.diagnostic.line).is_some_and(|source| quote.is_of(&source)),
        (_, Some(symbol)) => last_use(path, symbol).is_some(),
        _ => true,
    }
}

fn place_in(file: &Path, message: Message, mirror: Option<&Mirror>) -> BuildDiagnostic {
    let Message { mut diagnostic, quote, symbol, .. } = message;
    if let Some((line, column)) = symbol.and_then(|symbol| last_use(file, &symbol)) {
        (diagnostic.line, diagnostic.column) = (line, Some(column));
    } else if let Some(column) = diagnostic.column
        && let Some(source) = source_line(file, diagnostic.line)
    {
        diagnostic.column = Some(true_column(&source, column, quote.as_ref()));
    }
    let inside = mirror.and_then(|mirror| mirror.relative(file));
    diagnostic.in_project = inside.is_some();
    diagnostic.path = inside.unwrap_or_else(|| file.components().collect()).to_string_lossy().into();
    diagnostic
}
