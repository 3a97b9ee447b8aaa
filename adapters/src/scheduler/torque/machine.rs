//! The nodes, as `pbsnodes -x` lists them.

use super::xml;
use crate::{
    query::Query,
    scheduler::pbs_family::{
        client,
        machine::node_state,
        record::{Record, mebibytes},
    },
};
use rmproxy_protocol::Node;

/// Counts the slots in `0-1/12.server,2,4/13.server`.
fn busy_slots(node: &Record) -> u32 {
    let count = |item: &str| {
        let slots = item.split('/').next()?;
        let (first, last) = slots.split_once('-').unwrap_or((slots, slots));
        last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    node.list("jobs").filter_map(count).fold(0, u32::saturating_add)
}

fn node(node: &Record) -> Node {
    let reported = |name: &str| node.list("status").find_map(|item| item.strip_prefix(name)?.strip_prefix('='));
    let cpus_allocated = busy_slots(node);
    Node {
        jobs: Vec::new(),
        name: node.name.clone(),
        state: node_state(node, cpus_allocated),
        native_state: node.text("state"),
        reason: node.text("note"),
        cpus: node.number("np"),
        cpus_allocated: Some(cpus_allocated),
        load: reported("loadave").and_then(|load| load.parse().ok()),
        memory_mib: reported("physmem").and_then(mebibytes),
        gpus: node.number("gpus"),
        // Only a node that was built with NVIDIA's library reports on each GPU.
        gpus_free: node.get("gpu_status").map(|status| status.matches("gpu_state=Unallocated").count() as u32),
        features: node.list("properties").map(String::from).collect(),
        queues: Vec::new(),
    }
}

pub(super) fn nodes() -> Query<Vec<Node>> {
    Query::read(client("pbsnodes", ["-x"]), |output| Ok(xml::read(&output, "Node", "name")?.iter().map(node).collect()))
}
