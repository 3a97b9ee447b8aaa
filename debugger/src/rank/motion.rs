//! Takes a rank to the goal of a `continue`, `next`, `step` or `finish`.
//!
//! gdb forgets its command at any stop, also at one that we make to read a rank that runs. So the goal is kept here,
//! and after each such stop the next command follows from where the rank is.

use super::{Rank, link::address, stack::Stack};
use crate::gdb::Failure;
use rmproxy_protocol::debug::{Motion, RankStatus, StopReason};

pub(super) const MAIN_THREAD: u32 = 1;

pub(super) struct Goal {
    pub motion: Motion,
    /// The depth of the frame in which it ends, counted from the outermost.
    depth: u32,
    /// The line that a step leaves.
    line: Option<u32>,
    /// gdb's number of a breakpoint that ends it early, as the place of an `advance` does.
    pub target: Option<u32>,
    /// The stop for a signal that it starts from.
    pub delivers: Option<RankStatus>,
    /// gdb has reached the end of a step.
    pub has_stepped: bool,
    last_move: Move,
    pub returned: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    Arrive,
    Continue,
    Step,
    Instruction,
    /// Out of the frame at this level.
    Finish(u32),
}

/// What matters of a stack for the next move.
struct Position {
    depth: u32,
    /// The level of the user's innermost frame, and its line.
    own: Option<(u32, Option<u32>)>,
    mpi_level: Option<u32>,
    is_main_thread: bool,
    linking_level: Option<u32>,
}

impl Goal {
    /// Whether gdb's current command is a `finish`.
    pub(super) fn is_finishing(&self) -> bool {
        matches!(self.last_move, Move::Finish(_))
    }

    fn next_move(&self, Position { depth, own, mpi_level, is_main_thread, linking_level }: Position) -> Move {
        // The end of this `finish` tells that the rank is no longer blocked.
        if let Some(level) = mpi_level.filter(|level| level + 1 < depth) {
            return Move::Finish(level);
        }
        // A `finish` of the loader would skip the function that it is about to enter.
        match linking_level.filter(|level| self.motion == Motion::Step && level + self.depth + 1 == depth) {
            Some(0) => return Move::Instruction,
            Some(level) => return Move::Finish(level - 1),
            None => {}
        }
        let (level, line) = match own {
            _ if self.motion == Motion::Continue => return Move::Continue,
            Some(own) => own,
            None if depth > self.depth && self.depth > 0 => return Move::Finish(depth - self.depth - 1),
            // It has returned from `main`.
            None if is_main_thread => return Move::Continue,
            None => return Move::Arrive,
        };
        let is_deeper = depth > self.depth;
        let has_entered = self.motion == Motion::Step && is_deeper && line.is_some();
        match level {
            // Past the start of the function, where its arguments cannot be read yet.
            0 if has_entered && self.last_move == Move::Instruction => Move::Step,
            0 if (self.has_stepped && self.last_move != Move::Instruction) || has_entered => Move::Arrive,
            _ if is_deeper => Move::Finish(depth - self.depth - 1),
            1.. => Move::Finish(level - 1),
            _ if self.motion == Motion::Finish || depth < self.depth => Move::Arrive,
            _ if line == self.line => Move::Step,
            _ => Move::Arrive,
        }
    }
}

impl Rank {
    /// `was_stopped` is what the user saw. For a rank that ran, a `continue` replaces its step, and nothing else applies.
    pub(crate) async fn resume(&mut self, motion: Motion, was_stopped: bool) -> Result<(), Failure> {
        let is_stepping = match &self.goal {
            Some(goal) => goal.motion != Motion::Continue || goal.target.is_some(),
            // It may have arrived as the other ranks were resumed.
            None => self.status.reason == Some(StopReason::Step),
        };
        let applies = (was_stopped && self.goal.is_none()) || (motion == Motion::Continue && is_stepping);
        if !applies {
            return Ok(());
        }
        self.drop_goal().await;
        let goal = self.goal_from_here(motion).await?;
        if motion == Motion::Continue && self.status.reason == Some(StopReason::Entry) {
            // Unlike `continue`, this stops for a breakpoint on the program's first line.
            let here = self.link.run("-stack-info-frame").await?.results;
            if let Some(address) = here.get("frame").and_then(|frame| address(frame, "addr")) {
                self.link.run(&format!("-exec-jump *{address}")).await?;
            }
        }
        self.set_out(goal);
        Ok(())
    }

    /// Runs to a place, or until the user's innermost frame returns. gdb's own `advance` would not outlast a hold.
    pub(super) async fn advance(&mut self, place: &str) -> Result<(), Failure> {
        let motion = if self.stack(None).await?.is_outermost() { Motion::Continue } else { Motion::Finish };
        let goal = self.goal_from_here(motion).await?;
        let reply = self.link.run(&format!("-break-insert -t -- {}", crate::mi::quote(place))).await?;
        self.set_out(Goal { target: reply.results.get("bkpt").and_then(|it| it.number("number")), ..goal });
        Ok(())
    }

    /// The rank is no longer on its way.
    pub(super) async fn drop_goal(&mut self) {
        if let Some(number) = self.goal.take().and_then(|goal| goal.target) {
            _ = self.link.run(&format!("-break-delete {number}")).await;
        }
    }

    pub(super) async fn goal_from_here(&mut self, motion: Motion) -> Result<Goal, Failure> {
        let (mut depth, mut line) = (0, None);
        if motion != Motion::Continue {
            let stack = self.stack(None).await?;
            depth = self.depth(&stack).await?.saturating_sub(stack.own_level());
            line = stack.own().and_then(|(_, frame)| frame.line);
            if motion == Motion::Finish && stack.is_outermost() {
                return Err(Failure::Refused("there is no caller to finish in; `continue` runs on".into()));
            }
        }
        if motion == Motion::Step {
            // To step over a call, gdb has to know the function that is called.
            self.read_libraries(|_| true).await?;
        }
        Ok(Goal {
            motion,
            depth: depth.saturating_sub((motion == Motion::Finish).into()),
            line,
            target: None,
            delivers: self.status.signal.is_some().then(|| self.status.clone()),
            has_stepped: false,
            last_move: Move::Arrive,
            returned: None,
        })
    }

    pub(super) fn set_out(&mut self, goal: Goal) {
        if goal.motion == Motion::Continue {
            self.thread = MAIN_THREAD;
        }
        self.goal = Some(goal);
        self.link.text.clear();
        self.publish(RankStatus::default());
    }

    /// Lets the rank run on towards its goal, or stops it there.
    pub(super) async fn proceed(&mut self) -> Result<(), Failure> {
        if self.link.is_running || self.link.stop.is_some() {
            return Ok(());
        }
        let Some(motion) = self.goal.as_ref().map(|goal| goal.motion) else { return Ok(()) };
        match self.make_move().await {
            // A thread that has ended, or a stack that gdb cannot follow, does not keep the others from running.
            Err(Failure::Refused(_)) if motion == Motion::Continue && self.link.run("-exec-continue").await.is_ok() => {
                Ok(())
            }
            Err(Failure::Refused(why)) => {
                self.halt(RankStatus { reason: Some(StopReason::Other), detail: Some(why), ..Default::default() }).await
            }
            result => result,
        }
    }

    async fn make_move(&mut self) -> Result<(), Failure> {
        let stack = self.stack(None).await?;
        let is_continuing = self.goal.as_ref().is_some_and(|goal| goal.motion == Motion::Continue);
        let position = self.position(&stack, is_continuing).await?;
        let polls = self.notice_call(&stack);
        let (thread, Some(goal)) = (self.thread, &mut self.goal) else { return Ok(()) };
        let next = if polls && is_continuing { Move::Continue } else { goal.next_move(position) };
        (goal.last_move, goal.has_stepped) = (next, false);
        let command = match next {
            Move::Arrive => {
                let returned = goal.returned.take().filter(|_| goal.motion == Motion::Finish);
                let detail = returned.map(|value| format!("returned {value}"));
                return self.halt(RankStatus { reason: Some(StopReason::Step), detail, ..Default::default() }).await;
            }
            Move::Instruction => format!("-exec-step-instruction --thread {thread} --frame 0"),
            Move::Continue => "-exec-continue".into(),
            Move::Finish(level) => format!("-exec-finish --thread {thread} --frame {level}"),
            Move::Step if goal.motion == Motion::Step => format!("-exec-step --thread {thread} --frame 0"),
            Move::Step => format!("-exec-next --thread {thread} --frame 0"),
        };
        self.link.run(&command).await.map(drop)
    }

    async fn position(&mut self, stack: &Stack, is_continuing: bool) -> Result<Position, Failure> {
        Ok(Position {
            depth: if is_continuing { stack.depth.unwrap_or(u32::MAX) } else { self.depth(stack).await? },
            own: stack.own().map(|(level, frame)| (*level, frame.line)),
            mpi_level: stack.mpi_call().map(|(level, _)| *level),
            is_main_thread: self.thread == MAIN_THREAD,
            linking_level: stack.linking_level,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The move from a stack of this depth, with the user's frame at a level and line, to a goal at depth 2 and line 10.
    fn next(motion: Motion, depth: u32, own: Option<(u32, u32)>, mpi_level: Option<u32>) -> Move {
        let (target, delivers, returned) = (None, None, None);
        let goal = Goal {
            motion,
            depth: 2,
            line: Some(10),
            target,
            delivers,
            has_stepped: false,
            last_move: Move::Arrive,
            returned,
        };
        let own = own.map(|(level, line)| (level, Some(line)));
        goal.next_move(Position { depth, own, mpi_level, is_main_thread: true, linking_level: None })
    }

    #[test]
    fn an_interrupted_step_goes_on_from_wherever_it_is() {
        assert_eq!(next(Motion::Next, 9, Some((4, 30)), Some(3)), Move::Finish(3));
        assert_eq!(next(Motion::Next, 5, Some((0, 30)), None), Move::Finish(2));
        assert_eq!(next(Motion::Next, 2, Some((0, 10)), None), Move::Step);
        assert_eq!(next(Motion::Next, 2, Some((0, 11)), None), Move::Arrive);
        assert_eq!(next(Motion::Next, 1, Some((0, 10)), None), Move::Arrive);
        assert_eq!(next(Motion::Next, 2, None, None), Move::Continue);
        assert_eq!(next(Motion::Step, 3, Some((0, 30)), None), Move::Arrive);
        assert_eq!(next(Motion::Step, 4, Some((2, 10)), None), Move::Finish(1));
        assert_eq!(next(Motion::Finish, 3, Some((0, 10)), None), Move::Finish(0));
        assert_eq!(next(Motion::Finish, 2, Some((0, 10)), None), Move::Arrive);
        assert_eq!(next(Motion::Finish, 2, Some((1, 5)), None), Move::Finish(0));
        assert_eq!(next(Motion::Continue, 3, Some((0, 10)), None), Move::Continue);
    }
}
