//! What a scheduler's reader makes of a script. Submitting and linting share it.

use super::source::Span;

/// A word without its quotes. On a command line it has no place, and its span is `0..0`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Word {
    pub text: String,
    pub span: Span,
    /// Where each byte of the text stands in the script.
    places: Vec<usize>,
}

impl Word {
    pub(crate) fn argument(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn empty(at: usize) -> Self {
        Self { span: at..at, ..Self::default() }
    }

    pub(crate) fn push(&mut self, (at, c): (usize, char)) {
        self.text.push(c);
        self.places.extend(at..at + c.len_utf8());
        self.span = self.places[0]..at + c.len_utf8();
    }

    /// `bytes` are those of the text.
    pub(crate) fn part(&self, bytes: Span) -> Self {
        let places = self.places.get(bytes.clone()).unwrap_or_default().to_vec();
        let span = match (places.first(), places.last()) {
            (Some(first), Some(last)) => *first..last + 1,
            _ => self.places.get(bytes.start).map_or(self.span.end..self.span.end, |at| *at..*at),
        };
        Self { text: self.text[bytes].into(), span, places }
    }

    /// Not a list, a pattern or a place on another server.
    pub(crate) fn is_plain_name(&self) -> bool {
        !self.text.is_empty() && self.text.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    }

    pub(crate) fn after(&self, bytes: usize) -> Self {
        self.part(bytes..self.text.len())
    }

    pub(crate) fn split_once(&self, separator: char) -> Option<(Self, Self)> {
        self.text.find(separator).map(|at| (self.part(0..at), self.after(at + separator.len_utf8())))
    }

    pub(crate) fn split(&self, separator: char) -> impl Iterator<Item = Self> {
        self.text.split(separator).scan(0, move |start, piece| {
            let part = self.part(*start..*start + piece.len());
            *start += piece.len() + separator.len_utf8();
            Some(part)
        })
    }
}

/// An option as a script or a command line gives it.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    /// With its dashes. That of a known option is its first name in the table.
    pub name: String,
    pub typed: Word,
    pub values: Vec<Word>,
}

impl Given {
    pub(crate) fn value(&self) -> Option<&Word> {
        self.values.first()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Mistake {
    NotAnOption(Word),
    MissingValue(Given),
    OpenQuote(usize),
}

/// Why the scheduler takes a directive for a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ignored {
    Indented,
    AfterCommand { command_line: usize },
}

/// Everything is in the order of the script.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub options: Vec<Given>,
    pub mistakes: Vec<Mistake>,
    /// What follows the prefix, on each line that the scheduler reads.
    pub directives: Vec<Span>,
    /// By the number of the line.
    pub ignored: Vec<(usize, Ignored)>,
}

impl Reading {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name == name)
    }

    pub(crate) fn values(&self, name: &str) -> impl DoubleEndedIterator<Item = &Word> {
        self.options.iter().filter(move |option| option.name == name).filter_map(Given::value)
    }

    /// The last one, which is the one that counts.
    pub(crate) fn value(&self, name: &str) -> Option<&Word> {
        self.values(name).next_back()
    }
}
