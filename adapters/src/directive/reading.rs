//! What a scheduler's reader makes of a script. Submitting and linting share it.

use super::source::Span;

/// A word without its quotes. On a command line it has no place, and its span is `0..0`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Word {
    pub text: String,
    pub span: Span,
    /// Where the text goes on after a quote or an escape that was left out: its byte, and the place in the script.
    jumps: Vec<(usize, usize)>,
}

impl Word {
    pub(crate) fn argument(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn empty(at: usize) -> Self {
        Self { span: at..at, ..Self::default() }
    }

    pub(crate) fn push(&mut self, (at, c): (usize, char)) {
        if self.text.is_empty() {
            self.span.start = at;
        } else if at != self.span.end {
            self.jumps.push((self.text.len(), at));
        }
        self.text.push(c);
        self.span.end = at + c.len_utf8();
    }

    /// Where a byte of the text stands in the script.
    fn place(&self, byte: usize) -> usize {
        let passed = &self.jumps[..self.jumps.partition_point(|(from, _)| *from <= byte)];
        let (from, at) = passed.last().copied().unwrap_or((0, self.span.start));
        at + (byte - from)
    }

    /// `bytes` are those of the text.
    pub(crate) fn part(&self, bytes: Span) -> Self {
        let text = self.text[bytes.clone()].into();
        if self.span.is_empty() || bytes.start == self.text.len() {
            return Self { text, ..Self::empty(self.span.end) };
        } else if bytes.is_empty() {
            return Self::empty(self.place(bytes.start));
        }
        let later = &self.jumps[self.jumps.partition_point(|(from, _)| *from <= bytes.start)..];
        let inside = later.iter().take_while(|(from, _)| *from < bytes.end);
        let jumps = inside.map(|(from, at)| (from - bytes.start, *at)).collect();
        Self { text, span: self.place(bytes.start)..self.place(bytes.end - 1) + 1, jumps }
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
pub(crate) struct GivenOption {
    /// With its dashes. That of a known option is its first name in the table.
    pub name: String,
    pub typed: Word,
    pub values: Vec<Word>,
}

impl GivenOption {
    pub(crate) fn value(&self) -> Option<&Word> {
        self.values.first()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Mistake {
    NotAnOption(Word),
    MissingValue(GivenOption),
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
    pub options: Vec<GivenOption>,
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
        self.options.iter().filter(move |option| option.name == name).filter_map(GivenOption::value)
    }

    /// The last one, which is the one that counts.
    pub(crate) fn value(&self, name: &str) -> Option<&Word> {
        self.values(name).next_back()
    }
}
