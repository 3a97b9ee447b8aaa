//! A job's nodes, CPUs and memory, as Torque asks for them.

use super::TorqueProfile;
use crate::{
    job::invalid,
    scheduler::pbs_family::{
        interconnect,
        layout::{Chunks, Layout},
        options::Source,
        own_size::{self, OwnChunks},
        request::{QsubOptions, word},
    },
};
use rmproxy_protocol::{Diagnostic, Node, Result};

/// Puts ranks that may go anywhere on the fewest of `nodes`, because pbs_sched gives each chunk a node of its own.
/// `None` if they do not fit.
fn fill(ranks: &Chunks, nodes: &[Node], properties: &[String]) -> Option<Vec<Chunks>> {
    let room = |node: &Node| {
        let by_gpus = ranks.gpus.map(|gpus| u64::from(node.gpus.unwrap_or(0)) / gpus);
        (u64::from(node.cpus.unwrap_or(0)) / ranks.cpus).min(by_gpus.unwrap_or(u64::MAX))
    };
    let fitting = nodes.iter().filter(|node| properties.iter().all(|name| node.features.contains(name)));
    let mut rooms: Vec<_> = fitting.map(room).collect();
    rooms.sort_unstable_by(|a, b| b.cmp(a));
    let (count, _) = (1u64..).zip(rooms).find(|(count, room)| count * room >= ranks.count)?;
    let (each, larger) = (ranks.count / count, ranks.count % count);
    let chunks = |(count, each): (u64, u64)| Chunks {
        count,
        ranks: each,
        cpus: each * ranks.cpus,
        gpus: ranks.gpus.map(|gpus| gpus * each),
        own: Vec::new(),
    };
    Some([(larger, each + 1), (count - larger, each)].into_iter().filter(|size| size.0 > 0).map(chunks).collect())
}

/// Under pbs_sched, the server may put chunks of two sizes on one node, and the job then hangs before its script starts.
/// Where a node has room for that, all chunks get the larger size.
fn even_out(request: &mut QsubOptions, layout: &mut Layout, nodes: &[Node]) {
    let [larger, smaller] = &layout.groups[..] else { return };
    let both = larger.cpus.saturating_add(smaller.cpus);
    let is_too_small = |node: &Node| node.cpus.is_some_and(|cpus| u64::from(cpus) < both);
    if layout.is_scripts || (!nodes.is_empty() && nodes.iter().all(is_too_small)) {
        return;
    }
    let message =
        format!("Torque's pbs_sched cannot place unequal nodes, so the job asks for ppn={} on each", larger.cpus);
    request.diagnostics.push(Diagnostic::note("nodes_evened", message));
    layout.groups[0].count = layout.chunks();
    layout.groups.truncate(1);
}

/// `nodes_to_fill` are the cluster's, if its scheduler does not know `-l procs`.
pub(super) fn add_nodes(request: &mut QsubOptions, nodes_to_fill: Option<&[Node]>) -> Result<()> {
    let (job, attributes) = (request.job, request.job.attributes);
    let has_procs = matches!(request.options.setting('l', "procs"), Some((Source::Directive, _)));
    // The script's `procs` can be replaced by another, but `nodes` would be added to it.
    let keeps_procs = has_procs && request.options.setting('l', "nodes").is_none() && attributes.tasks.is_some();
    let Some(mut layout) = Layout::of(request, &[], if keeps_procs { &["nodes"] } else { &["nodes", "procs"] })? else {
        return Ok(());
    };
    let constraints =
        attributes.constraint.iter().flat_map(|list| list.split(':')).map(|name| word("constraint", name));
    let kinds = attributes.gpu_type.iter().map(|name| word("gpu_type", name));
    let network = interconnect::pick(request).map(|name| word("interconnect", name));
    let properties = constraints.chain(kinds).chain(network).map(|name| name.map(String::from));
    let properties = properties.collect::<Result<Vec<_>>>()?;
    if let [Chunks { count, cpus: 1, gpus: None, .. }] = layout.groups[..]
        && properties.is_empty()
        && (!layout.is_by_node || (keeps_procs && count == 1))
        && (nodes_to_fill.is_none() || keeps_procs)
    {
        return request.set("tasks", 'l', format!("procs={count}"));
    }
    if keeps_procs {
        let problem = "the job's other fields need `-l nodes`, which would add to the script's `-l procs`";
        return Err(invalid("tasks", problem, "edit the script"));
    }
    if let (false, Some(nodes)) = (layout.is_by_node, nodes_to_fill) {
        layout.groups = fill(&layout.groups[0], nodes, &properties).unwrap_or(layout.groups);
    }
    if let Some(nodes) = nodes_to_fill {
        even_out(request, &mut layout, nodes);
    }
    let chunks = |Chunks { count, cpus, gpus, own, .. }: &Chunks| {
        let size = [format!("ppn={cpus}")].into_iter().chain(gpus.map(|gpus| format!("gpus={gpus}")));
        // The script's properties give way to a `constraint`.
        let own: Vec<_> =
            own.iter().filter(|item| item.contains('=') || attributes.constraint.is_none()).cloned().collect();
        own_size::term(*count, &own, size.chain(properties.clone()).collect())
    };
    let terms: Vec<_> = layout.groups.iter().map(chunks).collect();
    request.set("constraint", 'l', format!("nodes={}", terms.join("+")))?;
    let has_threads = layout.groups.iter().any(|group| group.cpus > group.ranks);
    let is_placed = attributes.tasks_per_node.is_some() || job.has_launcher_args;
    if job.script.is_none() && has_threads && layout.chunks() > 1 && !is_placed {
        let message = "an Open MPI that was built for Torque puts a rank on each CPU, and so crowds the first nodes: \
            set `tasks_per_node`";
        request.diagnostics.push(Diagnostic::warning("ranks_packed", message));
    }
    Ok(())
}

/// It follows `add_nodes`, and goes by the size that counts then: the spec's, or else the script's.
pub(super) fn add_memory(request: &mut QsubOptions, profile: &TorqueProfile) -> Result<()> {
    let attributes = request.job.attributes;
    let resource = if profile.virtual_memory == Some(true) { "vmem" } else { "mem" };
    let setting = |name: &str| request.options.setting('l', name);
    let is_in_script = |name: &str| matches!(setting(name), Some((Source::Directive, _)));
    let chunks = match (setting("nodes"), setting("procs")) {
        (Some((_, list)), None) => OwnChunks::parse_all(&list),
        (None, None) => OwnChunks::parse_all("1"),
        _ => None,
    };
    let sum = |each: fn(&OwnChunks) -> u64| {
        chunks.as_ref().map(|all| all.iter().fold(0u64, |sum, it| sum.saturating_add(it.count * each(it))))
    };
    let cpus = sum(OwnChunks::cpus).or_else(|| setting("procs")?.1.parse().ok()).filter(|cpus| *cpus > 0);
    // No option removes a limit, so the other one, if the script has it, is made to agree with the spec's.
    let (whole, each) = match (attributes.memory, attributes.memory_per_cpu) {
        (Some(memory), _) => {
            let Some(nodes) = sum(|_| 1) else {
                let problem = "Torque takes the memory of the whole job, and the script does not count its nodes";
                return Err(invalid("memory", problem, "use `memory_per_cpu`, or edit the script"));
            };
            let whole = memory.mebibytes().saturating_mul(nodes);
            (Some(whole), cpus.filter(|_| is_in_script(&format!("p{resource}"))).map(|cpus| whole.div_ceil(cpus)))
        }
        (_, Some(memory)) => {
            let each = memory.mebibytes();
            (cpus.filter(|_| is_in_script(resource)).map(|cpus| each.saturating_mul(cpus)), Some(each))
        }
        (None, None) => (None, None),
    };
    for (field, prefix, size) in [("memory", "", whole), ("memory_per_cpu", "p", each)] {
        if let Some(size) = size {
            request.set(field, 'l', format!("{prefix}{resource}={size}mb"))?;
        }
    }
    Ok(())
}
