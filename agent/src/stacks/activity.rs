//! Tells from two looks at a process whether it gets anywhere.

use super::{attaching::RETRY, capture::Capture, registers::PRESERVED, symbols::Stack, unwinding::Step};
use crate::proc;
use rmproxy_protocol::stacks::Activity;
use std::{
    collections::{HashMap, HashSet},
    thread,
    time::{Duration, Instant},
};

/// A thread that has had less than this part of a core sleeps, even if it wakes now and then.
const BUSY_SHARE: f64 = 0.1;
/// Being looked at costs a thread less than this.
const NO_CPU: Duration = Duration::from_micros(200);
/// A thread that has had more than this has done something.
const SOME_CPU: Duration = Duration::from_millis(1);
/// A thread that a tracer stops for longer than this is not merely being looked at.
const LONGEST_HOLD: Duration = Duration::from_millis(20);
/// A system call that is about to be resumed has its address moved back by one instruction, of at most this length.
const CALL_BYTES: u64 = 4;

/// A capture, and what the kernel said of its threads just before.
pub(super) struct Look {
    pub capture: Capture,
    pub stacks: Vec<Stack>,
    pub clocks: Clocks,
}

/// Each thread's state, and the CPU time that it has had.
pub(super) type Clocks = HashMap<i32, (char, Option<Duration>)>;

pub(super) fn clocks(pid: i32) -> Clocks {
    let state = |tid| if tid == pid { lasting_state(tid) } else { proc::state(tid) };
    proc::thread_ids(pid).into_iter().filter_map(|tid| Some((tid, (state(tid)?, time_on_cpu(tid))))).collect()
}

/// The state of a thread, once another `stacks` has let go of it.
fn lasting_state(tid: i32) -> Option<char> {
    let deadline = Instant::now() + LONGEST_HOLD;
    loop {
        match proc::state(tid)? {
            't' if Instant::now() < deadline => thread::sleep(RETRY),
            state => return Some(state),
        }
    }
}

fn time_on_cpu(tid: i32) -> Option<Duration> {
    proc::text(tid, "schedstat")?.split(' ').next()?.parse().ok().filter(|it| *it > 0).map(Duration::from_nanos)
}

/// Whether a thread was ready to run at a reading, and has hardly run since.
pub(super) fn awaits_core(tid: i32, reading: &Clocks) -> bool {
    let Some(('R', Some(earlier))) = reading.get(&tid) else { return false };
    time_on_cpu(tid).is_some_and(|now| now.saturating_sub(*earlier) < SOME_CPU)
}

/// Whether a thread is new, or may have come to another place, between two readings.
pub(super) fn may_have_moved(before: &Clocks, after: &Clocks, tid: i32) -> bool {
    match (before.get(&tid), after.get(&tid)) {
        (Some(('S', Some(earlier))), Some((_, Some(later)))) => later.saturating_sub(*earlier) > NO_CPU,
        _ => true,
    }
}

impl Look {
    /// Adds the threads that this look has left out, because they have slept since the earlier one.
    pub(super) fn complete(&mut self, earlier: Self) {
        let seen: HashSet<_> = self.stacks.iter().map(|stack| stack.tid).collect();
        let is_left_out = |stack: &Stack| self.clocks.contains_key(&stack.tid) && !seen.contains(&stack.tid);
        let left_out = Vec::from_iter(earlier.stacks.into_iter().filter(is_left_out));
        self.stacks.extend(left_out);
    }
}

/// The main thread decides, unless it waits for others that compute.
pub(super) fn between(before: &Look, after: &Look, interval: Duration) -> Option<Activity> {
    let (main, others) = after.stacks.split_first()?;
    let computes = |stack: &Stack| {
        let has_cpu = cpu_time(before, after, stack.tid).is_some_and(|time| time > SOME_CPU);
        !stack.is_idle && has_cpu && of_thread(before, after, stack, interval) == Some(Activity::Busy)
    };
    if others.iter().any(computes) { Some(Activity::Busy) } else { of_thread(before, after, main, interval) }
}

fn cpu_time(before: &Look, after: &Look, tid: i32) -> Option<Duration> {
    after.clocks.get(&tid)?.1?.checked_sub(before.clocks.get(&tid)?.1?)
}

fn of_thread(before: &Look, after: &Look, stack: &Stack, interval: Duration) -> Option<Activity> {
    let states = [before.clocks.get(&stack.tid)?.0, after.clocks.get(&stack.tid)?.0];
    let (time, is_runnable) = (cpu_time(before, after, stack.tid), states == ['R'; 2]);
    let has_worked = time.map_or(is_runnable, |time| time > interval.mul_f64(BUSY_SHARE));
    // A helper that wakes now and then, as for a heartbeat, does not make a rank busy.
    let is_helper = states[0] == 'S' && after.stacks.first().is_some_and(|main| main.tid != stack.tid);
    Some(match () {
        // Under the tracer of `backtrace`, a suspended process has the small letter.
        () if states[1] == 'T' || states == ['t'; 2] => Activity::Stopped,
        () if !is_helper && has_moved(before, after, stack.tid) == Some(true) => Activity::Busy,
        () if stack.may_poll && (has_worked || is_runnable) => Activity::Waiting,
        () if is_runnable && time.is_some_and(|time| time < NO_CPU) => Activity::Starved,
        () if has_worked || is_runnable => Activity::Busy,
        () => Activity::Blocked,
    })
}

/// While a thread stays in one call, nothing changes its callers' variables. So a loop's counter shows that the same
/// `MPI_Barrier` has been called again, whether the compiler keeps it in a register or on the stack.
/// `None` for a thread that is new.
fn has_moved(before: &Look, after: &Look, tid: i32) -> Option<bool> {
    let [(old, old_thread), (new, new_thread)] = [before, after].map(|look| {
        (look.stacks.iter().find(|it| it.tid == tid), look.capture.threads.iter().find(|it| it.tid == tid))
    });
    let (old, new) = (old?, new?);
    let is_same_place = |(old, new): (&Step, &Step)| old.registers.pc.abs_diff(new.registers.pc) <= CALL_BYTES;
    let stays = old.callers.len() == new.callers.len() && old.callers.iter().zip(&new.callers).all(is_same_place);
    let python = |stack: &Stack| Vec::from_iter(stack.frames.iter().filter(|frame| frame.python).cloned());
    if !stays || python(old) != python(new) {
        return Some(true);
    }
    // The first look itself changes a sleeper's variables: the kernel writes there how long it has left.
    if !new.may_poll && cpu_time(before, after, tid).is_some_and(|time| time < SOME_CPU) {
        return Some(false);
    }
    let (Some(was), Some(is), Some(last)) = (old.callers.first(), new.callers.first(), new.callers.last()) else {
        return Some(false);
    };
    let differs = |number: &u16| was.registers.get(*number).zip(is.registers.get(*number)).is_some_and(|(a, b)| a != b);
    let (start, end) = (is.registers.stack_pointer(), last.registers.stack_pointer());
    let mut bytes = old_thread?.copied(start, end).iter().zip(new_thread?.copied(start, end));
    Some(PRESERVED.iter().any(differs) || bytes.any(|(old, new)| old != new))
}
