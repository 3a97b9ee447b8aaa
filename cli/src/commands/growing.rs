//! `grow` and `shrink`.

use super::{for_each, interruptible, was_interrupted};
use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    terminal::{self, spinner, text, wording},
};
use rmproxy_protocol::{
    ErrorKind, JobKey, JobRef, Result, Walltime,
    growing::{GrowParams, ShrinkParams},
    methods::{JobGrow, JobShrink},
};
use std::{num::NonZeroU32, pin::pin, time::Duration};

/// The exit code that a shell gives for TERM.
const TERMINATED: u8 = 143;
/// How long a withdrawal ignores Ctrl-C: `timeout` and launchers deliver one signal twice.
const WITHDRAWAL_GRACE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(crate) struct Growth {
    /// A running job's id or key [default: the job that this runs in]
    job: Option<JobRef>,
    /// The number of nodes to add [default: 1]
    #[arg(short = 'N', long, value_name = "N")]
    nodes: Option<NonZeroU32>,
    /// The number of ranks to make room for
    #[arg(short = 'n', long, value_name = "N")]
    tasks: Option<NonZeroU32>,
    /// Withdraw the request after this long, and exit with 124
    #[arg(long, value_name = "TIME")]
    timeout: Option<Walltime>,
    /// The allocation's id; repeating the command with it gives the same hosts
    #[arg(long)]
    key: Option<JobKey>,
}

pub(super) async fn grow(options: &Options, growth: Growth) -> Outcome {
    let Growth { job, nodes, tasks, timeout, key } = growth;
    let (job, key) = (job.map_or_else(enclosing_job, Ok)?, key.unwrap_or_else(JobKey::generate));
    let params = GrowParams { cluster: options.cluster(), job, key: Some(key.clone()), nodes, tasks, timeout };
    let mut link = interruptible(async { Ok(options.connect().await?) }).await?;
    spinner::show("waiting for hosts");
    let granted = tokio::select! {
        granted = interruptible(async { Ok(link.insist::<JobGrow>(&params).await?) }) => granted,
        Some(()) = termination() => Err(Exit::Code(TERMINATED)),
    };
    spinner::hide();
    if was_interrupted(&granted) || matches!(granted, Err(Exit::Code(TERMINATED))) {
        let params = ShrinkParams { cluster: options.cluster(), job: None, allocation: (&key).into() };
        let mut withdrawal = pin!(async { Ok(options.connect().await?.call::<JobShrink>(&params).await?) });
        match tokio::time::timeout(WITHDRAWAL_GRACE, &mut withdrawal).await {
            Ok(withdrawn) => withdrawn?,
            Err(_) => interruptible(withdrawal).await?,
        };
    }
    match granted {
        Ok(grant) if options.json => terminal::print_json(&grant),
        Ok(grant) => terminal::print(&text::line(&format!("{} {}", grant.allocation, grant.hosts.join(",")))),
        Err(Exit::Failed(error)) if error.kind == ErrorKind::TimedOut => {
            terminal::report(&error, options.json);
            Err(Exit::Code(exit::TIMED_OUT))
        }
        Err(other) => Err(other),
    }
}

#[cfg(unix)]
async fn termination() -> Option<()> {
    use tokio::signal::unix::{SignalKind, signal};
    signal(SignalKind::terminate()).ok()?.recv().await
}

#[cfg(not(unix))]
async fn termination() -> Option<()> {
    None
}

fn enclosing_job() -> Result<JobRef> {
    let key = std::env::var("RMPROXY_KEY").ok().and_then(|key| key.parse::<JobKey>().ok());
    let outside = || ErrorKind::InvalidParams.error("no job is named, and this does not run in a command job");
    let key = key.ok_or_else(|| outside().hint("name it, as in `proxyctl grow 4711 -N 2`"))?;
    let index = std::env::var("RMPROXY_ARRAY_INDEX").ok().and_then(|index| index.parse().ok());
    Ok(JobRef { index, ..(&key).into() })
}

pub(super) async fn shrink(options: &Options, allocations: Vec<JobRef>) -> Outcome {
    let mut link = options.connect().await?;
    for_each(options, allocations, async |allocation| {
        let job = link.insist::<JobShrink>(&ShrinkParams { cluster: options.cluster(), job: None, allocation }).await?;
        // The others are about the companion's own submit, and would land in the output of the job that shrinks.
        let deferred = job.diagnostics.iter().filter(|diagnostic| diagnostic.code == "release_deferred");
        terminal::diagnose(&deferred.cloned().collect::<Vec<_>>());
        if options.json { terminal::print_json(&job) } else { terminal::print(&text::line(&wording::summary(&job))) }
    })
    .await
}
