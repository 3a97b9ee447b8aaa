//! `exec`: one program, with our own standard streams.

use super::{Place, conclude, connect, every_node, second_interrupt, shell, with_channels};
use crate::{arguments::Options, exit::Outcome};
use clap::Args;
use rmproxy_client::{
    channel::{Control, Streams, relay},
    link::Link,
};
use rmproxy_protocol::{
    Signal,
    channel::{Opening, Program},
};
use tokio::{io::AsyncRead, sync::mpsc};

const EXAMPLES: &str = "\
Examples:
  proxyctl exec -- ls -l results
  proxyctl exec 4711 --all-nodes -- nvidia-smi
  proxyctl exec 4711 --tty -- htop
  tar c data | proxyctl exec -- tar x

The first Ctrl-C goes to the program; the second ends it. The exit code is the program's, or 128+N
after signal N, 126 or 127 if it cannot be run or found, and 125 if proxyctl itself failed.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Exec {
    #[command(flatten)]
    place: Place,
    /// Run it on each of the job's nodes, with no input, and label the lines
    #[arg(long, requires = "job", conflicts_with_all = ["node", "tty"])]
    all_nodes: bool,
    /// Give it a terminal
    #[arg(long)]
    tty: bool,
    /// The folder to start in [default: the job's, else the project's]
    #[arg(long, value_name = "PATH")]
    cwd: Option<String>,
    /// A program and its arguments, which no shell reads
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<String>,
}

pub(crate) async fn exec(options: &Options, Exec { place, all_nodes, tty, cwd, command }: Exec) -> Outcome {
    let opening = place.opening(options, Program { command, cwd, ..Program::default() });
    let linking = async {
        if place.job.is_some() && !tty { options.connect_keeping_session().await } else { options.connect().await }
    };
    let mut link = connect(options, &place, linking).await?;
    match (all_nodes, tty) {
        (true, _) => every_node::run(&mut link, opening).await,
        (_, true) => shell::on_terminal(&mut link, opening).await,
        _ => on_pipes(&mut link, opening).await,
    }
}

pub(super) async fn on_pipes(link: &mut Link, opening: Opening) -> Outcome {
    let (shared, (control, controls)) = (link.share(), mpsc::unbounded_channel());
    let streams = Streams { input: input(), stdout: tokio::io::stdout(), stderr: tokio::io::stderr(), controls };
    let work = async {
        tokio::select! {
            biased;
            exit = second_interrupt(|| _ = control.send(Control::Signal(Signal::INT))) => Err(exit),
            relayed = relay(&shared, opening, streams) => conclude(relayed),
        }
    };
    with_channels(link, work).await
}

/// In the background of a shell it is empty, since reading the terminal would stop us.
fn input() -> Box<dyn AsyncRead + Unpin> {
    #[cfg(unix)]
    if nix::unistd::tcgetpgrp(std::io::stdin()).is_ok_and(|foreground| foreground != nix::unistd::getpgrp()) {
        return Box::new(tokio::io::empty());
    }
    Box::new(crate::terminal::keyboard::Keyboard::new())
}
