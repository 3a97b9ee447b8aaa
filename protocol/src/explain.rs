//! What `job.explain` and `job.resubmit` are asked, and what an explanation holds.

use crate::{
    Job, JobKey, JobRef, Memory, Spec,
    messages::Stream,
    record::{Code, Origin},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// Whether to ask the scheduler, for 5 seconds at most. By default true.
    pub refresh: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResubmitParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The new job's key. Choose one to make the request safe to repeat.
    pub key: Option<JobKey>,
    /// Fields that replace those of the stored spec. `env` and `bluegene` are merged.
    #[serde(default)]
    pub changes: Spec,
    /// Repeat only the elements of an array that did not complete.
    #[serde(default)]
    pub failed_only: bool,
    /// Also repeat a job that is unfinished or lost, and so may run twice.
    #[serde(default)]
    pub force: bool,
    /// Submit the job whatever the linter would say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_lint: Option<bool>,
    /// By default `exact` for a frozen run. Any other job runs its folder and its `script` as they are now.
    pub code: Option<Code>,
    /// With `code: latest`, as for `job.submit`.
    pub freeze: Option<crate::runs::Freeze>,
    /// It takes the place of the stored spec, except for `after`. `changes` apply to it.
    pub spec: Option<Box<Spec>>,
    /// Whether a frozen run starts with the files that the first job wrote. By default it does if that job had a
    /// `checkpoint` and did not complete.
    pub go_on: Option<bool>,
    /// Unless `code` is `latest`, only its `command_line` and `git` can count.
    pub origin: Option<Box<Origin>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub job: Job,
    /// For a whole array, the element that all else here is about.
    pub element: Option<Job>,
    pub cause: Cause,
    /// One line.
    pub summary: String,
    /// What else was observed.
    pub details: Vec<String>,
    /// What to do next, the best first.
    pub advice: Vec<String>,
    /// The same advice for an IDE, with buttons in the place of command lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next_steps: Vec<NextStep>,
    /// The end of the error file of a job that runs, or did not complete.
    pub log: Option<LogTail>,
    /// The scheduler's own forecast.
    pub estimated_start: Option<Timestamp>,
    /// The jobs that keep it from starting.
    pub blocked_by: Vec<String>,
    /// Null until the job has started.
    pub usage: Option<Usage>,
    /// What a running job uses now, if it could be reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<crate::usage::Sample>,
    /// How long ago a running job last wrote to its output or error file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silent_seconds: Option<u64>,
    /// What a job with `backtrace` has recorded. `details` has the same in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backtrace: Option<crate::backtrace::Backtrace>,
    /// A better request, as `changes` for `job.resubmit`.
    pub suggested: Option<Spec>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NextStep {
    pub text: String,
    pub actions: Vec<Action>,
}

/// What a button beside a piece of advice does.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub kind: ActionKind,
    /// The button's label.
    pub title: String,
    /// It is on the cluster of the job that was explained, and may be another job.
    pub job: JobRef,
    /// This and the next two are parameters of `job.resubmit`.
    pub changes: Option<Box<Spec>>,
    #[serde(default)]
    pub failed_only: bool,
    #[serde(default)]
    pub force: bool,
    /// A field to ask the user for, such as `memory` or `modules`. `changes` has its present value, if it has one.
    pub ask: Option<String>,
}

impl Action {
    pub fn new(kind: ActionKind, title: &str, job: JobRef) -> Self {
        Self { kind, title: title.into(), job, changes: None, failed_only: false, force: false, ask: None }
    }
}

/// Skip those that you don't know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Resubmit,
    Cancel,
    Release,
    Resume,
    Explain,
    ShowOutput,
    ShowUsage,
    ShowStacks,
    ShowCluster,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Submitting,
    /// It waits, for no reason that has a code of its own.
    Queued,
    Resources,
    Priority,
    Dependency,
    /// A limit on the user, account, queue or array, which frees up as other jobs end.
    Limit,
    BeginTime,
    /// Nodes, a queue or a reservation are out of service, or not yet open.
    Unavailable,
    /// As the cluster is set up, the request cannot be met.
    NeverStarts,
    DependencyFailed,
    Held,
    Running,
    Suspended,
    Completed,
    TimeLimit,
    OutOfMemory,
    Signal,
    NodeFailure,
    Preempted,
    CommandNotFound,
    NotExecutable,
    LibraryNotFound,
    OutputUnwritable,
    DiskFull,
    ModuleFailed,
    SetupFailed,
    /// The program returned an error, and nothing more is known.
    ExitCode,
    Cancelled,
    Lost,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogTail {
    /// `stdout` if the job merges its streams.
    pub stream: Stream,
    pub path: String,
    /// At most 20, of at most 500 characters each.
    pub lines: Vec<String>,
}

/// What was used, beside what was asked for. What nobody measured is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub elapsed_seconds: Option<u64>,
    pub time_limit_seconds: Option<u64>,
    /// Summed over all processes.
    pub cpu_seconds: Option<f64>,
    /// How many CPUs the job was given.
    pub cpus: Option<u32>,
    pub peak_memory: Option<Memory>,
    /// What `peak_memory` counts.
    pub memory_measure: Option<MemoryMeasure>,
    /// Set only if `peak_memory` can be compared with it.
    pub requested_memory: Option<Memory>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryMeasure {
    /// The resident memory of the whole job.
    Resident,
    /// The resident memory of its largest task.
    LargestTask,
    /// The virtual memory of the whole job.
    Virtual,
    #[serde(other)]
    Unknown,
}
