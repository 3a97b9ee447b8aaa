//! A rank's process and its gdb, through the agent of their node.

use crate::agents::{Agent, Ending};
use futures_util::future::BoxFuture;
use rmproxy_agent::messages::{DebugQuestion, Launch, ProcessLook, Question};
use rmproxy_debugger::job::{Look, Process, StartedGdb};
use rmproxy_protocol::{Error, ErrorKind, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::sync::Arc;

/// A shell's exit code for a program that is not there.
const NOT_FOUND: i32 = 127;

pub(super) struct RankProcess {
    pub agent: Agent,
    pub pid: i32,
    pub gdb: Arc<Launch>,
}

impl RankProcess {
    async fn ask<T: DeserializeOwned>(&self, question: DebugQuestion) -> Option<T> {
        self.agent.ask(Question::Debug(question)).await.ok()
    }
}

impl Process for RankProcess {
    fn start_gdb(&self, arguments: &'static [&'static str]) -> BoxFuture<'_, Result<StartedGdb>> {
        Box::pin(async move {
            self.ask::<IgnoredAny>(DebugQuestion::Free(self.pid)).await;
            let args = arguments.iter().map(|word| word.to_string()).collect();
            let (stream, task) = self.agent.pipe(Launch { args, ..Launch::clone(&self.gdb) })?;
            let node = self.agent.node.clone();
            Ok(StartedGdb { stream, ended: Box::pin(async move { why_gone(&node, task.await.unwrap_or_default()) }) })
        })
    }

    fn interrupt(&self, again: bool) -> BoxFuture<'_, ()> {
        Box::pin(async move { _ = self.ask::<IgnoredAny>(DebugQuestion::Interrupt { pid: self.pid, again }).await })
    }

    fn look(&self) -> BoxFuture<'_, Option<Look>> {
        Box::pin(async {
            let ProcessLook { state, work } = self.ask(DebugQuestion::Look(self.pid)).await?;
            Some(match state {
                None => Look::Dead,
                Some('R') => Look::Runnable(work),
                Some('S') => Look::Asleep,
                Some(_) => Look::Stopped,
            })
        })
    }

    fn refusal(&self) -> BoxFuture<'_, Option<Error>> {
        Box::pin(async {
            let (reason, hint): (String, _) = self.ask(DebugQuestion::Refusal(self.pid)).await?;
            Some(Error { hint, ..ErrorKind::Unsupported.error(format!("gdb cannot attach: {reason}")) })
        })
    }
}

fn why_gone(node: &str, (end, errors): Ending) -> Error {
    match (end.error, end.exit_code, end.signal) {
        (Some(_), Some(NOT_FOUND), _) => ErrorKind::NotFound.error(format!("there is no gdb on {node}")).hint(
            "put one on the job's PATH, as with `modules: [gdb]` in its spec; `proxyctl stacks` and --backtrace need none",
        ),
        (Some(error), ..) => error,
        (None, _, Some(signal)) => ErrorKind::InvalidState.error(format!("gdb on {node} was ended by signal {signal}")),
        (None, ..) => {
            let last = errors.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {line}"));
            ErrorKind::InvalidState.error(format!("gdb on {node} has ended{}", last.unwrap_or_default()))
        }
    }
}
