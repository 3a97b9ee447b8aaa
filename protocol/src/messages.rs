//! The parameters and results of the methods, and the items of the subscriptions.

use crate::{Cluster, Diagnostic, ErrorKind, Health, Job, JobKey, JobRef, Node, Queue, Result, Signal, Spec, State};
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::{borrow::Cow, collections::BTreeMap};

/// The parameters of the first message that `proxyctl connect` prints.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
    /// What the daemon can do that release 0.1.0 could not.
    #[serde(default)]
    pub features: Vec<Feature>,
}

impl Hello {
    /// That of this build.
    pub fn own() -> Self {
        let features = vec![
            Feature::BulkTransfer,
            Feature::FileTimes,
            Feature::Overrule,
            Feature::StallNotices,
            Feature::Channels,
            Feature::Allocations,
            Feature::FrozenRuns,
            Feature::Usage,
            Feature::ManyJobs,
            Feature::Stacks,
            Feature::Records,
            Feature::Debug,
            Feature::StdinText,
            Feature::CheckpointUntil,
            Feature::Backtrace,
            Feature::Dap,
            Feature::JobSources,
            Feature::RankGroups,
        ];
        Self { protocol: crate::PROTOCOL, version: crate::VERSION.into(), features }
    }

    /// The line with which `proxyctl connect` starts, after a newline that ends any banner.
    pub fn line(&self) -> String {
        let params = serde_json::to_string(self).unwrap_or_default();
        format!(r#"{{"jsonrpc":"2.0","method":"hello","params":{params}}}"#)
    }
}

/// Methods and parameters that an older daemon would refuse. Ignore those that you don't know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// Attachments, `fs.write_parts`, `sync.list`, `binary` in `fs.read`, and `chunk_bytes` in `fs.stat`.
    BulkTransfer,
    /// `modified` in `sync.begin` and `fs.write`.
    FileTimes,
    /// `overrule` in `sync.begin` and `fetch.plan`, `hashed_only` in the latter, `copied` in `fetch.record`, and copies of what is overruled.
    Overrule,
    /// `stall_notices` in `session.configure`.
    StallNotices,
    /// `job.enter`, `job.url`, `channel.*`, and `binary` for `output.subscribe`.
    Channels,
    /// `job.allocate`, and `in` for `job.submit` and `job.preview`.
    Allocations,
    /// `freeze` in `job.submit`, `reservation.*`, `patterns` in `fetch.plan`, and `job` in `fetch.record`.
    FrozenRuns,
    /// `job.usage` and `usage.subscribe`.
    Usage,
    /// `job.control`, `job.update`, `job.sweep`, and `since` in `job.list`.
    ManyJobs,
    /// `debug.*`.
    Debug,
    /// `job.stacks`, and `real_path` in the result of `fs.stat`.
    Stacks,
    /// `job.show`, `job.diff`, `runs.clean` and `job.preview_resubmit`; `origin` and `fresh` in `job.submit`; and `code`,
    /// `freeze`, `spec`, `go_on` and `origin` in `job.resubmit`.
    Records,
    /// `stdin_text` in a spec.
    StdinText,
    /// `until` in a spec's `checkpoint`.
    CheckpointUntil,
    /// `backtrace` and `wait_for_debugger` in a spec.
    Backtrace,
    /// `dap.*`.
    Dap,
    /// `job.source`, `job.latest_spec` and `job.ports`.
    JobSources,
    /// `groupRanks`, `noOutput` and `focus` in the debug adapter, and `same_callers` in a debug session's state.
    RankGroups,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// The parameters of the notification `stalled`: a request waits for a file system.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stalled {
    pub path: String,
}

impl Stalled {
    pub const METHOD: &str = "stalled";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Empty {}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionParams {
    /// The whole environment that jobs inherit.
    pub env: Option<BTreeMap<String, String>>,
    /// An absolute path, which relative paths start from.
    pub cwd: Option<String>,
    /// As a number: 18 is octal 022.
    pub umask: Option<u32>,
    /// Send the notification `stalled` when a request has waited some seconds for a file system.
    pub stall_notices: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmitParams {
    pub cluster: Option<String>,
    /// Choose one to make the request safe to repeat.
    pub key: Option<JobKey>,
    pub spec: Spec,
    /// Submit the job whatever the linter would say.
    pub no_lint: Option<bool>,
    /// The spec's `build` has been seen to. Without this, a spec that has one is refused.
    pub built: Option<bool>,
    /// Start the job in a copy of its project's remote folder.
    pub freeze: Option<crate::runs::Freeze>,
    /// Start a frozen run without the files that the jobs in `after` wrote.
    pub fresh: Option<bool>,
    /// For `job.show`.
    pub origin: Option<Box<crate::record::Origin>>,
    /// A running allocation. The job runs on its nodes, and not through the scheduler's queue.
    #[serde(rename = "in")]
    pub within: Option<JobRef>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewParams {
    pub cluster: Option<String>,
    pub spec: Spec,
    /// Leave out what the linter would say.
    pub no_lint: Option<bool>,
    /// As for `job.submit`.
    #[serde(rename = "in")]
    pub within: Option<JobRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub script: String,
    pub submit_command: Vec<String>,
    /// Empty for a script job.
    pub launch_command: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobParams {
    pub cluster: Option<String>,
    pub job: JobRef,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// Wait a few seconds at most for a new poll, if one may be made.
    #[serde(default)]
    pub refresh: bool,
    /// List the elements of an array.
    #[serde(default)]
    pub expand: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignalParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    pub signal: Signal,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListParams {
    /// By default, every cluster.
    pub cluster: Option<String>,
    /// Only jobs in one of these states.
    pub states: Vec<State>,
    /// Only finished jobs, or only unfinished ones.
    #[serde(rename = "final")]
    pub is_final: Option<bool>,
    /// Only jobs whose name contains this text.
    pub name: Option<String>,
    /// Only jobs that had not ended before this time.
    pub since: Option<jiff::Timestamp>,
    /// The size of a page: 1,000 by default, 10,000 at most.
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// Wait a few seconds at most for a new poll, if one may be made.
    pub refresh: bool,
    /// List the elements of arrays.
    pub expand: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobList {
    /// Newest first.
    pub jobs: Vec<Job>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    /// The health of each cluster that was listed.
    pub health: BTreeMap<String, Health>,
    /// Records that could not be read, and settings that gave way to the site's locks.
    pub diagnostics: Vec<Diagnostic>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsParams {
    /// By default, every cluster.
    pub cluster: Option<String>,
    /// Only this job, which is then polled as for `job.wait`.
    pub job: Option<JobRef>,
    /// List the elements of arrays.
    pub expand: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The unfinished and the recently finished jobs. It replaces all that came before.
    Snapshot { jobs: Vec<Job>, health: BTreeMap<String, Health> },
    /// A job appeared or changed.
    Job { job: Box<Job> },
    /// The scheduler refused a job that was `submitting`. It does not exist, and its key is free.
    Withdrawn { key: JobKey },
    /// A cluster's health changed.
    Health { cluster: String, health: Health },
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputParams {
    pub cluster: Option<String>,
    /// For an array, name an element.
    pub job: JobRef,
    /// By default both, or `stdout` when `offset` is given.
    pub stream: Option<Stream>,
    /// The byte to start from: the last `next_offset` that arrived.
    pub offset: Option<u64>,
    /// The `generation` that `offset` belongs to.
    pub generation: Option<u32>,
    /// Start this many lines before the end.
    pub tail: Option<u32>,
    /// Only the lines of this rank, in a job with `labels`. Offsets still count all the bytes of the file.
    pub rank: Option<u32>,
    /// With false, end at what has been written so far. By default true.
    pub follow: Option<bool>,
    /// Send each chunk's bytes as its attachment, and not as `text` or `base64`.
    pub binary: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OutputItem {
    Chunk(Chunk),
    /// Nothing more will come. `error` says why, if the output could not be read.
    End {
        job: Box<Job>,
        error: Option<crate::Error>,
    },
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Bytes of a job's output: in `text` if they are UTF-8, else in `base64`.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Chunk {
    pub stream: Stream,
    /// Starts at 0, and rises when the file is truncated or replaced. Offsets then start again.
    pub generation: u32,
    pub offset: u64,
    pub next_offset: u64,
    pub text: Option<String>,
    pub base64: Option<String>,
}

impl Chunk {
    pub fn new(stream: Stream, generation: u32, offset: u64, bytes: Vec<u8>) -> Self {
        let next_offset = offset + bytes.len() as u64;
        let (text, base64) = match String::from_utf8(bytes) {
            Ok(text) => (Some(text), None),
            Err(error) => (None, Some(BASE64_STANDARD.encode(error.as_bytes()))),
        };
        Self { stream, generation, offset, next_offset, text, base64 }
    }

    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        let Some(encoded) = &self.base64 else {
            return Ok(self.text.as_deref().unwrap_or_default().as_bytes().into());
        };
        let damaged = |error| ErrorKind::ParseError.error(format!("a chunk of output is damaged: {error}"));
        BASE64_STANDARD.decode(encoded).map(Cow::Owned).map_err(damaged)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterParams {
    pub cluster: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClusterList {
    pub clusters: Vec<Cluster>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeList {
    pub cluster: String,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueList {
    pub cluster: String,
    pub queues: Vec<Queue>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InitParams {
    /// The cluster to describe. By default, the default one.
    pub cluster: Option<String>,
    /// The name of the new profile. By default, the cluster's.
    pub name: Option<String>,
    /// Write this shipped profile, such as `flux` or `htcondor`, and ask no cluster. It is also the default `name`.
    pub from: Option<String>,
    /// Replace a profile of that name.
    pub force: bool,
    /// Return the text without writing it.
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewProfile {
    pub cluster: String,
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DaemonInfo {
    pub version: String,
    pub pid: u32,
    pub host: String,
    pub socket: String,
    pub state_dir: String,
    pub log: String,
}

/// Chosen by the daemon, and unique within a connection.
pub type SubscriptionId = u64;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeParams {
    pub subscription: SubscriptionId,
}
