//! The agent's process: it reads the daemon's frames, and gives each channel and question a task.

use crate::{
    channel::{self, Control, Handle},
    framing::{Frame, FrameDecoder},
    keeper::Keeper,
    messages::{FromAgent, Id, Target, ToAgent},
    outbox::Outbox,
    program,
    questions::Answerer,
    tunnel,
};
use futures_util::StreamExt;
use rmproxy_protocol::{
    VERSION,
    channel::{ChannelEnd, own_loopback},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::{collections::HashMap, env, future::poll_fn, io, os::fd::AsFd, process::ExitCode, sync::Arc};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::unix::pipe,
    signal::unix::{SignalKind, signal},
};
use tokio_util::{bytes::Bytes, codec::FramedRead, task::AbortOnDropHandle};

const READ_BUFFER_BYTES: usize = 64 << 10;
/// Enough for the daemon's limit on channels, with three pipes each.
const OPEN_FILES: u64 = 4_096;

/// Serves as an agent, if this process is `proxyctl agent --node=NAME` or `proxyctl agent --node-variable=VARIABLE`.
pub fn run_if_named() -> Option<ExitCode> {
    let mut words = env::args_os().skip(1).map(|word| word.into_string().unwrap_or_default());
    words.next().filter(|role| role == "agent")?;
    let node = match words.next()?.split_once('=')? {
        ("--node", name) => Ok(name.to_owned()),
        ("--node-variable", name) => env::var(name).map_err(|_| io::Error::other(format!("{name} names no node"))),
        _ => return None,
    };
    let served = node.and_then(|node| serve(&node)).inspect_err(|error| eprintln!("proxyctl agent: {error}"));
    Some(if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Serves as the agent of `node` until standard input ends.
fn serve(node: &str) -> io::Result<()> {
    let files = getrlimit(Resource::Nofile);
    if files.current.is_some_and(|current| current < OPEN_FILES) {
        _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(OPEN_FILES.min(files.maximum.unwrap_or(u64::MAX))), ..files },
        );
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let keeper = Arc::<Keeper>::default();
    let result = runtime.block_on(run(node, keeper.clone()));
    runtime.shutdown_background();
    keeper.wait_for_programs();
    result
}

async fn run(node: &str, keeper: Arc<Keeper>) -> io::Result<()> {
    // A signal for the whole job reaches its steps too. One that only asks for a checkpoint must not end the shells.
    let kinds =
        [SignalKind::user_defined1(), SignalKind::user_defined2(), SignalKind::interrupt(), SignalKind::hangup()];
    let _ignored = kinds.map(signal);
    let (input, output) = standard_streams()?;
    let (outbox, writing) = Outbox::new(node, output);
    outbox.send(&FromAgent::Hello { version: VERSION.into(), loopback: own_loopback() }, &[]).await;
    let mut agent = Agent { outbox, keeper, answerer: Answerer::new(node).into(), channels: HashMap::new() };
    let reading = async {
        let mut frames = FramedRead::with_capacity(input, FrameDecoder::new([node]), READ_BUFFER_BYTES);
        loop {
            let next = poll_fn(|context| {
                let frame = frames.poll_next_unpin(context);
                if frame.is_pending() && frames.decoder_mut().awaits_rest() {
                    agent.outbox.acknowledge();
                }
                frame
            });
            let Some(frame) = next.await else { break };
            let handled = match frame? {
                Frame::Message { message, payload, .. } => agent.handle(message, payload),
                Frame::Noise(_) => None,
            };
            if handled.is_none() {
                agent.outbox.keep_last_word();
            }
        }
        Ok(())
    };
    tokio::select! {
        result = reading => result,
        _ = writing => Ok(()),
    }
}

/// Pipes are polled. Anything else, such as the sockets of some sshds, takes a thread.
fn standard_streams() -> io::Result<(Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>)> {
    let input: Box<dyn AsyncRead + Unpin> =
        match pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?) {
            Ok(pipe) => Box::new(pipe),
            Err(_) => Box::new(tokio::io::stdin()),
        };
    let output: Box<dyn AsyncWrite + Unpin> =
        match pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?) {
            Ok(pipe) => Box::new(pipe),
            Err(_) => Box::new(tokio::io::stdout()),
        };
    Ok((input, output))
}

struct Agent {
    outbox: Outbox,
    keeper: Arc<Keeper>,
    answerer: Arc<Answerer>,
    /// Those that have ended are dropped at the daemon's next message.
    channels: HashMap<Id, (Handle, AbortOnDropHandle<()>)>,
}

impl Agent {
    /// `None` for a channel that is gone.
    fn handle(&mut self, message: ToAgent, payload: Bytes) -> Option<()> {
        self.channels.retain(|_, (_, task)| !task.is_finished());
        match message {
            ToAgent::Open { channel, target, credit } => self.open(channel, target, credit),
            ToAgent::Input { channel, eof } => {
                let input = &mut self.channels.get_mut(&channel)?.0.input;
                _ = input.as_ref().filter(|_| !payload.is_empty()).map(|input| input.send(payload));
                input.take_if(|_| eof);
            }
            ToAgent::Credit { channel, bytes } => self.channels.get(&channel)?.0.credit.add_permits(bytes as usize),
            ToAgent::Resize { channel, size } => self.control(channel, Control::Resize(size))?,
            ToAgent::Signal { channel, signal } => self.control(channel, Control::Signal(signal))?,
            ToAgent::Close { channel } => drop(self.channels.remove(&channel)),
            ToAgent::Ask { id, question } => {
                let (outbox, answerer) = (self.outbox.clone(), self.answerer.clone());
                tokio::spawn(async move {
                    outbox.send(&FromAgent::Answer { id, answer: answerer.answer(question).await }, &[]).await
                });
            }
        }
        Some(())
    }

    fn control(&self, channel: Id, control: Control) -> Option<()> {
        self.channels.get(&channel)?.0.controls.send(control).ok()
    }

    fn open(&mut self, id: Id, target: Target, credit: u64) {
        let (handle, channel) = channel::open(id, credit, &self.outbox);
        let (outbox, keeper) = (self.outbox.clone(), self.keeper.clone());
        let task = tokio::spawn(async move {
            let end = match target {
                Target::Program(launch) => Box::pin(program::run(launch, channel, keeper)).await,
                Target::Port(port) => {
                    tunnel::run(port, channel).await.map_or_else(Into::into, |()| ChannelEnd::default())
                }
            };
            outbox.send(&FromAgent::End { channel: id, end }, &[]).await;
        });
        self.channels.insert(id, (handle, AbortOnDropHandle::new(task)));
    }
}
