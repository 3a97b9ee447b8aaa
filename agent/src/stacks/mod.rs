//! Reads the stacks of a job's ranks, in two halves: `capture` copies what it needs from a thread in microseconds, and
//! `Symbols` unwinds and names it while the rank runs again.
//!
//! The agent leaves this to a helper process, so that the memory goes back when that ends, and a binary that is damaged
//! or on a hanging file system cannot end the agent's shells and tunnels.

mod activity;
mod attaching;
mod binary;
mod calls;
pub(crate) mod capture;
pub(crate) mod choosing;
mod debug_info;
mod memory;
mod names;
mod python;
pub(crate) mod refusal;
mod registers;
mod survey;
mod symbols;
mod unwinding;

pub(crate) use {capture::Capture, symbols::Symbols};

use crate::messages::{NodeStacks, StacksQuestion};
use rmproxy_protocol::{ErrorKind, Result};
use rustix::process::{Signal, set_parent_process_death_signal};
use std::{
    future::pending,
    io::{self, Write},
    process::{ExitCode, Stdio},
    time::Duration,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

/// The helper's `argv[0]`. Its arguments begin like an agent's, so it is never taken for one of the job's processes.
const HELPER_NAME: &str = "rmproxy-stacks";
/// Besides the interval. The daemon waits longer.
const HELPER_TIME: Duration = Duration::from_secs(18);

pub(crate) async fn ask_helper(node: &str, question: &StacksQuestion) -> Result<NodeStacks> {
    let failed = |cause: String| ErrorKind::Internal.error(format!("reading the stacks failed: {cause}"));
    let text = serde_json::to_string(question).map_err(|error| failed(error.to_string()))?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0(HELPER_NAME).args(["agent", &format!("--node={node}"), &text]).stdin(Stdio::null()).kill_on_drop(true);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut helper = command.spawn().map_err(|error| failed(error.to_string()))?;
    let Ok(answer) = timeout(HELPER_TIME + question.interval, answer_of(&mut helper)).await else {
        let message = format!("reading the stacks took over {} s", HELPER_TIME.as_secs());
        return Err(ErrorKind::TimedOut.error(message).hint("the file system with the program may hang"));
    };
    answer.map_err(|error| failed(error.to_string()))
}

/// It does not wait for a helper that has answered to end, which on a busy node takes a while.
async fn answer_of(helper: &mut Child) -> io::Result<NodeStacks> {
    let (output, mut messages) = helper.stdout.take().zip(helper.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut output, mut line, mut complaint) = (BufReader::new(output), Vec::new(), Vec::new());
    tokio::select! {
        read = output.read_until(b'\n', &mut line) => read?,
        never = async { _ = messages.read_to_end(&mut complaint).await; pending().await } => never,
    };
    let Ok(answer) = serde_json::from_slice(&line) else {
        messages.read_to_end(&mut complaint).await?;
        let status = helper.wait().await?;
        return Err(io::Error::other(format!("{status} {}", String::from_utf8_lossy(&complaint).trim())));
    };
    Ok(answer)
}

/// Plays the helper if the command line asks for it.
pub fn run_if_named() -> Option<ExitCode> {
    let mut words = std::env::args_os().map(|word| word.into_string().unwrap_or_default());
    words.next().filter(|name| name == HELPER_NAME)?;
    let (node, question) = (words.nth(1)?, serde_json::from_str(&words.next()?).ok()?);
    _ = set_parent_process_death_signal(Some(Signal::KILL));
    let answer = serde_json::to_string(&survey::survey(node.strip_prefix("--node=")?, question)).ok()? + "\n";
    let written = io::stdout().write_all(answer.as_bytes()).and_then(|()| io::stdout().flush());
    Some(if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
