//! Hosts and queues.

use super::{
    client::{answer, client},
    installation::QueueSettings,
    xml::{self, all, field, named},
};
use crate::query::Query;
use rmproxy_protocol::{Indices, Node, NodeState, Queue};
use std::collections::BTreeSet;

fn mebibytes(text: &str) -> Option<u64> {
    let units = [('K', 1.0 / 1024.0), ('M', 1.0), ('G', 1024.0), ('T', 1024.0 * 1024.0)];
    units.into_iter().find_map(|(unit, size)| Some((text.strip_suffix(unit)?.parse::<f64>().ok()? * size) as u64))
}

/// What is left of a resource that the host counts. qhost does not say how much there is in all.
fn left_of(host: roxmltree::Node, resource: &str) -> Option<u32> {
    let value = all(host, "resourcevalue").find(|value| value.attribute("name") == Some(resource))?;
    let amount = value.text().filter(|_| value.attribute("dominance") == Some("hc"))?;
    amount.trim().parse::<f64>().ok().map(|amount| amount as u32)
}

fn node(host: roxmltree::Node, gpu_resource: Option<&str>) -> Option<Node> {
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
        gpus_free: gpu_resource.and_then(|resource| left_of(host, resource)),
        queues: instances.iter().filter_map(|queue| queue.attribute("name")).map(String::from).collect(),
        ..Node::default()
    })
}

pub(super) fn nodes(gpu_resource: Option<String>) -> Query<Vec<Node>> {
    let mut qhost = client("qhost", ["-xml", "-q"]);
    qhost.args.extend(gpu_resource.iter().flat_map(|name| ["-F".into(), name.clone()]));
    Query::read(qhost, move |output| {
        xml::parse(&answer(&output)?, &["qhost"], |root| {
            all(root, "host").filter_map(|host| node(host, gpu_resource.as_deref())).collect()
        })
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
    nodes(None).and_then(|nodes| {
        Query::read(client("qstat", ["-g", "c", "-xml"]), move |output| {
            xml::parse(&answer(&output)?, &["job_info"], |root| {
                all(root, "cluster_queue_summary").filter_map(|summary| queue(summary, &settings, &nodes)).collect()
            })
        })
    })
}

/// Whether a request such as `long.q`, `long.q@n1` or `*.q` lets a job into the queue.
fn admits(request: &str, queue: &str) -> bool {
    let wanted = request.split('@').next().unwrap_or(request);
    match wanted.split_once('*') {
        Some((start, end)) => queue.starts_with(start) && queue.ends_with(end.trim_matches('*')),
        None => wanted == queue,
    }
}

/// A job gets its queue only when it starts, so it counts in each that it asks for, or else in all.
pub(super) fn count_waiting(mut queues: Vec<Queue>) -> Query<Vec<Queue>> {
    Query::read(client("qstat", ["-xml", "-r", "-u", "*", "-s", "p"]), move |output| {
        queues.iter_mut().for_each(|queue| queue.jobs_waiting = Some(0));
        xml::parse(&answer(&output)?, &["job_info"], |root| {
            for job in all(root, "job_list") {
                let tasks = field(job, "tasks").and_then(|tasks| tasks.parse::<Indices>().ok());
                let elements = tasks.map_or(1, |all| all.as_slice().len() as u32);
                let requests: Vec<_> = all(job, "hard_req_queue").filter_map(xml::content).collect();
                for queue in &mut queues {
                    if requests.is_empty() || requests.iter().any(|request| admits(request, &queue.name)) {
                        queue.jobs_waiting = queue.jobs_waiting.map(|count| count.saturating_add(elements));
                    }
                }
            }
        })?;
        Ok(queues)
    })
}
