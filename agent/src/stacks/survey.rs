//! Looks twice at each of a job's ranks on this node, and merges what it sees.
//!
//! On a node whose cores all poll, a thread that wakes may wait tens of milliseconds for its turn. So each rank has one
//! reader, which never waits for another thread of ours, and whatever can be is done in the pause between the looks.

use super::{
    activity::{self, Clocks, Look},
    attaching::{self, PATIENCE, Piece, RETRY},
    capture::{Capture, Subject},
    choosing, python,
    refusal::{self, Refusal},
    symbols::{self, Symbols},
};
use crate::{
    messages::{NodeStacks, StacksQuestion},
    processes::Finder,
};
use rmproxy_protocol::{
    Ranks,
    stacks::{Activity, Group, RankActivity, Unread, merge, merge_unread},
};
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

/// What a reader sends about each look, in this order.
enum Report {
    /// With the time since the first look.
    Clocks(Clocks, Duration),
    Piece(Piece),
    End {
        result: Result<(), Refusal>,
        is_last: bool,
    },
}

/// What is known of one rank so far.
#[derive(Default)]
struct Reading {
    /// Of the look that is under way.
    clocks: (Clocks, Duration),
    capture: Option<Capture>,
    /// The latest that has ended.
    look: Option<Look>,
    activity: Option<Activity>,
    refusal: Option<Refusal>,
    is_done: bool,
}

pub(super) fn survey(node: &str, StacksQuestion { marks, interval, full }: StacksQuestion) -> NodeStacks {
    let mut finder = Finder::new(marks.clone());
    let choice = choosing::choose(&finder.list());
    let ranks = Vec::from_iter(choice.ranks.iter().copied().chain(choice.only.map(|pid| (0, pid))));
    let (sender, reports) = mpsc::channel();
    // Ranks stop only when they next get a core, so all are asked at once.
    for (index, &(_, pid)) in ranks.iter().enumerate() {
        let own = sender.clone();
        let reader = move || look_twice(pid, interval, |report| _ = own.send((index, report)));
        if let Err(error) = thread::Builder::new().spawn(reader) {
            _ = sender.send((index, Report::End { result: Err(refusal::explain(pid, &error)), is_last: true }));
        }
    }
    drop(sender);
    let has_hidden = choice.has_hidden || choosing::has_hidden_task(&marks, &finder.unreadable);
    let (mut symbols, mut readings) = (Symbols::default(), Vec::from_iter(ranks.iter().map(|_| Reading::default())));
    while readings.iter().any(|reading| !reading.is_done) {
        match reports.recv_timeout(PATIENCE) {
            Ok((index, report)) => readings[index].take(report, &mut symbols, full),
            Err(RecvTimeoutError::Timeout) => readings.iter_mut().for_each(|it| it.give_up(&mut symbols, full)),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    let mut refuse = |ranks, Refusal { reason, hint }| unread.push(Unread { run: None, ranks, reason, hint });
    for ((rank, pid), Reading { look, activity, refusal, .. }) in ranks.into_iter().zip(readings) {
        let activities = Vec::from_iter(activity.map(|activity| RankActivity { activity, ranks: Ranks::one(rank) }));
        match look.map(|look| symbols::group(rank, pid, &look.stacks, full)) {
            Some(group) => groups.push(Group { host: Some(node.into()), activities, ..group }),
            None => refuse(Ranks::one(rank), refusal.unwrap_or_else(refusal::ended)),
        }
    }
    if has_hidden {
        refuse(Ranks::default(), refusal::not_dumpable());
    }
    let has_ranks = !choice.ranks.is_empty();
    NodeStacks { groups: merge(groups), unread: merge_unread(unread), has_ranks, size: choice.size }
}

impl Reading {
    fn take(&mut self, report: Report, symbols: &mut Symbols, full: bool) {
        match report {
            _ if self.is_done => {}
            Report::Clocks(clocks, elapsed) => self.clocks = (clocks, elapsed),
            Report::Piece(Piece::Start(capture)) => self.capture = Some(capture),
            Report::Piece(Piece::Thread(thread, python)) => {
                if let Some(capture) = &mut self.capture {
                    capture.threads.push(*thread);
                    capture.python.extend(python);
                }
            }
            Report::End { result, is_last } => {
                (self.refusal, self.is_done) = (result.err(), is_last);
                self.end_look(symbols, full);
            }
        }
    }

    /// Makes do with the threads that have stopped, if the reader waits for one.
    fn give_up(&mut self, symbols: &mut Symbols, full: bool) {
        if self.capture.is_some() {
            self.take(Report::End { result: Err(refusal::does_not_stop()), is_last: true }, symbols, full);
        }
    }

    fn end_look(&mut self, symbols: &mut Symbols, full: bool) {
        let Some(capture) = self.capture.take().filter(|capture| !capture.threads.is_empty()) else { return };
        let (clocks, elapsed) = std::mem::take(&mut self.clocks);
        let mut look = Look { stacks: symbols.stacks(&capture, full), capture, clocks };
        if let Some(first) = self.look.take() {
            self.activity = activity::between(&first, &look, elapsed);
            look.complete(first);
        }
        self.look = Some(look);
    }
}

/// The second look leaves out the threads that have slept since the first.
fn look_twice(pid: i32, interval: Duration, report: impl Fn(Report)) {
    let refused = |error| Report::End { result: Err(refusal::explain(pid, &error)), is_last: true };
    let give = |piece| report(Report::Piece(piece));
    // The mappings are read after the main thread, and so in the pause. Only Python's frames need them before.
    let (mut before, mut start) = (activity::clocks(pid), Instant::now());
    let mut main = if python::is_program(pid) { None } else { attaching::main_thread(&Subject::unmapped(pid), give) };
    let mut subject = match Subject::open(pid) {
        Ok(subject) => subject,
        Err(error) => return report(refused(error)),
    };
    if subject.is_python() {
        (before, start, main) = (activity::clocks(pid), Instant::now(), None);
    }
    report(Report::Clocks(before.clone(), Duration::ZERO));
    let result = attaching::running(&subject, main, |_| true, give);
    let is_last = interval.is_zero() || result.is_err();
    report(Report::End { result, is_last });
    if is_last {
        return;
    }
    pause(pid, start, interval, &before);
    if let Err(error) = subject.refresh() {
        return report(refused(error));
    }
    let after = activity::clocks(pid);
    report(Report::Clocks(after.clone(), start.elapsed()));
    let result = attaching::running(&subject, None, |tid| activity::may_have_moved(&before, &after, tid), give);
    report(Report::End { result, is_last: true });
}

/// Waits between the looks. A thread that is asked to stop runs no more of its program, so the first look shows it as
/// it was at `start`, however late it stopped. If it has had no core since, it gets up to a whole interval from now.
fn pause(pid: i32, start: Instant, interval: Duration, before: &Clocks) {
    let latest = Instant::now() + interval;
    thread::sleep(interval.saturating_sub(start.elapsed()));
    while Instant::now() < latest && activity::awaits_core(pid, before) {
        thread::sleep(RETRY);
    }
}
