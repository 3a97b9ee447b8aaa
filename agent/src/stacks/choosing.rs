//! Chooses the process that stands for each rank: the program, and not its wrappers or children.

use super::refusal;
use crate::{
    messages::Marks,
    proc::{self, Stat},
    processes::Process,
    ranks,
};
use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::Path,
};

/// What tells apart the ranks of two launches that run at once in one job.
const LAUNCH_VARIABLES: [&str; 2] = ["PMIX_NAMESPACE", "SLURM_STEP_ID"];
/// What runs a program, or takes its output.
const WRAPPERS: [&str; 16] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "csh",
    "tcsh",
    "slurm_script",
    "time",
    "timeout",
    "tee",
    "cat",
    "sed",
    "awk",
    "grep",
    "proxyctl",
];

#[derive(Default)]
pub(crate) struct Choice {
    /// Each rank, with the id of its process.
    pub ranks: Vec<(u32, i32)>,
    /// Where no process is a rank, and none is a launcher, the program.
    pub only: Option<i32>,
    /// How many ranks the whole job has, by the word of those here.
    pub size: Option<u32>,
    /// Some of the job's processes hide their variables, and so their ranks.
    pub has_hidden: bool,
}

pub(crate) fn choose(processes: &[Process]) -> Choice {
    let (mut launches, mut members) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    let mut choice = Choice::default();
    for (rank, process @ Process { stat, env }) in ranks::assign(processes).into_iter().zip(processes) {
        choice.has_hidden |= rank.is_none() && env.is_empty() && refusal::is_not_dumpable(stat.pid);
        let Some(rank) = rank else { continue };
        let own = LAUNCH_VARIABLES.iter().find_map(|name| env.get(*name));
        let launch = launches.get(&stat.parent).copied().filter(|(of, _)| *of == rank).map_or(own, |(_, it)| it);
        launches.insert(stat.pid, (rank, launch));
        members.entry((rank, launch)).or_default().push(process);
        choice.size = choice.size.max(ranks::size(process, rank));
    }
    choice.ranks = members.iter().filter_map(|((rank, _), members)| Some((*rank, program(members)?))).collect();
    if choice.ranks.is_empty() && !choice.has_hidden && !processes.iter().any(ranks::is_launcher) {
        choice.only = program(&Vec::from_iter(processes));
    }
    choice
}

/// Whether Slurm has started one of these processes for the job. They hide the variables that would have said so.
pub(super) fn has_hidden_task(marks: &Marks, unreadable: &[Stat]) -> bool {
    let Some((_, id)) = marks.iter().find(|(name, _)| name == "SLURM_JOB_ID") else { return false };
    // Every task is hidden between giving up root and becoming its program, and it has its new name only after that.
    let hidden = unreadable.iter().filter(|stat| stat.name != "slurmstepd" && refusal::is_not_dumpable(stat.pid));
    let mut titles = hidden.flat_map(|stat| proc::command_line(stat.parent));
    titles.any(|title| title.starts_with(&format!("slurmstepd: [{id}.")))
}

/// The oldest that uses MPI. Failing that, the one that has worked most, and the youngest among equals.
pub(crate) fn program(members: &[&Process]) -> Option<i32> {
    let is_wrapper = |pid: i32| {
        let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        WRAPPERS.iter().any(|name| program.ends_with(Path::new(name)))
    };
    let stats = || members.iter().map(|process| &process.stat);
    let busiest = || Some(stats().max_by_key(|stat| (!is_wrapper(stat.pid), stat.ticks / 10))?.pid);
    stats().map(|stat| stat.pid).find(|pid| members.len() == 1 || proc::uses_mpi(*pid)).or_else(busiest)
}
