//! What a job with `backtrace` records on its nodes, and what `job.explain` makes of that.

use crate::stacks::{Frame, Group, Unread};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// How the name of a finished record ends.
pub const RECORD_SUFFIX: &str = ".json";
/// So many stacks, and so many calls of each, are put in words.
const WORDED_GROUPS: usize = 12;
const WORDED_CALLS: usize = 16;

/// The name of the folder with the records of one attempt of a job or element.
pub fn attempt_folder(index: Option<u32>, attempt: u32) -> String {
    format!("{}.{attempt}", index.map_or("job".into(), |index| index.to_string()))
}

/// One node's ranks at one moment. Each is a file, which a later release must be able to read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub occasion: Occasion,
    pub at: Timestamp,
    pub death: Option<Death>,
    /// Without the rank of `death`.
    pub groups: Vec<Group>,
    pub unread: Vec<Unread>,
}

/// Why a record was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Occasion {
    /// A process died of its own doing, as of SIGSEGV or SIGABRT.
    Crash,
    /// A rank on another node died.
    Alarm,
    /// The time limit was near.
    TimeLimit,
    /// A rank got SIGTERM, or died of a signal from outside.
    Signal,
    /// An MPI program exited with an error, as in `MPI_Abort`, or a rank's child was killed. It has only that process.
    Exit,
}

/// The end of one process of a rank.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Death {
    pub rank: u32,
    pub host: String,
    pub pid: i32,
    /// The name of the process.
    pub program: String,
    /// As in SIGSEGV. Where a handler ended the program, it is the signal that the handler got. Absent after an exit.
    pub signal: Option<String>,
    /// The address that the program could not use.
    pub address: Option<u64>,
    #[serde(default)]
    pub stack_overflow: bool,
    /// The innermost frame in the user's own code.
    pub place: Option<Frame>,
    /// Of the thread that got the signal, innermost first.
    pub frames: Vec<Frame>,
}

/// Where a job's ranks were when one of them died, or just before the job was ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backtrace {
    pub at: Timestamp,
    /// The first rank that died. Null if the job ran out of time or was cancelled.
    pub crash: Option<Death>,
    /// The other ranks, the largest group first.
    pub groups: Vec<Group>,
    pub unread: Vec<Unread>,
}

impl Backtrace {
    /// The stacks in words, as they are among an explanation's `details`.
    pub fn lines(&self) -> Vec<String> {
        let own = self.crash.iter().filter(|crash| !crash.frames.is_empty());
        let mut lines = Vec::from_iter(own.map(|it| format!("rank {} died in {}", it.rank, calls(&it.frames))));
        // The odd ranks come last, and matter most.
        let left_out = self.groups.len().saturating_sub(WORDED_GROUPS);
        for group in self.groups.iter().take(1).chain(self.groups.iter().skip(1 + left_out)) {
            let verb = if group.ranks.len() == 1 { "was" } else { "were" };
            lines.push(format!("{} {verb} in {}", group.ranks.named(), calls(&group.frames)));
        }
        lines.extend((left_out > 0).then(|| format!("`proxyctl explain` shows {left_out} more stacks")));
        lines
    }
}

/// `exchange (halo.c:41)`, or as much of that as is known.
pub fn call(frame: &Frame) -> String {
    match (frame.file.as_deref().and_then(|file| file.rsplit('/').next()), frame.line, &frame.library, frame.offset) {
        (Some(file), Some(line), ..) => format!("{} ({file}:{line})", frame.function),
        (_, _, Some(library), Some(offset)) => format!("{library}+{offset:#x}"),
        _ => frame.function.clone(),
    }
}

fn calls(frames: &[Frame]) -> String {
    let more = (frames.len() > WORDED_CALLS).then(|| "...".into());
    Vec::from_iter(frames.iter().take(WORDED_CALLS).map(call).chain(more)).join(" < ")
}
