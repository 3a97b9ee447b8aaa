//! The arguments of `show`, `diff` and `clean`.

use clap::Args;
use rmproxy_protocol::{JobRef, Walltime};

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl show 4711\n  proxyctl show 4711 --spec >again.yaml\n  \
    proxyctl show 4711 --patch | git apply")]
pub(crate) struct Show {
    /// The job's id or key
    pub job: JobRef,
    /// Print only the spec, as YAML
    #[arg(long, group = "part")]
    pub spec: bool,
    /// Print only the batch script
    #[arg(long, group = "part")]
    pub script: bool,
    /// Print only the uncommitted changes, for `git apply`
    #[arg(long, group = "part")]
    pub patch: bool,
}

#[derive(Args)]
#[command(after_help = "Example:\n  proxyctl diff 4711 4712")]
pub(crate) struct Diff {
    /// The id or key of the job whose lines are marked with -
    #[arg(value_name = "JOB")]
    pub from: JobRef,
    /// The one whose lines are marked with +
    #[arg(value_name = "JOB")]
    pub to: JobRef,
    /// List the files that differ, without their lines
    #[arg(long)]
    pub name_only: bool,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl clean\n  proxyctl clean --older 30d --yes\n  \
    proxyctl clean --unfetched 4711\n\n\
    It lists the runs and asks before it removes any. Without a terminal it only lists them, unless you add --yes.")]
pub(crate) struct Clean {
    /// Only the runs of these jobs [default: all of this project]
    #[arg(value_name = "JOB")]
    pub jobs: Vec<JobRef>,
    /// Only runs that ended at least so long ago: 30d, 12h
    #[arg(long, value_name = "AGE", value_parser = age)]
    pub older: Option<u64>,
    /// Also runs with results that were never fetched
    #[arg(long)]
    pub unfetched: bool,
    /// Remove them without asking
    #[arg(short, long)]
    pub yes: bool,
    /// List them, and remove nothing
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
}

/// In seconds. Unlike a time limit, an age can be zero.
fn age(text: &str) -> Result<u64, String> {
    match text.trim_end_matches(['d', 'h', 'm', 's']) {
        "0" => Ok(0),
        _ => text.parse().map(Walltime::seconds),
    }
}
