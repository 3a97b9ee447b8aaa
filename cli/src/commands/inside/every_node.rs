//! `exec --all-nodes`: one channel for each node, whose lines get the node's name.

use super::{second_interrupt, with_channels};
use crate::{
    exit::{self, Outcome},
    terminal::{self, text},
};
use futures_util::{StreamExt, stream};
use rmproxy_client::{
    channel::{Control, Streams, relay},
    link::{Link, SharedLink},
};
use rmproxy_protocol::{
    Signal,
    channel::{ChannelEnd, Opening},
    messages::{JobParams, Stream},
    methods::JobEnter,
};
use std::{
    cell::Cell,
    io::{self, Write},
    pin::Pin,
    task::{Context, Poll},
};
use tokio::{io::AsyncWrite, sync::mpsc};

/// Half of the daemon's limit on channels. Further nodes wait their turn.
const NODES_AT_ONCE: usize = 512;
/// A longer line is broken, so that it needs no more memory.
const LONGEST_LINE_BYTES: usize = 64 << 10;

/// Ends like the first node, in the job's order, on which the program failed.
pub(super) async fn run(link: &mut Link, opening: Opening) -> Outcome {
    let Some(job) = opening.job.clone() else { return Ok(()) };
    let params = JobParams { cluster: opening.cluster.clone(), job };
    let nodes = crate::commands::interruptible(async { Ok(link.insist::<JobEnter>(&params).await?.nodes) }).await?;
    let (shared, is_interrupted) = (link.share(), Cell::new(false));
    let (senders, receivers): (Vec<_>, Vec<_>) = nodes.iter().map(|_| mpsc::unbounded_channel()).unzip();
    let interrupt = || {
        is_interrupted.set(true);
        senders.iter().for_each(|control| _ = control.send(Control::Signal(Signal::INT)));
    };
    let waiting = nodes.iter().zip(receivers).enumerate().take_while(|_| !is_interrupted.get());
    let running = stream::iter(waiting)
        .map(async |(position, (node, controls))| (position, on_node(&shared, node, opening.clone(), controls).await));
    let work = async {
        let mut outcomes: Vec<_> = tokio::select! {
            biased;
            exit = second_interrupt(interrupt) => return Err(exit),
            outcomes = running.buffer_unordered(NODES_AT_ONCE).collect() => outcomes,
        };
        outcomes.sort_by_key(|(position, _)| *position);
        outcomes.into_iter().try_for_each(|(_, outcome)| outcome)
    };
    with_channels(link, work).await
}

async fn on_node(
    link: &SharedLink,
    node: &str,
    opening: Opening,
    controls: mpsc::UnboundedReceiver<Control>,
) -> Outcome {
    let [mut stdout, mut stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| Labelled::new(node, stream));
    let streams = Streams { input: tokio::io::empty(), stdout: &mut stdout, stderr: &mut stderr, controls };
    let relayed = relay(link, Opening { node: Some(node.into()), ..opening }, streams).await;
    let end = relayed.unwrap_or_else(|error| Ok(error.into()));
    let ChannelEnd { exit_code, signal, error } =
        stdout.end_line().and(stderr.end_line()).and(end).map_err(terminal::cannot_write)?;
    match (error, exit_code, signal.and_then(Signal::from_number)) {
        (Some(error), ..) => terminal::report(&error, false),
        (_, Some(code @ 1..), _) => terminal::note(&format!("{node}: exit code {code}")),
        (_, _, Some(signal)) => terminal::note(&format!("{node}: ended by signal {signal}")),
        _ => {}
    }
    exit::like_program(exit_code, signal)
}

/// Writes whole lines, each after a node's name.
struct Labelled {
    stream: Stream,
    /// The label, and what has come of the next line.
    line: Vec<u8>,
    label_bytes: usize,
}

impl Labelled {
    fn new(node: &str, stream: Stream) -> Self {
        let label = format!("{}: ", text::line(node));
        Self { stream, label_bytes: label.len(), line: label.into() }
    }

    fn end_line(&mut self) -> io::Result<()> {
        if self.line.len() == self.label_bytes {
            return Ok(());
        }
        self.line.extend(self.line.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        let written = match self.stream {
            Stream::Stdout => io::stdout().write_all(&self.line),
            Stream::Stderr => io::stderr().write_all(&self.line),
        };
        self.line.truncate(self.label_bytes);
        written
    }
}

impl AsyncWrite for Labelled {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(part);
            if part.ends_with(b"\n") || self.line.len() > LONGEST_LINE_BYTES {
                self.end_line()?;
            }
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
