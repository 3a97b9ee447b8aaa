//! The arguments of `sync` and `fetch`.

use clap::Args;
use rmproxy_protocol::JobRef;

const SYNC_EXAMPLES: &str = "\
A project is a folder with a .rmproxy.yaml, which `proxyctl --host login init --project` writes:
  host: login
  remote: ~/heat
  runs: frozen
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
#[command(
    after_help = "Examples:\n  proxyctl fetch 4711\n  proxyctl fetch --wait 4711\n  proxyctl fetch 4711 'out/*.h5'\n\n\
    A frozen run's results come to runs/ID-NAME/. The job need not have ended."
)]
pub(crate) struct FetchArguments {
    /// The job's id or key
    pub job: JobRef,
    /// Files, folders or globs, from the job's directory [default: its `outputs`, or all that a frozen run wrote]
    #[arg(value_name = "PATTERN")]
    pub patterns: Vec<String>,
    /// Wait until the job has ended
    #[arg(long)]
    pub wait: bool,
    /// Replace also what changed here, keeping a copy
    #[arg(long)]
    pub force: bool,
}
