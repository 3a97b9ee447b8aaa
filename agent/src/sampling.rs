//! Measures what a job's processes use on this node.

use crate::{
    limits,
    messages::{Marks, NodeSample},
    processes::{Finder, Process},
    ranks,
};
use rmproxy_protocol::{
    Indices,
    usage::{NodeUsage, RankUsage},
};
use rustix::{
    param::{clock_ticks_per_second, page_size},
    process::Pid,
    thread::{CpuSet, sched_getaffinity},
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// A rate is measured over at least this long, and a sample is shared for as long.
const SHORTEST: Duration = Duration::from_millis(500);
/// An older reading says little about the present.
const LONGEST: Duration = Duration::from_secs(10);

/// The processes of each rank. `None` has the rest.
type Groups = BTreeMap<Option<u32>, Vec<Process>>;
/// The CPU time that each of those groups has had.
type Ticks = BTreeMap<Option<u32>, u64>;

/// Samples one job. Each rate is measured since the sample before.
pub(crate) struct Sampler {
    finder: Finder,
    last: Option<(Instant, Ticks, NodeSample)>,
}

impl Sampler {
    pub(crate) fn new(marks: Marks) -> Self {
        Self { finder: Finder::new(marks), last: None }
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.last.as_ref().is_some_and(|(time, ..)| time.elapsed() > LONGEST)
    }

    /// It blocks, the first time for half a second.
    pub(crate) fn sample(&mut self, host: &str) -> NodeSample {
        let (since, before) = match self.last.take().filter(|(time, ..)| time.elapsed() <= LONGEST) {
            Some(last) if last.0.elapsed() < SHORTEST => return self.last.insert(last).2.clone(),
            Some((time, ticks, _)) => (time, ticks),
            None => {
                let first = (Instant::now(), ticks(&self.groups()));
                std::thread::sleep(SHORTEST);
                first
            }
        };
        let (groups, now) = (self.groups(), Instant::now());
        let (after, seconds) = (ticks(&groups), (now - since).as_secs_f64());
        let usage = |(rank, processes): (&Option<u32>, &Vec<Process>)| {
            let used = after[rank].saturating_sub(before.get(rank).copied().unwrap_or_default());
            let cpu_percent = (to_seconds(used) / seconds * 1e3).round() / 10.0;
            (*rank, RankUsage { rank: rank.unwrap_or_default(), host: host.into(), cpu_percent, ..sum(processes) })
        };
        let mut by_rank: BTreeMap<_, _> = groups.iter().map(usage).collect();
        let oldest = groups.values().flatten().min_by_key(|process| process.stat.birth);
        let node = NodeUsage {
            host: host.into(),
            cpu_percent: (by_rank.values().map(|rank| rank.cpu_percent).sum::<f64>() * 10.0).round() / 10.0 + 0.0,
            rss_bytes: by_rank.values().map(|rank| rank.rss_bytes).sum(),
            threads: by_rank.values().map(|rank| rank.threads).sum(),
            cpus: limits::cpus(),
            memory_limit_bytes: limits::memory(oldest),
            ..NodeUsage::default()
        };
        let search_path = oldest.and_then(|process| process.env.get("PATH").cloned());
        let sample =
            NodeSample { rest: by_rank.remove(&None), ranks: by_rank.into_values().collect(), node, search_path };
        self.last = Some((now, after, sample.clone()));
        sample
    }

    fn groups(&mut self) -> Groups {
        let (processes, mut groups) = (self.finder.list(), Groups::new());
        for (rank, process) in ranks::assign(&processes).into_iter().zip(processes) {
            groups.entry(rank).or_default().push(process);
        }
        groups
    }
}

fn ticks(groups: &Groups) -> Ticks {
    let has_ranks = groups.keys().any(Option::is_some);
    let total = |(rank, processes): (&Option<u32>, &Vec<Process>)| {
        // A launcher is credited with its ranks' whole time when they end.
        let with_children = rank.is_some() || !has_ranks;
        let each =
            processes.iter().map(|Process { stat, .. }| stat.ticks + stat.children_ticks * u64::from(with_children));
        (*rank, each.sum())
    };
    groups.iter().map(total).collect()
}

fn to_seconds(ticks: u64) -> f64 {
    ticks as f64 / clock_ticks_per_second() as f64
}

/// Among equals, the youngest process is the program, and the others are its wrappers.
fn sum(processes: &[Process]) -> RankUsage {
    let stats = || processes.iter().map(|process| &process.stat);
    let programs = processes.iter().filter(|process| !ranks::serves_lone_rank(process));
    let Some(main) = programs.map(|process| &process.stat).max_by_key(|stat| stat.ticks / 10) else {
        return RankUsage::default();
    };
    let allowed = sched_getaffinity(Pid::from_raw(main.pid)).unwrap_or_default();
    let cores = Indices::new((0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).map(|core| core as u32));
    RankUsage {
        pid: main.pid,
        program: main.name.clone(),
        cpu_seconds: to_seconds(stats().map(|stat| stat.ticks + stat.children_ticks).sum()),
        rss_bytes: stats().map(|stat| stat.resident_pages).sum::<u64>() * page_size() as u64,
        threads: stats().map(|stat| stat.threads).sum(),
        cores: cores.map(|cores| cores.to_string()).unwrap_or_default(),
        ..RankUsage::default()
    }
}
