//! Slurm's patterns for file names, such as `%x-%j.out`, to and from our paths.

use crate::output_path::{OutputPath, PathPart};

/// What `%a` gives outside an array.
const NO_INDEX: &str = "4294967294";

/// The letters that came after 22.05, each with its first release. In earlier ones they stay as they are written.
const NEWER_LETTERS: [(char, (u32, u32)); 3] = [('b', (24, 11)), ('r', (25, 11)), ('S', (25, 11))];

/// The last release whose letters are all known here.
const NEWEST_KNOWN: (u32, u32) = (26, 5);

/// What is known of the job whose pattern is read.
#[derive(Default)]
pub(super) struct Facts<'a> {
    /// Slurm's.
    pub release: (u32, u32),
    pub cwd: &'a str,
    pub name: &'a str,
    pub is_array: bool,
    pub user: Option<&'a str>,
    pub id: Option<&'a str>,
    pub index: Option<&'a str>,
    /// The id of the job itself. Each element of an array has its own.
    pub raw_id: Option<&'a str>,
    pub first_node: Option<&'a str>,
}

/// `None` for a path with both a gap and a backslash, because a backslash turns all patterns off.
pub(super) fn write(path: &OutputPath, is_array: bool) -> Option<String> {
    let is_literal = path.0.iter().any(|part| matches!(part, PathPart::Text(text) if text.contains('\\')));
    let parts = path.0.iter().map(|part| match part {
        PathPart::Text(text) if is_literal => Some(text.replace('\\', r"\\")),
        PathPart::Text(text) => Some(text.replace('%', "%%")),
        _ if is_literal => None,
        PathPart::Id => Some(if is_array { "%A" } else { "%j" }.into()),
        PathPart::Index => Some("%a".into()),
    });
    parts.collect()
}

fn field(letter: char, width: usize, job: &Facts) -> Option<PathPart> {
    let text = |text: &str| PathPart::Text(text.into());
    let padded = |number: &str| PathPart::Text(format!("{number:0>width$}"));
    let gap = |part, known: Option<&str>| if width <= 1 { Some(part) } else { known.map(padded) };
    let last_digit = |index: &str| index.get(index.len().checked_sub(1)?..).map(padded);
    let literal = || (width == 0).then(|| PathPart::Text(format!("%{letter}")));
    match letter {
        _ if NEWER_LETTERS.iter().any(|(newer, since)| *newer == letter && job.release < *since) => literal(),
        'A' => gap(PathPart::Id, job.id),
        'j' | 'J' if job.is_array => job.raw_id.map(padded),
        'j' | 'J' => gap(PathPart::Id, job.id),
        'a' if job.is_array => gap(PathPart::Index, job.index),
        'a' => Some(text(NO_INDEX)),
        'b' => last_digit(if job.is_array { job.index? } else { NO_INDEX }),
        // The count of restarts and the job's SLUID, which only Slurm can fill in.
        'r' | 'S' => None,
        'n' | 't' => Some(padded("0")),
        's' => Some(text("batch")),
        'x' => Some(text(job.name)),
        'u' => job.user.map(text),
        'N' => job.first_node.map(text),
        '%' => Some(text("%")),
        _ => literal().filter(|_| job.release <= NEWEST_KNOWN),
    }
}

/// `None` if the path depends on something that is not known.
pub(super) fn read(pattern: &str, job: &Facts) -> Option<OutputPath> {
    let mut parts = Vec::new();
    let mut rest = pattern;
    if pattern.eq_ignore_ascii_case("none") {
        rest = "/dev/null";
    } else if !pattern.starts_with('/') {
        parts.push(PathPart::Text(format!("{}/", job.cwd.trim_end_matches('/'))));
    }
    if pattern.contains('\\') {
        let pieces: Vec<_> = pattern.split(r"\\").map(|piece| piece.replace('\\', "")).collect();
        parts.push(PathPart::Text(pieces.join(r"\")));
        return Some(OutputPath(parts));
    }
    while let Some((text, after)) = rest.split_once('%') {
        let (digits, after) = after.split_at(after.find(|c: char| !c.is_ascii_digit())?);
        let letter = after.chars().next()?;
        parts.extend([PathPart::Text(text.into()), field(letter, digits.parse().unwrap_or(0).min(10), job)?]);
        rest = &after[letter.len_utf8()..];
    }
    parts.push(PathPart::Text(rest.into()));
    Some(OutputPath(parts))
}

pub(super) fn default(is_array: bool) -> &'static str {
    if is_array { "slurm-%A_%a.out" } else { "slurm-%j.out" }
}
