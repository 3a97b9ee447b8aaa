//! The options that only PBS has: `select`, `place` and `-J`.

use super::{DIALECT, Pbs};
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

pub(super) fn prepare(pbs: &Pbs, job: &Submission) -> Result<Prepared> {
    let (attributes, settings) = (job.attributes, &pbs.server.settings);
    let mut request = QsubOptions::new(&DIALECT, job, settings.get("default_qsub_arguments").unwrap_or_default())?;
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
    request.add_dependencies(|parent, condition| match parent.index {
        Some(_) => Err(unsupported("after", "PBS cannot wait for one element of an array", "name the whole array")),
        None => Ok(format!("{condition}:{}", native(&parent.id, parent.is_array, None))),
    })?;
    let mut prepared = request.finish(if pbs.qstat.release < 13 { 15 } else { 230 })?;
    // Otherwise qsub leaves a process behind, which later submits go through.
    prepared.command.args.insert(0, "-f".into());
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

/// What every chunk asks of its node, as `:NAME=VALUE` each.
fn node_labels(job: &Submission, pbs: &Pbs) -> Result<String> {
    let mut labels = String::new();
    for item in job.attributes.constraint.iter().flat_map(|constraint| constraint.split(':')) {
        let Some((name, value)) = item.split_once('=') else {
            let fix = "name a resource and its value, as in model=broadwell or bigmem=true:model=rome";
            return Err(invalid("constraint", format!("{} has no value", quoted(item)), fix));
        };
        labels += &format!(":{}={}", word("constraint", name)?, word("constraint", value)?);
    }
    if let (Some(resource), Some(kind)) = (&pbs.profile.gpu_type_resource, &job.attributes.gpu_type) {
        labels += &format!(":{resource}={}", word("gpu_type", kind)?);
    }
    if let (Some(resource), [only]) = (&pbs.profile.interconnect_resource, job.interconnects) {
        labels += &format!(":{resource}={}", word("interconnect", only)?);
    }
    Ok(labels)
}

fn add_size(request: &mut QsubOptions, pbs: &Pbs) -> Result<()> {
    let (job, attributes) = (request.job, request.job.attributes);
    let mut place = Vec::new();
    if let Some(layout) = Layout::of(request, &["memory", "memory_per_cpu"], &["select", "nodes", "ncpus", "mem"])? {
        let labels = node_labels(job, pbs)?;
        let chunks = |Chunks { count, ranks, cpus, gpus }: &Chunks| {
            let by_cpu = attributes.memory_per_cpu.map(|each| each.mebibytes().saturating_mul(*cpus));
            let memory =
                attributes.memory.map(|memory| memory.mebibytes()).or(by_cpu).map(|size| format!(":mem={size}mb"));
            let gpus = gpus.map(|gpus| format!(":{}={gpus}", pbs.profile.gpu_resource()));
            // Without ompthreads, each rank gets OMP_NUM_THREADS for the whole chunk.
            let size = format!("{count}:ncpus={cpus}:mpiprocs={ranks}:ompthreads={}", cpus / ranks);
            size + &memory.unwrap_or_default() + &gpus.unwrap_or_default() + &labels
        };
        let select: Vec<_> = layout.groups.iter().map(chunks).collect();
        request.set("constraint", 'l', format!("select={}", select.join("+")))?;
        if layout.chunks() > 1 {
            place.push(if layout.is_by_node { "scatter" } else { "free" }.to_owned());
        }
    }
    place.extend((attributes.exclusive == Some(true)).then(|| "excl".into()));
    match (&pbs.profile.interconnect_resource, job.interconnects) {
        (None, [_, ..]) => {
            let problem = "the profile does not say which resource names a node's interconnect";
            return Err(unsupported("interconnect", problem, "set `pbs: {interconnect_resource: NAME}` in it"));
        }
        (Some(resource), [_, _, ..]) => place.push(format!("group={resource}")),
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
