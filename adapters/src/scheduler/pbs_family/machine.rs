//! Queues, and the states of nodes.

use super::record::Record;
use rmproxy_protocol::{NodeState, Queue};

pub(crate) fn queue(queue: &Record, default: Option<&str>) -> Queue {
    let (is_enabled, is_started) = (queue.is_true("enabled"), queue.is_true("started"));
    let words = [if is_enabled { "enabled" } else { "disabled" }, if is_started { "started" } else { "stopped" }];
    Queue {
        name: queue.name.clone(),
        default: default == Some(&queue.name),
        available: is_enabled && is_started,
        native_state: Some(words.join(",")),
        max_time_seconds: queue.seconds("resources_max.walltime"),
        default_time_seconds: queue.seconds("resources_default.walltime"),
        max_nodes: queue.number("resources_max.nodect"),
        ..Queue::default()
    }
}

/// A node is `free` for as long as one of its CPUs is.
pub(crate) fn node_state(node: &Record, cpus_allocated: u32) -> NodeState {
    let has = |words: &[&str]| node.list("state").any(|state| words.contains(&state));
    match cpus_allocated {
        _ if has(&["down", "state-unknown", "stale", "Stale", "unresolvable"]) => NodeState::Down,
        _ if has(&["offline", "maintenance"]) => NodeState::Drained,
        _ if has(&["job-busy", "job-exclusive", "resv-exclusive", "busy", "reserve"]) => NodeState::Allocated,
        _ if !has(&["free", "job-sharing"]) => NodeState::Unknown,
        0 => NodeState::Idle,
        _ => NodeState::Mixed,
    }
}
