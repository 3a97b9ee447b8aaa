//! What a running job uses at this moment.

use crate::JobRef;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The pause between samples, from 1 to 3,600. By default 2.
    pub interval_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum UsageItem {
    Sample(Sample),
    /// The last item: the job has ended, or cannot be reached any more.
    End {
        message: String,
    },
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub at: Timestamp,
    /// In order. A job without a launcher is one rank.
    pub ranks: Vec<RankUsage>,
    pub nodes: Vec<NodeUsage>,
    pub waste: Vec<Waste>,
}

/// A rank, with all the processes that it has started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankUsage {
    /// In an allocation, the id of the run that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub rank: u32,
    pub host: String,
    /// Of the process that has worked most.
    pub pid: i32,
    pub program: String,
    /// 100 is one core.
    pub cpu_percent: f64,
    /// Since it started.
    pub cpu_seconds: f64,
    pub rss_bytes: u64,
    pub threads: u32,
    /// The cores that it may run on, as in `0-3,8`.
    pub cores: String,
}

/// All of the job's processes on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeUsage {
    pub host: String,
    pub cpu_percent: f64,
    pub rss_bytes: u64,
    pub threads: u32,
    /// What the job has on this node, where that is known.
    pub cpus: Option<u32>,
    /// The job's own limit, or else the node's memory.
    pub memory_limit_bytes: Option<u64>,
    pub gpus: Vec<GpuUsage>,
    /// Why the node gave no sample.
    pub problem: Option<String>,
}

/// As `nvidia-smi` gives it, for all of the GPU's users.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuUsage {
    pub index: u32,
    pub name: String,
    pub busy_percent: Option<f64>,
    pub memory_used_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waste {
    /// `idle_cores`, `shared_core`, `rank_behind`, `memory_near_limit` or `idle_gpus`. Later releases may add more.
    pub code: String,
    pub message: String,
    pub advice: String,
}
