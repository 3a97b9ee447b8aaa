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
    collections::HashMap,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

/// A look at a process that has yet to be unwound, and how long after the first it was taken.
type Taken = (Capture, Clocks, Duration);

pub(super) fn survey(node: &str, StacksQuestion { marks, interval, full }: StacksQuestion) -> NodeStacks {
    let choice = choosing::choose(&Finder::new(marks.clone()).list());
    let (sender, results) = mpsc::channel();
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    let mut refuse = |ranks, Refusal { reason, hint }| unread.push(Unread { run: None, ranks, reason, hint });
    // Ranks stop only when they next get a core, so all are asked at once.
    for (rank, pid) in choice.ranks.iter().copied().chain(choice.only.map(|pid| (0, pid))) {
        let sender = sender.clone();
        let watch = move || look_twice(pid, interval, |taken| _ = sender.send((rank, pid, taken)));
        if let Err(error) = thread::Builder::new().spawn(watch) {
            refuse(Ranks::one(rank), refusal::explain(pid, &error));
        }
    }
    drop(sender);
    let (mut symbols, mut firsts) = (Symbols::default(), HashMap::new());
    let describe = |rank, pid, look: &Look, activity: Option<_>| Group {
        host: Some(node.into()),
        activities: Vec::from_iter(activity.map(|activity| RankActivity { activity, ranks: Ranks::one(rank) })),
        ..symbols::group(rank, pid, &look.stacks, full)
    };
    // The binaries are read for the first looks, in the pause before the second.
    for (rank, pid, taken) in results {
        let Ok((capture, clocks, elapsed)) = taken.map_err(|refusal| refuse(Ranks::one(rank), refusal)) else {
            continue;
        };
        let look = Look { stacks: symbols.stacks(&capture, full), capture, clocks };
        match firsts.remove(&(rank, pid)) {
            Some(first) => groups.push(describe(rank, pid, &look, activity::between(&first, &look, elapsed))),
            None => _ = firsts.insert((rank, pid), look),
        }
    }
    groups.extend(firsts.iter().map(|((rank, pid), only)| describe(*rank, *pid, only, None)));
    if choice.has_hidden || choosing::has_hidden_task(&marks) {
        refuse(Ranks::default(), refusal::not_dumpable());
    }
    let has_ranks = !choice.ranks.is_empty();
    NodeStacks { groups: merge(groups), unread: merge_unread(unread), has_ranks, size: choice.size }
}

/// Reports a refusal, or one look, or two.
fn look_twice(pid: i32, interval: Duration, report: impl Fn(Result<Taken, Refusal>)) {
    let subject = match Subject::open(pid) {
        Ok(subject) => Arc::new(subject),
        Err(error) => return report(Err(refusal::explain(pid, &error))),
    };
    let start = Instant::now();
    let look = |is_last| {
        let subject = subject.refreshed().map_err(|error| refusal::explain(pid, &error))?;
        let (clocks, elapsed) = (activity::clocks(pid), start.elapsed());
        Ok((attaching::running(&subject, is_last)?, clocks, elapsed))
    };
    let first = look(interval.is_zero());
    let goes_on = first.is_ok() && !interval.is_zero();
    report(first);
    if goes_on {
        thread::sleep(interval);
        if let second @ Ok(_) = look(true) {
            report(second);
        }
    }
}
