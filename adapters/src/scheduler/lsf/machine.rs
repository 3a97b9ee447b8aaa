//! Hosts and queues.

use super::{
    clock,
    installation::{command, text_with},
    records::{self, Record},
};
use crate::query::Query;
use rmproxy_protocol::{Node, NodeState, Queue};
use std::collections::{BTreeSet, HashMap};

pub(super) fn nodes() -> Query<Vec<Node>> {
    let bhosts = command("bhosts", ["-X", "-o", "host_name status max njobs", "-json"]);
    Query::read(bhosts, |output| records::read(&output)).and_then(|records| {
        // It adds only memory and features.
        text_with("HOST_NAME", command("lshosts", ["-w"])).then(move |hardware| {
            let hardware = hardware.unwrap_or_default();
            let lines = hardware.lines().filter_map(|line| Some((line.split_whitespace().next()?, line))).collect();
            Query::ready(records.iter().filter_map(|record| node(record, &lines)).collect())
        })
    })
}

/// Asked for apart, because early fix packs refuse these fields.
pub(super) fn add_gpus(mut nodes: Vec<Node>) -> Query<Vec<Node>> {
    Query::read(command("bhosts", ["-X", "-o", "host_name ngpus ngpus_alloc", "-json"]), move |output| {
        let records = records::read(&output).unwrap_or_default();
        let hosts: HashMap<_, _> = records.iter().filter_map(|it| Some((it.get("HOST_NAME")?, it))).collect();
        for node in &mut nodes {
            let count = |field| hosts.get(node.name.as_str())?.number::<u32>(field);
            let (all, used) = (count("NGPUS"), count("NGPUS_ALLOC"));
            (node.gpus, node.gpus_free) = (all, all.zip(used).map(|(all, used)| all.saturating_sub(used)));
        }
        Ok(nodes)
    })
}

/// The column PEND of bqueues would count slots, and not jobs.
pub(super) fn count_waiting(mut queues: Vec<Queue>) -> Query<Vec<Queue>> {
    Query::read(command("bjobs", ["-u", "all", "-o", "jobid stat queue", "-json"]), move |output| {
        let mut jobs = records::read(&output)?;
        jobs.retain(|job| matches!(job.get("STAT"), Some("PEND" | "PSUSP")));
        for queue in &mut queues {
            let waiting = jobs.iter().filter(|job| job.get("QUEUE") == Some(queue.name.as_str())).count();
            queue.jobs_waiting = waiting.try_into().ok();
        }
        Ok(queues)
    })
}

fn mebibytes(text: &str) -> Option<u64> {
    let (number, scale) = [('M', 1.0), ('G', 1024.0), ('T', 1024.0 * 1024.0)]
        .into_iter()
        .find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
    number.parse::<f64>().ok().map(|number| (number * scale) as u64)
}

/// A line of `hardware` is `NAME TYPE MODEL FACTOR CPUS MEMORY SWAP SERVER (RESOURCES)`.
fn node(record: &Record, hardware: &HashMap<&str, &str>) -> Option<Node> {
    let (name, status, used) = (record.get("HOST_NAME")?, record.get("STATUS")?, record.number("NJOBS"));
    let line = hardware.get(name).copied().unwrap_or_default();
    let resources = line.split_once('(').map_or("", |(_, rest)| rest.trim_end().trim_end_matches(')'));
    Some(Node {
        name: name.into(),
        state: match status {
            "ok" if used == Some(0) => NodeState::Idle,
            "ok" => NodeState::Mixed,
            "closed_Full" | "closed_Excl" | "closed_Busy" | "closed_Cu_excl" => NodeState::Allocated,
            "unavail" | "unreach" | "closed_LIM" => NodeState::Down,
            _ if status.starts_with("closed") => NodeState::Drained,
            _ => NodeState::Unknown,
        },
        native_state: Some(status.into()),
        cpus: record.number("MAX"),
        cpus_allocated: used,
        memory_mib: line.split_whitespace().nth(5).and_then(mebibytes),
        features: resources.split_whitespace().map(String::from).collect(),
        ..Node::default()
    })
}

pub(super) fn queue_descriptions() -> Query<String> {
    text_with("QUEUE: ", command("bqueues", ["-l"]))
}

/// Without the descriptions, the table still gives names and states.
pub(super) fn queues() -> Query<Vec<Queue>> {
    queue_descriptions().then(|descriptions| match descriptions {
        Ok(text) => Query::ready(described_queues(&text)),
        Err(_) => text_with("QUEUE_NAME", command("bqueues", ["-w"])).map(|table| tabled_queues(&table)),
    })
}

fn tabled_queues(table: &str) -> Vec<Queue> {
    let queue = |line: &str| {
        let mut queue = Queue { name: line.split_whitespace().next()?.into(), ..Queue::default() };
        read_status(&mut queue, line);
        queue.native_state.is_some().then_some(queue)
    };
    table.lines().skip_while(|line| !line.starts_with("QUEUE_NAME")).filter_map(queue).collect()
}

fn read_status(queue: &mut Queue, line: &str) {
    let status = line.split_whitespace().find(|word| word.starts_with("Open:") || word.starts_with("Closed:"));
    (queue.available, queue.native_state) = (status == Some("Open:Active"), status.map(String::from));
}

fn described_queues(descriptions: &str) -> Vec<Queue> {
    let mut queues: Vec<Queue> = Vec::new();
    let (mut in_defaults, mut previous) = (false, "");
    for line in descriptions.lines() {
        if let Some(name) = line.strip_prefix("QUEUE: ") {
            queues.push(Queue { name: name.trim().into(), ..Queue::default() });
            in_defaults = false;
        } else if let Some(queue) = queues.last_mut() {
            let lower = line.to_ascii_lowercase();
            queue.default |= lower.contains("this is the default queue") || lower.contains("one of the default queues");
            if let Some(kind) = line.trim().strip_suffix(" LIMITS:") {
                in_defaults = kind == "DEFAULT";
            } else if previous.starts_with("PRIO") {
                read_status(queue, line);
            } else if let Some(column) = previous.find(" RUNLIMIT") {
                // Limits stand side by side, each below its name.
                let limit = if in_defaults { &mut queue.default_time_seconds } else { &mut queue.max_time_seconds };
                *limit = line.get(column..).and_then(clock::limit_seconds).or(*limit);
            }
        }
        previous = line;
    }
    queues
}

/// From lines such as `REQUEUE_EXIT_VALUES: 99 EXCLUDE(9)` and `REQUEUE_EXIT_VALUES: all ~1`.
pub(super) fn requeue_exit_codes(descriptions: &str) -> Vec<i32> {
    let mut codes = BTreeSet::new();
    for values in descriptions.lines().filter_map(|line| line.trim().strip_prefix("REQUEUE_EXIT_VALUES:")) {
        let words: Vec<_> = values.split([' ', '(', ')']).collect();
        codes.extend(words.iter().filter_map(|word| word.parse::<i32>().ok()));
        if words.contains(&"all") {
            codes.extend((1..=255).filter(|code| !words.contains(&format!("~{code}").as_str())));
        }
    }
    codes.into_iter().collect()
}
