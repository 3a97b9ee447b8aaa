use crate::{JobRef, Verb};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub name: String,
    /// Null if the profile cannot be read.
    pub scheduler: Option<String>,
    /// The scheduler's release.
    pub version: Option<String>,
    /// Requests that name no cluster go here.
    pub default: bool,
    /// The files that describe the cluster; none if it was detected.
    pub profiles: Vec<String>,
    /// Null until the scheduler has answered.
    pub capabilities: Option<Capabilities>,
    pub health: Health,
}

/// What a cluster can do. The rest is refused by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capabilities {
    pub verbs: Vec<Verb>,
    /// The spec's fields that this cluster refuses.
    pub unsupported_fields: Vec<String>,
    /// The scheduler remembers jobs after they have left its queue.
    pub accounting: bool,
    pub launchers: Vec<String>,
    pub interconnects: Vec<String>,
    /// `l`, `p` or `q` on a BlueGene.
    pub bluegene: Option<String>,
    /// What a form can offer for the spec's `bluegene`. Null except on a BlueGene.
    pub bluegene_choices: Option<BlueGeneChoices>,
    /// What a directive starts with in the cluster's batch scripts, if they have any.
    pub directive_prefix: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlueGeneChoices {
    /// Generation Q has none.
    pub modes: Vec<String>,
    /// The usual ones. Any order of the same letters is legal.
    pub mappings: Vec<String>,
    pub conn_types: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub status: HealthStatus,
    /// What is wrong.
    pub message: Option<String>,
    /// When the scheduler last listed its jobs.
    pub observed_at: Option<Timestamp>,
    /// How long ago that was, by the daemon's clock.
    pub age_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HealthStatus {
    Ok,
    /// The scheduler does not answer. Jobs keep their last known state.
    Unreachable,
    /// The profile has a mistake.
    Misconfigured,
    /// The scheduler has not been asked yet.
    #[default]
    #[serde(other)]
    Unknown,
}

/// A compute node; on a BlueGene, a midplane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub state: NodeState,
    pub native_state: Option<String>,
    /// Why the node is down or drained.
    pub reason: Option<String>,
    pub cpus: Option<u32>,
    pub cpus_allocated: Option<u32>,
    pub load: Option<f64>,
    pub memory_mib: Option<u64>,
    pub gpus: Option<u32>,
    /// The GPUs that no job has. It is 0 on a node that takes no jobs.
    #[serde(default)]
    pub gpus_free: Option<u32>,
    pub features: Vec<String>,
    pub queues: Vec<String>,
    /// The user's jobs that were last seen on it: the key of each, or its id if it has none.
    #[serde(default)]
    pub jobs: Vec<JobRef>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NodeState {
    Idle,
    /// Partly allocated.
    Mixed,
    Allocated,
    /// Up, but taking no new jobs.
    Drained,
    Down,
    #[default]
    #[serde(other)]
    Unknown,
}

/// A queue or partition. A limit that is null is unlimited or unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Queue {
    pub name: String,
    pub default: bool,
    /// The queue accepts and starts jobs.
    pub available: bool,
    pub native_state: Option<String>,
    pub max_time_seconds: Option<u64>,
    pub default_time_seconds: Option<u64>,
    /// The most nodes for one job.
    pub max_nodes: Option<u32>,
    pub nodes: Option<u32>,
    pub nodes_idle: Option<u32>,
    pub cpus: Option<u32>,
    pub cpus_idle: Option<u32>,
    /// The jobs that have not started, of all users whose jobs the scheduler shows.
    #[serde(default)]
    pub jobs_waiting: Option<u32>,
}

/// An implementation of MPI. Its derivatives count as it: MVAPICH as `mpich`, Spectrum MPI as `openmpi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum MpiKind {
    #[serde(rename = "openmpi")]
    #[strum(to_string = "Open MPI")]
    OpenMpi,
    #[strum(to_string = "MPICH")]
    Mpich,
    #[strum(to_string = "Intel MPI")]
    IntelMpi,
    #[strum(to_string = "Cray MPICH")]
    CrayMpich,
    #[serde(other)]
    #[strum(to_string = "another MPI")]
    Other,
}
