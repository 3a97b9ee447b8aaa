//! `job.sweep`: an array and its retries as one table.

use crate::{Indices, JobRef, State, explain::Cause};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SweepParams {
    pub cluster: Option<String>,
    /// The array, or any of its retries.
    pub job: JobRef,
    /// Only rows whose latest state is one of these.
    #[serde(default)]
    pub states: Vec<State>,
    /// The rows in a page: 1,000 by default, 10,000 at most. With 0, only the totals and failures.
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    /// The ids of the array and of its retries, oldest first. A job without an id is named by its key.
    pub jobs: Vec<String>,
    /// The number of rows in each latest state, in the whole sweep.
    pub counts: BTreeMap<State, u32>,
    /// The rows of the whole sweep that ended without completing, largest group first. Only the first page has them.
    pub failures: Vec<FailureGroup>,
    /// By index.
    pub rows: Vec<SweepRow>,
    /// The names of the parameters in this page's `cells`. A retry with another table can add some.
    pub columns: Vec<String>,
    /// Null on the last page.
    pub next_cursor: Option<u32>,
}

/// An element, as the last job that had it left it.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SweepRow {
    pub index: u32,
    /// That job, as one of `jobs`.
    pub job: String,
    /// How many of `jobs` have this element.
    pub tries: u32,
    /// One for each of `columns`.
    pub cells: Vec<String>,
    pub state: State,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub reason: Option<String>,
    pub node_list: Option<String>,
    pub elapsed_seconds: Option<u64>,
    /// For an element that failed, ran out of time or is lost: the last line in its error file that is not a launcher's
    /// or a scheduler's, if there is one. It has at most 300 characters.
    pub error_line: Option<String>,
}

/// Rows that ended alike. Their error lines differ at most in numbers and in the rows' own parameters.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FailureGroup {
    pub cause: Cause,
    /// In words, such as `exit code 3` or `out of memory`.
    pub ending: String,
    pub indices: Indices,
    /// One of the elements, for `job.explain`.
    pub example: JobRef,
    /// That element's. Null if it has none, or if the group's lines have nothing in common.
    pub error_line: Option<String>,
}
