//! What a scheduler says about a job.

use crate::report::Token;
use jiff::Timestamp;
use rmproxy_protocol::{Indices, State};
use serde::{Deserialize, Serialize};

/// One row of a scheduler's answer: a job, or elements of an array that share their state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListedJob {
    /// The id as `read_submit` gives it; for an element, that of its array. It must parse as a `JobRef`.
    pub id: String,
    /// `None` on a row of an array stands for the elements that no other row lists.
    pub indices: Option<Indices>,
    pub mark: Mark,
    pub name: String,
    pub status: Status,
    /// For a requeued job, the first submission if that is known.
    pub submitted_at: Option<Timestamp>,
    pub queue: Option<String>,
    pub nodes: Option<u32>,
    pub time_limit_seconds: Option<u64>,
    pub cwd: Option<String>,
}

/// Whether a row carries one of our tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Token(Token),
    /// The row shows the field that would hold a token, and there is none.
    Unmarked,
    /// The row does not show that field.
    #[default]
    Hidden,
}

/// Where a job, or an element, stands. Journals store it, so its names are part of that format.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// `None` keeps the last state: the job is being cleaned up, or the word is unknown.
    /// Never `submitting` or `lost`.
    pub state: Option<State>,
    pub native_state: Option<String>,
    pub reason: Option<String>,
    /// From 1, where the scheduler counts restarts.
    pub attempt: Option<u32>,
    /// Only a code that the job's script really returned.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// A real start, never an estimate.
    pub started_at: Option<Timestamp>,
    /// A real end, never an estimate.
    pub ended_at: Option<Timestamp>,
    pub node_list: Option<String>,
    /// The state comes from the exit code alone, and the scheduler would say the same of a cancelled job.
    pub may_be_cancelled: Option<bool>,
}

/// A job to look for in the scheduler's history.
#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    /// `None` if the submit's outcome is unclear: then look for the token or the name.
    pub id: Option<String>,
    pub is_array: bool,
    pub token: Option<Token>,
    /// The name under which the scheduler knows the job.
    pub name: Option<String>,
    /// The job was not submitted before this.
    pub since: Option<Timestamp>,
    /// The elements (`None` for a plain job) that we cancelled. Some histories show a cancel as any other kill.
    pub cancelled: Vec<Option<u32>>,
    pub time_limit_seconds: Option<u64>,
}
