//! `shell`, and any program on a terminal.

use super::{Place, alloc, conclude, connect, exec, until_started, with_channels};
use crate::{
    arguments::Options,
    commands::interruptible,
    exit::{self, Exit, Outcome},
    job_flags::JobFlags,
    terminal::{
        self,
        keyboard::Keyboard,
        raw::{self, RawMode},
    },
};
use clap::Args;
use rmproxy_client::{
    channel::{Control, Streams, relay},
    link::{Link, SharedLink},
};
use rmproxy_protocol::{
    ErrorKind, Spec, Walltime,
    allocation::AllocateParams,
    channel::{ChannelEnd, Opening, Program},
    messages::JobParams,
};
use std::io::{self, IsTerminal};
use tokio::sync::mpsc;

const EXAMPLES: &str = "\
Examples:
  proxyctl shell
  proxyctl shell 4711 --node n3
  proxyctl shell -N 1 --gpus-per-node 1 -t 1h

With job flags it waits for new nodes, and gives them back when you leave.
If the connection drops, the shell goes on, and comes back with the output that you missed.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Shell {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    flags: JobFlags,
}

/// Nodes that were asked for a shell are given back so long after it has gone, should we be unable to.
const IDLE: Walltime = Walltime::from_seconds(120);

pub(crate) async fn shell(options: &Options, Shell { place, flags }: Shell) -> Outcome {
    let mut spec = Spec::default();
    flags.apply(&mut spec)?;
    let wants_nodes = spec != Spec::default();
    if wants_nodes && place.job.is_some() {
        let hint = "name a job to enter it, or give job flags to get new nodes";
        return Err(ErrorKind::InvalidParams.error("a running job takes no job flags").hint(hint).into());
    }
    let mut link = connect(options, &place, options.connect()).await?;
    if !wants_nodes {
        if let Some(job) = &place.job {
            interruptible(until_started(options, &mut link, job)).await?;
        }
        return enter(&mut link, place.opening(options, Program::default())).await;
    }
    spec.name.get_or_insert_with(|| "shell".into());
    let params = AllocateParams { cluster: options.cluster(), key: None, spec, idle: Some(IDLE), no_lint: None };
    let (job, _) = alloc::obtain(options, &mut link, params).await?;
    terminal::note(&format!("this is job {}; leaving the shell ends it", job.label()));
    let outcome =
        enter(&mut link, Place { job: Some(job.reference()), ..place }.opening(options, Program::default())).await;
    alloc::give_back(&mut link, &JobParams { cluster: Some(job.cluster.clone()), job: job.reference() }).await;
    outcome
}

async fn enter(link: &mut Link, opening: Opening) -> Outcome {
    // From a pipe it reads commands, as `ssh HOST` does.
    if io::stdin().is_terminal() { on_terminal(link, opening).await } else { exec::on_pipes(link, opening).await }
}

pub(super) async fn on_terminal(link: &mut Link, mut opening: Opening) -> Outcome {
    if let Some(program) = &mut opening.program {
        program.terminal = Some(raw::size());
        program.env.extend(
            ["TERM", "COLORTERM"].iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))),
        );
    }
    let (shared, (control, controls)) = (link.share(), mpsc::unbounded_channel());
    let streams = Streams { input: Keyboard::new(), stdout: tokio::io::stdout(), stderr: tokio::io::sink(), controls };
    let work = async {
        let mut mode = RawMode::enter();
        let relayed = tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => return Err(Exit::Code(exit::INTERRUPTED)),
            never = follow_link(&shared, &mut mode) => never,
            never = raw::each_resize(|size| _ = control.send(Control::Resize(size))) => never,
            relayed = relay(&shared, opening, streams) => relayed,
        };
        if let Ok(Ok(ChannelEnd { exit_code: Some(_), .. })) = relayed {
            mode.set_tidy();
        }
        drop(mode);
        if let Ok(Ok(ChannelEnd { signal: Some(number), .. })) = relayed {
            terminal::note(&format!("it was ended by signal {number}"));
        }
        conclude(relayed)
    };
    with_channels(link, work).await
}

/// While the link is down the terminal is ours again: ssh can prompt, and Ctrl-C leaves. It never returns.
async fn follow_link<T>(link: &SharedLink, mode: &mut RawMode) -> T {
    loop {
        link.latest().broken().await;
        mode.pause();
        terminal::say("");
        link.client().await;
        terminal::note("connected again");
        mode.resume();
    }
}
