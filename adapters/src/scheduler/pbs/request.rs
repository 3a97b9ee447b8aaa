//! The options that only PBS has: `select`, `place` and `-J`.

use super::{DIALECT, Pbs};
use crate::{
    job::{fields_of, invalid},
    scheduler::{
        Prepared, Submission,
        pbs_family::{
            id::native,
            interconnect,
            layout::{Chunks, Layout},
            options::Source,
            own_size,
            request::{QsubOptions, unsupported, word},
        },
    },
    shell::ShellFile,
};
use rmproxy_protocol::{ArraySpec, Diagnostic, Node, Result, reading::quoted};

const COPY_VERDICT: ShellFile = ShellFile(include_str!("copy_verdict.sh"));

pub(super) fn prepare(pbs: &Pbs, job: &Submission) -> Result<Prepared> {
    let (attributes, settings) = (job.attributes, &pbs.server.settings);
    let mut request = QsubOptions::new(&DIALECT, job, settings.get("default_qsub_arguments").unwrap_or_default())?;
    request.server = &settings.name;
    add_size(&mut request, pbs)?;
    match (&attributes.reservation, &attributes.queue) {
        // A reservation is a queue, which has the first part of its id for a name.
        (Some(id), _) => request.set("reservation", 'q', word("reservation", id.split('.').next().unwrap_or(id))?)?,
        (None, Some(queue)) => request.set("queue", 'q', word("queue", queue)?)?,
        (None, None) => {}
    }
    if let (Some(_), Some(queue)) = (&attributes.reservation, &attributes.queue) {
        // It is not refused, because it may be the profile's default.
        let message =
            format!("`queue`: {} is not used, because a PBS reservation is a queue of its own", quoted(queue));
        request.diagnostics.push(Diagnostic::warning("queue_replaced", message));
    }
    if let Some(account) = &attributes.account {
        request.set_text("account", if pbs.profile.account_is_project == Some(true) { 'P' } else { 'A' }, account)?;
    }
    if let Some(array) = &attributes.array {
        request.set("array", 'J', range(array, settings.number("max_array_size"))?)?;
    }
    request.add_dependencies(pbs.has_history(), |parent, condition| match parent.index {
        Some(_) => Err(unsupported("after", "PBS cannot wait for one element of an array", "name the whole array")),
        None => Ok(format!("{condition}:{}", native(&parent.id, parent.is_array, None))),
    })?;
    let mut prepared = request.finish(pbs.longest_name())?;
    // Otherwise qsub leaves a process behind, which later submits go through.
    prepared.command.args.insert(0, "-f".into());
    prepared.prologue.push(COPY_VERDICT.code());
    Ok(prepared)
}

fn range(array: &ArraySpec, max_size: Option<usize>) -> Result<String> {
    let indices = array.indices.as_slice();
    if let Some(size) = max_size.filter(|size| indices.len() > *size) {
        let problem = format!("it has {} elements, and this cluster takes {size}", indices.len());
        return Err(invalid("array", problem, "split it"));
    }
    let range = match *indices {
        // PBS refuses 7-7, so the step leads past the end.
        [only] => format!("{only}-{}:2", u64::from(only) + 1),
        [first, second, ..] if indices.windows(2).all(|pair| pair[1] - pair[0] == second - first) => {
            let step = if second - first > 1 { format!(":{}", second - first) } else { String::new() };
            format!("{first}-{}{step}", indices[indices.len() - 1])
        }
        _ => {
            let problem = format!("PBS takes one range with one step, and not {}", quoted(&array.indices.to_string()));
            return Err(unsupported("array", problem, "submit each range by itself"));
        }
    };
    Ok(range + &array.throttle.map(|most| format!("%{most}")).unwrap_or_default())
}

/// What every chunk asks of its node, as `NAME=VALUE` each.
fn node_labels(job: &Submission, pbs: &Pbs, interconnect: Option<&String>) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    for item in job.attributes.constraint.iter().flat_map(|constraint| constraint.split(':')) {
        let Some((name, value)) = item.split_once('=') else {
            let fix = "name a resource and its value, as in model=broadwell or bigmem=true:model=rome";
            return Err(invalid("constraint", format!("{} has no value", quoted(item)), fix));
        };
        labels.push(format!("{}={}", word("constraint", name)?, word("constraint", value)?));
    }
    if let (Some(resource), Some(kind)) = (&pbs.profile.gpu_type_resource, &job.attributes.gpu_type) {
        labels.push(format!("{resource}={}", word("gpu_type", kind)?));
    }
    if let (Some(resource), Some(name)) = (&pbs.profile.interconnect_resource, interconnect) {
        labels.push(format!("{resource}={}", word("interconnect", name)?));
    }
    Ok(labels)
}

/// `place=group=` takes any value of the resource, so it will do only if the job accepts that of every node.
fn leaves_interconnect_to_pbs(job: &Submission) -> bool {
    let is_accepted = |node: &Node| job.interconnects.iter().any(|name| node.features.contains(name));
    job.interconnects.len() > 1 && job.nodes.iter().all(is_accepted)
}

/// PBS takes no `select` beside a script's `-l ncpus` or `-l mem`, which are for the whole job on one node. Returns
/// whether the script has these, and the spec's fields could be written in the same way.
fn add_job_wide_size(request: &mut QsubOptions) -> Result<bool> {
    let attributes = request.job.attributes;
    let own = |name| request.options.setting('l', name).filter(|(source, _)| *source == Source::Directive);
    let fields = fields_of(attributes);
    let needs_chunks = ["nodes", "tasks", "tasks_per_node", "gpus_per_node", "gpus_per_task", "gpu_type", "constraint"];
    if own("ncpus").or(own("mem")).is_none()
        || own("select").or(own("nodes")).is_some()
        || needs_chunks.iter().any(|field| fields.contains_key(*field))
    {
        return Ok(false);
    }
    let own_cpus = own("ncpus").and_then(|(_, cpus)| cpus.parse().ok());
    let cpus = attributes.cpus_per_task.map(u32::from).or(own_cpus).unwrap_or(1);
    if attributes.cpus_per_task.is_some() {
        request.set("cpus_per_task", 'l', format!("ncpus={cpus}"))?;
    }
    if let Some(size) = mebibytes(request.job, cpus.into()) {
        request.set("memory", 'l', format!("mem={size}mb"))?;
    }
    Ok(true)
}

/// The memory of a chunk with that many CPUs.
fn mebibytes(job: &Submission, cpus: u64) -> Option<u64> {
    let by_cpu = job.attributes.memory_per_cpu.map(|each| each.mebibytes().saturating_mul(cpus));
    job.attributes.memory.map(|memory| memory.mebibytes()).or(by_cpu)
}

fn add_size(request: &mut QsubOptions, pbs: &Pbs) -> Result<()> {
    let (job, attributes) = (request.job, request.job.attributes);
    let mut place = Vec::new();
    let is_grouped = leaves_interconnect_to_pbs(job);
    if !add_job_wide_size(request)?
        && let Some(layout) = Layout::of(request, &["memory", "memory_per_cpu"], &["select", "nodes", "ncpus", "mem"])?
    {
        let labels = node_labels(job, pbs, if is_grouped { None } else { interconnect::pick(request) })?;
        let chunks = |Chunks { count, ranks, cpus, gpus, own }: &Chunks| {
            // Without ompthreads, each rank gets OMP_NUM_THREADS for the whole chunk.
            let size = [format!("ncpus={cpus}"), format!("mpiprocs={ranks}"), format!("ompthreads={}", cpus / ranks)];
            let memory = mebibytes(job, *cpus).map(|size| format!("mem={size}mb"));
            let gpus = gpus.map(|gpus| format!("{}={gpus}", pbs.profile.gpu_resource()));
            let size = size.into_iter().filter(|_| !layout.is_scripts);
            own_size::term(*count, own, size.chain(memory).chain(gpus).chain(labels.clone()).collect())
        };
        let select: Vec<_> = layout.groups.iter().map(chunks).collect();
        let had_select = matches!(request.options.setting('l', "select"), Some((Source::Directive, _)));
        request.set("constraint", 'l', format!("select={}", select.join("+")))?;
        // A script's own chunks stay placed as they were, unless the spec speaks of nodes.
        if layout.chunks() > 1 && (!had_select || attributes.nodes.or(attributes.tasks_per_node).is_some()) {
            place.push(if layout.is_by_node { "scatter" } else { "free" }.to_owned());
        }
    }
    place.extend((attributes.exclusive == Some(true)).then(|| "excl".into()));
    match (&pbs.profile.interconnect_resource, job.interconnects) {
        (None, [_, ..]) => {
            let problem = "the profile does not say which resource names a node's interconnect";
            return Err(unsupported("interconnect", problem, "set `pbs: {interconnect_resource: NAME}` in it"));
        }
        (Some(resource), _) if is_grouped => place.push(format!("group={resource}")),
        _ => {}
    }
    if place.is_empty() {
        return Ok(());
    }
    // One `place` replaces another, so keep what a script says about the other aspects.
    let aspect = |word: &str| match word {
        "excl" | "exclhost" | "shared" => "sharing",
        _ if word.starts_with("group=") => "grouping",
        _ => "arrangement",
    };
    let own = request.options.setting('l', "place").map(|(_, own)| own).unwrap_or_default();
    let is_kept = |own: &&str| !own.is_empty() && place.iter().all(|ours| aspect(ours) != aspect(own));
    let kept = own.split(':').filter(is_kept).filter(|_| job.script.is_some());
    let all: Vec<_> = kept.chain(place.iter().map(String::as_str)).collect();
    request.set("exclusive", 'l', format!("place={}", all.join(":")))
}
