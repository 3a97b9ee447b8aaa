//! The variables that would change what Slurm's commands do.

use crate::query::Command;
use std::collections::BTreeMap;

/// They hide jobs, change the format, or ask questions.
const CLIENT_SETTINGS: [&str; 8] =
    ["SQUEUE_*", "SACCT_*", "SINFO_*", "SCANCEL_*", "SCONTROL_*", "SLURM_JSON", "SLURM_YAML", "SLURM_DEBUG_FLAGS"];

/// The name that sbatch alone reads in place of a site variable that is not set.
pub(in crate::scheduler) fn fallback_variable(name: &str) -> Option<&'static str> {
    (name == "SLURM_CLUSTERS").then_some("SBATCH_CLUSTERS")
}

/// They make sbatch block or go elsewhere, or a job mistake itself for another.
const SUBMIT_HAZARDS: [&str; 6] =
    ["SBATCH_WAIT", "SBATCH_CLUSTERS", "SBATCH_DEBUG", "SLURM_EXIT_ERROR", "SLURM_ARRAY_*", "SLURM_RESTART_COUNT"];

/// What Slurm sets in a job, besides `SLURM_*`.
const SET_IN_A_JOB: [&str; 12] = [
    "SLURMD_*",
    "SBATCH_MEM_BIND*",
    "SRUN_CPUS_PER_TASK",
    "PMI_*",
    "PMIX_*",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "MPIRUN_PARTITION",
    "MPIRUN_NO*",
    "TMPDIR",
];

/// The `SLURM_*` variables that come from a user or a site, and not from a job.
const PREFERENCES: [&str; 4] = ["SLURM_MPI_TYPE", "SLURM_HINT", "SLURM_TIME_FORMAT", "SLURM_JWT"];

/// The variables that beat a directive. The first of each gives the option's value.
const OVERRIDES: [(&str, &[&str]); 25] = [
    ("account", &["SBATCH_ACCOUNT"]),
    ("array", &["SBATCH_ARRAY_INX"]),
    ("conn-type", &["SBATCH_CONN_TYPE"]),
    ("constraint", &["SBATCH_CONSTRAINT"]),
    ("cpus-per-task", &["SBATCH_CPUS_PER_TASK", "SBATCH_CPUS_PER_GPU"]),
    ("error", &["SBATCH_ERROR"]),
    ("exclusive", &["SBATCH_EXCLUSIVE"]),
    ("export", &["SBATCH_EXPORT"]),
    ("geometry", &["SBATCH_GEOMETRY"]),
    ("gpus-per-task", &["SBATCH_GPUS_PER_TASK", "SBATCH_GPUS*", "SBATCH_GRES"]),
    ("gres", &["SBATCH_GRES", "SBATCH_GPUS*"]),
    ("ignore-pbs", &["SBATCH_IGNORE_PBS"]),
    ("input", &["SBATCH_INPUT"]),
    ("job-name", &["SBATCH_JOB_NAME"]),
    ("mem", &["SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_*"]),
    ("mem-per-cpu", &["SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_*"]),
    ("mloader-image", &["SBATCH_MLOADER_IMAGE"]),
    ("no-rotate", &["SBATCH_NO_ROTATE"]),
    ("open-mode", &["SBATCH_OPEN_MODE"]),
    ("output", &["SBATCH_OUTPUT"]),
    ("partition", &["SBATCH_PARTITION"]),
    ("qos", &["SBATCH_QOS"]),
    ("requeue", &["SBATCH_REQUEUE", "SBATCH_NO_REQUEUE"]),
    ("reservation", &["SBATCH_RESERVATION"]),
    ("time", &["SBATCH_TIMELIMIT"]),
];

pub(super) fn variables_for(option: &str) -> &'static [&'static str] {
    OVERRIDES.iter().find(|(name, _)| *name == option).map_or(&[], |(_, variables)| variables)
}

/// Any command but sbatch. It prints times as seconds since 1970, and array ranges in full.
pub(super) fn client(program: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Command {
    let env = [("SLURM_TIME_FORMAT", "%s"), ("TZ", "UTC0"), ("SLURM_BITSTR_LEN", "0"), ("LC_ALL", "C")];
    Command {
        unset: CLIENT_SETTINGS.map(String::from).into(),
        env: env.map(|(name, value)| (name.into(), value.into())).into(),
        ..Command::new(program, args)
    }
}

/// What sbatch must not see. The rest of its environment becomes the job's.
pub(super) fn hidden_from_sbatch(client_env: &BTreeMap<String, String>) -> Vec<String> {
    let mut hidden: Vec<String> = SUBMIT_HAZARDS.map(String::from).into();
    if client_env.contains_key("SLURM_JOB_ID") || client_env.contains_key("SLURM_JOBID") {
        let of_the_job = |name: &&String| name.starts_with("SLURM_") && !PREFERENCES.contains(&name.as_str());
        hidden.extend(client_env.keys().filter(of_the_job).cloned());
        hidden.extend(SET_IN_A_JOB.map(String::from));
    }
    hidden
}
