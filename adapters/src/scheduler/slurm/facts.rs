//! What jobs are checked against: all partitions, and what can lift their limits.

use super::{environment::client, installation::Slurm, machine};
use crate::{query::Query, scheduler::Facts};
use rmproxy_protocol::Queue;
use std::collections::BTreeSet;

/// `None` if the database does not answer.
fn listed(words: &[&str]) -> Query<Option<String>> {
    let command = client("sacctmgr", [&["--noheader", "--parsable2", "show"], words].concat());
    Query::read(command, |output| Ok(output.succeeded().then(|| output.stdout_text().into())))
}

pub(super) fn facts(slurm: &Slurm) -> Query<Facts> {
    let is_as_asked = !slurm.rewrites_jobs;
    let facts = Facts {
        lists_all_queues: is_as_asked,
        has_firm_limits: is_as_asked,
        has_firm_sizes: is_as_asked && !slurm.may_hide_nodes && slurm.torus.is_none(),
        keeps_default_queue: is_as_asked,
        ..Facts::default()
    };
    let facts = facts.gather(machine::queues_with(&["--all"]), machine::nodes_with(&["--all"]));
    // A BlueGene lists midplanes as its nodes, and runs more ranks than it has cores.
    let in_compute_nodes = |facts: Facts| {
        let queues = facts.queues.into_iter().map(|queue| Queue { cpus: None, ..queue }).collect();
        Facts { queues, nodes: Vec::new(), ..facts }
    };
    let facts = if slurm.torus.is_some() { facts.map(in_compute_nodes) } else { facts };
    if slurm.accounting.is_none() {
        return facts;
    }
    facts.and_then(|facts| {
        listed(&["qos", "format=Flags"]).map(move |flags| {
            let lifts = |flags: String| flags.contains("PartitionTimeLimit") || flags.contains("PartitionMaxNodes");
            Facts { has_firm_limits: facts.has_firm_limits && !flags.is_none_or(lifts), ..facts }
        })
    })
}

pub(super) fn accounts(slurm: &Slurm) -> Query<Vec<String>> {
    if slurm.accounting.is_none() {
        return Query::ready(Vec::new());
    }
    let (user, cluster) = (format!("users={}", slurm.user), slurm.cluster_name.as_ref());
    let cluster = cluster.map(|name| format!("clusters={name}"));
    let words: Vec<_> = ["associations", &user, "format=Account"].into_iter().chain(cluster.as_deref()).collect();
    listed(&words).map(|names| {
        names.iter().flat_map(|names| names.lines()).map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
    })
}
