//! `exec`, `shell`, `alloc`, `forward`, `stacks` and `top`: the commands that get inside a job, or onto the login node.

mod alloc;
mod every_node;
mod exec;
mod forward;
mod shell;
mod stacks;
mod top;

pub(crate) use alloc::{Alloc, alloc};
pub(crate) use exec::{Exec, exec};
pub(crate) use forward::{Forward, Listeners, PortPair, forward};
pub(crate) use shell::{Shell, shell};
pub(crate) use stacks::{Stacks, stacks};
pub(crate) use top::{Top, top};

use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    terminal,
    watch::Watch,
};
use clap::Args;
use rmproxy_client::{channel, link::Link};
use rmproxy_protocol::{
    ErrorKind, JobRef, Result, State,
    channel::{ChannelEnd, Opening, Program},
    files::FolderParams,
    messages::{Feature, StatusParams},
    methods::{FsMkdir, JobStatus},
};
use std::io;

/// Where a program runs.
#[derive(Args, Clone)]
pub(crate) struct Place {
    /// A running job's id or key [default: the login node]
    pub job: Option<JobRef>,
    /// One of the job's nodes [default: its first]
    #[arg(long, value_name = "NAME", requires = "job")]
    node: Option<String>,
}

impl Place {
    fn opening(&self, options: &Options, mut program: Program) -> Opening {
        if let (Some(project), None) = (&options.project, &self.job) {
            program.cwd = Some(project.remote_path(program.cwd.as_deref().unwrap_or(".")));
        }
        let (job, node) = (self.job.clone(), self.node.clone());
        Opening { cluster: options.cluster(), job, node, program: Some(program), ..Opening::default() }
    }
}

/// `linking` is one of the ways in which `options` connect.
async fn connect(options: &Options, place: &Place, linking: impl Future<Output = Result<Link>>) -> Outcome<Link> {
    if options.json {
        let hint = "a program's output is passed on as it is; `channel.subscribe` gives it as JSON";
        return Err(ErrorKind::InvalidParams.error("this command has no --json").hint(hint).into());
    }
    super::interruptible(async {
        let link = linking.await?;
        link.require(Feature::Channels)?;
        if place.job.is_none() {
            make_project_folder(options, &link).await;
        }
        Ok(link)
    })
    .await
}

/// Makes the project's folder on the cluster, where nothing may have been synced yet. A failure shows where it is used.
fn make_project_folder(options: &Options, link: &Link) -> impl Future + use<> {
    let params = options.project.as_ref().map(|project| FolderParams { path: project.remote_path(".") });
    futures_util::future::OptionFuture::from(params.map(|params| link.client().call::<FsMkdir>(&params)))
}

/// Waits while the job is in the queue.
pub(super) async fn until_started(options: &Options, link: &mut Link, job: &JobRef) -> Outcome<Watch> {
    let params = StatusParams { cluster: options.cluster(), job: job.clone(), refresh: false, expand: false };
    let mut watch = Watch::new(link.insist::<JobStatus>(&params).await?);
    watch.wait_until(link, |job| !matches!(job.state, State::Submitting | State::Queued | State::Held)).await?;
    Ok(watch)
}

/// Ends the way that a channel's program did.
fn conclude(relayed: Result<io::Result<ChannelEnd>>) -> Outcome {
    let ChannelEnd { exit_code, signal, error } = relayed?.map_err(terminal::cannot_write)?;
    match (error, exit_code) {
        (Some(error), None) => return Err(error.into()),
        (Some(error), Some(_)) => terminal::report(&error, false),
        (None, _) => {}
    }
    exit::like_program(exit_code, signal)
}

/// Returns when the terminal has gone, or we are told to end, with the code that a shell would report.
pub(super) async fn told_to_end() -> Exit {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let hear = async |kind: SignalKind| match signal(kind) {
            Ok(mut signals) => {
                signals.recv().await;
                Exit::Code(128 + kind.as_raw_value() as u8)
            }
            Err(_) => std::future::pending().await,
        };
        tokio::select! {
            exit = hear(SignalKind::hangup()) => exit,
            exit = hear(SignalKind::terminate()) => exit,
            exit = hear(SignalKind::quit()) => exit,
        }
    }
    #[cfg(not(unix))]
    std::future::pending().await
}

/// Runs work that has channels on the link, which is kept up meanwhile. However it ends, they are closed.
async fn with_channels(link: &mut Link, work: impl Future<Output = Outcome>) -> Outcome {
    let outcome = tokio::select! {
        biased;
        exit = told_to_end() => Err(exit),
        outcome = link.keep_up(work) => outcome.unwrap_or_else(|error| Err(error.into())),
    };
    channel::flush(link).await;
    outcome
}

/// Passes the first Ctrl-C on with `interrupt`, and returns at the second.
async fn second_interrupt(interrupt: impl FnOnce()) -> Exit {
    if tokio::signal::ctrl_c().await.is_err() {
        return std::future::pending().await;
    }
    interrupt();
    _ = tokio::signal::ctrl_c().await;
    terminal::acknowledge_interrupt();
    Exit::Code(exit::INTERRUPTED)
}
