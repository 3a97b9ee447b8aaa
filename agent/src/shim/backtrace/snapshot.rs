//! The raw stacks of a node's ranks at one moment. Taking them is quick, and naming their frames is not.

use super::{faults::Fault, tracees::Tracees};
use crate::{
    proc,
    processes::Process,
    ranks,
    stacks::{Capture, Symbols, choosing},
};
use jiff::Timestamp;
use rmproxy_protocol::{
    Ranks, Signal,
    backtrace::{Death, Occasion, Record},
    stacks::{Group, Unread, merge, merge_unread},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

/// A thread that ends its process.
pub(super) struct Dying {
    pub tid: i32,
    pub pid: i32,
    /// `None` for an exit.
    pub signal: Option<i32>,
    pub fault: Option<Fault>,
}

pub(super) struct Snapshot {
    pub occasion: Occasion,
    at: Timestamp,
    death: Option<(Death, Option<Capture>)>,
    others: Vec<(u32, i32, io::Result<Capture>)>,
}

/// The traced processes of each rank, oldest first. Where no variable tells ranks apart, all are those of rank 0.
fn by_rank(tracees: &Tracees) -> BTreeMap<u32, Vec<Process>> {
    let mut processes = Vec::from_iter(tracees.processes().into_iter().filter_map(Process::read));
    processes.sort_unstable_by_key(|process| (process.stat.birth, process.stat.pid));
    let (assigned, mut groups) = (ranks::assign(&processes), BTreeMap::<_, Vec<_>>::new());
    let fallback = assigned.iter().all(Option::is_none).then_some(0);
    for (rank, process) in assigned.into_iter().zip(processes) {
        rank.or(fallback).into_iter().zip([process]).for_each(|(rank, it)| groups.entry(rank).or_default().push(it));
    }
    groups
}

impl Snapshot {
    /// With the process that is `dying`, all of whose threads it stops.
    pub(super) fn begin(occasion: Occasion, dying: Option<Dying>, tracees: &mut Tracees) -> Self {
        let at = Timestamp::now();
        let death = dying.map(|Dying { tid, pid, signal, fault }| {
            tracees.halt(&[pid].into());
            let look = || tracees.capture(pid, tid).ok();
            let capture = fault.map_or_else(look, |fault| fault.as_it_was(tid, look));
            let has_it = |(_, processes): &(u32, Vec<Process>)| processes.iter().any(|it| it.stat.pid == pid);
            let name = |number| Signal::from_number(number).map_or(format!("signal {number}"), |it| format!("SIG{it}"));
            let is_bad_access = |fault: &Fault| [libc::SIGSEGV, libc::SIGBUS].contains(&fault.signal);
            let death = Death {
                rank: by_rank(tracees).into_iter().find(has_it).map_or(0, |(rank, _)| rank),
                pid,
                program: proc::status(pid, "Name").unwrap_or_default(),
                signal: signal.map(name),
                address: fault.filter(is_bad_access).and_then(|fault| fault.address),
                stack_overflow: fault.is_some_and(|fault| fault.is_stack_overflow()),
                ..Death::default()
            };
            (death, capture)
        });
        Self { occasion, at, death, others: Vec::new() }
    }

    /// Adds the node's other ranks.
    pub(super) fn add_others(&mut self, tracees: &mut Tracees) {
        let dead = self.death.as_ref().map(|(death, _)| death.rank);
        let living = by_rank(tracees).into_iter().filter(|(rank, _)| Some(*rank) != dead);
        let programs = Vec::from_iter(living.filter_map(|(rank, processes)| Some((rank, program_among(&processes)?))));
        tracees.halt(&BTreeSet::from_iter(programs.iter().map(|(_, pid)| *pid)));
        self.others.extend(programs.into_iter().map(|(rank, pid)| (rank, pid, tracees.capture(pid, pid))));
    }

    /// Whether a rank dies while the job is meant to go on. SIGTERM comes to all nodes by itself.
    pub(super) fn concerns_other_nodes(&self) -> bool {
        let is_news = |(death, _): &(Death, _)| death.signal.as_deref() != Some("SIGTERM");
        self.occasion != Occasion::Exit && self.death.as_ref().is_some_and(is_news)
    }

    /// Reads the programs' files.
    pub(super) fn into_record(self, host: &str) -> Record {
        let (mut symbols, mut groups, mut unread) = (Symbols::default(), Vec::new(), Vec::new());
        let death = self.death.map(|(death, capture)| {
            let frames = capture.map(|capture| symbols.group(death.rank, &capture, false).frames).unwrap_or_default();
            Death { host: host.into(), frames, ..death }
        });
        for (rank, pid, capture) in self.others {
            match capture {
                Ok(capture) => {
                    let group = symbols.group(rank, &capture, false);
                    groups.push(Group { host: Some(host.into()), pid: Some(pid), ..group });
                }
                Err(why) => {
                    unread.push(Unread { ranks: Ranks::one(rank), reason: why.to_string(), ..Unread::default() })
                }
            }
        }
        Record { occasion: self.occasion, at: self.at, death, groups: merge(groups), unread: merge_unread(unread) }
    }
}

fn program_among(processes: &[Process]) -> Option<i32> {
    choosing::program(&Vec::from_iter(processes))
}

/// Whether a process is the one that stands for its rank, and neither a wrapper nor a helper.
pub(super) fn is_program(pid: i32, tracees: &Tracees) -> bool {
    by_rank(tracees).values().any(|processes| program_among(processes) == Some(pid))
}
