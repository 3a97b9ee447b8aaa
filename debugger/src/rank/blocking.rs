//! Finds out that a rank which runs is blocked in MPI, while others are stopped.
//!
//! The rank is held for a moment now and then. If it is inside an MPI call, it runs on with a `finish` of that call, so
//! its return is known at once. It is blocked if it does not return although it has had the CPU to do so.

use super::{Rank, stack::Stack};
use crate::{gdb::Failure, job::Look};
use rmproxy_protocol::debug::{Motion, RankState, RankStatus};
use std::time::Duration;
use tokio::time::Instant;

/// The pause between two looks at the process.
pub(super) const TICK: Duration = Duration::from_millis(80);
/// The least and the most between two holds.
const HOLDS: (Duration, Duration) = (Duration::from_millis(150), Duration::from_secs(1));
/// So many looks must find the rank waiting.
const LOOKS: u32 = 4;
/// The same for the calls that take long by themselves.
const SLOW_LOOKS: u32 = 20;
const SLOW_CALLS: [&str; 4] = ["MPI_Init", "MPI_Finalize", "MPI_File_", "MPI_Comm_spawn"];
/// Calls that return at once, and that a rank which waits repeats.
const POLLING_CALLS: [&str; 5] = ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Win_test"];
/// The score at which a rank counts as blocked. A hold that finds it waiting adds 2, and any other takes 1.
const POLLS: u32 = 5;

#[derive(Default)]
pub(super) struct Watch {
    /// The place of the MPI call that has not returned yet.
    call: Option<RankStatus>,
    /// The session's count of moves when the evidence began. Any rank's move may have freed this one.
    moves: u64,
    since: Option<Instant>,
    last_hold: Option<Instant>,
    last_look: Option<Look>,
    looks: u32,
    polls: u32,
}

impl Rank {
    /// Notes where a rank is that is about to run on. True if that is a polling call.
    pub(super) fn notice_call(&mut self, stack: &Stack) -> bool {
        match stack.mpi_call() {
            Some(_) if is_polling(stack) => return true,
            Some(_) => self.watch.call = Some(stack.place()),
            None => self.leave_call(),
        }
        false
    }

    /// Weighs what one hold shows of the waits whose end no `finish` tells: a loop that polls, and another thread's call.
    async fn sample(&mut self) -> Result<(), Failure> {
        let stack = self.stack(None).await?;
        let is_stepping = self.goal.as_ref().is_some_and(|goal| goal.motion != Motion::Continue);
        let waiting = if is_polling(&stack) {
            Some(stack.place())
        } else if stack.is_in_runtime() {
            self.other_stacks().await?.iter().find(|it| it.mpi_call().is_some()).map(Stack::place)
        } else if is_stepping {
            // gdb takes a loop on one line instruction by instruction, so the rank is seldom caught in the call.
            let (thread, level) = (stack.thread, stack.own_level());
            let command = format!("-interpreter-exec --thread {thread} --frame {level} console frame");
            let call = polling_call_in(self.link.run(&command).await?.console.lines().last().unwrap_or_default());
            call.map(|call| RankStatus { call: Some(call), ..stack.place() })
        } else {
            None
        };
        self.watch.polls = if waiting.is_some() { self.watch.polls + 2 } else { self.watch.polls.saturating_sub(1) };
        self.watch.polls = self.watch.polls.min(2 * POLLS);
        if let Some(place) = waiting.filter(|_| self.watch.polls >= POLLS) {
            self.block(place);
        }
        Ok(())
    }

    pub(super) fn leave_call(&mut self) {
        (self.watch.call, self.watch.looks) = (None, 0);
        if self.watch.polls < POLLS {
            self.board.send_if_modified(|board| board.unblock(self.number));
        }
    }

    fn block(&self, place: RankStatus) {
        let status = RankStatus { state: RankState::Blocked, ..place };
        self.board.send_if_modified(|board| board.block(self.number, status, self.watch.moves));
    }

    /// To be called at each tick while the rank runs.
    pub(super) async fn watch_for_block(&mut self) -> Result<(), Failure> {
        let (moves, is_any_stopped, is_blocked) = {
            let board = self.board.borrow();
            (board.moves, board.is_any_stopped(), board.state_of(self.number) == RankState::Blocked)
        };
        if moves != self.watch.moves {
            self.watch = Watch { call: self.watch.call.take(), moves, ..Watch::default() };
        }
        let since = *self.watch.since.get_or_insert_with(Instant::now);
        match self.watch.call.clone() {
            _ if !is_any_stopped => {}
            Some(_) if is_blocked => {}
            Some(place) => {
                let look = self.link.during(self.process.look()).await;
                let has_waited = match (self.watch.last_look, look) {
                    (Some(Look::Runnable(before)), Some(Look::Runnable(now))) => now > before,
                    (_, look) => look == Some(Look::Asleep),
                };
                (self.watch.last_look, self.watch.looks) = (look, self.watch.looks + u32::from(has_waited));
                let is_slow = SLOW_CALLS.iter().any(|name| place.call.as_ref().is_some_and(|it| it.starts_with(name)));
                if self.link.is_running && self.watch.looks >= if is_slow { SLOW_LOOKS } else { LOOKS } {
                    self.block(place);
                }
            }
            None => {
                let pause = (since.elapsed() / 4).clamp(HOLDS.0, HOLDS.1);
                if self.watch.last_hold.unwrap_or(since).elapsed() >= pause {
                    let held = self.hold().await;
                    self.watch.last_hold = Some(Instant::now());
                    if held.is_ok() && self.goal.is_some() && !self.has_ended() {
                        self.sample().await?;
                    }
                    return held;
                }
            }
        }
        Ok(())
    }
}

fn is_polling(stack: &Stack) -> bool {
    stack.mpi_call().is_some_and(|(_, call)| polling_call_in(&call.function).is_some())
}

fn polling_call_in(source: &str) -> Option<String> {
    let mut words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.find(|word| POLLING_CALLS.iter().any(|name| word.starts_with(name))).map(String::from)
}
