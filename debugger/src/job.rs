//! What a session needs from the daemon: a job's ranks, and a gdb beside each.

use futures_util::future::BoxFuture;
use rmproxy_protocol::{Error, Ranks, Result};
use tokio::io::DuplexStream;

pub trait Job: Send + Sync {
    /// Waits until the job runs and its ranks have started.
    fn ranks(&self, wanted: Option<Ranks>) -> BoxFuture<'_, Result<Vec<Debuggee>>>;

    fn cancel(&self) -> BoxFuture<'_, Result<()>>;

    /// Whether the job has ended or is about to. Finding out can take some seconds.
    fn has_ended(&self) -> BoxFuture<'_, bool>;
}

/// A rank that a gdb can attach to.
pub struct Debuggee {
    pub rank: u32,
    pub pid: i32,
    /// It is the shim, which becomes the program once a debugger has attached.
    pub is_held: bool,
    pub process: Box<dyn Process>,
}

/// A rank's process, on its node.
pub trait Process: Send + Sync {
    fn start_gdb(&self, arguments: &'static [&'static str]) -> BoxFuture<'_, Result<StartedGdb>>;

    /// Sends SIGWINCH, for gdb to catch. `again` says that the last had no effect, and allows SIGSTOP.
    ///
    /// gdb's own SIGINT would kill a rank that gets it after gdb has left.
    fn interrupt(&self, again: bool) -> BoxFuture<'_, ()>;

    /// `None` if the node does not answer.
    fn look(&self) -> BoxFuture<'_, Option<Look>>;

    /// Why attaching is refused, if the node knows.
    fn refusal(&self) -> BoxFuture<'_, Option<Error>>;
}

pub struct StartedGdb {
    /// Its input and output.
    pub stream: DuplexStream,
    /// Returns why it has ended. Dropping this hangs up on it.
    pub ended: BoxFuture<'static, Error>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Dead,
    Asleep,
    /// Its tracer holds it, or it is suspended.
    Stopped,
    /// It runs or could. The number rises as it gets a CPU.
    Runnable(u64),
}
