//! What `cluster.doctor` is asked, and what it finds.

use crate::{MpiKind, Walltime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DoctorParams {
    pub cluster: Option<String>,
    /// Also submit a few tiny jobs, and clean up after them.
    pub run: bool,
    /// Modules to load, to check the MPIs in them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<String>,
    /// The queue for those jobs. By default, the profile's.
    pub queue: Option<String>,
    /// The account for those jobs. By default, the profile's.
    pub account: Option<String>,
    /// Where those jobs run: a folder that the compute nodes can write. By default, the home.
    pub folder: Option<String>,
    /// How long those jobs may take, their wait in the queue included. By default 10 minutes.
    pub timeout: Option<Walltime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DoctorReport {
    /// Null if there is no default cluster.
    pub cluster: Option<String>,
    pub scheduler: Option<String>,
    pub scheduler_version: Option<String>,
    /// The daemon's release.
    pub version: String,
    /// The login node's kernel and architecture.
    pub system: String,
    /// No check failed.
    pub ok: bool,
    pub checks: Vec<Check>,
    /// The MPIs on the PATH.
    #[serde(default)]
    pub mpi: Vec<InstalledMpi>,
}

/// An MPI, and what it says of itself. What it does not say is null.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InstalledMpi {
    pub kind: MpiKind,
    pub version: Option<String>,
    /// The path of its launcher.
    pub launcher: String,
    /// The path of its C compiler.
    pub compiler: Option<String>,
    /// It learns a job's nodes from this cluster's scheduler.
    pub reads_allocation: Option<bool>,
    /// It starts ranks on other nodes through the scheduler, and not with ssh.
    pub launches_through_scheduler: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// A stable name in snake_case.
    pub name: String,
    pub status: CheckStatus,
    /// What was found.
    pub message: String,
    /// How to fix it.
    pub hint: Option<String>,
    /// The scheduler's own words.
    pub scheduler_output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    Failed,
    /// The cluster does not have what was to be checked.
    Skipped,
    #[serde(other)]
    Warning,
}
