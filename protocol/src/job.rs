use crate::{Diagnostic, Indices, JobKey, JobRef};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use strum::{Display, EnumString, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum State {
    /// It is not yet known whether the scheduler accepted the job.
    Submitting,
    Queued,
    Held,
    Running,
    Suspended,
    Completed,
    Failed,
    Cancelled,
    Timeout,
    /// The job is gone, and nothing says how it ended.
    Lost,
}

impl State {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::Timeout | Self::Lost)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// Described by a spec; its script is ours.
    Command,
    /// The user's own batch script.
    Script,
    /// Submitted without the proxy.
    External,
}

/// What can be done to a job. `job.VERB` is the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Cancel,
    Hold,
    Release,
    Suspend,
    Resume,
    Requeue,
    Signal,
}

impl Verb {
    pub const ALL: &[Self] = Self::VARIANTS;
}

/// A job, or one element of an array. What is unknown is null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    /// Null for a job that was submitted elsewhere.
    pub key: Option<JobKey>,
    /// The scheduler's id; null until it accepts the job. An element's ends in `[INDEX]`.
    pub id: Option<String>,
    /// Set for an element of an array.
    pub index: Option<u32>,
    pub cluster: String,
    pub name: String,
    pub kind: JobKind,
    pub state: State,
    /// The state will not change again, except that later evidence replaces `lost`.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// The scheduler's last word for the state.
    pub native_state: Option<String>,
    /// Why the job waits, or why it ended as it did.
    pub reason: Option<String>,
    /// Counts from 1, and rises with each requeue.
    pub attempt: u32,
    pub exit_code: Option<i32>,
    /// The number of the signal that ended the job.
    pub signal: Option<i32>,
    pub cancel_requested: bool,
    pub submitted_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// When the state was last confirmed.
    pub observed_at: Option<Timestamp>,
    /// How long ago that was, by the daemon's clock. It is 0 for a final job.
    pub age_seconds: Option<f64>,
    pub queue: Option<String>,
    /// The number of nodes.
    pub nodes: Option<u32>,
    /// The nodes' names, in the scheduler's notation.
    pub node_list: Option<String>,
    /// The interconnect that the job got.
    pub interconnect: Option<String>,
    pub time_limit_seconds: Option<u64>,
    pub cwd: Option<String>,
    /// Set for a job that has a frozen copy of its project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen: Option<Box<crate::runs::Frozen>>,
    /// The output file. For an array it is the one that its elements share, or else it holds `{index}`.
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    /// The host that a `local` job belongs to.
    pub host: Option<String>,
    pub array: Option<ArraySummary>,
    /// For an allocation from `job.grow`, the job that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<JobRef>,
    /// The allocations that `job.grow` has requested for this job, also those that have ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocations: Vec<JobKey>,
    /// Set for an allocation from `job.allocate`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<crate::allocation::Holding>,
    /// The allocation that the job runs in.
    #[serde(rename = "in", default, skip_serializing_if = "Option::is_none")]
    pub within: Option<JobKey>,
    /// The job that it was resubmitted from. Elements keep their indices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<JobKey>,
    /// What was worth saying when the job was submitted.
    #[serde(default)]
    pub diagnostics: Vec<Diagnostic>,
}

impl Job {
    /// The surest name for this job: its key if it has one, because ids are reused.
    pub fn reference(&self) -> JobRef {
        let id = self.id.as_deref().and_then(|id| id.split('[').next());
        let name = self.key.as_ref().map(JobKey::as_str).or(id).unwrap_or_default();
        JobRef { name: name.into(), index: self.index }
    }

    /// What a person calls the job: its id, or its key until it has one.
    pub fn label(&self) -> String {
        self.id.clone().unwrap_or_else(|| self.reference().to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArraySummary {
    pub indices: Indices,
    /// The number of elements in each state that has any.
    pub counts: BTreeMap<State, u32>,
    /// Present on request (`expand`).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elements: Option<Vec<Job>>,
}
