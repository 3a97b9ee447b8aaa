//! The arguments of `resubmit`.

use crate::job_flags::JobFlags;
use clap::Args;
use rmproxy_protocol::{JobKey, JobRef};

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl resubmit 4711 --time 4h\n  proxyctl resubmit 4711 --latest --follow\n  \
        proxyctl resubmit 4712 --failed\n  proxyctl resubmit '4712[7]' --memory 8G\n\n\
        Without --latest, nothing is synced or built, and you are told if your files have changed since.")]
pub(crate) struct Resubmission {
    /// The job's id or key; JOB[7] is one element of an array
    pub job: JobRef,
    /// Only the elements of an array that did not complete; the jobs that the failure cancelled come back too
    #[arg(long)]
    pub failed: bool,
    /// Run today's code: read the spec or script again, sync and build
    #[arg(long)]
    pub latest: bool,
    /// Like --latest, with this spec or script
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub from: Option<String>,
    /// Run just what the job ran, and refuse if a shared folder has changed since
    #[arg(long, conflicts_with_all = ["latest", "from"])]
    pub exact: bool,
    /// In a frozen project, start with the files that the job wrote [default: if it has --checkpoint and did not complete]
    #[arg(long = "continue")]
    pub go_on: bool,
    /// In a frozen project, start without them
    #[arg(long, conflicts_with = "go_on")]
    pub fresh: bool,
    /// Stream the output, fetch the results and exit with the job's code, as `run` does
    #[arg(short, long)]
    pub follow: bool,
    /// With --follow, leave the results on the cluster
    #[arg(long, requires = "follow")]
    pub no_fetch: bool,
    /// Print the batch script and say which code would run; send and submit nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also if the job is unfinished or lost, and so may run twice
    #[arg(long)]
    pub force: bool,
    /// Submit the job whatever the linter would say
    #[arg(long)]
    pub no_lint: bool,
    /// Your own name for the new job: repeating the command gives the same job, not another
    #[arg(long)]
    pub key: Option<JobKey>,
    #[command(flatten)]
    pub flags: JobFlags,
}
