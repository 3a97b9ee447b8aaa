//! Places in a script: bytes inside the linter, lines and columns outside it.

use rmproxy_protocol::{Diagnostic, Position, Range};
use std::collections::BTreeMap;

pub(crate) type Span = std::ops::Range<usize>;

pub(crate) const BOM: char = '\u{feff}';

/// Without its line end or a byte-order mark, so that those are reported once and change nothing else.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    pub text: &'a str,
    pub number: usize,
    pub start: usize,
    /// Where the next line starts.
    pub next: usize,
}

impl Line<'_> {
    pub(crate) fn span(&self) -> Span {
        self.start..self.start + self.text.len()
    }

    /// Where `rest`, an end of this line, starts.
    pub(crate) fn start_of(&self, rest: &str) -> usize {
        self.span().end - rest.len()
    }

    /// The characters of `rest`, an end of this line, each with its place in the script.
    pub(crate) fn characters<'r>(&self, rest: &'r str) -> impl Iterator<Item = (usize, char)> + use<'r> {
        let start = self.start_of(rest);
        rest.char_indices().map(move |(offset, c)| (start + offset, c))
    }

    pub(crate) fn is_command(&self) -> bool {
        self.text.trim_ascii_start().starts_with(|c| c != '#')
    }
}

pub(crate) fn lines(script: &str) -> impl Iterator<Item = Line<'_>> {
    let body = script.trim_start_matches(BOM);
    body.split_inclusive('\n').zip(1..).scan(script.len() - body.len(), |next, (text, number)| {
        let start = std::mem::replace(next, *next + text.len());
        let text = text.strip_suffix('\n').map_or(text, |text| text.trim_end_matches('\r'));
        Some(Line { text, number, start, next: *next })
    })
}

/// A hyphen, or one of the dashes that an editor makes of it.
pub(crate) fn is_dash(c: char) -> bool {
    matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}

pub(crate) struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, line_starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let column = self.text[self.line_starts[line - 1]..offset].chars().count() + 1;
        Position { line: line as u32, column: column as u32 }
    }

    pub(crate) fn range(&self, span: &Span) -> Range {
        Range { start: self.position(span.start), end: self.position(span.end) }
    }

    pub(crate) fn offset(&self, Position { line, column }: Position) -> Option<usize> {
        let start = *self.line_starts.get((line as usize).checked_sub(1)?)?;
        let text = self.text[start..].split('\n').next()?;
        let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
        Some(start + offsets.nth((column as usize).checked_sub(1)?)?)
    }
}

/// Applies each fix whole, or not at all if it collides with an earlier one.
pub fn apply_fixes(text: &str, diagnostics: &[Diagnostic]) -> String {
    let source = Source::new(text);
    let mut accepted = BTreeMap::<(usize, usize), String>::new();
    for fix in diagnostics.iter().filter_map(|diagnostic| diagnostic.fix.as_ref()) {
        let free_span = |range: Range| {
            let (start, end) = (source.offset(range.start)?, source.offset(range.end)?);
            let collides = accepted.range(..(end, 0)).next_back().is_some_and(|((_, other), _)| *other > start);
            (start <= end && !collides).then_some((start, end))
        };
        let spans: Option<Vec<_>> = fix.edits.iter().map(|edit| free_span(edit.range)).collect();
        for (span, edit) in spans.into_iter().flatten().zip(&fix.edits) {
            accepted.entry(span).or_default().push_str(&edit.text);
        }
    }
    let (mut result, mut done) = (String::new(), 0);
    for ((start, end), replacement) in accepted {
        result.extend([&text[done..start.max(done)], &replacement]);
        done = end.max(done);
    }
    result + &text[done..]
}
