//! What the linter, completion and hover know about one scheduler's scripts.

use super::{
    context::Context,
    findings::Findings,
    reading::{Mistake, Reading, Word},
    requested::Requested,
    source::{Source, Span, is_dash, lines},
};
use rmproxy_protocol::{Position, Range};
use std::{collections::BTreeMap, sync::OnceLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Queue,
    Account,
    Feature,
    Time,
    Memory,
    Path,
    /// It needs no value, and never takes the next word.
    None,
    Other,
}

#[derive(Debug)]
pub struct OptionInfo {
    /// Separated by spaces.
    names: &'static str,
    pub value: ValueKind,
    pub description: &'static str,
    /// The first release that has it, if an older one is still in use.
    since: Option<Release>,
    /// A release from which on it is gone.
    gone_by: Option<Release>,
}

/// The first two numbers of a scheduler's version.
pub(crate) type Release = (u32, u32);

pub(crate) fn release(version: &str) -> Option<Release> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
    numbers.next().zip(numbers.next())
}

pub(crate) const fn option(names: &'static str, value: ValueKind, description: &'static str) -> OptionInfo {
    OptionInfo { names, value, description, since: None, gone_by: None }
}

impl OptionInfo {
    pub(crate) const fn since(self, major: u32, minor: u32) -> Self {
        Self { since: Some((major, minor)), ..self }
    }

    pub(crate) const fn gone_by(self, major: u32, minor: u32) -> Self {
        Self { gone_by: Some((major, minor)), ..self }
    }

    /// Why this version of the scheduler lacks it, in words that follow its name. `None` if it has it.
    pub(crate) fn lacking_in(&self, version: Option<&str>) -> Option<String> {
        let (major, minor) = release(version?)?;
        match (self.since, self.gone_by) {
            (Some(since), _) if (major, minor) < since => {
                Some(format!("came with {}.{:02}, and this cluster has {major}.{minor:02}", since.0, since.1))
            }
            (_, Some(gone)) if (major, minor) >= gone => {
                Some(format!("is gone from {major}.{minor:02}, this cluster's release"))
            }
            _ => None,
        }
    }

    /// With its dashes, as in `--time`.
    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    /// The usual one first.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }
}

pub struct Dialect {
    pub title: &'static str,
    pub prefix: &'static str,
    pub options: &'static [OptionInfo],
    /// The program that reads the directives.
    pub(crate) submitter: &'static str,
    pub(crate) read: fn(&str) -> Reading,
    /// Checks the values, which every scheduler writes in its own way.
    pub(crate) check: fn(&Reading, &Context, &mut Findings) -> Requested,
    /// Tells its scripts from those of a scheduler with the same prefix.
    pub(crate) recognise: fn(&Reading) -> bool,
    /// Whether this variable, or `~`, has a meaning in the value of this option.
    pub(crate) expands: fn(&OptionInfo, &str) -> bool,
    /// Other schedulers' prefixes that it obeys too.
    pub(crate) also_reads: &'static [&'static str],
    /// The option that names the job's shell, in place of `#!`.
    pub(crate) shell_option: Option<&'static str>,
    /// It refuses CRLF anywhere and, unless it has a `shell_option`, a script that does not start with `#!`.
    pub(crate) refuses_odd_files: bool,
    /// It is known to refuse a stray word, a missing value and an open quote.
    pub(crate) refuses_mistakes: bool,
    /// The options by each of their names, filled at the first use. A script may give a hundred thousand.
    pub(crate) index: OnceLock<BTreeMap<&'static str, &'static OptionInfo>>,
}

/// What stands at a place in a directive. The text is empty where nothing is typed yet.
#[derive(Debug)]
pub enum DirectiveWord {
    Name { option: Option<&'static OptionInfo>, text: String, range: Range },
    Value { option: &'static OptionInfo, text: String, range: Range },
}

impl Dialect {
    pub(crate) fn needs_shebang(&self) -> bool {
        self.refuses_odd_files && self.shell_option.is_none()
    }

    /// By any of its names.
    pub fn option(&self, name: &str) -> Option<&'static OptionInfo> {
        self.by_name().get(name).copied()
    }

    fn by_name(&self) -> &BTreeMap<&'static str, &'static OptionInfo> {
        self.index.get_or_init(|| {
            let mut index = BTreeMap::new();
            for option in self.options {
                option.names().for_each(|name| _ = index.entry(name).or_insert(option));
            }
            index
        })
    }

    /// An option comes once for each of its names that starts so.
    pub(crate) fn options_from<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'static OptionInfo> + 'a {
        let later = self.by_name().range(start..);
        later.take_while(move |(name, _)| name.starts_with(start)).map(|(_, it)| *it)
    }

    /// Whether a line is surely meant as one of its directives, wherever it stands.
    pub(crate) fn claims(&self, line: &str) -> bool {
        line.trim_start().strip_prefix(self.prefix).is_some_and(|rest| rest.trim_start().starts_with(is_dash))
    }

    /// `None` outside a directive, and in its comment.
    pub fn at(&self, text: &str, position: Position) -> Option<DirectiveWord> {
        let source = Source::new(text);
        let offset = source.offset(position)?;
        let line = lines(text).nth(position.line as usize - 1)?;
        // Read alone, a half-typed option cannot take its value from the next line.
        let (reading, at) = ((self.read)(line.text), offset.checked_sub(line.start)?);
        reading.directives.first().filter(|directive| directive.start < at)?;
        let range = |span: &Span| source.range(&(line.start + span.start..line.start + span.end));
        let is_here = |word: &&Word| word.span.start <= at && at <= word.span.end;
        let name =
            |word: &Word, option| DirectiveWord::Name { option, text: word.text.clone(), range: range(&word.span) };
        let value =
            |word: &Word, option| DirectiveWord::Value { option, text: word.text.clone(), range: range(&word.span) };
        let (mut stray, mut unfinished) = (None, None);
        for mistake in &reading.mistakes {
            match mistake {
                Mistake::NotAnOption(word) => stray = stray.or(Some(word).filter(is_here)),
                Mistake::MissingValue(given) => unfinished = Some(given),
                Mistake::OpenQuote(_) => return None,
            }
        }
        for given in reading.options.iter().chain(unfinished) {
            if let Some(word) = given.values.iter().find(is_here) {
                return Some(value(word, self.option(&given.name)?));
            } else if is_here(&&given.typed) {
                return Some(name(&given.typed, self.option(&given.name)));
            }
        }
        if line.text.get(reading.directives[0].start..at)?.contains('#') {
            return None;
        }
        Some(match (stray, unfinished.filter(|given| given.typed.span.end < at)) {
            (Some(word), _) => name(word, None),
            (None, Some(given)) => value(&Word::empty(at), self.option(&given.name)?),
            (None, None) => name(&Word::empty(at), None),
        })
    }
}
