//! Reads a rank's values, and runs the user's own commands of gdb.

use super::Rank;
use crate::{gdb::Failure, mi::quote, values};
use rmproxy_protocol::debug::{Motion, RankStatus, ValueReference, Variable, Variables};
use std::time::Duration;

/// How long a function that an expression calls may take. It may be waiting for a rank that is stopped.
const CALL_TIME: Duration = Duration::from_secs(10);

/// A thread and a folded frame, each by default the usual one.
pub(crate) type Place = (Option<u32>, Option<u32>);

impl Rank {
    pub(crate) async fn variables(&mut self, (thread, frame): Place) -> Result<Variables, Failure> {
        let (scope, gdb) = (self.scope(thread, frame).await?, self.link.gdb.clone());
        self.link.during(Box::pin(values::variables(&gdb, scope))).await
    }

    pub(crate) async fn children(
        &mut self,
        (thread, frame): Place,
        reference: ValueReference,
        start: u64,
        count: u32,
    ) -> Result<Variables, Failure> {
        let (scope, gdb) = (self.scope(thread, frame).await?, self.link.gdb.clone());
        self.with_calls(Box::pin(values::children(&gdb, scope, &reference, start, count))).await
    }

    pub(crate) async fn evaluate(&mut self, (thread, frame): Place, what: ValueReference) -> Result<Variable, Failure> {
        let (scope, gdb) = (self.scope(thread, frame).await?, self.link.gdb.clone());
        self.with_calls(Box::pin(values::evaluate(&gdb, scope, &what))).await
    }

    /// What the command has printed.
    pub(crate) async fn command(&mut self, (thread, frame): Place, command: String) -> Result<String, Failure> {
        self.read_libraries(|_| true).await?;
        let (word, rest) = command.trim().split_once(' ').unwrap_or((command.trim(), ""));
        if ["u", "until", "adv", "advance"].contains(&word) && !rest.is_empty() {
            self.drop_goal().await;
            return self.advance(rest.trim()).await.map(|()| String::new());
        }
        let chosen = rest.trim().parse().ok().filter(|_| ["t", "thr", "thread"].contains(&word));
        if chosen.is_some() && self.goal.is_some() {
            return Err(Failure::Refused("it runs, so pause it before you choose a thread".into()));
        }
        let runs_far = ["c", "cont", "continue", "fg", "j", "jump", "signal"].contains(&word);
        let goal = self.goal_from_here(if runs_far { Motion::Continue } else { Motion::Next }).await?;
        let (values::Scope { thread, frame }, gdb) = (self.scope(thread, frame).await?, self.link.gdb.clone());
        let line = format!("-interpreter-exec --thread {thread} --frame {frame} console {}", quote(&command));
        let reply = self.with_calls(gdb.run(&line)).await?;
        self.stack = None;
        self.prints |= word == "dprintf";
        if reply.class == "running" {
            self.link.is_running = self.link.stop.is_none();
            self.thread = thread;
            self.set_out(goal);
            // Where it stops is told as a state.
            return Ok(String::new());
        } else if chosen.is_some() || (self.goal.is_none() && ["ret", "return"].contains(&word)) {
            self.thread = chosen.unwrap_or(thread);
            self.halt(RankStatus { detail: None, ..self.status.clone() }).await?;
        }
        Ok(reply.console)
    }

    /// Does work in which gdb may call the program's functions. One that takes too long is interrupted and unwound.
    async fn with_calls<T>(&mut self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let (process, mut is_overdue) = (&self.process, false);
        let interrupting = async {
            loop {
                tokio::time::sleep(CALL_TIME).await;
                process.interrupt(std::mem::replace(&mut is_overdue, true)).await;
            }
        };
        let working = async {
            tokio::select! {
                result = work => result,
                never = interrupting => never,
            }
        };
        self.link.is_calling = true;
        let result = self.link.during(working).await;
        self.link.is_calling = false;
        let Err(Failure::Refused(why)) = result else { return result };
        // After a signal, gdb has put the rank back where it was.
        let signalled = self.link.stop.take_if(|stop| stop.text("reason") == Some("signal-received"));
        Err(Failure::Refused(match signalled.as_ref().and_then(|stop| stop.text("signal-name")) {
            Some(_) if is_overdue => format!("the call did not return within {} s", CALL_TIME.as_secs()),
            Some(signal) => format!("the call was ended by {signal}"),
            None => why,
        }))
    }
}
