//! One running command that carries agents, such as `srun` or `ssh`, and who listens to them.

use crate::{
    limits,
    sys::process::{Invocation, Piped},
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use rmproxy_agent::{
    framing::{self, Frame, FrameDecoder},
    messages::{FromAgent, Id, Question, ToAgent},
};
use rmproxy_protocol::{Error, ErrorKind, Result, VERSION};
use serde::de::DeserializeOwned;
use std::{collections::HashMap, sync::Arc};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::{mpsc, oneshot, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::{bytes::Bytes, codec::FramedRead, sync::CancellationToken};

const READ_BUFFER_BYTES: usize = 64 << 10;
const OTHER_WAY: &str = "the profile's `inside.enter` can name another way onto a job's nodes, and `inside.binary` \
    a proxyctl that they can run";

/// Hears an agent's messages about one channel or question, or why none will come.
pub(super) type Listener = Box<dyn FnMut(Result<(FromAgent, Bytes)>) + Send>;

pub(super) struct Connection {
    /// What messages call the agents' place, such as "job 4711".
    place: String,
    /// Unbounded, since every channel keeps its input and output within a window.
    frames: mpsc::UnboundedSender<Vec<u8>>,
    state: Mutex<State>,
    /// The loopback of each node whose agent has said hello.
    greeted: watch::Sender<HashMap<String, Option<String>>>,
    ended: CancellationToken,
}

struct State {
    last_id: Id,
    listeners: HashMap<Id, Listener>,
    last_used: Instant,
    last_words: String,
    failure: Option<Error>,
}

impl Connection {
    /// The agents end when `place_ended` returns, or when they are idle.
    pub(super) async fn start(
        invocation: Invocation,
        nodes: Vec<String>,
        place: String,
        place_ended: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Arc<Self>> {
        let program = invocation.program.clone();
        let piped = invocation.start_piped(limits::AGENT_START).await;
        let piped = piped.map_err(|why| no_way_in(&place, &format!("{program} could not be started: {why}")))?;
        let (frames, unsent) = mpsc::unbounded_channel();
        let state = State {
            last_id: 0,
            listeners: HashMap::new(),
            last_used: Instant::now(),
            last_words: String::new(),
            failure: None,
        };
        let this = Self { place, frames, state: state.into(), greeted: Default::default(), ended: Default::default() };
        let this = Arc::new(this);
        tokio::spawn(this.clone().run(piped, unsent, nodes, place_ended));
        Ok(this)
    }

    /// Whether it still runs. Asking counts as a use.
    pub(super) fn keep_alive(&self) -> bool {
        self.state.lock().last_used = Instant::now();
        self.is_alive()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.ended.is_cancelled()
    }

    pub(super) fn end(&self) {
        self.ended.cancel();
    }

    /// Waits for the hello of the node's agent.
    pub(super) async fn agent(self: Arc<Self>, node: &str) -> Result<Agent> {
        let mut greeted = self.greeted.subscribe();
        let hello = async { greeted.wait_for(|all| all.contains_key(node)).await.map(|all| all[node].clone()) };
        match timeout(limits::AGENT_START, self.ended.run_until_cancelled(hello)).await {
            Ok(Some(Ok(loopback))) => Ok(Agent { node: node.into(), loopback, connection: self }),
            _ => {
                let silence = format!("{node} has not answered for {} s", limits::AGENT_START.as_secs());
                Err(self.fail(no_way_in(&self.place, &silence)))
            }
        }
    }

    /// Sends a question without waiting for the agent's hello, which saves a round trip through a step that is starting.
    pub(super) async fn ask_early<T: DeserializeOwned>(self: Arc<Self>, node: &str, question: Question) -> Result<T> {
        let answer = Agent { node: node.into(), loopback: None, connection: self.clone() }.pose(question)?;
        self.agent(node).await?;
        answer.await
    }

    async fn run(
        self: Arc<Self>,
        Piped { process, input, output, messages }: Piped,
        unsent: mpsc::UnboundedReceiver<Vec<u8>>,
        nodes: Vec<String>,
        place_ended: impl Future<Output = ()>,
    ) {
        let mut messages = std::pin::pin!(self.keep_last_words(messages));
        let error = tokio::select! {
            error = self.read(output, &nodes) => {
                _ = timeout(limits::PATIENCE, &mut messages).await;
                error.unwrap_or_else(|| self.cut_off())
            }
            never = async { write(unsent, input).await; std::future::pending().await } => never,
            () = async { place_ended.await; self.hear_out().await } => {
                ErrorKind::InvalidState.error(format!("{} has ended", self.place))
            }
            () = self.until_idle() => ErrorKind::Internal.error("the agent was idle"),
            () = self.ended.cancelled() => ErrorKind::Internal.error("the agent was given up"),
        };
        self.fail(error);
        process.wait_or_kill(limits::AGENT_EXIT).await;
    }

    /// Returns at the end of the output, with an error if it made no sense.
    async fn read(&self, output: ChildStdout, nodes: &[String]) -> Option<Error> {
        let decoder = FrameDecoder::new(nodes.iter().map(String::as_str));
        let mut frames = FramedRead::with_capacity(output, decoder, READ_BUFFER_BYTES);
        loop {
            match frames.next().await? {
                Ok(Frame::Noise(line)) if line.is_empty() => self.acknowledge(),
                Ok(Frame::Noise(line)) => self.note(&(line + "\n")),
                Ok(Frame::Message { node, message: FromAgent::Hello { version, loopback }, .. }) => {
                    if version != VERSION {
                        let problem = format!("{node} runs proxyctl {version}, and this is {VERSION}");
                        return Some(no_way_in(&self.place, &problem));
                    }
                    self.greeted.send_modify(|all| _ = all.insert(node, loopback));
                }
                Ok(Frame::Message { message, payload, .. }) => {
                    // A flood is acknowledged by its credit.
                    let is_flood = payload.len() >= limits::LEAST_WINDOW_BYTES as usize / 2;
                    self.deliver(message, payload);
                    if !is_flood {
                        self.acknowledge();
                    }
                }
                Err(error) => {
                    let message = format!("the agent of {} cannot be understood: {error}", self.place);
                    return Some(ErrorKind::Internal.error(message).hint(OTHER_WAY));
                }
            }
        }
    }

    fn deliver(&self, message: FromAgent, payload: Bytes) {
        let (Some(id), is_last) = (message.subject(), message.is_last()) else { return };
        let mut state = self.state.lock();
        let Some(listener) = state.listeners.get_mut(&id) else { return };
        listener(Ok((message, payload)));
        if is_last {
            state.listeners.remove(&id);
            state.last_used = Instant::now();
        }
    }

    /// Sends an empty line if more is awaited from the agents.
    ///
    /// A step's output comes over TCP with Nagle's algorithm on. So an agent's next frame waits until its last one is
    /// acknowledged, which the kernel delays by 40 ms unless data flows back. The same holds for our frames, so when
    /// nothing is awaited, the agent keeps the last word.
    fn acknowledge(&self) {
        if !self.state.lock().listeners.is_empty() {
            _ = self.frames.send(b"\n".into());
        }
    }

    /// It starts at once, and returns at the end of `messages`.
    fn keep_last_words(self: &Arc<Self>, mut messages: ChildStderr) -> impl Future + use<> {
        let this = self.clone();
        tokio::spawn(async move {
            let mut buffer = [0; 512];
            while let Ok(length @ 1..) = messages.read(&mut buffer).await {
                this.note(&String::from_utf8_lossy(&buffer[..length]));
            }
        })
    }

    fn note(&self, words: &str) {
        let kept = &mut self.state.lock().last_words;
        *kept += words;
        kept.drain(..kept.ceil_char_boundary(kept.len().saturating_sub(limits::AGENT_LAST_WORDS_BYTES)));
    }

    fn cut_off(&self) -> Error {
        if self.greeted.borrow().is_empty() {
            let words = self.state.lock().last_words.clone();
            let last = words.lines().rfind(|line| !line.trim().is_empty());
            return no_way_in(&self.place, last.unwrap_or("the agent ended without a word").trim());
        }
        // What srun says now is only that its tasks were killed.
        self.state.lock().last_words.clear();
        let error = ErrorKind::InvalidState.error(format!("{} has ended, or its agent was killed", self.place));
        error.hint("`proxyctl status` says which")
    }

    /// Waits a moment for the channels that are open. A job can end before a gdb has told how its rank did.
    async fn hear_out(&self) {
        let began = Instant::now();
        while !self.state.lock().listeners.is_empty() && began.elapsed() < limits::DRAIN {
            sleep(limits::FOLLOW_SHORTEST).await;
        }
    }

    async fn until_idle(&self) {
        loop {
            sleep(limits::QUIET_TICK).await;
            let state = self.state.lock();
            if state.listeners.is_empty() && state.last_used.elapsed() > limits::AGENT_IDLE {
                return;
            }
        }
    }

    /// Ends the connection, and returns the first reason that was given for that.
    fn fail(&self, error: Error) -> Error {
        let (error, listeners) = {
            let state = &mut *self.state.lock();
            let error = state.failure.get_or_insert(error.scheduler_output(state.last_words.trim())).clone();
            (error, std::mem::take(&mut state.listeners))
        };
        self.ended.cancel();
        listeners.into_values().for_each(|mut listener| listener(Err(error.clone())));
        error
    }
}

fn no_way_in(place: &str, problem: &str) -> Error {
    ErrorKind::Unsupported.error(format!("cannot get inside {place}: {problem}")).hint(OTHER_WAY)
}

async fn write(mut unsent: mpsc::UnboundedReceiver<Vec<u8>>, mut input: ChildStdin) {
    while let Some(frame) = unsent.recv().await {
        if input.write_all(&frame).await.is_err() {
            return;
        }
    }
}

/// The agent on one node.
#[derive(Clone)]
pub(crate) struct Agent {
    pub node: String,
    pub loopback: Option<String>,
    connection: Arc<Connection>,
}

impl Agent {
    pub(super) fn send(&self, message: &ToAgent, payload: &[u8]) {
        _ = self.connection.frames.send(framing::encode(&self.node, message, payload));
    }

    /// A new id, whose messages go to `listener`.
    pub(super) fn listen(&self, listener: Listener) -> Result<Listening> {
        let mut state = self.connection.state.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        state.last_id += 1;
        let id = state.last_id;
        state.listeners.insert(id, listener);
        Ok(Listening { agent: self.clone(), id })
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        self.pose(question)?.await
    }

    /// Sends a question at once. The time for its answer runs from when that is awaited.
    fn pose<T: DeserializeOwned>(&self, question: Question) -> Result<impl Future<Output = Result<T>> + use<T>> {
        let (sender, reply) = oneshot::channel();
        let mut sender = Some(sender);
        let listening =
            self.listen(Box::new(move |heard| _ = sender.take().map(|sender| sender.send(heard).is_ok())))?;
        self.send(&ToAgent::Ask { id: listening.id, question }, &[]);
        Ok(async move {
            let Ok(Ok(heard)) = timeout(limits::AGENT_ANSWER, reply).await else {
                let message =
                    format!("{} has not answered for {} s", listening.agent.node, limits::AGENT_ANSWER.as_secs());
                return Err(ErrorKind::TimedOut.error(message).hint("the node may be down or out of memory"));
            };
            let answer = if let (FromAgent::Answer { answer, .. }, _) = heard? { answer? } else { Default::default() };
            serde_json::from_value(answer)
                .map_err(|error| ErrorKind::Internal.error(format!("the agent's answer: {error}")))
        })
    }
}

/// An id that is in use. The agents are not idle while there is one.
pub(super) struct Listening {
    pub agent: Agent,
    pub id: Id,
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut state = self.agent.connection.state.lock();
        state.last_used = Instant::now();
        let listener = state.listeners.remove(&self.id);
        drop(state);
        drop(listener);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[tokio::test]
    async fn only_an_open_channel_delays_the_end_and_not_for_ever() {
        let (listeners, last_words) = Default::default();
        let state = Mutex::new(State { last_id: 0, listeners, last_used: Instant::now(), last_words, failure: None });
        let (place, greeted, ended) = Default::default();
        let connection = Connection { place, frames: mpsc::unbounded_channel().0, state, greeted, ended };
        assert!(connection.hear_out().now_or_never().is_some());

        let listener: Listener = Box::new(|_| ());
        connection.state.lock().listeners.insert(1, listener);
        let began = Instant::now();
        connection.hear_out().await;
        assert!(began.elapsed() >= limits::DRAIN);
    }
}
