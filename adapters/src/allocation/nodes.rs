//! An allocation's nodes, and where on them a run goes.

use super::Settings;
use crate::{node_list, scheduler::local::Shape};
use rmproxy_protocol::Memory;
use serde::{Deserialize, Serialize};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

pub struct Nodes {
    /// Each with its CPUs. The first runs the queue.
    hosts: Vec<(String, u32)>,
    has_gpus: bool,
    gpus_per_node: Option<u32>,
    memory: Option<Memory>,
}

/// A run's part of one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub host: String,
    pub ranks: u32,
    pub cpus: u32,
    /// No other run that asks for GPUs goes on this node meanwhile.
    pub has_gpus: bool,
    /// Other runs may be on the node too.
    pub is_partial: bool,
}

pub type Placement = Vec<Share>;

impl Nodes {
    /// `listed` is what `list_hosts` has printed, and `cores` this machine's. `None` if it names no host.
    pub fn new(
        settings: &Settings,
        listed: &str,
        env: &BTreeMap<String, String>,
        here: &str,
        cores: u32,
    ) -> Option<Self> {
        let mut hosts = count_slots(listed);
        let slots: u32 = hosts.iter().fold(0, |sum, (_, slots)| slots.saturating_add(sum));
        let of_slurm = env.get("SLURM_JOB_CPUS_PER_NODE").filter(|_| settings.scheduler == "slurm");
        if let Some(cpus) = of_slurm.and_then(|text| read_counts(text, hosts.len())) {
            hosts.iter_mut().zip(cpus).for_each(|((_, slots), cpus)| *slots = cpus);
        } else if let Some(asked) = settings.cpus {
            // A slot may stand for a rank with several CPUs, or for a whole host.
            hosts.iter_mut().for_each(|(_, count)| *count = count.saturating_mul(asked.div_ceil(slots.max(1))));
        } else {
            hosts.iter_mut().for_each(|(_, count)| *count = cores.max(*count));
        }
        hosts.sort_by_key(|(host, _)| node_list::without_domain(host) != node_list::without_domain(here));
        // What the first node has stands for all.
        let cpus = hosts.first()?.1;
        let granted =
            |name: &str| env.get(name)?.parse::<u32>().ok().filter(|it| *it > 0 && settings.scheduler == "slurm");
        let for_ranks = settings.gpus_per_task.map(|(gpus, each)| gpus.saturating_mul(cpus / each.max(1)));
        let gpus_per_node = granted("SLURM_GPUS_ON_NODE").or(settings.gpus_per_node).or(for_ranks);
        let granted = |name| granted(name).map(|size| Memory::from_mebibytes(size.into()));
        let for_cpus = granted("SLURM_MEM_PER_CPU").or(settings.memory_per_cpu).map(|each| times(each, cpus));
        let memory = granted("SLURM_MEM_PER_NODE").or(settings.memory).or(for_cpus);
        Some(Self { hosts, has_gpus: settings.has_gpus || gpus_per_node.is_some(), gpus_per_node, memory })
    }

    /// As in "8 CPUs on 2 nodes".
    pub fn size(&self) -> String {
        let cpus = self.hosts.iter().map(|(_, cpus)| u64::from(*cpus)).sum();
        let gpus = self.gpus_per_node.map(|gpus| format!(", with {} on each", counted(gpus.into(), "GPU")));
        format!("{} on {}{}", counted(cpus, "CPU"), counted(self.hosts.len() as u64, "node"), gpus.unwrap_or_default())
    }

    /// Why the run would not fit even if it were alone.
    pub fn obstacle(&self, shape: &Shape) -> Option<String> {
        let ranks_on_a_node = shape.ranks.div_ceil(shape.nodes.unwrap_or(self.hosts.len() as u32).max(1));
        let for_cpus =
            shape.memory_per_cpu.map(|each| times(each, ranks_on_a_node.saturating_mul(shape.cpus_per_rank)));
        if shape.has_gpus() && !self.has_gpus {
            return Some("it needs GPUs, and the allocation has none".into());
        } else if let Some(most) = self.gpus_per_node.filter(|most| shape.gpus_per_node > *most) {
            return Some(format!("it needs {} GPUs on each node, and the allocation has {most}", shape.gpus_per_node));
        } else if let Some((needed, most)) =
            shape.memory.or(for_cpus).zip(self.memory).filter(|(needed, most)| needed > most)
        {
            return Some(format!("it needs {needed} on each node, and the allocation has {most}"));
        }
        self.place(shape, std::iter::empty()).is_none().then(|| {
            let each =
                if shape.cpus_per_rank > 1 { format!(" of {} CPUs", shape.cpus_per_rank) } else { String::new() };
            let gpus = if shape.gpus_per_rank > 0 {
                format!(" with {} each", counted(shape.gpus_per_rank.into(), "GPU"))
            } else {
                String::new()
            };
            let nodes = match shape.nodes {
                _ if shape.is_on_first_node => " on the first node".into(),
                Some(nodes) => format!(" on {}", counted(nodes.into(), "node")),
                None => String::new(),
            };
            format!(
                "it needs {}{each}{gpus}{nodes}, and the allocation has {}",
                counted(shape.ranks.into(), "rank"),
                self.size()
            )
        })
    }

    /// Where the run goes beside the shares that are `taken`. `None` if it has to wait.
    pub fn place<'a>(&self, shape: &Shape, taken: impl Iterator<Item = &'a Share>) -> Option<Placement> {
        let mut busy = HashMap::<&str, (u32, bool)>::new();
        for share in taken {
            let (cpus, has_gpus) = busy.entry(&share.host).or_default();
            (*cpus, *has_gpus) = (cpus.saturating_add(share.cpus), *has_gpus || share.has_gpus);
        }
        let share = |(host, size): &(String, u32), ranks: u32| {
            let cpus = if shape.is_exclusive { *size } else { ranks.saturating_mul(shape.cpus_per_rank) };
            Share { host: host.clone(), ranks, cpus, has_gpus: shape.has_gpus(), is_partial: cpus < *size }
        };
        if shape.takes_all {
            return busy.is_empty().then(|| self.hosts.iter().map(|host| share(host, host.1)).collect());
        }
        let for_gpus = self.gpus_per_node.and_then(|gpus| gpus.checked_div(shape.gpus_per_rank));
        let most_ranks = shape.ranks_per_node.into_iter().chain(for_gpus).min().unwrap_or(u32::MAX);
        let room = |(host, size): &(String, u32)| match busy.get(host.as_str()) {
            Some((_, has_gpus)) if shape.is_exclusive || (*has_gpus && shape.has_gpus()) => 0,
            busy => {
                let free = size.saturating_sub(busy.map_or(0, |(cpus, _)| *cpus));
                (free / shape.cpus_per_rank.max(1)).min(most_ranks)
            }
        };
        let usable = if shape.is_on_first_node { 1 } else { self.hosts.len() };
        let mut rooms: Vec<_> =
            self.hosts[..usable].iter().map(room).enumerate().filter(|(_, room)| *room > 0).collect();
        rooms.sort_by_key(|(_, room)| Reverse(*room));
        let nodes = shape.nodes.or(shape.ranks_per_node.map(|each| shape.ranks.div_ceil(each.max(1))));
        let mut chosen = match nodes.filter(|_| !shape.is_on_first_node) {
            Some(nodes) => spread(shape.ranks, rooms.get(..nodes as usize)?),
            None => pack(shape.ranks, &rooms),
        }?;
        chosen.sort_unstable();
        Some(chosen.into_iter().map(|(position, ranks)| share(&self.hosts[position], ranks)).collect())
    }
}

/// As evenly as the rooms allow. They are given from the largest down.
fn spread(mut ranks: u32, rooms: &[(usize, u32)]) -> Option<Vec<(usize, u32)>> {
    let fill = |(left, &(position, room)): (usize, &(usize, u32))| {
        let count = room.min(ranks / (left as u32 + 1));
        ranks -= count;
        (position, count)
    };
    let chosen: Vec<_> = rooms.iter().enumerate().rev().map(fill).filter(|(_, count)| *count > 0).collect();
    (ranks == 0).then_some(chosen)
}

/// On as few nodes as possible.
fn pack(mut ranks: u32, rooms: &[(usize, u32)]) -> Option<Vec<(usize, u32)>> {
    let fill = |&(position, room): &(usize, u32)| {
        let count = room.min(ranks);
        ranks -= count;
        (count > 0).then_some((position, count))
    };
    let chosen: Vec<_> = rooms.iter().map_while(fill).collect();
    (ranks == 0).then_some(chosen)
}

fn times(size: Memory, count: u32) -> Memory {
    Memory::from_mebibytes(size.mebibytes().saturating_mul(count.into()))
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Reads any of the forms of `Hosts::list`.
fn count_slots(listed: &str) -> Vec<(String, u32)> {
    let (mut hosts, mut positions) = (Vec::<(String, u32)>::new(), HashMap::new());
    let mut words = listed.split([' ', '\t', '\r', '\n', ',', ':']).filter(|word| !word.is_empty()).peekable();
    while let Some(host) = words.next() {
        let slots = words.peek().and_then(|word| word.trim_start_matches("slots=").parse().ok());
        words.next_if(|_| slots.is_some());
        let position = *positions.entry(host).or_insert(hosts.len());
        hosts.extend((position == hosts.len()).then(|| (host.into(), 0)));
        hosts[position].1 = hosts[position].1.saturating_add(slots.unwrap_or(1));
    }
    hosts
}

/// Reads Slurm's `4(x2),1`, if it is about so many nodes.
fn read_counts(text: &str, nodes: usize) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for term in text.split(',') {
        let (count, times) = term.strip_suffix(')').and_then(|term| term.split_once("(x")).unwrap_or((term, "1"));
        counts.extend(std::iter::repeat_n(count.parse::<u32>().ok()?, times.parse::<usize>().ok()?.min(nodes)));
    }
    (counts.len() == nodes).then_some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
    use rmproxy_protocol::allocation::Holding;

    fn nodes(scheduler: &str, listed: &str, cpus: Option<u32>) -> Vec<(String, u32)> {
        let settings = Settings {
            holding: Holding { name: "dev".parse().unwrap(), idle: super::super::USUAL_IDLE },
            state: String::new(),
            scheduler: scheduler.into(),
            list_hosts: String::new(),
            cpus,
            has_gpus: false,
            gpus_per_node: None,
            gpus_per_task: None,
            memory: None,
            memory_per_cpu: None,
            binds_steps: false,
        };
        let env = [("SLURM_JOB_CPUS_PER_NODE".into(), "4(x2),1".into())].into();
        Nodes::new(&settings, listed, &env, "b.example.org", 16).unwrap().hosts
    }

    #[test]
    fn the_size_comes_from_the_scheduler_and_the_request() {
        let named =
            |hosts: &[(&str, u32)]| hosts.iter().map(|(host, cpus)| (host.to_string(), *cpus)).collect::<Vec<_>>();
        assert_eq!(nodes("slurm", "a\nb\nc\n", Some(3)), named(&[("b", 4), ("a", 4), ("c", 1)]));
        assert_eq!(nodes("pbs", "b\nb\na\n", Some(6)), named(&[("b", 4), ("a", 2)]));
        assert_eq!(nodes("gridengine", "a 2\r\nb slots=3\n", Some(5)), named(&[("b", 3), ("a", 2)]));
        assert_eq!(nodes("local", "b", None), named(&[("b", 16)]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn runs_get_what_they_ask_for_and_no_node_is_overfull(
            sizes in vec(1..9u32, 1..5),
            runs in vec((option::of(1..4u32), 0..6u32, 1..3u32, any::<[bool; 2]>()), 1..8),
        ) {
            let hosts: Vec<_> = sizes.iter().enumerate().map(|(number, size)| (format!("n{number}"), *size)).collect();
            let all = Nodes { hosts: hosts.clone(), has_gpus: true, gpus_per_node: None, memory: None };
            let mut taken = Vec::new();
            for (nodes, more, cpus_per_rank, [is_exclusive, has_gpus]) in runs {
                let (ranks, gpus_per_node) = (nodes.unwrap_or(1) + more, has_gpus.into());
                let shape = Shape { nodes, ranks, cpus_per_rank, is_exclusive, gpus_per_node, ..Shape::default() };
                let mut rooms: Vec<_> = sizes.iter().map(|size| size / cpus_per_rank).filter(|room| *room > 0).collect();
                rooms.sort_by_key(|room| Reverse(*room));
                let best = rooms.get(..nodes.map_or(rooms.len(), |nodes| nodes as usize));
                prop_assert_eq!(all.obstacle(&shape).is_none(), best.is_some_and(|best| best.iter().sum::<u32>() >= ranks));
                let Some(placement) = all.place(&shape, taken.iter()) else { continue };
                prop_assert_eq!(placement.iter().map(|share| share.ranks).sum::<u32>(), ranks);
                prop_assert!(nodes.is_none_or(|nodes| nodes as usize == placement.len()));
                taken.extend(placement);
            }
            for (host, size) in hosts {
                let shares = || taken.iter().filter(|share| share.host == host);
                prop_assert!(shares().map(|share| share.cpus).sum::<u32>() <= size);
                prop_assert!(shares().filter(|share| share.has_gpus).count() <= 1);
            }
        }
    }
}
