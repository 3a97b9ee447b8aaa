//! Nodes and partitions, from sinfo, and the jobs that wait for them.

use super::{
    environment::client,
    job_row::JobId,
    table::{Table, count, present, seconds},
};
use crate::query::Query;
use rmproxy_protocol::{Node, NodeState, Queue};
use std::collections::HashMap;

/// Reads `ALLOCATED/IDLE/OTHER/TOTAL`.
fn tally(field: &str) -> [Option<u32>; 4] {
    let mut counts = field.split('/').map(count);
    std::array::from_fn(|_| counts.next().flatten())
}

fn sum(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    a?.checked_add(b?)
}

fn node_state(word: &str) -> NodeState {
    match word.trim_end_matches(|c: char| !c.is_ascii_alphabetic()) {
        // The node does not respond.
        _ if word.ends_with('*') => NodeState::Down,
        "idle" | "planned" | "powered_down" | "powering_up" | "powering_down" => NodeState::Idle,
        "mixed" => NodeState::Mixed,
        "allocated" | "alloc" | "completing" => NodeState::Allocated,
        "drained" | "draining" | "drain" | "maint" | "reserved" | "failing" | "blocked" => NodeState::Drained,
        "down" | "fail" | "error" | "inval" | "future" => NodeState::Down,
        _ => NodeState::Unknown,
    }
}

/// The GPUs in a list such as `gpu:a100:4(S:0,1),mps:400`.
fn gpus(resources: &str) -> u32 {
    let amount = |resource: &str| {
        let mut parts = resource.split('(').next()?.split(':');
        (parts.next()? == "gpu").then(|| parts.next_back().and_then(count).unwrap_or(1))
    };
    // Among those in use, GPUs without a type are `gpu:(null):2`.
    resources.replace("(null)", "").split(',').filter_map(amount).fold(0, u32::saturating_add)
}

pub(super) fn nodes() -> Query<Vec<Node>> {
    nodes_with(&[])
}

pub(super) fn nodes_with(options: &[&str]) -> Query<Vec<Node>> {
    let table = Table::new();
    let fields = ["%N", "%T", "%C", "%O", "%m", "%G", "%f", "%R", "%E"];
    let format = format!("--format={}", table.format(fields));
    Query::read(client("sinfo", [&["--Node", "--noconvert", &format], options].concat()), move |output| {
        let mut nodes: Vec<Node> = Vec::new();
        let mut positions = HashMap::new();
        table.rows(&output, fields.len(), |row| {
            let [name, state, cpus, load, memory, resources, features, partition, reason] = row.try_into().ok()?;
            let [cpus_allocated, _, _, cpus] = tally(cpus);
            let position = *positions.entry(name.to_owned()).or_insert(nodes.len());
            match nodes.get_mut(position) {
                None => nodes.push(Node {
                    jobs: Vec::new(),
                    name: name.into(),
                    state: node_state(state),
                    native_state: Some(state.into()),
                    reason: present(reason).map(Into::into),
                    cpus,
                    cpus_allocated,
                    load: load.parse().ok().filter(|load: &f64| load.is_finite()),
                    memory_mib: memory.parse().ok(),
                    gpus: Some(gpus(resources)),
                    gpus_free: None,
                    features: present(features).into_iter().flat_map(|all| all.split(',')).map(Into::into).collect(),
                    queues: vec![partition.into()],
                }),
                // A partly used midplane has a row for each of its states.
                Some(node) if node.queues[0] == partition => {
                    (node.cpus, node.cpus_allocated) = (sum(node.cpus, cpus), sum(node.cpus_allocated, cpus_allocated));
                    node.state = if node.state == node_state(state) { node.state } else { NodeState::Mixed };
                    node.native_state = node.native_state.take().map(|first| format!("{first},{state}"));
                }
                Some(node) if node.queues.iter().any(|known| known == partition) => {}
                Some(node) => node.queues.push(partition.into()),
            }
            Some(())
        })?;
        // sinfo gives them in no fixed order.
        nodes.iter_mut().for_each(|node| node.queues.sort_unstable());
        Ok(nodes)
    })
}

/// Only `--Format` has the GPUs in use, and old releases lack it. They then stay unknown.
pub(super) fn add_free_gpus(mut nodes: Vec<Node>) -> Query<Vec<Node>> {
    if nodes.iter().all(|node| node.gpus == Some(0)) {
        return Query::ready(nodes);
    }
    Query::read(client("sinfo", ["--Node", "--noheader", "--Format=NodeList:128,GresUsed:512"]), move |output| {
        let text = output.stdout_text();
        let rows = text.lines().filter_map(|line| line.trim().split_once(' '));
        let used: HashMap<_, _> = rows.map(|(name, resources)| (name, gpus(resources.trim()))).collect();
        for node in nodes.iter_mut().filter(|_| output.succeeded()) {
            node.gpus_free = node.gpus.zip(used.get(node.name.as_str())).map(|(all, used)| all.saturating_sub(*used));
        }
        Ok(nodes)
    })
}

/// Each element of an array counts, and a job that names several partitions counts in each.
pub(super) fn count_waiting(mut queues: Vec<Queue>) -> Query<Vec<Queue>> {
    let table = Table::new();
    let format = format!("--format={}", table.format(["%P", "%i"]));
    Query::read(client("squeue", ["--states=PENDING", "--all", &format]), move |output| {
        let mut waiting = HashMap::<String, u32>::new();
        table.rows(&output, 2, |row| {
            let elements = JobId::parse(row[1]).and_then(|id| id.indices).map_or(1, |all| all.as_slice().len() as u32);
            for partition in row[0].split(',') {
                let count = waiting.entry(partition.into()).or_default();
                *count = count.saturating_add(elements);
            }
            Some(())
        })?;
        queues.iter_mut().for_each(|queue| queue.jobs_waiting = Some(waiting.get(&queue.name).copied().unwrap_or(0)));
        Ok(queues)
    })
}

pub(super) fn queues() -> Query<Vec<Queue>> {
    queues_with(&[])
}

pub(super) fn queues_with(options: &[&str]) -> Query<Vec<Queue>> {
    let table = Table::new();
    // With no field about single nodes, sinfo prints one row for each partition.
    let fields = ["%P", "%a", "%l", "%L", "%s", "%F", "%C"];
    let format = format!("--format={}", table.format(fields));
    Query::read(client("sinfo", [&["--noconvert", &format], options].concat()), move |output| {
        let mut queues = Vec::new();
        table.rows(&output, fields.len(), |row| {
            let [name, state, max_time, default_time, job_size, nodes, cpus] = row.try_into().ok()?;
            let ([_, nodes_idle, _, nodes], [_, cpus_idle, _, cpus]) = (tally(nodes), tally(cpus));
            queues.push(Queue {
                name: name.trim_end_matches('*').into(),
                default: name.ends_with('*'),
                available: state == "up",
                native_state: Some(state.into()),
                max_time_seconds: seconds(max_time),
                default_time_seconds: seconds(default_time),
                max_nodes: job_size.rsplit('-').next().and_then(count),
                nodes,
                nodes_idle,
                cpus,
                cpus_idle,
                jobs_waiting: None,
            });
            Some(())
        })?;
        Ok(queues)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn gpus_are_counted_in_each_form() {
        let forms = ["gpu:a100:4(S:0,1),mps:400", "gpu:(null):0(IDX:N/A)", "gpu:a:2(IDX:0,3),gpu:b:1(IDX:4)", "(null)"];
        assert_eq!(forms.map(super::gpus), [4, 0, 3, 0]);
    }
}
