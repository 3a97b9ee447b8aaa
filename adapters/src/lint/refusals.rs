//! What a submit says about a file, placed in that file's text.

use crate::directive::{Dialect, ValueKind, reading::GivenOption, source::Source};
use regex::Regex;
use rmproxy_protocol::{Diagnostic, Error, outline::outline};
use std::sync::LazyLock;

/// A place in a script, with which an adapter may start its message.
static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[^`\n]*?:\d+(:\d+)?: ").expect("the pattern is valid"));

pub fn as_diagnostic(code: &str, error: Error) -> Diagnostic {
    Diagnostic { hint: error.hint, field: error.field.map(String::from), ..Diagnostic::error(code, error.message) }
}

/// Points at the directive whose option or path the message names.
pub(super) fn place_in_script(found: Diagnostic, text: &str, dialect: &Dialect) -> Diagnostic {
    let words: Vec<_> = found.message.split([' ', ':', '"', '`', '=']).collect();
    let is_about = |given: &&GivenOption| {
        let is_path = dialect.option(&given.name).is_some_and(|option| option.value == ValueKind::Path);
        let is_within =
            |folder: &&str| folder.starts_with('/') && given.value().is_some_and(|it| it.text.starts_with(*folder));
        words.contains(&given.name.as_str()) || is_path && words.iter().any(is_within)
    };
    let reading = (dialect.read)(text);
    let Some(given) = reading.options.iter().rfind(is_about) else { return found };
    let span = given.typed.span.start..given.values.last().unwrap_or(&given.typed).span.end;
    let range = Some(Source::new(text).range(&span));
    Diagnostic { range, message: PLACE.replace(&found.message, "").into(), ..found }
}

/// Points at the value of the field that it names.
pub(super) fn place_in_spec(found: Diagnostic, text: &str) -> Diagnostic {
    let entry = outline(text)
        .into_iter()
        .find(|entry| found.field.as_ref().is_some_and(|field| entry.path == [field.as_str()]));
    Diagnostic { range: entry.map(|entry| entry.value.unwrap_or(entry.key)), ..found }
}
