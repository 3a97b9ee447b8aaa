//! `job.control`, which acts on many jobs at once, and `job.update`, which changes one that waits.

use crate::{Error, Indices, Job, JobRef, Spec, State, Verb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The most `jobs` in one request.
pub const MAX_NAMED_JOBS: usize = 10_000;

/// The jobs are those in `jobs`, or else the unfinished ones that `all`, `name` and `states` select.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ControlParams {
    /// By default, a selection covers every cluster.
    pub cluster: Option<String>,
    /// `cancel`, `hold` or `release`.
    pub verb: Verb,
    /// At most 10,000.
    #[serde(default)]
    pub jobs: Vec<JobRef>,
    /// Every job that the verb applies to.
    #[serde(default)]
    pub all: bool,
    /// Only jobs with this whole name, in which `*`, `?` and `[a-z]` match as in a shell.
    pub name: Option<String>,
    /// Only jobs, and elements of arrays, in one of these states.
    #[serde(default)]
    pub states: Vec<State>,
    /// Also select jobs that were submitted elsewhere. `name` always does.
    #[serde(default)]
    pub external: bool,
    /// Answer with the jobs, and change none.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ControlReport {
    /// One for each of `jobs`, in their order; or for each selected job, oldest first.
    pub results: Vec<ControlResult>,
    /// The jobs that `external` would have selected too.
    pub left_out: Vec<JobRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ControlResult {
    /// As it is afterwards. Null if a name in `jobs` is no job's.
    pub job: Option<Job>,
    /// Set if the selection took only some elements of an array.
    pub elements: Option<Indices>,
    /// Why the verb failed for this job.
    pub error: Option<Error>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateParams {
    pub cluster: Option<String>,
    /// A job that is queued or held.
    pub job: JobRef,
    /// Any of `time`, `queue` and `name`.
    pub changes: Spec,
}
