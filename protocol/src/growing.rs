//! The parameters and results of `job.grow` and `job.shrink`.

use crate::{Job, JobKey, JobRef, Walltime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::num::NonZeroU32;

/// Without `nodes` and `tasks`, it asks for one node.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrowParams {
    pub cluster: Option<String>,
    /// A running job.
    pub job: JobRef,
    /// Choose one to make the request safe to repeat. It becomes the allocation's id.
    pub key: Option<JobKey>,
    pub nodes: Option<NonZeroU32>,
    /// Room for this many more ranks.
    pub tasks: Option<NonZeroU32>,
    /// Withdraw the request after this long. By default it waits as long as the job runs.
    pub timeout: Option<Walltime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    /// What `job.shrink` takes.
    pub allocation: JobKey,
    /// Each host once.
    pub hosts: Vec<String>,
    /// The companion job that holds the hosts.
    pub job: Job,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShrinkParams {
    pub cluster: Option<String>,
    /// If given, the allocation must be this job's.
    pub job: Option<JobRef>,
    pub allocation: JobRef,
}
