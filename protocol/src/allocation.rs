//! Allocations: jobs that hold nodes, so that later runs need not wait in the queue.

use crate::{JobKey, Spec, Walltime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The code of the warning that an allocation and its runs get shortly before its time limit.
pub const ENDING_SOON: &str = "allocation_ending";

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllocateParams {
    pub cluster: Option<String>,
    /// Its name. While it lasts, the same request gives the same allocation; after its end, a new one.
    pub key: Option<JobKey>,
    /// What to hold, and the environment of its runs. It has no `command` or `script`.
    #[serde(default)]
    pub spec: Spec,
    /// It ends when nothing has run in it for this long. By default 30m.
    pub idle: Option<Walltime>,
    /// Submit it whatever the linter would say.
    pub no_lint: Option<bool>,
}

/// What makes a job an allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Holding {
    /// The `key` that it was asked for with. Its own key differs if an earlier allocation had that.
    pub name: JobKey,
    pub idle: Walltime,
}
