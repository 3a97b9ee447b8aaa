//! The options that only Torque has: `nodes`, `-t` and `-F`.

use super::DIALECT;
use crate::{
    job::invalid,
    scheduler::{
        Prepared, Submission,
        pbs_family::{
            id::native,
            layout::{Chunks, Layout},
            request::{QsubOptions, unsupported, word},
        },
    },
};
use rmproxy_protocol::{ArraySpec, Diagnostic, Result, reading::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The server takes 256 characters, and an element's name has its index added.
const LONGEST_NAME: usize = 230;

/// What a Torque site has chosen for itself.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TorqueProfile {
    /// Ask for memory with `vmem` and `pvmem`, and not with `mem` and `pmem`.
    virtual_memory: Option<bool>,
}

pub(super) fn prepare(profile: &TorqueProfile, job: &Submission) -> Result<Prepared> {
    let attributes = job.attributes;
    let mut request = QsubOptions::new(&DIALECT, job, "")?;
    let nodes = add_nodes(&mut request)?;
    add_memory(&mut request, profile, nodes)?;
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
    request.add_dependencies(|parent, condition| {
        let suffix = if parent.is_array && parent.index.is_none() { "array" } else { "" };
        Ok(format!("{condition}{suffix}:{}", native(&parent.id, parent.is_array, parent.index)))
    })?;
    add_script_arguments(&mut request)?;
    request.finish(LONGEST_NAME)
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

/// Returns the number of nodes, if the spec settles it.
fn add_nodes(request: &mut QsubOptions) -> Result<Option<u64>> {
    let (job, attributes) = (request.job, request.job.attributes);
    let Some(layout) = Layout::of(request, &[], &["nodes", "procs"])? else { return Ok(None) };
    if job.interconnects.len() > 1 {
        return Err(unsupported("interconnect", "Torque cannot choose among several", "name one"));
    }
    let constraints =
        attributes.constraint.iter().flat_map(|list| list.split(':')).map(|name| word("constraint", name));
    let kinds = attributes.gpu_type.iter().map(|name| word("gpu_type", name));
    let networks = job.interconnects.iter().map(|name| word("interconnect", name));
    let properties = constraints.chain(kinds).chain(networks).map(|name| Ok(format!(":{}", name?)));
    let properties = properties.collect::<Result<String>>()?;
    let chunks = |Chunks { count, cpus, gpus, .. }: &Chunks| {
        format!("{count}:ppn={cpus}{}{properties}", gpus.map(|gpus| format!(":gpus={gpus}")).unwrap_or_default())
    };
    let size = match &layout.groups[..] {
        [Chunks { count, cpus: 1, gpus: None, .. }] if !layout.is_by_node && properties.is_empty() => {
            format!("procs={count}")
        }
        groups => format!("nodes={}", groups.iter().map(chunks).collect::<Vec<_>>().join("+")),
    };
    request.set("constraint", 'l', size)?;
    let has_threads = layout.groups.iter().any(|group| group.cpus > group.ranks);
    if job.script.is_none() && has_threads && layout.chunks() > 1 && !job.has_launcher_args {
        let message = "Torque lists a slot for each CPU, so mpirun fills the first nodes: place the ranks with \
            `launcher_args`, such as [--map-by, node]";
        request.diagnostics.push(Diagnostic::warning("ranks_packed", message));
    }
    Ok(layout.is_by_node.then(|| layout.chunks()))
}

fn add_memory(request: &mut QsubOptions, profile: &TorqueProfile, nodes: Option<u64>) -> Result<()> {
    let attributes = request.job.attributes;
    let resource = if profile.virtual_memory == Some(true) { "vmem" } else { "mem" };
    if let Some(memory) = attributes.memory {
        let is_sized = ["nodes", "procs"].iter().any(|name| request.options.setting('l', name).is_some());
        let Some(nodes) = nodes.or((!is_sized).then_some(1)) else {
            let problem = "Torque takes the memory of the whole job, whose size is in the script";
            return Err(invalid("memory", problem, "use `memory_per_cpu`, or edit the script"));
        };
        request.set("memory", 'l', format!("{resource}={}mb", memory.mebibytes().saturating_mul(nodes)))?;
    }
    match attributes.memory_per_cpu {
        Some(memory) => request.set("memory_per_cpu", 'l', format!("p{resource}={}mb", memory.mebibytes())),
        None => Ok(()),
    }
}
