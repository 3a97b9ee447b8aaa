//! The arguments of `sync` and `fetch`.

use clap::Args;
use rmproxy_protocol::JobRef;

const SYNC_EXAMPLES: &str = "\
A project is a folder with a .rmproxy.yaml, such as:
  host: login
  remote: ~/heat
  exclude: [data/]

What .gitignore or `exclude` matches is not sent. `run` and `submit` sync by themselves.";

#[derive(Args)]
#[command(after_help = SYNC_EXAMPLES)]
pub(crate) struct SyncArguments {
    /// Replace and delete also what changed on the cluster, keeping a copy
    #[arg(long)]
    pub force: bool,
    /// List what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl fetch 4711\n  proxyctl fetch --wait 4711")]
pub(crate) struct FetchArguments {
    /// The job's id or key
    pub job: JobRef,
    /// Wait until the job has ended
    #[arg(long)]
    pub wait: bool,
    /// Replace also what changed here, keeping a copy
    #[arg(long)]
    pub force: bool,
}
