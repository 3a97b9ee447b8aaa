//! The arguments of `run` and `submit`.

use crate::{job_flags::JobFlags, job_source::JobSource};
use clap::Args;
use rmproxy_protocol::{JobKey, JobRef};

pub(super) const SUBMIT_EXAMPLES: &str = "\
Examples:
  proxyctl submit -N 2 -n 8 -t 30m -- ./solver input.dat
  proxyctl submit job.yaml --time 4h
  proxyctl submit job.sbatch first second
  proxyctl submit --array 1-100%10 --after 4711 -- ./sweep
  proxyctl submit --dry-run job.yaml";

pub(super) const RUN_EXAMPLES: &str = "\
Examples:
  proxyctl run -N 2 -n 4 -- ./hello_mpi
  proxyctl --host login run job.yaml > result.txt
  proxyctl run -p debug -t 10m job.sbatch

Ctrl-C cancels the job; a second one leaves without waiting. Ctrl-\\ leaves the job running.
The exit code is the job's, or 128+N after signal N, 122 if the job was lost, 123 if it was
cancelled, 124 if it ran out of time, 125 if proxyctl itself failed, and 130 after Ctrl-C.";

pub(super) fn usage(command: &str) -> String {
    let forms = ["-- PROGRAM [ARGS]...", "SPEC.yaml", "SCRIPT [ARGS]..."];
    forms.map(|form| format!("proxyctl {command} [OPTIONS] {form}")).join("\n       ")
}

#[derive(Args)]
pub(crate) struct Submission {
    #[command(flatten)]
    pub source: JobSource,
    /// Your own name for this submission: repeating it gives the same job, not a second one
    #[arg(long)]
    pub key: Option<JobKey>,
    /// Run it in this allocation, and not through the queue
    #[arg(long = "in", value_name = "JOB")]
    pub within: Option<JobRef>,
    /// In a frozen project, start without the files that the jobs in --after wrote
    #[arg(long)]
    pub fresh: bool,
    /// Print the batch script, and submit nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Submit the job whatever the linter would say
    #[arg(long)]
    pub no_lint: bool,
    /// Fetch these files when the job has ended, in the place of the spec's `outputs` (repeatable)
    #[arg(long, value_name = "PATTERN", help_heading = "Sync, build and fetch")]
    pub outputs: Vec<String>,
    #[command(flatten)]
    pub steps: Steps,
    #[command(flatten)]
    pub flags: JobFlags,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Sync, build and fetch")]
pub(crate) struct Steps {
    /// Send none of the project's files
    #[arg(long)]
    pub no_sync: bool,
    /// Skip the spec's `build`
    #[arg(long)]
    pub no_build: bool,
    /// Leave the job's results on the cluster, for `proxyctl fetch`
    #[arg(long)]
    pub no_fetch: bool,
    /// Replace and delete also files that changed on the other side, keeping a copy
    #[arg(long)]
    pub force: bool,
}
