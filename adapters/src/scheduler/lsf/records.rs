//! The `-json` output of bjobs and bhosts.

use crate::query::{Ending, Output};
use rmproxy_protocol::{ErrorKind, Result};
use serde::Deserialize;
use serde_json::Value;

pub(super) struct Record(Value);

impl Record {
    pub(super) fn has(&self, field: &str) -> bool {
        self.0.get(field).is_some()
    }

    /// `None` for a field that is missing or blank.
    pub(super) fn get(&self, field: &str) -> Option<&str> {
        self.0.get(field)?.as_str().filter(|value| !["", "-"].contains(&value.trim()))
    }

    pub(super) fn number<T: std::str::FromStr>(&self, field: &str) -> Option<T> {
        self.get(field)?.trim().parse().ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Reply {
    #[serde(alias = "HOSTS")]
    jobs: usize,
    #[serde(default)]
    records: Vec<Value>,
}

/// The name and the rest of a line such as `"JOB_NAME":"x",`.
fn field(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.trim_start().strip_prefix('"')?.split_once("\":")?;
    name.chars().all(|c| c.is_ascii_uppercase() || c == '_').then_some((name, rest))
}

/// Escapes values that were printed raw, so that one job's name does not hide all jobs.
fn mend(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines() {
        let is_structure = field(line).is_some() || line.trim().chars().all(|c| "{}[],".contains(c));
        match lines.last_mut().filter(|_| !is_structure) {
            Some(last) => last.extend(["\n", line]),
            None => lines.push(line.into()),
        }
    }
    let escaped = |line: &str| {
        let (name, rest) = field(line)?;
        let (value, comma) = rest.strip_suffix(',').map_or((rest, ""), |value| (value, ","));
        let raw = value.strip_prefix('"')?.strip_suffix('"')?;
        serde_json::from_str::<String>(value).is_err().then(|| format!("\"{name}\":{}{comma}", Value::from(raw)))
    };
    lines.into_iter().map(|line| escaped(&line).unwrap_or(line)).collect()
}

/// Whether bjobs or bhist said that there are no such jobs. The exit code for that depends on the site.
pub(super) fn says_none(output: &Output) -> bool {
    let said = format!("{}\n{}", output.stdout_text(), output.stderr_text());
    let last = said.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    let is_none = ["No job found", "No unfinished job found", "No matching job found"].contains(&last)
        || (last.starts_with("Job <") && last.ends_with("> is not found"));
    is_none && matches!(output.ending, Ending::Exited(0 | 255))
}

/// All records, or an error if any may be missing.
pub(super) fn read(output: &Output) -> Result<Vec<Record>> {
    let stdout = output.stdout_text();
    // Banners may stand before and after.
    let start = if stdout.starts_with('{') { Some(0) } else { stdout.find("\n{") };
    let parse = |text: &str| Reply::deserialize(&mut serde_json::Deserializer::from_str(text)).ok();
    let reply = start.map(|start| &stdout[start..]).and_then(|text| parse(text).or_else(|| parse(&mend(text))));
    match reply {
        // An empty list beside a complaint is not an answer.
        Some(reply) if reply.records.len() >= reply.jobs && (output.succeeded() || reply.jobs > 0) => {
            Ok(reply.records.into_iter().map(Record).collect())
        }
        _ if !stdout.contains("JOBID") && says_none(output) => Ok(Vec::new()),
        _ if output.succeeded() && start.is_some() => {
            Err(ErrorKind::SchedulerUnavailable.error(format!("{}'s reply is incomplete", output.program)))
        }
        _ => Err(output.failure(ErrorKind::SchedulerUnavailable)),
    }
}
