//! Characters that nobody sees, or that look like others: Windows files, and text pasted from a page.

use crate::directive::{
    Dialect, Findings,
    reading::Reading,
    repeats::{MOST_SEPARATE_EDITS, as_one_edit},
    source::{BOM, Span, is_dash, lines},
};
use rmproxy_protocol::Severity::{Error, Warning};
use std::collections::HashSet;

/// More on one line are mended in the next round.
const MOST_EDITS: usize = 50;

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | BOM)
}

fn plain_quote(c: char) -> Option<char> {
    [("“”„", '"'), ("‘’", '\'')].into_iter().find(|(curly, _)| curly.contains(c)).map(|(_, plain)| plain)
}

fn describe(c: char) -> String {
    let name = match c {
        '\u{a0}' => "a no-break space",
        '–' => "an en dash",
        '—' => "an em dash",
        c if is_dash(c) => "a typographic dash",
        c if is_invisible(c) => "an invisible character",
        c if c.is_whitespace() => "a typographic space",
        _ => "a curly quote",
    };
    format!("{name} (U+{:04X})", u32::from(c))
}

pub(super) fn check_file(dialect: Option<&Dialect>, findings: &mut Findings) {
    let text = findings.source.text;
    let refuser = dialect.filter(|dialect| dialect.refuses_odd_files).map(|dialect| dialect.submitter);
    let mark = 0..text.len() - text.trim_start_matches(BOM).len();
    if !mark.is_empty() {
        let message = "the script starts with a byte-order mark, which hides its first line".into();
        findings
            .add(
                if dialect.is_some_and(Dialect::needs_shebang) { Error } else { Warning },
                "byte_order_mark",
                &mark,
                message,
            )
            .hint("save it as UTF-8 without BOM")
            .fix("Remove the byte-order mark", [(mark.clone(), String::new())]);
    }
    let returns = || lines(text).map(|line| line.span().end..line.next - 1).filter(|span| !span.is_empty());
    let Some(first) = returns().next() else { return };
    let removals = returns().map(|span| (span, String::new()));
    let is_long = returns().nth(MOST_SEPARATE_EDITS).is_some();
    let edits = if is_long { vec![as_one_edit(text, removals)] } else { removals.collect() };
    let (severity, outcome) = match refuser {
        Some(submitter) => (Error, format!("{submitter} refuses")),
        None if lines(text)
            .next()
            .is_some_and(|line| line.text.starts_with("#!") && line.span().end == first.start) =>
        {
            (Error, "keep it from starting".into())
        }
        None => (Warning, "a shell takes for part of each command".into()),
    };
    findings
        .add(severity, "windows_line_ends", &first, format!("the script has Windows line ends (CRLF), which {outcome}"))
        .hint("save it with LF line ends")
        .fix("Use LF line ends", edits);
}

/// What the dashes before `rest` were, before an editor made one of two.
fn plain_dashes(dialect: &Dialect, count: usize, rest: &str) -> &'static str {
    let name = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let is_long = |start: &str| dialect.options_from(start).any(|option| option.name().starts_with(start));
    let mut long_names = dialect.options.iter().filter_map(|option| option.name().strip_prefix("--"));
    let is_misspelt = |long: &str| long.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(name, long) == 1;
    if (count > 1 && is_long("--"))
        || (name.len() > 1 && is_long(&format!("--{name}")))
        || ((4..40).contains(&name.len()) && long_names.any(is_misspelt))
    {
        "--"
    } else {
        "-"
    }
}

/// The pasted characters of one directive, with what was meant. Those in a value, in quotes or in a comment
/// are the user's own text, unless the value was found to be wrong.
fn pasted(dialect: &Dialect, text: &str, span: &Span, values: &HashSet<usize>, wrong: &[Span]) -> Vec<(Span, String)> {
    let mut edits = Vec::new();
    let (mut at, mut previous, mut is_in_name) = (span.start, ' ', false);
    while let Some(c) = text[at..span.end].chars().next().filter(|c| *c != '#' && edits.len() < MOST_EDITS) {
        let (mut here, rest) = (at..at + c.len_utf8(), &text[at + c.len_utf8()..span.end]);
        let is_start = previous.is_whitespace();
        let is_syntax = is_in_name || wrong.iter().take(MOST_EDITS).any(|span| span.contains(&at));
        if c == '"' || c == '\'' {
            here.end += rest.find(c).map_or(rest.len(), |end| end + 1);
        } else if let Some(plain) = plain_quote(c).filter(|_| is_start || previous == '=') {
            let Some((end, closing)) = rest.char_indices().find(|(_, c)| plain_quote(*c) == Some(plain)) else { break };
            let closing = here.end + end..here.end + end + closing.len_utf8();
            if !rest[..end].contains(plain) {
                edits.extend([(here.clone(), plain.into()), (closing.clone(), plain.into())]);
            }
            here.end = closing.end;
        } else if is_dash(c) && is_start && !values.contains(&at) {
            let name = rest.trim_start_matches(is_dash);
            (here.end, is_in_name) = (span.end - name.len(), true);
            if !text[here.clone()].is_ascii() {
                edits.push((here.clone(), plain_dashes(dialect, text[here.clone()].chars().count(), name).into()));
            }
        } else if is_invisible(c) {
            edits.push((here.clone(), String::new()));
        } else if !c.is_ascii() && is_dash(c) && is_syntax {
            edits.push((here.clone(), "-".into()));
        } else if !c.is_ascii() && c.is_whitespace() {
            let ends_word = rest.chars().next().is_none_or(|next| is_dash(next) || next.is_whitespace() || next == '#');
            edits.extend((is_start || is_in_name || ends_word).then(|| (here.clone(), " ".into())));
        }
        is_in_name &= !c.is_whitespace() && c != '=';
        (at, previous) = (here.end, if is_invisible(c) { previous } else { c });
    }
    edits
}

/// Replaces the other findings of a line with their cause, and takes on their severity.
pub(super) fn check_directives(dialect: &Dialect, reading: &Reading, findings: &mut Findings) {
    let text = findings.source.text;
    let known = reading.options.iter().filter(|given| dialect.option(&given.name).is_some());
    let values = known.flat_map(|given| &given.values).map(|value| value.span.start).collect();
    findings.found.sort_by_key(|finding| finding.span.start);
    let mut earlier = std::mem::take(&mut findings.found).into_iter().peekable();
    for directive in &reading.directives {
        let own: Vec<_> = std::iter::from_fn(|| earlier.next_if(|it| it.span.start <= directive.end)).collect();
        let errors = own.iter().filter(|finding| finding.severity == Error);
        let wrong: Vec<_> = errors.map(|finding| finding.span.clone()).collect();
        let edits = pasted(dialect, text, directive, &values, &wrong);
        let Some((span, plain)) = edits.first().cloned() else {
            findings.found.extend(own);
            continue;
        };
        let character = text[span.clone()].chars().find(|c| !c.is_ascii()).map(describe).unwrap_or_default();
        let (meant, hint) = match plain.as_str() {
            "" => ("part of the word".into(), "remove it"),
            " " => ("part of a word".into(), "type a plain space"),
            _ => (format!("text, and not for `{plain}`"), "type it again: web pages and word processors change it"),
        };
        let message = format!("this is {character}, which {} takes for {meant}", dialect.submitter);
        findings
            .add(if wrong.is_empty() { Warning } else { Error }, "pasted_character", &span, message)
            .hint(hint)
            .fix("Use plain characters", edits);
    }
    findings.found.extend(earlier);
}
