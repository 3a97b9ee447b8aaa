//! Debug sessions: one gdb for each rank of a job, with their states and answers merged.
//!
//! A session belongs to the daemon, so it outlasts a connection, and several clients can share it. Wherever `ranks` is
//! left out, all the session's ranks are meant. Paths are the cluster's.
//!
//! A command that changes something takes `once`, any text that is new in the session. Sent again with the same `once`,
//! as after a broken link, it is answered as before and not done again.

mod breakpoints;
mod inspecting;

pub use breakpoints::*;
pub use inspecting::*;

use crate::{Error, JobKey, JobRef, Ranks, stacks::Frame};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The most ranks of one session, since each has a gdb.
pub const MOST_RANKS: usize = 256;

/// The client's name for a session. It is written as a job's key is.
pub type DebugKey = JobKey;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugParams {
    /// Choose a new one for each session.
    pub session: DebugKey,
    /// What to debug. If the session is open already, it is rejoined. If the job has a session of another name, that one
    /// is joined, and answers to both names.
    pub open: Option<DebugOpening>,
    /// The number of the last message that the client has. By default, it gets all that are kept.
    pub after_message: Option<u64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugOpening {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The job was submitted for this session, with `wait_for_debugger`, and may still be queued. Its ranks stop at the
    /// start of the main program, and the session's end cancels it.
    #[serde(default)]
    pub launched: bool,
    /// Debug only these. The others run on.
    pub ranks: Option<Ranks>,
    /// How long the session lasts without a subscriber, before it is quit. By default 600.
    pub linger_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum DebugItem {
    /// The whole state: first at once, and then whenever it has changed. A slow reader gets fewer.
    State {
        state: DebugState,
        /// The ranks that have run or changed since the last item, even if they are at the same place again.
        changed: Ranks,
    },
    /// Something to show to the user, such as that the program has no debug information.
    Message(DebugMessage),
    /// The last item.
    End(DebugEnd),
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DebugMessage {
    /// From 1.
    pub number: u64,
    pub ranks: Ranks,
    pub text: String,
    pub hint: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DebugEnd {
    /// Such as "all ranks have ended" or "detached, and the job runs on".
    pub message: String,
    /// Why it could not start, or was cut off.
    pub error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DebugState {
    pub job: JobRef,
    pub launched: bool,
    pub phase: DebugPhase,
    /// Rises with every change, so that the newer of a reply and an item can be told.
    pub version: u64,
    /// Ranks that are in the same state at the same place, by their first rank. Empty until the phase is `ready`.
    pub groups: Vec<RankGroup>,
    /// The sets of ranks that have come to their `frame` through the same calls.
    #[serde(default)]
    pub same_callers: Vec<Ranks>,
    pub breakpoints: Vec<Breakpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DebugPhase {
    /// For the job and its ranks to start. Breakpoints can be set, and other commands wait for `ready`.
    Waiting,
    Attaching,
    /// It begins with all ranks stopped.
    Ready,
    #[serde(other)]
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankGroup {
    pub ranks: Ranks,
    #[serde(flatten)]
    pub status: RankStatus,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RankStatus {
    pub state: RankState,
    /// Why it is stopped.
    pub reason: Option<StopReason>,
    /// For a stopped or blocked rank, the innermost frame of the user's own code.
    pub frame: Option<Frame>,
    /// The call into MPI or another library that it is inside, such as `MPI_Barrier`.
    pub call: Option<String>,
    /// The id of the breakpoint that was hit.
    pub breakpoint: Option<u32>,
    /// What stopped or ended it, such as `SIGSEGV`.
    pub signal: Option<String>,
    pub exit_code: Option<i32>,
    /// The signal's meaning, the value that `finish` returned, or why the rank is lost.
    pub detail: Option<String>,
    /// A hash of the calls that led to `frame`. Clients get `same_callers` instead.
    #[serde(skip)]
    pub callers: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RankState {
    #[default]
    Running,
    /// It runs, but stays in one MPI call while other ranks are stopped. It goes on with its command when they let it.
    Blocked,
    Stopped,
    Exited,
    /// Its gdb is gone, or could not attach.
    #[serde(other)]
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// At the start of a launched program.
    Entry,
    Attach,
    Breakpoint,
    /// After `next`, `step` or `finish`.
    Step,
    Pause,
    /// A crash, or another signal. Continuing delivers it.
    Signal,
    /// Such as a watchpoint that was set with `debug.gdb`. See `detail`.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugSessionParams {
    pub session: DebugKey,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugRanksParams {
    pub session: DebugKey,
    pub ranks: Option<Ranks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Motion {
    Continue,
    Next,
    Step,
    Finish,
}

/// Stopped ranks move. Those that run keep their command, but `continue` replaces a step. A step counts from the user's innermost frame.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugResumeParams {
    pub session: DebugKey,
    pub once: Option<String>,
    pub ranks: Option<Ranks>,
    pub motion: Motion,
}

/// Ranks have *settled* when each is stopped, has ended, or is blocked.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugWaitParams {
    pub session: DebugKey,
    pub ranks: Option<Ranks>,
    /// After this, the reply is the state as it is. By default there is no limit.
    pub timeout_seconds: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugQuitParams {
    pub session: DebugKey,
    /// Whether to cancel the job, or let it run on. By default, a launched job is cancelled.
    pub cancel: Option<bool>,
}
