//! The spec's fields as keys of `options` and `directives`, and as values of placeholders.

use super::{section::CustomSubmit, template};
use crate::{
    job::invalid,
    output_path::{OutputPath, PathPart},
    scheduler::Submission,
};
use rmproxy_protocol::{Condition, Error, ErrorKind, Result, reading::quoted};
use std::num::NonZeroU32;

/// The keys, in the order in which their words are given, each with the placeholders that carry its value.
pub(super) const KEYS: [(&str, &[&str]); 27] = [
    ("command_job", &[]),
    ("nodes", &["nodes"]),
    ("tasks", &["tasks", "cpus"]),
    ("tasks_per_node", &["tasks_per_node"]),
    ("cpus_per_task", &["cpus_per_task", "cpus"]),
    ("gpus_per_node", &["gpus_per_node"]),
    ("gpus_per_task", &["gpus_per_task"]),
    ("gpu_type", &["gpu_type"]),
    ("time", &["time_seconds", "time_minutes", "time_hms"]),
    ("memory", &["memory_mib"]),
    ("memory_per_cpu", &["memory_per_cpu_mib"]),
    ("queue", &["queue"]),
    ("account", &["account"]),
    ("qos", &["qos"]),
    ("reservation", &["reservation"]),
    ("constraint", &["constraint"]),
    ("exclusive", &[]),
    ("hold", &[]),
    ("inherit_env", &[]),
    ("clean_env", &[]),
    ("stdin", &["stdin"]),
    ("stdout", &["stdout"]),
    ("stderr", &["stderr"]),
    ("array", &["array", "array_list", "array_first", "array_last", "array_step"]),
    ("array_throttle", &["array_throttle"]),
    ("after", &["after"]),
    ("script_job", &[]),
];

/// Keys that are not refused through the capabilities: they are no fields, or only some jobs need them.
pub(super) const CONDITIONAL: [&str; 8] =
    ["command_job", "script_job", "inherit_env", "clean_env", "stdin", "stdout", "stderr", "array_throttle"];

impl CustomSubmit {
    /// The words of a key, and whether they are a directive. A user's script is never edited.
    pub(super) fn entry(&self, key: &str, is_command_job: bool) -> Option<(&[String], bool)> {
        let directive = self.directives.get(key).filter(|_| is_command_job);
        let directive = directive.map(|line| (std::slice::from_ref(line), true));
        directive.or_else(|| Some((&self.options.get(key)?[..], false)))
    }

    /// A path, unless the scheduler would make another of it.
    pub(super) fn unexpanded(&self, field: &str, path: &str) -> Result<String> {
        if self.expands.as_ref().is_some_and(|pattern| pattern.matches(path)) {
            let problem = format!("the scheduler would expand part of the path {}", quoted(path));
            return Err(invalid(field, problem, "use a path without the scheduler's special characters"));
        }
        Ok(path.into())
    }

    /// The key whose words say `key`'s value: itself, or another that uses its placeholder.
    pub(super) fn carrier(&self, key: &str, is_command_job: bool) -> Option<&'static str> {
        let (key, carried) = KEYS.iter().find(|(name, _)| *name == key)?;
        let carries = |other: &&str| {
            let words = self.entry(other, is_command_job).map_or(&[][..], |entry| entry.0);
            let is_for_other_kind = *other == if is_command_job { "script_job" } else { "command_job" };
            !is_for_other_kind && template::placeholders(words).any(|name| carried.contains(&name))
        };
        self.entry(key, is_command_job).map(|_| *key).or_else(|| KEYS.iter().map(|key| key.0).find(carries))
    }
}

pub(super) fn unsupported(field: &str, problem: impl AsRef<str>, fix: &str) -> Error {
    Error { kind: ErrorKind::Unsupported, ..invalid(field, problem, fix) }
}

/// The value of a placeholder in `options` or `directives`.
pub(super) fn value(name: &str, submit: &CustomSubmit, job: &Submission, in_directive: bool) -> Result<String> {
    let attributes = job.attributes;
    let field = KEYS.iter().find(|(_, carried)| carried.contains(&name)).map_or(name, |key| key.0);
    let count = |count: Option<NonZeroU32>| count.map_or(1, |count| u64::from(count.get()));
    let tasks =
        attributes.tasks.map_or(count(attributes.nodes) * count(attributes.tasks_per_node), |tasks| tasks.get().into());
    let nodes = if attributes.tasks_per_node.is_some() { tasks.div_ceil(count(attributes.tasks_per_node)) } else { 1 };
    let nodes = attributes.nodes.map_or(nodes, |nodes| nodes.get().into());
    let seconds = attributes.time.map(|time| time.seconds());
    let number = |number: Option<u64>| number.map(|number| number.to_string());
    let word = |text: &Option<String>, more| text.as_deref().map(|text| plain(field, text, more)).transpose();
    let path =
        |path: Option<&OutputPath>| path.map(|path| submit.unexpanded(field, &literal_path(field, path)?)).transpose();
    let value = match name {
        "nodes" => number(Some(nodes)),
        "tasks" => number(Some(tasks)),
        "tasks_per_node" => {
            number(Some(attributes.tasks_per_node.map_or(tasks.div_ceil(nodes), |each| each.get().into())))
        }
        "cpus_per_task" => number(Some(count(attributes.cpus_per_task))),
        "cpus" => number(Some(tasks.saturating_mul(count(attributes.cpus_per_task)))),
        "gpus_per_node" => attributes.gpus_per_node.map(|gpus| gpus.to_string()),
        "gpus_per_task" => attributes.gpus_per_task.map(|gpus| gpus.to_string()),
        "time_seconds" => number(seconds),
        "time_minutes" => number(seconds.map(|seconds| seconds.div_ceil(60))),
        "time_hms" => seconds.map(|all| format!("{:02}:{:02}:{:02}", all / 3_600, all / 60 % 60, all % 60)),
        "memory_mib" => number(attributes.memory.map(|memory| memory.mebibytes())),
        "memory_per_cpu_mib" => number(attributes.memory_per_cpu.map(|memory| memory.mebibytes())),
        "gpu_type" => word(&attributes.gpu_type, "")?,
        "queue" => word(&attributes.queue, "")?,
        "account" => word(&attributes.account, "")?,
        "qos" => word(&attributes.qos, "")?,
        "reservation" => word(&attributes.reservation, "")?,
        "constraint" => word(&attributes.constraint, if in_directive { ",:=" } else { ",:=&|!*()[]<> " })?,
        "stdin" => job.stdin.map(|path| submit.unexpanded(field, path)).transpose()?,
        "stdout" => path(job.stdout)?,
        "stderr" => path(job.stderr)?,
        "array_throttle" => attributes.array.as_ref().and_then(|array| number(array.throttle.map(u64::from))),
        "after" => parents(submit, job)?,
        _ => array(name, job)?,
    };
    value.ok_or_else(|| invalid(field, "this cluster needs it with the job's other fields", "give it a value"))
}

/// We do not know how the scheduler splits or unquotes a value, so it holds nothing that any would.
pub(super) fn plain(field: &str, text: &str, more: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.@/+-".contains(c) || more.contains(c);
    if text.chars().all(is_plain) && !text.starts_with('-') {
        return Ok(text.into());
    }
    let fix = format!("use letters, digits and _.@/+-{}, and do not start with -", more.trim_end());
    Err(invalid(field, format!("the scheduler could read {} as more than a value", quoted(text)), fix))
}

fn literal_path(field: &str, path: &OutputPath) -> Result<String> {
    match &path.0[..] {
        [PathPart::Text(text)] => Ok(text.clone()),
        _ => Err(unsupported(
            field,
            "this cluster cannot put the id or the index into the name of a script's file",
            "name the file in the script's own directives",
        )),
    }
}

fn array(name: &str, job: &Submission) -> Result<Option<String>> {
    let Some(indices) = job.attributes.array.as_ref().map(|array| &array.indices) else { return Ok(None) };
    let all = indices.as_slice();
    let step = if let [first, second, ..] = all { second - first } else { 1 };
    Ok(match name {
        "array" => Some(indices.to_string()),
        "array_list" => Some(all.iter().map(u32::to_string).collect::<Vec<_>>().join(",")),
        _ if all.windows(2).any(|pair| pair[1] - pair[0] != step) => {
            return Err(unsupported("array", "this cluster takes only one range", "submit each range by itself"));
        }
        "array_first" => all.first().map(u32::to_string),
        "array_last" => all.last().map(u32::to_string),
        _ => Some(step.to_string()),
    })
}

fn parents(submit: &CustomSubmit, job: &Submission) -> Result<Option<String>> {
    let (after, mut named) = (&submit.after, Vec::new());
    let refuse = |what: &str| {
        unsupported("after", format!("this cluster cannot wait {what}"), "wait first, with `proxyctl wait`")
    };
    for parent in job.after {
        let (word, condition) = match parent.on {
            Condition::Success => (&after.success, "success"),
            Condition::Failure => (&after.failure, "failure"),
            Condition::Any => (&after.any, "any"),
        };
        let word = word.as_ref().ok_or_else(|| refuse(&format!("with `on: {condition}`")))?;
        if parent.index.is_some() {
            return Err(refuse("for one element of an array"));
        }
        named.push(template::fill(word, &[("id", &parent.id)]));
    }
    match &after.separator {
        None if named.len() > 1 => Err(refuse("for more than one job")),
        separator => Ok((!named.is_empty()).then(|| named.join(separator.as_deref().unwrap_or_default()))),
    }
}
