//! Tells the lines of a script from those of another script that it writes.

use super::source::Line;
use regex::Regex;
use std::sync::LazyLock;

static HERE_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|[^<])<<-?\s*['"\\]?([A-Za-z_][\w-]*)"#).expect("the pattern is valid"));

/// Leaves out here-documents and strings of several lines, in which a job may write the script of another.
pub(crate) fn own_lines<'a>(all: &[Line<'a>]) -> Vec<Line<'a>> {
    let (mut own, mut rest) = (Vec::new(), all.iter());
    while let Some(line) = rest.next() {
        own.push(*line);
        if !line.is_command() {
            continue;
        }
        let code = line.text.split(" #").next().unwrap_or_default();
        let is_open = |text: &str, quote: char| text.matches(quote).count() % 2 == 1;
        if let Some(found) = HERE_DOCUMENT.captures(code) {
            rest.find(|line| line.text.trim() == &found[1]);
        } else if let Some(quote) = code.chars().find(|c| "\"'".contains(*c)).filter(|quote| is_open(code, *quote)) {
            rest.find(|line| is_open(line.text, quote));
        }
    }
    own
}
