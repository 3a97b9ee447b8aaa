//! Hosts and queues.

use super::{
    client::{answer, client},
    installation::QueueSettings,
    xml::{self, all, field, named},
};
use crate::query::Query;
use rmproxy_protocol::{Node, NodeState, Queue};
use std::collections::BTreeSet;

fn mebibytes(text: &str) -> Option<u64> {
    let units = [('K', 1.0 / 1024.0), ('M', 1.0), ('G', 1024.0), ('T', 1024.0 * 1024.0)];
    units.into_iter().find_map(|(unit, size)| Some((text.strip_suffix(unit)?.parse::<f64>().ok()? * size) as u64))
}

fn node(host: roxmltree::Node) -> Option<Node> {
    let name = host.attribute("name").filter(|name| *name != "global")?;
    let instances: Vec<_> = all(host, "queue").collect();
    let count = |queue, key| named(queue, key).and_then(|count| count.parse::<u32>().ok()).unwrap_or(0);
    let letters = |queue| named(queue, "state_string").unwrap_or_default();
    let used = instances.iter().fold(0u32, |used, queue| used.saturating_add(count(*queue, "slots_used")));
    // An alarm (a) means only that the host is busy.
    let open: Vec<_> = instances.iter().filter(|queue| letters(**queue).chars().all(|letter| letter == 'a')).collect();
    let cpus = named(host, "num_proc").and_then(|count| count.parse().ok());
    let load = named(host, "load_avg").or(named(host, "np_load_avg")).and_then(|load| load.parse().ok());
    let is_full = open.iter().all(|queue| count(**queue, "slots_used") >= count(**queue, "slots"));
    let state = match used {
        _ if load.is_none() || instances.iter().any(|queue| letters(*queue).contains('u')) => NodeState::Down,
        _ if open.is_empty() => NodeState::Drained,
        0 => NodeState::Idle,
        _ if is_full || cpus.is_some_and(|cpus| used >= cpus) => NodeState::Allocated,
        _ => NodeState::Mixed,
    };
    let native: BTreeSet<_> = instances.iter().flat_map(|queue| letters(*queue).chars()).collect();
    Some(Node {
        name: name.into(),
        state,
        native_state: (!native.is_empty()).then(|| native.into_iter().collect()),
        cpus,
        cpus_allocated: Some(used),
        load: load.filter(|_| named(host, "load_avg").is_some()),
        memory_mib: named(host, "mem_total").and_then(mebibytes),
        queues: instances.iter().filter_map(|queue| queue.attribute("name")).map(String::from).collect(),
        ..Node::default()
    })
}

pub(super) fn nodes() -> Query<Vec<Node>> {
    Query::read(client("qhost", ["-xml", "-q"]), |output| {
        xml::parse(&answer(&output)?, &["qhost"], |root| all(root, "host").filter_map(node).collect())
    })
}

fn queue(summary: roxmltree::Node, settings: &[QueueSettings], nodes: &[Node]) -> Option<Queue> {
    let name = field(summary, "name")?;
    let count = |key| field(summary, key).and_then(|count| count.parse::<u32>().ok());
    let members = || nodes.iter().filter(|node| node.queues.iter().any(|queue| queue == name));
    Some(Queue {
        name: name.into(),
        available: count("total") > count("manual_intervention").or(Some(0)),
        max_time_seconds: settings.iter().find(|queue| queue.name == name).and_then(|queue| queue.time_limit),
        nodes: members().count().try_into().ok(),
        nodes_idle: members().filter(|node| node.state == NodeState::Idle).count().try_into().ok(),
        cpus: count("total"),
        cpus_idle: count("available"),
        ..Queue::default()
    })
}

pub(super) fn queues(settings: Vec<QueueSettings>) -> Query<Vec<Queue>> {
    nodes().and_then(|nodes| {
        Query::read(client("qstat", ["-g", "c", "-xml"]), move |output| {
            xml::parse(&answer(&output)?, &["job_info"], |root| {
                all(root, "cluster_queue_summary").filter_map(|summary| queue(summary, &settings, &nodes)).collect()
            })
        })
    })
}
