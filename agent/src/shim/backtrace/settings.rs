//! What a node's tracer knows about its job, from the first rank's arguments and variables.

use rmproxy_protocol::{backtrace::attempt_folder, shim::RECORD_AT};
use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    str::FromStr,
    time::{Duration, SystemTime},
};

const SIZE_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "RMPROXY_SIZE"];
/// How long before the end that Slurm names the stacks are recorded, if the job's script names no time.
const LEAD_SECONDS: u64 = 10;

#[derive(Clone)]
pub(super) struct Settings {
    /// The number of ranks on all nodes.
    pub size: u32,
    /// The job's folder for records, and the one for nodes that cannot write there.
    pub folders: [String; 2],
    /// The name of this attempt's folder in either.
    pub attempt: String,
    pub host: String,
    /// Just before the time limit.
    pub record_at: Option<SystemTime>,
}

fn variable<T: FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}

impl Settings {
    pub(super) fn of_this_rank(size: u32, folders: [String; 2]) -> Self {
        let of_slurm = || variable::<u64>("SLURM_JOB_END_TIME")?.checked_sub(LEAD_SECONDS);
        let seconds = variable(RECORD_AT).or_else(of_slurm).map(Duration::from_secs);
        Self {
            size: if size > 0 { size } else { SIZE_VARIABLES.into_iter().find_map(variable).unwrap_or(1) },
            folders,
            attempt: attempt_folder(variable("RMPROXY_ARRAY_INDEX"), variable("RMPROXY_ATTEMPT").unwrap_or(1)),
            host: rustix::system::uname().nodename().to_string_lossy().into(),
            record_at: seconds.and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(seconds)),
        }
    }

    /// A name that the ranks share which one tracer can serve: those of one launch, in the same namespaces. Slurm kills
    /// what a step leaves behind, so each step has its own.
    pub(super) fn meeting_point(&self) -> String {
        let namespaces = ["pid", "user", "mnt", "uts"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).ok());
        let mut hasher = DefaultHasher::new();
        (&self.folders, &self.attempt, self.size, variable::<String>("SLURM_STEP_ID"), namespaces).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }
}
