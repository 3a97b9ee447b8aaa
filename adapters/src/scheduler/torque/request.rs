//! The options that only Torque has: `-t`, `-F` and those for Moab.

use super::{DIALECT, Torque, size};
use crate::{
    job::invalid,
    scheduler::{
        Prepared, Submission,
        pbs_family::{
            id::native,
            request::{QsubOptions, word},
        },
    },
    shell::ShellFile,
};
use rmproxy_protocol::{ArraySpec, Result, reading::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const NOTE_TIMEOUT: ShellFile = ShellFile(include_str!("note_timeout.sh"));
/// How the line starts that it writes.
pub(super) const TIMEOUT_NOTE: &str = "rmproxy: the job has reached its walltime";

/// The server takes 256 characters, and an element's name has its index added.
pub(super) const LONGEST_NAME: usize = 230;

/// What a Torque site has chosen for itself.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TorqueProfile {
    /// Ask for memory with `vmem` and `pvmem`, and not with `mem` and `pmem`.
    pub(super) virtual_memory: Option<bool>,
    /// Whether the scheduler knows `-l procs`, as Moab and Maui do and `pbs_sched` does not. By default, whether there
    /// is a `showq`.
    pub(super) procs: Option<bool>,
}

pub(super) fn prepare(torque: &Torque, job: &Submission) -> Result<Prepared> {
    let attributes = job.attributes;
    let mut request = QsubOptions::new(&DIALECT, job, "")?;
    let settings = &torque.server.settings;
    if settings.get("job_suffix_alias").or(settings.get("display_job_server_suffix")).is_none() {
        request.server = &settings.name;
    }
    size::add_nodes(&mut request, torque.nodes_to_fill.as_deref())?;
    size::add_memory(&mut request, &torque.profile)?;
    if attributes.exclusive == Some(true) {
        request.flag('n');
    }
    // The last two are for Moab and Maui to read.
    let names = [("queue", 'q', "", &attributes.queue), ("qos", 'l', "qos=", &attributes.qos)];
    for (field, letter, prefix, name) in
        names.into_iter().chain([("reservation", 'l', "advres=", &attributes.reservation)])
    {
        if let Some(name) = name {
            request.set(field, letter, format!("{prefix}{}", word(field, name)?))?;
        }
    }
    if let Some(account) = &attributes.account {
        request.set_text("account", 'A', account)?;
    }
    if let Some(array) = &attributes.array {
        request.set("array", 't', list(array))?;
    }
    request.add_dependencies(torque.keeps_completed(), |parent, condition| {
        let suffix = if parent.is_array && parent.index.is_none() { "array" } else { "" };
        Ok(format!("{condition}{suffix}:{}", native(&parent.id, parent.is_array, parent.index)))
    })?;
    add_script_arguments(&mut request)?;
    let prologue = job.cpus_per_rank().into_iter().chain([NOTE_TIMEOUT.code()]).collect();
    Ok(Prepared { prologue, ..request.finish(LONGEST_NAME)? })
}

/// Torque has no steps.
fn list(array: &ArraySpec) -> String {
    let runs = array.indices.as_slice().chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",") + &array.throttle.map(|most| format!("%{most}")).unwrap_or_default()
}

/// `-F` takes one text, which the node splits again.
fn add_script_arguments(request: &mut QsubOptions) -> Result<()> {
    let arguments = request.job.script_args;
    if let Some(odd) = arguments.iter().find(|word| word.is_empty() || !word.chars().all(DIALECT.allows_in_argument)) {
        let problem = format!("Torque cannot pass {} to a script as it is", quoted(odd));
        return Err(invalid("script_args", problem, "put it into the script"));
    }
    if arguments.is_empty() { Ok(()) } else { request.set("script_args", 'F', arguments.join(" ")) }
}
