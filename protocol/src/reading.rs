//! Reads YAML files and JSON parameters into types, with errors that say where and what to write.

pub use crate::values::{from_text, quoted};
use crate::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

/// The most that a spec or a profile may hold.
pub const MAX_YAML_BYTES: usize = 4 << 20;

/// Characters that look like a space, a dash or a quote, and are none.
pub const LOOKALIKES: [char; 8] = ['\u{a0}', '\u{200b}', '–', '—', '‘', '’', '“', '”'];

/// The parsers' words for a value of the wrong shape, its kind, our words, and the fix.
const SHAPES: [(&[&str], Problem, &str, &str); 7] = [
    (
        &["expected string scalar"],
        Problem::WrongShape,
        "this must be text",
        "put it in quotes if it starts with { or [, or holds a colon",
    ),
    (
        &["expected sequence", "expected a sequence"],
        Problem::WrongShape,
        "this must be a list",
        "write it in brackets, as in [./a.out, -x, 1] or [gcc]",
    ),
    (
        &["expected mapping", "expected struct", "expected a map"],
        Problem::WrongShape,
        "this must be keys with values",
        "write it as in {job: 4711}, with a space after each colon",
    ),
    (&["nonzero u32"], Problem::WrongShape, "this must be a whole number from 1", "write it in digits, without quotes"),
    (
        &["invalid u32", "expected u32", "invalid u8", "expected u64"],
        Problem::WrongShape,
        "this must be a whole number",
        "write it in digits, without quotes",
    ),
    (
        &["null is not allowed"],
        Problem::WrongShape,
        "the value is missing",
        "give one; put it in quotes if it is empty, or starts with ! or #",
    ),
    (
        &["reference to unknown value"],
        Problem::Other,
        "YAML takes a leading * for a reference",
        "put it in quotes, as in '*.csv'",
    ),
];

/// What schedulers call some of our keys.
const SYNONYMS: [(&str, &str); 7] = [
    ("partition", "queue"),
    ("output", "stdout"),
    ("error", "stderr"),
    ("workdir", "cwd"),
    ("chdir", "cwd"),
    ("np", "tasks"),
    ("dependency", "after"),
];

/// What kind of mistake kept a document from being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    TooLarge,
    /// One of [`LOOKALIKES`] is on the line.
    PastedCharacter,
    UnknownKey,
    DuplicateKey,
    /// The value is not one of the names that are legal there.
    UnknownValue,
    /// The value is missing, or is text, a list, a map or a number where another of those belongs.
    WrongShape,
    Other,
}

/// A document's first mistake, with its place as data.
#[derive(Clone, Debug)]
pub struct ReadError {
    pub problem: Problem,
    /// Both count from 1. A byte-order mark is no column.
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// It does not name the place.
    pub message: String,
    pub hint: Option<String>,
}

impl ReadError {
    fn new(problem: Problem, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { problem, line: None, column: None, message: message.into(), hint: Some(hint.into()) }
    }

    /// An error of `kind` that starts `FILE:LINE:COLUMN`, as far as those are known.
    fn into_error(self, file: &str, kind: ErrorKind) -> Error {
        let numbers: String = self.line.iter().chain(&self.column).map(|number| format!(":{number}")).collect();
        let message = match self.problem {
            Problem::TooLarge => format!("{file} {}", self.message),
            _ => format!("{}: {}", brief(&format!("{file}{numbers}")), self.message),
        };
        Error { hint: self.hint, ..kind.error(message) }
    }
}

/// Reads the bytes of the file `file`. A mistake is an error of `kind` that starts `FILE:LINE:COLUMN`.
pub fn from_yaml<T: DeserializeOwned>(bytes: &[u8], file: &str, kind: ErrorKind) -> Result<T> {
    parse_yaml(bytes).map_err(|error| error.into_error(file, kind))
}

/// Reads YAML for a caller that shows a mistake at its place.
pub fn parse_yaml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ReadError> {
    if bytes.len() > MAX_YAML_BYTES {
        let message = format!("is larger than {} MiB", MAX_YAML_BYTES >> 20);
        return Err(ReadError::new(Problem::TooLarge, message, "check that this is the file you meant"));
    }
    let text = str::from_utf8(bytes).map_err(|error| ReadError {
        line: Some(1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() as u32),
        ..ReadError::new(Problem::Other, "the file is not UTF-8", "save it again with the encoding UTF-8")
    })?;
    serde_saphyr::from_str(text).map_err(|error| {
        let rendered = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let Some(at) = error.location().filter(|at| at.line() > 0) else { return translate(&rendered) };
        let found = translate(&rendered.replace(&format!(" at line {}, column {}", at.line(), at.column()), ""));
        let may_be_pasted = at.column() == 1 || matches!(found.problem, Problem::UnknownKey | Problem::UnknownValue);
        let line = text.lines().nth(at.line() as usize - 1).unwrap_or_default();
        let pasted = line.chars().find(|c| LOOKALIKES.contains(c)).filter(|_| may_be_pasted).map(|odd| {
            let message = format!("the line holds the character U+{:04X}, as pasted text often does", u32::from(odd));
            ReadError::new(Problem::PastedCharacter, message, "type the line again")
        });
        ReadError { line: Some(at.line() as u32), column: Some(at.column() as u32), ..pasted.unwrap_or(found) }
    })
}

/// Reads the parameters of a request.
pub fn from_params<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let suffix = format!(" at line {} column {}", error.inner().line(), error.inner().column());
        let place = if error.path().iter().len() == 0 { "params".into() } else { error.path().to_string() };
        let field = place.strip_prefix("spec.").and_then(|path| path.split('[').next()).map(|path| brief(path).into());
        let problem = translate(&error.inner().to_string().replace(&suffix, ""));
        Error { field, ..problem.into_error(&place, ErrorKind::InvalidParams) }
    })
}

fn brief(text: &str) -> String {
    text.chars().take(300).collect()
}

/// Puts a parser's message in our words, and names the key or value that was probably meant.
///
/// serde passes a mistake on as text only, so its wording is read here, once, and by nobody else.
fn translate(message: &str) -> ReadError {
    let starts =
        [("unknown field `", Problem::UnknownKey, "key"), ("unknown variant `", Problem::UnknownValue, "value")];
    let unknown = starts.into_iter().find_map(|(start, problem, noun)| {
        let (name, expected) = message.strip_prefix(start)?.rsplit_once("`, expected ")?;
        Some((problem, noun, name, expected))
    });
    let Some((problem, noun, name, expected)) = unknown else {
        if let Some((_, problem, words, fix)) =
            SHAPES.iter().find(|(phrases, ..)| phrases.iter().any(|phrase| message.contains(phrase)))
        {
            return ReadError::new(*problem, *words, *fix);
        }
        let problem = match message.split(' ').next() {
            Some("duplicate") => Problem::DuplicateKey,
            Some("unknown") => Problem::UnknownValue,
            _ => Problem::Other,
        };
        return ReadError { problem, line: None, column: None, message: brief(message), hint: None };
    };
    let words = expected.split(|c: char| !c.is_alphanumeric() && c != '_');
    let legal: Vec<_> = words.filter(|word| !["", "one", "of", "or"].contains(word)).collect();
    let message = format!("unknown {noun} {}", quoted(name));
    match meant_name(name, &legal) {
        Some(meant) => {
            ReadError::new(problem, format!("{message}; did you mean `{meant}`?"), format!("write `{meant}`"))
        }
        None => ReadError::new(problem, message, format!("use one of: {}", legal.join(", "))),
    }
}

fn synonym(typed: &str) -> Option<&'static str> {
    SYNONYMS.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(typed)).map(|(_, ours)| *ours)
}

/// The key or value that `typed` probably stands for.
pub fn meant_name<'a>(typed: &str, legal: &[&'a str]) -> Option<&'a str> {
    synonym(typed).filter(|ours| legal.contains(ours)).or_else(|| near_match(typed, legal.iter().copied()))
}

/// Whether `typed` can only stand for `meant`: a synonym, or the same but for case, dashes and one letter.
pub fn is_slip(typed: &str, meant: &str) -> bool {
    let typed = typed.trim().chars().take(64).collect::<String>().to_lowercase().replace(['-', ' '], "_");
    let slips = strsim::damerau_levenshtein(&typed, &meant.to_lowercase());
    synonym(&typed) == Some(meant) || slips <= usize::from(meant.len() > 3)
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub fn near_match<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(64).flat_map(char::to_lowercase).collect();
    let closeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let abbreviated = typed.len() >= 3 && (candidate.starts_with(&typed) || typed.ends_with(&candidate));
        strsim::normalized_damerau_levenshtein(&typed, &candidate).max(if abbreviated { 0.6 } else { 0.0 })
    };
    let scored = candidates.into_iter().map(|candidate| (closeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.6).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Spec, messages::SubmitParams};
    use expect_test::expect;

    fn read(yaml: &str) -> Result<Spec> {
        from_yaml(yaml.as_bytes(), "job.yaml", ErrorKind::InvalidSpec)
    }

    #[test]
    fn mistakes_name_their_place_and_fix() {
        let mistakes = [
            "name: a\nnodez: 2",
            "Nodes: 2",
            "time: 30",
            "time: 1:30",
            "nodes: 0",
            "walltime: 1h",
            "a: [",
            "command: ./a.out -x",
            "after: [4711]",
            "tasks: two",
            "env: {A: }",
            "name:\u{a0}a",
            "partition: debug",
            "name: a\nname: b",
        ];
        let mut messages: Vec<_> = mistakes.iter().map(|yaml| read(yaml).unwrap_err().message).collect();
        for json in [r#"{"spec": {"task": 2}}"#, r#"{"spec": {"after": [{"job": 1, "on": "succes"}]}}"#, "{}"] {
            messages.push(from_params::<SubmitParams>(json).unwrap_err().message);
        }
        expect![[r#"
            job.yaml:2:1: unknown key "nodez"; did you mean `nodes`?
            job.yaml:1:1: unknown key "Nodes"; did you mean `nodes`?
            job.yaml:1:7: the time "30" is ambiguous: add a unit, as in 30m or 30h
            job.yaml:1:7: the time "1:30" is ambiguous: write 1h30m or 1m30s
            job.yaml:1:1: this must be a whole number from 1
            job.yaml:1:1: unknown key "walltime"; did you mean `time`?
            job.yaml:1:1: unknown key "a"
            job.yaml:1:10: this must be a list
            job.yaml:1:9: this must be keys with values
            job.yaml:1:8: this must be a whole number
            job.yaml:1:8: the value is missing
            job.yaml:1:1: the line holds the character U+00A0, as pasted text often does
            job.yaml:1:1: unknown key "partition"; did you mean `queue`?
            job.yaml:2:1: duplicate mapping key `name` is not allowed here
            spec.task: unknown key "task"; did you mean `tasks`?
            spec.after[0].on: unknown value "succes"; did you mean `success`?
            params: missing field `spec`"#]]
        .assert_eq(&messages.join("\n"));
    }

    #[test]
    fn a_file_from_windows_reads_like_a_clean_one() {
        let clean =
            "command: [./a.out, 007, 1.10, no]\ntime: 1:30:00\nenv: {N: 1}\narray: 5\nsetup:\n  - |\n    a\n    b\n";
        let spec = read(clean).unwrap();
        assert_eq!(spec.command.as_deref().unwrap(), ["./a.out", "007", "1.10", "no"]);
        assert_eq!(read(&format!("\u{feff}\r\n{}\r\n", clean.replace('\n', "\r\n"))).unwrap(), spec);
    }
}
