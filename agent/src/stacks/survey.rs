//! Looks twice at each of a job's ranks on this node, and merges what it sees.

use super::{
    activity::{self, Clocks, Look},
    attaching,
    capture::{Capture, Subject},
    choosing,
    refusal::{self, Refusal},
    symbols::{self, Symbols},
};
use crate::{
    messages::{NodeStacks, StacksQuestion},
    processes::Finder,
};
use rmproxy_protocol::{
    Ranks,
    stacks::{Group, RankActivity, Unread, merge, merge_unread},
};
use std::{
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

/// The first look at a process, and the second if there was one, with the time between them.
type Looks = ((Capture, Clocks), Option<((Capture, Clocks), Duration)>);

pub(super) fn survey(node: &str, StacksQuestion { marks, interval, full }: StacksQuestion) -> NodeStacks {
    let choice = choosing::choose(&Finder::new(marks.clone()).list());
    let (sender, results) = mpsc::channel();
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    let mut refuse = |ranks, Refusal { reason, hint }| unread.push(Unread { run: None, ranks, reason, hint });
    // Ranks stop only when they next get a core, so all are asked at once.
    for (rank, pid) in choice.ranks.iter().copied().chain(choice.only.map(|pid| (0, pid))) {
        let sender = sender.clone();
        if let Err(error) = thread::Builder::new().spawn(move || sender.send((rank, pid, look_twice(pid, interval)))) {
            refuse(Ranks::one(rank), refusal::explain(pid, &error));
        }
    }
    drop(sender);
    let mut symbols = Symbols::default();
    for (rank, pid, looks) in results {
        match looks {
            Ok(looks) => {
                groups.push(Group { host: Some(node.into()), ..describe(&mut symbols, rank, pid, looks, full) })
            }
            Err(refusal) => refuse(Ranks::one(rank), refusal),
        }
    }
    if choice.has_hidden || choosing::has_hidden_task(&marks) {
        refuse(Ranks::default(), refusal::not_dumpable());
    }
    let has_ranks = !choice.ranks.is_empty();
    NodeStacks { groups: merge(groups), unread: merge_unread(unread), has_ranks, size: choice.size }
}

fn look_twice(pid: i32, interval: Duration) -> Result<Looks, Refusal> {
    let subject = Subject::open(pid).map_err(|error| refusal::explain(pid, &error))?;
    let look = |is_last| {
        let subject = Arc::new(subject.refreshed().map_err(|error| refusal::explain(pid, &error))?);
        let clocks = activity::clocks(pid);
        Ok((attaching::running(&subject, is_last)?, clocks))
    };
    let (start, first) = (Instant::now(), look(interval.is_zero())?);
    if interval.is_zero() {
        return Ok((first, None));
    }
    thread::sleep(interval);
    let elapsed = start.elapsed();
    Ok((first, look(true).ok().map(|second| (second, elapsed))))
}

fn describe(symbols: &mut Symbols, rank: u32, pid: i32, (first, second): Looks, full: bool) -> Group {
    let mut unwind = |(capture, clocks)| Look { stacks: symbols.stacks(&capture, full), capture, clocks };
    let (first, second) = (unwind(first), second.map(|(second, elapsed)| (unwind(second), elapsed)));
    let activity = second.as_ref().and_then(|(second, elapsed)| activity::between(&first, second, *elapsed));
    Group {
        activities: Vec::from_iter(activity.map(|activity| RankActivity { activity, ranks: Ranks::one(rank) })),
        ..symbols::group(rank, pid, &second.map_or(first, |(second, _)| second).stacks, full)
    }
}
