use crate::{ArraySpec, JobRef, Memory, Signal, Walltime, reading::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr};

/// What to run and what it needs. It has exactly one of `command`, `script` and `script_text`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// Shown in lists. By default, the name of the program or script.
    pub name: Option<String>,
    /// The program and its arguments. No shell reads them.
    pub command: Option<Vec<String>>,
    /// The path of a batch script on the cluster.
    pub script: Option<String>,
    /// The text of a batch script.
    pub script_text: Option<String>,
    /// The file name under which `script_text` is submitted.
    pub script_name: Option<String>,
    /// Arguments of the batch script.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub script_args: Vec<String>,
    /// The job's directory. By default the client's, which over SSH is the remote home.
    pub cwd: Option<String>,

    pub nodes: Option<NonZeroU32>,
    /// The number of ranks.
    pub tasks: Option<NonZeroU32>,
    pub tasks_per_node: Option<NonZeroU32>,
    pub cpus_per_task: Option<NonZeroU32>,
    pub gpus_per_node: Option<NonZeroU32>,
    pub gpus_per_task: Option<NonZeroU32>,
    pub gpu_type: Option<String>,
    /// The time limit.
    pub time: Option<Walltime>,
    /// Memory per node.
    pub memory: Option<Memory>,
    pub memory_per_cpu: Option<Memory>,

    /// The queue or partition.
    pub queue: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub reservation: Option<String>,
    /// Node features, in the scheduler's own syntax.
    pub constraint: Option<String>,
    /// Share no node with another job.
    pub exclusive: Option<bool>,
    /// Submit the job held.
    pub hold: Option<bool>,

    /// Variables to set in the job.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Whether the job gets the client's environment.
    pub inherit_env: Option<bool>,
    /// Environment modules to load.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<String>,
    /// A file for the program to read.
    pub stdin: Option<String>,
    /// Text for the program to read, in the place of a file.
    pub stdin_text: Option<String>,
    /// The output file. `{id}` and `{index}` stand for the job's id and the array index.
    pub stdout: Option<String>,
    /// The error file, written like `stdout`.
    pub stderr: Option<String>,
    /// Shell code, run once before the launch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// Words put before the command on each rank.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wrapper: Vec<String>,

    /// Shell code that runs on the login node, in the job's directory, before the job is submitted.
    pub build: Option<crate::build::Build>,
    /// Files, folders or globs to fetch when the job has ended, relative to its directory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,

    pub array: Option<ArraySpec>,
    /// The path of a CSV table on the cluster. Each row is one element of an array, which gets its cells as variables.
    pub parameters: Option<String>,
    /// The text of that table. With it no file is read, and `parameters` only names the table in messages.
    pub parameters_text: Option<String>,
    /// Signal the program before its time limit, and run it again when it has saved.
    pub checkpoint: Option<Checkpoint>,
    /// Jobs that must end first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Dependency>,

    /// What starts the ranks. By default `auto`.
    pub launcher: Option<String>,
    /// Put its rank before each line of output.
    pub labels: Option<bool>,
    /// Set the launcher up so that the program can spawn ranks on hosts from `job.grow`.
    pub elastic: Option<bool>,
    /// Record where a rank crashes, and where all ranks are then and just before the time limit.
    pub backtrace: Option<bool>,
    /// Each rank waits this long for a debugger before its program starts, and fails if none comes.
    pub wait_for_debugger: Option<Walltime>,
    /// What each rank is bound to. By default, the launcher decides.
    pub bind: Option<Binding>,
    pub interconnect: Option<Interconnect>,
    pub bluegene: Option<BlueGeneOptions>,
    /// More arguments for the submit command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scheduler_args: Vec<String>,
    /// More arguments for the launcher.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launcher_args: Vec<String>,

    /// What is different on some clusters, by the name of the cluster or of its scheduler.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub clusters: BTreeMap<String, crate::Overrides>,
}

impl Spec {
    /// The limit of `stdin_text`, which the job's script holds.
    pub const MAX_STDIN_BYTES: usize = 512 << 10;

    /// Whether `checkpoint.until` is given.
    pub fn has_until(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.until.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    pub job: JobRef,
    #[serde(default)]
    pub on: Condition,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checkpoint {
    /// What tells the program to save. By default USR1.
    pub signal: Option<Signal>,
    /// How long before the time limit. By default 5m, or a quarter of a limit below 20m.
    pub before: Option<Walltime>,
    /// How often the job may be run again. By default 3.
    pub max_restarts: Option<u32>,
    /// The exit code with which the program says, after the signal, that it has saved and is not done. By default 0.
    pub saved_exit_code: Option<u8>,
    /// Shell code that succeeds once the work is finished, for a program that stops by itself. Until then it is run
    /// again whenever it exits with 0 or `saved_exit_code`, and it gets a signal only if `signal` is given.
    pub until: Option<String>,
}

/// How a job must end for those that wait for it to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    #[default]
    Success,
    Failure,
    Any,
}

impl Condition {
    /// Whether a parent that ended so lets its children start. A lost one is not known to have failed.
    pub fn is_met_by(self, end: crate::State) -> bool {
        match self {
            Self::Any => true,
            Self::Success => end == crate::State::Completed,
            Self::Failure => !matches!(end, crate::State::Completed | crate::State::Lost),
        }
    }
}

/// The part of a node that a rank stays on.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Binding {
    None,
    /// As many cores as `cpus_per_task`.
    Core,
    Socket,
    Numa,
}

/// `any`, the name of one of the profile's interconnects, or a list of those that will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `any`, the name of an interconnect, or a list of names")]
pub enum Interconnect {
    One(String),
    AnyOf(Vec<String>),
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BlueGeneOptions {
    pub mode: Option<BlueGeneMode>,
    /// The order in which ranks fill the torus, such as TXYZ.
    pub mapping: Option<String>,
    /// A file with the coordinates of each rank.
    pub mapfile: Option<String>,
    /// The launcher's verbosity, from 0 to 4.
    pub verbose: Option<u8>,
    /// MESH, TORUS or NAV; on generation P also HTC_S, HTC_D, HTC_V or HTC_L; on Q one per dimension.
    pub conn_type: Option<String>,
    /// The block's shape in midplanes, such as 1x2x2.
    pub geometry: Option<String>,
    /// Keep the orientation of `geometry`.
    pub no_rotate: Option<bool>,
    /// Restart the block's nodes first.
    pub reboot: Option<bool>,
    pub images: Option<BlueGeneImages>,
}

/// Boot images: `blrts`, `linux` and `ramdisk` on L, `cnload` and `ioload` on P, `mloader` on all.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BlueGeneImages {
    pub blrts: Option<String>,
    pub linux: Option<String>,
    pub ramdisk: Option<String>,
    pub cnload: Option<String>,
    pub ioload: Option<String>,
    pub mloader: Option<String>,
}

/// How many ranks share a BlueGene node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlueGeneMode {
    Co,
    Smp,
    Dual,
    Vn,
}

impl FromStr for BlueGeneMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Co, Self::Smp, Self::Dual, Self::Vn]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| format!("{} is not a BlueGene mode: L has CO and VN, P has SMP, DUAL and VN", quoted(text)))
    }
}

impl fmt::Display for BlueGeneMode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Co => "CO",
            Self::Smp => "SMP",
            Self::Dual => "DUAL",
            Self::Vn => "VN",
        })
    }
}

crate::text_value!(BlueGeneMode, {
    "type": "string",
    "description": "CO or VN on BlueGene/L; SMP, DUAL or VN on BlueGene/P. Any letter case.",
    "examples": ["CO", "SMP", "DUAL", "VN"]
});
