//! Queues, and the states of nodes.

use super::record::Record;
use rmproxy_protocol::{NodeState, Queue};

/// From `Transit:0 Queued:1 Held:2 Waiting:0 Running:4`.
fn waiting(state_count: &str) -> u32 {
    let counts = state_count.split_whitespace().filter_map(|count| count.split_once(':'));
    let waiting = counts.filter(|(state, _)| ["Queued", "Held", "Waiting"].contains(state));
    waiting.filter_map(|(_, count)| count.parse().ok()).fold(0, u32::saturating_add)
}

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
        jobs_waiting: queue.get("state_count").map(waiting),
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
