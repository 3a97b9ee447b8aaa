//! `show`: what a job ran.

use super::{coloured, connect, record_of};
use crate::{
    arguments::{Options, Show},
    exit::Outcome,
    terminal::{
        self, BOLD,
        table::{self, Cell},
        text, wording,
    },
};
use jiff::tz::TimeZone;
use rmproxy_protocol::{
    ErrorKind, JobKind, Spec,
    record::{Git, JobRecord, some_of},
};
use serde_json::Value;

/// They are too long for a line.
const TEXTS: [&str; 3] = ["script_text", "parameters_text", "stdin_text"];
/// A large table follows them.
const MOST_OWN_LINES: usize = 60;

pub(in crate::commands) async fn show(options: &Options, asked: Show) -> Outcome {
    let record = record_of(&mut connect(options).await?, options, asked.job).await?;
    if options.json {
        return terminal::print_json(&record);
    }
    let (what, part) = match (asked.spec, asked.script, asked.patch) {
        (true, ..) => ("spec", record.spec.as_ref().map(|spec| yaml(spec, &[]))),
        (_, true, _) => ("script", record.script.clone()),
        (.., true) => ("git commit", git(&record).map(|git| git.patch.clone())),
        _ => {
            terminal::print(&whole(&record))?;
            terminal::diagnose(&record.diagnostics);
            return Ok(());
        }
    };
    if asked.patch && git(&record).is_some_and(|git| git.truncated) {
        terminal::warn("not all changes were recorded: there were too many, or git was too slow");
    }
    let unknown = || ErrorKind::Unsupported.error(format!("no {what} is recorded for job {}", record.job.label()));
    terminal::print_file(&part.ok_or_else(unknown)?)
}

fn git(record: &JobRecord) -> Option<&Git> {
    record.origin.as_ref()?.git.as_ref()
}

fn whole(record: &JobRecord) -> String {
    let heading = |title: &str| format!("\n{BOLD}{}{BOLD:#}", text::line(title));
    let mut parts = vec![summary(record)];
    if let Some(spec) = &record.spec {
        parts.extend([heading("Spec"), text::lines(yaml(spec, &TEXTS).trim_end())]);
    }
    match &record.script {
        // Most of a script that we wrote is the same in every job.
        Some(script) if record.job.kind == JobKind::Command => {
            let (label, lines) = (record.job.label(), script.lines().count());
            parts.push(heading(&format!("Script (`proxyctl show {label} --script` prints all {lines} lines)")));
            parts.push(text::lines(&excerpt(script)));
        }
        Some(script) => parts.extend([heading("Script"), text::lines(script.trim_end())]),
        None => {}
    }
    if let Some(git) = git(record).filter(|git| !git.patch.is_empty()) {
        let title = if git.truncated { "Uncommitted changes (the first of them)" } else { "Uncommitted changes" };
        parts.extend([heading(title), coloured(&git.patch)]);
    }
    parts.join("\n")
}

/// The directives and the job's own lines, of a script that was written for a command.
fn excerpt(script: &str) -> String {
    let directives = script.lines().take_while(|line| !line.is_empty());
    let own = script.lines().skip_while(|line| !(line.starts_with("# ---") && line.contains(" The job ")));
    directives.chain(["..."]).chain(own.skip(1).take(MOST_OWN_LINES)).collect::<Vec<_>>().join("\n")
}

fn summary(record: &JobRecord) -> String {
    let JobRecord { job, spec, origin, .. } = record;
    let words = |words: &[String]| Cell::maybe(shlex::try_join(words.iter().map(String::as_str)).ok());
    let time = job.submitted_at.map(|time| time.to_zoned(TimeZone::system()).strftime("%F %T %Z").to_string());
    let command = spec.as_ref().and_then(|spec| spec.command.as_deref()).unwrap_or_default();
    let code = match (record.frozen, record.changed_since.as_deref()) {
        (true, None | Some([])) => Some("frozen".into()),
        (true, Some(paths)) => Some(format!("frozen; changed in the project since: {}", some_of(paths))),
        (false, Some([])) => Some("in a shared folder; no sync has changed it since".into()),
        (false, Some(paths)) => Some(format!("in a shared folder; changed there since: {}", some_of(paths))),
        (false, None) => None,
    };
    let commit = git(record).map(|Git { commit, branch, .. }| match branch {
        Some(branch) => format!("{commit} ({branch})"),
        None => commit.clone(),
    });
    let changed = git(record).map(|git| match &git.changed[..] {
        [] if git.truncated => "not all known".into(),
        [] => "nothing".into(),
        paths => some_of(paths),
    });
    table::fields([
        ("Job", Cell::new(format!("{} ({}) on {}", job.label(), job.name, job.cluster))),
        ("State", Cell::new(job.state).styled(wording::style(job.state))),
        ("Submitted", Cell::maybe(time)),
        ("Typed", origin.as_ref().map(|origin| words(&origin.command_line)).unwrap_or_default()),
        ("Command", words(command)),
        ("Launch", if record.launch_command == command { Cell::default() } else { words(&record.launch_command) }),
        ("Modules", words(&record.modules)),
        ("Loaded before", words(&record.loaded_modules)),
        ("Directory", Cell::maybe(job.cwd.as_ref())),
        ("Code", Cell::maybe(code)),
        ("Repeats", Cell::maybe(record.repeats.as_ref())),
        ("Goes on from", Cell::new(record.goes_on_from.join(", "))),
        ("Commit", Cell::maybe(commit)),
        ("Uncommitted", Cell::maybe(changed)),
        ("Untracked", Cell::maybe(git(record).map(|git| some_of(&git.untracked)))),
    ])
}

/// A line for each field. Its value is written as JSON, which YAML reads too.
fn yaml(spec: &Spec, left_out: &[&str]) -> String {
    let Ok(Value::Object(fields)) = serde_json::to_value(spec) else { return String::new() };
    let shown = fields.iter().filter(|(name, _)| !left_out.contains(&name.as_str()));
    shown.map(|(name, value)| format!("{name}: {}\n", text::json(value.to_string()))).collect()
}
