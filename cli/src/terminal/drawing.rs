//! Diagnostics under the lines that they are about.

use super::text;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use rmproxy_protocol::{Diagnostic, Range, Severity};

/// More of a line than a screen could show.
const LONGEST_LINE: usize = 2_000;

/// More diagnostics than anyone reads before mending some.
const MOST_DRAWN: usize = 50;

/// A file that diagnostics point into.
pub(crate) struct Source {
    pub name: String,
    /// Empty if the file is not on this machine.
    pub text: String,
}

/// The diagnostics to draw, in their order. Of too many, the errors are kept, and a note counts those left out.
pub(crate) fn shortened(diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let mut kept: Vec<_> = diagnostics.iter().enumerate().collect();
    kept.sort_by_key(|(_, found)| found.severity != Severity::Error);
    kept.truncate(MOST_DRAWN);
    kept.sort_by_key(|(position, _)| *position);
    let more = diagnostics.len() - kept.len();
    let note =
        (more > 0).then(|| Diagnostic::note("not_shown", format!("{more} more are not shown; --json lists them")));
    kept.into_iter().map(|(_, found)| found.clone()).chain(note).collect()
}

/// The range's first line made harmless, and the bytes of that to underline.
fn excerpt(source: &str, range: Range) -> Option<(String, std::ops::Range<usize>)> {
    let line = source.split('\n').nth(range.start.line.checked_sub(1)? as usize).filter(|_| !source.is_empty())?;
    let (mut shown, mut marked) = (String::new(), 0..0);
    let is_in_range =
        |column| column >= range.start.column && (column < range.end.column || range.end.line > range.start.line);
    for (column, c) in (1..).zip(line.chars().take(LONGEST_LINE)) {
        match c {
            '\r' | '\u{feff}' if !is_in_range(column) => {}
            '\u{feff}' | '\u{200b}' => shown.extend(c.escape_default()),
            _ => shown += &text::lines(c.encode_utf8(&mut [0; 4])),
        }
        if column < range.start.column {
            marked = shown.len()..shown.len();
        } else if is_in_range(column) {
            marked.end = shown.len();
        }
    }
    Some((shown, marked))
}

pub(crate) fn draw(diagnostic: &Diagnostic, source: &Source) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let name = text::line(&source.name);
    let title = level.primary_title(text::line(&diagnostic.message)).id(text::line(&diagnostic.code));
    let mut group = annotate_snippets::Group::with_title(title);
    let mut origin = annotate_snippets::Origin::path(name.clone());
    match diagnostic.range.map(|range| (range.start, excerpt(&source.text, range))) {
        Some((start, Some((line, marked)))) => {
            let snippet = Snippet::source(line).path(name).line_start(start.line as usize);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked)));
        }
        Some((start, None)) => {
            origin = origin.line(start.line as usize).char_column(start.column as usize);
            group = group.element(origin);
        }
        None if source.name.is_empty() => {}
        None => group = group.element(origin),
    }
    let fix = diagnostic.fix.as_ref().map(|fix| format!("`proxyctl lint --fix` will {}", lower_first(&fix.title)));
    let advice = diagnostic.hint.iter().chain(&fix).map(|advice| Level::HELP.message(text::line(advice)));
    Renderer::styled().render(&[group.elements(advice)])
}

fn lower_first(title: &str) -> String {
    title.chars().take(1).flat_map(char::to_lowercase).chain(title.chars().skip(1)).collect()
}
