//! Nodes and queues.

use super::{Custom, pattern::Row};
use crate::{node_list, query::Query};
use rmproxy_protocol::{Node, NodeState, Queue};
use std::collections::HashMap;

pub(super) const NODE_GROUPS: [&str; 11] = [
    "name",
    "state",
    "reason",
    "cpus",
    "cpus_allocated",
    "load",
    "memory_mib",
    "gpus",
    "gpus_free",
    "features",
    "queues",
];

pub(super) const QUEUE_GROUPS: [&str; 12] = [
    "name",
    "state",
    "default",
    "closed",
    "max_time",
    "default_time",
    "max_nodes",
    "nodes",
    "nodes_idle",
    "cpus",
    "cpus_idle",
    "jobs_waiting",
];

pub(super) const NODE_STATES: [NodeState; 5] =
    [NodeState::Idle, NodeState::Mixed, NodeState::Allocated, NodeState::Drained, NodeState::Down];

impl Custom {
    pub(super) fn list_nodes(&self) -> Query<Vec<Node>> {
        let profile = self.profile.clone();
        let nodes = move |row: &Row| {
            let meaning = row.text("state").and_then(|word| profile.node_states.get(word));
            let list = |group| {
                let words = row.text(group).unwrap_or_default().split([',', ' ']);
                words.filter(|word| !word.is_empty()).map(String::from).collect()
            };
            let node = Node {
                jobs: Vec::new(),
                name: String::new(),
                state: NODE_STATES.into_iter().find(|state| Some(&state.to_string()) == meaning).unwrap_or_default(),
                native_state: row.get("state"),
                reason: row.get("reason"),
                cpus: row.get("cpus"),
                cpus_allocated: row.get("cpus_allocated"),
                load: row.get("load").filter(|load: &f64| load.is_finite()),
                memory_mib: row.get("memory_mib"),
                gpus: row.get("gpus"),
                gpus_free: row.get("gpus_free"),
                features: list("features"),
                queues: list("queues"),
            };
            let names = node_list::names(row.text("name")?)?;
            Some(names.into_iter().map(|name| Node { name, ..node.clone() }).collect::<Vec<_>>())
        };
        let listing = &self.profile.nodes;
        listing.ask("nodes", self.command(&listing.command, &[]), nodes).map(|rows| one_for_each_name(rows.concat()))
    }

    pub(super) fn list_queues(&self) -> Query<Vec<Queue>> {
        self.profile.queues.ask("queues", self.command(&self.profile.queues.command, &[]), |row| {
            Some(Queue {
                name: row.get("name")?,
                default: row.text("default").is_some(),
                available: row.text("closed").is_none(),
                native_state: row.get("state"),
                max_time_seconds: row.limit("max_time"),
                default_time_seconds: row.limit("default_time"),
                max_nodes: row.get("max_nodes"),
                nodes: row.get("nodes"),
                nodes_idle: row.get("nodes_idle"),
                cpus: row.get("cpus"),
                cpus_idle: row.get("cpus_idle"),
                jobs_waiting: row.get("jobs_waiting"),
            })
        })
    }
}

/// Schedulers list a node once for each of its queues, or for its free and its busy cores.
fn one_for_each_name(rows: Vec<Node>) -> Vec<Node> {
    use NodeState::{Allocated, Idle, Mixed};
    let (mut nodes, mut places) = (Vec::<Node>::new(), HashMap::new());
    for row in rows {
        let place = *places.entry(row.name.clone()).or_insert(nodes.len());
        match nodes.get_mut(place) {
            Some(node) => {
                node.queues.extend(row.queues);
                node.queues.sort();
                node.queues.dedup();
                if let (Idle, Allocated) | (Allocated, Idle) = (node.state, row.state) {
                    (node.state, node.native_state) = (Mixed, None);
                }
            }
            None => nodes.push(row),
        }
    }
    nodes
}
