//! What a debug session asks of a node. Its gdbs are ordinary programs on channels.

use crate::{
    messages::{DebugQuestion, FoundRank, Marks, NodeRanks, ProcessLook},
    proc,
    processes::Finder,
    ranks, shim,
    stacks::{choosing::choose, refusal},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Result, Value, to_value};

/// It blocks.
pub(crate) fn answer(question: DebugQuestion) -> Result<Value> {
    match question {
        DebugQuestion::Ranks(marks) => to_value(find_ranks(marks)),
        DebugQuestion::Free(pid) => to_value(shim::let_go(pid).is_ok()),
        DebugQuestion::Interrupt { pid, again } => {
            let signal = if has_missed_interrupt(pid, again) { Signal::STOP } else { Signal::WINCH };
            to_value(
                Pid::from_raw(pid).filter(|_| proc::tracer(pid).is_some()).map(|pid| kill_process(pid, signal).is_ok()),
            )
        }
        DebugQuestion::Look(pid) => to_value(look(pid)),
        DebugQuestion::Refusal(pid) => {
            let refusal = refusal::explain(pid, &std::io::Error::from_raw_os_error(libc::EPERM));
            to_value((refusal.reason, refusal.hint))
        }
    }
}

fn find_ranks(marks: Marks) -> NodeRanks {
    let processes = Finder::new(marks).list();
    let mut held = NodeRanks::default();
    for (rank, process) in ranks::assign(&processes).into_iter().zip(&processes) {
        if let Some(size) = shim::held_job_size(process.stat.pid) {
            // In the user's own line of a launcher, only that knows the number.
            let size = if size > 0 { size } else { rank.and_then(|rank| ranks::size(process, rank)).unwrap_or(1) };
            held.size = Some(size);
            let rank = rank.filter(|_| size > 1).unwrap_or(0);
            held.ranks.push(FoundRank { rank, pid: process.stat.pid, is_held: true });
        }
    }
    if !held.ranks.is_empty() {
        return held;
    }
    let choice = choose(&processes);
    let ranks = choice.ranks.into_iter().map(|(rank, pid)| FoundRank { rank, pid, is_held: false }).collect();
    NodeRanks { ranks, only: choice.only, size: choice.size }
}

/// Whether the process has blocked SIGWINCH, or has taken it with `sigwait`, where no tracer sees it.
fn has_missed_interrupt(pid: i32, is_overdue: bool) -> bool {
    let has = |set: &str| {
        let mask = proc::status(pid, set).and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        mask.is_some_and(|mask| mask >> (libc::SIGWINCH - 1) & 1 == 1)
    };
    matches!(proc::state(pid), Some('R' | 'S')) && if has("ShdPnd") { has("SigBlk") } else { is_overdue }
}

fn look(pid: i32) -> ProcessLook {
    // A main thread that has ended by itself is a zombie too.
    let state = proc::thread_ids(pid).into_iter().filter_map(proc::state).find(|state| !"ZX".contains(*state));
    let switches = |name| proc::status(pid, name).and_then(|count| count.parse::<u64>().ok()).unwrap_or(0);
    let ticks = proc::Stat::read(pid).map_or(0, |stat| stat.ticks);
    ProcessLook { state, work: ticks + switches("voluntary_ctxt_switches") + switches("nonvoluntary_ctxt_switches") }
}
