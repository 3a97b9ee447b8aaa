//! Where a job's ranks are: their stacks, folded and merged. `job.stacks`, crash records and the debugger share these.

mod folding;
mod merging;
#[cfg(test)]
mod tests;

pub use folding::{fold, fold_recursion, is_fortran, is_mpi_library, is_openmp_library, is_runtime_library, mpi_call};
pub use merging::{merge, merge_answers, merge_unread};

use crate::{JobRef, Ranks};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::ops::Not;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StacksParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The pause between the two looks that tell stuck from busy, up to 10. By default 0.05. With 0 there is one look.
    pub interval_seconds: Option<f64>,
    /// Keep the insides of MPI, Python and the C library, and idle threads.
    #[serde(default)]
    pub full: bool,
}

/// The seconds between the two looks, if they are allowed. The limit leaves an agent time to answer.
pub fn check_interval(seconds: f64) -> Result<f64, &'static str> {
    if (0.0..=10.0).contains(&seconds) { Ok(seconds) } else { Err("it must be from 0 to 10") }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stacks {
    /// The largest first, so the odd ranks come last.
    pub groups: Vec<Group>,
    #[serde(default)]
    pub unread: Vec<Unread>,
    /// The pause between the two looks at a rank.
    #[serde(default)]
    pub interval_seconds: f64,
}

/// Ranks whose main threads have the same stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// In an allocation, the id of the run that the ranks belong to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub ranks: Ranks,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// What the ranks did between two looks. Empty after a single look.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub activities: Vec<RankActivity>,
    /// The ranks' other threads, without the idle helpers of MPI and OpenMP.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<Threads>,
    /// Set if all the ranks are on one node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Set for a single rank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<i32>,
}

impl Group {
    /// One rank, for `merge`.
    pub fn of(rank: u32, frames: Vec<Frame>) -> Self {
        Self { ranks: Ranks::one(rank), frames, ..Self::default() }
    }
}

/// Threads that have the same stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Threads {
    pub ranks: Ranks,
    /// In all those ranks together.
    pub count: u32,
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankActivity {
    pub activity: Activity,
    pub ranks: Ranks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// It computed, or came to another place.
    Busy,
    /// It polled inside the same MPI call, and nothing changed in its callers. A loop without a counter looks the same.
    Waiting,
    /// It slept in the same place.
    Blocked,
    /// A signal has stopped it.
    Stopped,
    /// It could have run, and got no CPU.
    Starved,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// `??` if it is not known, and `...` for frames that are missing.
    pub function: String,
    /// The source file, as the cluster names it.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The file name of the program or library, without its folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// Where the function is not known, the address in the library, as `addr2line` takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The compiler has put this call inside the next frame.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub inlined: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub python: bool,
}

impl Frame {
    pub const UNKNOWN: &str = "??";
    /// Stands for frames that were left out of a very deep stack, or that could not be found.
    pub const OMITTED: &str = "...";

    pub fn named(function: impl Into<String>) -> Self {
        Self { function: function.into(), ..Self::default() }
    }
}

/// Ranks, or a node, whose stacks could not be read.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unread {
    pub run: Option<String>,
    /// Empty where a whole node gave no answer.
    pub ranks: Ranks,
    pub reason: String,
    pub hint: Option<String>,
}
