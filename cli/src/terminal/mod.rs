//! All that `proxyctl` prints. Results go to standard output, and messages to standard error.
//!
//! Only a job's own output is passed on as it is. Other text from the cluster is escaped first.

pub(crate) mod drawing;
pub(crate) mod editor;
mod events;
pub(crate) mod keyboard;
pub(crate) mod progress;
pub(crate) mod question;
pub(crate) mod raw;
pub(crate) mod spinner;
pub(crate) mod stacks;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod wording;

pub(crate) use events::show;

use crate::exit::{self, Exit, Outcome};
use anstyle::{AnsiColor, Style};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, Severity, messages::Stream};
use serde::Serialize;
use std::{
    io::{self, IsTerminal, Write},
    sync::OnceLock,
};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default();
pub(crate) const WAITING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

static DIVERSION: OnceLock<fn(&str)> = OnceLock::new();

/// From now on, messages go to `show`, without colours, and not to standard error.
pub(crate) fn divert(show: fn(&str)) {
    _ = DIVERSION.set(show);
}

/// Writes bytes at once, and as they are.
pub(crate) fn pass_on(stream: Stream, bytes: &[u8]) -> Outcome {
    match stream {
        Stream::Stdout => write(io::stdout().lock(), bytes),
        Stream::Stderr => write(io::stderr().lock(), bytes),
    }
}

/// Prints lines that are already escaped. Their colours reach only a terminal.
pub(crate) fn print(lines: &str) -> Outcome {
    write(anstream::stdout().lock(), format!("{lines}\n").as_bytes())
}

/// Prints the text of a file: escaped for a terminal, and exactly for anything else.
pub(crate) fn print_file(content: &str) -> Outcome {
    if io::stdout().is_terminal() {
        print(&text::lines(content.trim_end()))
    } else {
        pass_on(Stream::Stdout, content.as_bytes())
    }
}

pub(crate) fn print_json(value: &impl Serialize) -> Outcome {
    let json = serde_json::to_string(value).map_err(|error| ErrorKind::Internal.error(error.to_string()))?;
    print_json_text(json)
}

pub(crate) fn print_json_text(json: String) -> Outcome {
    pass_on(Stream::Stdout, (text::json(json) + "\n").as_bytes())
}

fn write(mut output: impl Write, bytes: &[u8]) -> Outcome {
    spinner::hide();
    output.write_all(bytes).and_then(|()| output.flush()).map_err(cannot_write)
}

pub(crate) fn cannot_write(error: io::Error) -> Exit {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Exit::Code(exit::PIPE_CLOSED),
        _ => ErrorKind::Storage.error(format!("cannot write the output: {error}")).into(),
    }
}

/// Prints a line on standard error.
pub(crate) fn say(line: &str) {
    say_styled(&text::line(line));
}

pub(crate) fn say_styled(line: &str) {
    if let Some(show) = DIVERSION.get() {
        return show(&anstream::adapter::strip_str(line).to_string());
    }
    spinner::erase();
    // A message that cannot be written has nowhere else to go.
    let _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Moves past the `^C` that a terminal has echoed.
pub(crate) fn acknowledge_interrupt() {
    spinner::hide();
    if io::stderr().is_terminal() {
        say("");
    }
}

pub(crate) fn labelled(label: &str, style: Style, message: &str) {
    // The indent keeps a message's later lines from passing for messages of their own.
    let (style, message) = (style.bold(), text::lines(message.trim_end()).replace('\n', "\n  "));
    say_styled(&format!("{style}{label}:{style:#} {message}"));
}

pub(crate) fn note(message: &str) {
    labelled("note", BUSY, message);
}

pub(crate) fn warn(message: &str) {
    labelled("warning", WAITING, message);
}

pub(crate) fn diagnose(diagnostics: &[Diagnostic]) {
    for Diagnostic { severity, message, hint, .. } in diagnostics {
        match severity {
            Severity::Error => labelled("error", BAD, message),
            Severity::Warning => warn(message),
            Severity::Note => note(message),
        }
        hint.iter().for_each(|hint| labelled("hint", BUSY, hint));
    }
}

/// Like `diagnose`, but those that have a place are drawn under their lines of `source`.
pub(crate) fn diagnose_in(source: &drawing::Source, diagnostics: &[Diagnostic]) {
    for diagnostic in &drawing::shortened(diagnostics) {
        match diagnostic.range {
            Some(_) => say_styled(&(drawing::draw(diagnostic, source) + "\n")),
            None => diagnose(std::slice::from_ref(diagnostic)),
        }
    }
}

/// Explains a failure to the person and, with `json`, to the program that reads standard output.
pub(crate) fn report(error: &Error, json: bool) {
    labelled("error", BAD, &error.message);
    if let Some(words) = error.scheduler_output.as_deref().filter(|words| adds_to(&error.message, words)) {
        labelled("scheduler", BOLD, words);
    }
    if let Some(hint) = &error.hint {
        labelled("hint", BUSY, hint);
    }
    if json {
        let _ = print_json(&serde_json::json!({"error": error}));
    }
}

/// Prefixes such as `sbatch: error: ` add nothing.
fn adds_to(message: &str, words: &str) -> bool {
    words.lines().any(|line| !message.contains(line.trim().rsplit(": ").next().unwrap_or(line).trim()))
}
