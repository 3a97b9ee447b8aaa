//! The arguments of `resubmit`.

use crate::job_flags::JobFlags;
use clap::Args;
use rmproxy_protocol::{JobKey, JobRef};

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl resubmit 4711 --time 4h\n  proxyctl resubmit 4712 --failed\n  \
        proxyctl resubmit '4712[7]' --memory 8G")]
pub(crate) struct Resubmission {
    /// The job's id or key; JOB[7] is one element of an array
    pub job: JobRef,
    /// Only the elements of an array that did not complete
    #[arg(long)]
    pub failed: bool,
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
