//! The nodes, as `pbsnodes` lists them.

use super::{PbsProfile, json, listing::Qstat};
use crate::{
    query::Query,
    scheduler::pbs_family::{
        client,
        machine::node_state,
        record::{self, Record, mebibytes},
    },
};
use rmproxy_protocol::{ErrorKind, Node};

fn node(vnode: &Record, profile: &PbsProfile) -> Node {
    let available = |resource: &dyn std::fmt::Display| format!("resources_available.{resource}");
    let cpus_allocated = vnode.number("resources_assigned.ncpus").unwrap_or(0);
    let gpus = vnode.number::<u32>(&available(&profile.gpu_resource()));
    let gpus_assigned = vnode.number(&format!("resources_assigned.{}", profile.gpu_resource())).unwrap_or(0);
    let labels = [&profile.interconnect_resource, &profile.gpu_type_resource].into_iter().flatten();
    Node {
        jobs: Vec::new(),
        name: vnode.name.clone(),
        state: node_state(vnode, cpus_allocated),
        native_state: vnode.text("state"),
        reason: vnode.text("comment"),
        cpus: vnode.number("resources_available.ncpus"),
        cpus_allocated: Some(cpus_allocated),
        load: None,
        memory_mib: vnode.get("resources_available.mem").and_then(mebibytes),
        gpus,
        gpus_free: gpus.map(|all| all.saturating_sub(gpus_assigned)),
        features: labels
            .flat_map(|resource| vnode.list(&available(resource)).map(String::from).collect::<Vec<_>>())
            .collect(),
        queues: vnode.list("queue").map(String::from).collect(),
    }
}

/// Gives the text of `pbsnodes` the shape of `qstat -f`.
fn from_text(text: &str) -> Vec<Record> {
    let line = |line: &str| match line.strip_prefix("     ") {
        Some(attribute) => format!("    {attribute}\n"),
        None if line.is_empty() => String::new(),
        None => format!("Node: {line}\n"),
    };
    record::from_text(&text.lines().map(line).collect::<String>(), "Node:")
}

/// Without `-v`, a host's vnodes are merged and whatever differs reads `<various>`.
pub(super) fn nodes(qstat: Qstat, profile: PbsProfile) -> Query<Vec<Node>> {
    let format: &[&str] = if qstat.has_json() { &["-F", "json"] } else { &[] };
    Query::read(client("pbsnodes", [&["-a", "-v"], format].concat()), move |output| {
        let text = output.stdout_text();
        let vnodes = if qstat.has_json() { json::read(&text, "nodes") } else { Some(from_text(&text)) };
        let vnodes = vnodes.filter(|_| output.succeeded());
        let vnodes = vnodes.ok_or_else(|| output.failure(ErrorKind::SchedulerUnavailable))?;
        // A host with vnodes has one more, which stands for the host and has no CPUs.
        Ok(vnodes.iter().map(|vnode| node(vnode, &profile)).filter(|node| node.cpus != Some(0)).collect())
    })
}
