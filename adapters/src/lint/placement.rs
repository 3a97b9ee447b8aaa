//! Lines that the scheduler does not take for what they were meant to be.

use super::dialects;
use crate::directive::{
    Dialect, Findings, own_lines,
    reading::{Ignored, Reading},
    source::{Line, lines},
};
use rmproxy_protocol::{
    Severity::{Error, Note, Warning},
    reading::quoted,
};

pub(super) fn check(dialect: &Dialect, reading: &Reading, findings: &mut Findings) {
    let all: Vec<_> = lines(findings.source.text).collect();
    let own = own_lines(&all);
    shebang(dialect, reading, &all, findings);
    for (number, why) in &reading.ignored {
        if let Ok(found) = own.binary_search_by_key(number, |line| line.number) {
            ignored(dialect, &own[found], *why, &all, findings);
        }
    }
    own.iter().for_each(|line| misspelt_prefix(dialect, line, findings));
    foreign(dialect, reading, &own, findings);
}

fn shebang(dialect: &Dialect, reading: &Reading, all: &[Line], findings: &mut Findings) {
    let end = findings.source.text.len();
    let first = all.first().copied().unwrap_or(Line { text: "", number: 1, start: end, next: end });
    if first.text.starts_with("#!") || dialect.shell_option.is_some_and(|option| reading.has(option)) {
        return;
    }
    let (severity, outcome) = match dialect.needs_shebang() {
        true => (Error, format!("{} refuses the script", dialect.submitter)),
        false => (Warning, "the job gets a default shell".into()),
    };
    let top = first.start..first.start;
    let mut header = all.iter().take_while(|line| !line.is_command());
    let is_shebang = |text: &str| text.trim_start().strip_prefix("#!").is_some_and(|it| it.trim().starts_with('/'));
    if let Some(line) = header.find(|line| is_shebang(line.text)) {
        let moved = format!("{}\n", line.text.trim_start());
        findings
            .add(severity, "misplaced_shebang", &line.span(), format!("`#!` is not the very first thing, so {outcome}"))
            .hint("let nothing come before it, not even a space or an empty line")
            .fix("Move it to the start", [(top, moved), (line.start..line.next, String::new())]);
        return;
    }
    let message = format!("the first line does not start with `#!`, so {outcome}");
    let finding = findings.add(if severity == Error { Error } else { Note }, "missing_shebang", &first.span(), message);
    finding.hint("make `#!/bin/bash` the first line");
    let path = first.text.trim_start_matches(['#', '!', ' ']);
    if path != first.text.trim_start() && ["/bin/", "/usr/bin/"].iter().any(|folder| path.starts_with(folder)) {
        finding.fix("Write `#!`", [(first.start..first.start_of(path), "#!".into())]);
    } else if severity == Error {
        // Elsewhere the script runs as it is, and may be written for a shell other than bash.
        finding.fix("Add `#!/bin/bash`", [(top, "#!/bin/bash\n".into())]);
    }
}

fn ignored(dialect: &Dialect, line: &Line, why: Ignored, all: &[Line], findings: &mut Findings) {
    let (directive, submitter) = (line.text.trim_start(), dialect.submitter);
    if !dialect.claims(directive) {
        return;
    }
    let span = line.start_of(directive)..line.span().end;
    match why {
        Ignored::Indented => findings
            .add(Warning, "indented_directive", &span, format!("{submitter} ignores a directive that is indented"))
            .hint(format!("start the line with {}", dialect.prefix))
            .fix("Remove the indentation", [(line.start..span.start, String::new())]),
        Ignored::AfterCommand { command_line } => {
            let message = format!("{submitter} ignores directives after the first command, on line {command_line}");
            let finding = findings.add(Warning, "misplaced_directive", &span, message);
            finding.hint(format!("move it above line {command_line}"));
            // One that counts on a variable, a condition or its next line would not do the same up there.
            if directive == line.text && !directive.contains('$') && !directive.ends_with('\\') {
                let above = all[command_line - 1].start;
                let edits = [(above..above, format!("{directive}\n")), (line.start..line.next, String::new())];
                finding.fix("Move it above the first command", edits);
            }
        }
    }
}

fn misspelt_prefix(dialect: &Dialect, line: &Line, findings: &mut Findings) {
    let Some((typed, rest)) = line.text.split_once([' ', '\t']) else { return };
    let (prefix, name) = (dialect.prefix, dialect.prefix.trim_start_matches('#'));
    // `##NAME`, `#!NAME` and `#xNAME` are how people turn a directive off.
    let is_meant = typed.len() > name.len() && typed.contains(name) && !typed.starts_with(['$', '!']);
    if name.len() < 3 || typed.len().abs_diff(prefix.len()) > 1 || is_meant || !rest.trim_start().starts_with('-') {
        return;
    }
    let is_near = typed.eq_ignore_ascii_case(prefix) || strsim::osa_distance(typed, prefix) == 1;
    // A call of the submit program that is commented out ends in a file's name.
    if is_near && (dialect.read)(&format!("{prefix} {rest}")).mistakes.is_empty() {
        let span = line.start..line.start + typed.len();
        let message = format!("{} is not {prefix}, so {} ignores this line", quoted(typed), dialect.submitter);
        findings
            .add(Warning, "misspelt_prefix", &span, message)
            .hint(format!("write {prefix}, or #{prefix} to turn the line off"))
            .fix(format!("Write {prefix}"), [(span.clone(), prefix.into())]);
    }
}

fn foreign(dialect: &Dialect, reading: &Reading, own: &[Line], findings: &mut Findings) {
    let mut seen = vec![dialect.prefix];
    for other in dialects::all() {
        let first = own.iter().find(|line| other.claims(line.text));
        let Some(line) = first.filter(|_| !seen.contains(&other.prefix)) else { continue };
        seen.push(other.prefix);
        let (prefix, submitter) = (other.prefix, dialect.submitter);
        let message = match dialect.also_reads.contains(&prefix) {
            true => format!("{prefix} lines are another scheduler's: {submitter} obeys some of them, and skips others"),
            false => format!("{prefix} lines are another scheduler's: {submitter} ignores them"),
        };
        // A script with both kinds is written to run under both.
        let severity = if reading.options.is_empty() { Warning } else { Note };
        findings
            .add(severity, "foreign_directive", &line.span(), message)
            .hint(format!("say what the job needs from {} in {} lines", dialect.title, dialect.prefix));
    }
}
