//! Reads why gdb has stopped a rank, and tells the stops that the user is to see from those on the way to a goal.

use super::{Rank, link::Library, motion::MAIN_THREAD};
use crate::{gdb::Failure, mi::Value};
use rmproxy_protocol::debug::{Motion, RankState, RankStatus, StopReason};

/// A bad address this near the stack pointer is beyond the end of the stack.
const NEAR_STACK: u64 = 64 << 10;

/// Whether the stop comes from `Process::interrupt`.
pub(super) fn is_interruption(stop: &Value) -> bool {
    stop.text("reason") == Some("signal-received") && matches!(stop.text("signal-name"), Some("SIGWINCH" | "SIGSTOP"))
}

impl Rank {
    /// Acts on what gdb has told since the last time.
    pub(super) async fn absorb(&mut self) -> Result<(), Failure> {
        if self.link.exit.is_some() {
            // The stop that follows has the signal.
            if self.link.is_running {
                self.link.until_stopped().await?;
            }
            let status = ending(self.link.exit.as_ref(), self.link.stop.take().as_ref());
            self.publish(status);
        } else if let Some(stop) = self.link.stop.take() {
            self.stack = None;
            self.judge(&stop).await?;
        }
        self.update_breakpoints();
        Ok(())
    }

    async fn judge(&mut self, stop: &Value) -> Result<(), Failure> {
        if is_interruption(stop) {
            return Ok(());
        }
        self.thread = stop.number("thread-id").unwrap_or(self.thread);
        self.leave_call();
        let (text, own) = (std::mem::take(&mut self.link.text), |name| stop.text(name).map(String::from));
        let because = |reason, detail| RankStatus { reason: Some(reason), detail, ..RankStatus::default() };
        let abort = stop.number("bkptno").and_then(|number| self.aborts.remove(&number));
        let status = match (stop.text("reason").unwrap_or_default(), &mut self.goal) {
            ("signal-received", goal) => {
                // MPI's and Fortran's handlers print a backtrace, and then raise the signal again.
                let delivered = goal.as_mut().and_then(|goal| goal.delivers.take());
                if let Some(first) = delivered.filter(|first| first.signal == own("signal-name")) {
                    let stack = self.stack(None).await?;
                    if stack.is_in_signal_handler || stack.place().frame == first.frame {
                        return Ok(());
                    }
                }
                let overflows = stop.text("signal-name") == Some("SIGSEGV") && self.has_overflowed_stack().await;
                let meaning = if overflows { Some("stack overflow".into()) } else { own("signal-meaning") };
                RankStatus { signal: own("signal-name"), ..because(StopReason::Signal, meaning) }
            }
            ("breakpoint-hit", _) if abort.is_some() => because(StopReason::Signal, abort.map(String::from)),
            ("breakpoint-hit", Some(goal)) if goal.target == stop.number("bkptno") => because(StopReason::Step, None),
            ("breakpoint-hit", _) => match stop.number("bkptno").and_then(|number| self.breakpoint_id(number)) {
                Some(id) => {
                    RankStatus { breakpoint: Some(id), ..because(StopReason::Breakpoint, bad_condition(&text)) }
                }
                None => because(StopReason::Other, own("bkptno").map(|number| format!("gdb's breakpoint {number}"))),
            },
            ("function-finished", Some(goal)) => {
                goal.returned = own("return-value");
                return Ok(());
            }
            // A `finish` out of an inlined call is a step to gdb.
            ("end-stepping-range" | "location-reached" | "", Some(goal)) => {
                goal.has_stepped |= !goal.is_finishing();
                if goal.motion == Motion::Continue && !goal.is_finishing() {
                    because(StopReason::Step, None)
                } else {
                    return Ok(());
                }
            }
            (reason, _) => {
                because(StopReason::Other, Some(watchpoint(stop).unwrap_or_else(|| reason.replace('-', " "))))
            }
        };
        self.halt(status).await
    }

    /// For a thread that has stopped at SIGSEGV.
    async fn has_overflowed_stack(&mut self) -> bool {
        let distance = r#""(long) $_siginfo._sifields._sigfault.si_addr - (long) $sp""#;
        let command = format!("-data-evaluate-expression --thread {} --frame 0 --language c {distance}", self.thread);
        let Ok(reply) = self.link.run(&command).await else { return false };
        reply
            .results
            .text("value")
            .and_then(|it| it.parse::<i64>().ok())
            .is_some_and(|it| it.unsigned_abs() < NEAR_STACK)
    }

    /// Ends the rank's motion, and tells where it is.
    pub(super) async fn halt(&mut self, why: RankStatus) -> Result<(), Failure> {
        self.drop_goal().await;
        self.watch = Default::default();
        self.read_libraries(Library::is_needed).await?;
        let RankStatus { frame, call, callers, .. } = match self.stack(None).await {
            Err(Failure::Refused(_)) => RankStatus::default(),
            stack => stack?.place(),
        };
        let thread = (self.thread != MAIN_THREAD).then(|| format!("in thread {}", self.thread));
        let detail = why.detail.into_iter().chain(thread).reduce(|detail, thread| format!("{detail}, {thread}"));
        self.publish(RankStatus { state: RankState::Stopped, frame, call, callers, detail, ..why });
        Ok(())
    }

    pub(crate) async fn pause(&mut self) -> Result<(), Failure> {
        match self.goal {
            Some(_) => self.halt(RankStatus { reason: Some(StopReason::Pause), ..RankStatus::default() }).await,
            None => Ok(()),
        }
    }
}

fn ending(exit: Option<&Value>, stop: Option<&Value>) -> RankStatus {
    let code = exit.and_then(|exit| i32::from_str_radix(exit.text("exit-code")?, 8).ok());
    let killed = stop.filter(|stop| stop.text("reason") == Some("exited-signalled"));
    let [signal, detail] = ["signal-name", "signal-meaning"].map(|name| Some(killed?.text(name)?.to_owned()));
    if code.is_none() && signal.is_none() {
        return super::lost("gdb has detached from it or killed it".into());
    }
    RankStatus { state: RankState::Exited, exit_code: code, signal, detail, ..RankStatus::default() }
}

/// gdb stops where it cannot evaluate a condition, and says why.
fn bad_condition(text: &str) -> Option<String> {
    let cause = text.split_once("Error in testing ")?.1.lines().nth(1)?;
    Some(format!("its condition failed: {cause}"))
}

fn watchpoint(stop: &Value) -> Option<String> {
    let expression = ["wpt", "hw-rwpt", "hw-awpt"].iter().find_map(|name| stop.get(name)?.text("exp"))?;
    let value = stop.get("value")?;
    let before = value.text("old").map(|old| format!(", and was {old}")).unwrap_or_default();
    Some(format!("{expression} is {}{before}", value.text("new").or(value.text("value"))?))
}
