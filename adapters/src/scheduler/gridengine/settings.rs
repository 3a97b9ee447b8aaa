//! The `gridengine` section of a profile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The names that a Grid Engine site chose. What is left out is detected.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GridEngineProfile {
    /// The parallel environment of jobs with several tasks. It may be a wildcard.
    pub mpi_pe: Option<String>,
    /// The parallel environment of jobs whose slots must all be on one host.
    pub smp_pe: Option<String>,
    /// The resource that `memory` and `memory_per_cpu` ask for, such as h_vmem.
    pub memory_resource: Option<String>,
    /// The resource that counts GPUs.
    pub gpu_resource: Option<String>,
}
