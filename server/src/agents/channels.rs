//! The open channels. They belong to the daemon, so that they outlast a client's connection.

use super::{
    backlog::Backlog,
    connection::{Agent, Listening},
};
use crate::limits;
use parking_lot::Mutex;
use rmproxy_agent::messages::{FromAgent, Id, Target, ToAgent};
use rmproxy_protocol::{
    ErrorKind, Result,
    channel::{ChannelEnd, ChannelItem, ChannelKey, INPUT_WINDOW_BYTES, PIECE_BYTES},
};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::sync::watch;
use tokio_util::{bytes::Bytes, sync::CancellationToken};

#[derive(Clone, Default)]
pub(crate) struct Channels(Arc<Mutex<HashMap<ChannelKey, Arc<Channel>>>>);

pub(crate) struct Channel {
    state: watch::Sender<State>,
    /// `None` once the channel has ended.
    agent: Mutex<Option<Listening>>,
    pub is_terminal: bool,
    linger: Duration,
    /// Ends the subscription that is attached, or else the wait for the next.
    current: Mutex<CancellationToken>,
}

struct State {
    output: Backlog,
    /// The offsets of the input that has arrived, and that the program has taken.
    received: u64,
    consumed: u64,
    has_eof: bool,
    end: Option<ChannelEnd>,
}

impl State {
    fn hear(&mut self, heard: Result<(FromAgent, Bytes)>) {
        match heard {
            Ok((FromAgent::Output { stream, .. }, bytes)) => self.output.push(stream, bytes),
            Ok((FromAgent::Consumed { bytes, .. }, _)) => self.consumed += bytes,
            Ok((FromAgent::Eof { .. }, _)) => self.has_eof = true,
            Ok((FromAgent::End { end, .. }, _)) => self.end = Some(end),
            Ok(_) => {}
            Err(error) => _ = self.end.get_or_insert(error.into()),
        }
    }
}

impl Channels {
    /// Whether some channel's program or connection is still there.
    pub(crate) fn has_running(&self) -> bool {
        self.0.lock().values().any(|channel| channel.state.borrow().end.is_none())
    }

    pub(crate) fn open(
        &self,
        key: &ChannelKey,
        agent: &Agent,
        target: Target,
        linger: Option<Duration>,
    ) -> Result<Arc<Channel>> {
        let mut open = self.0.lock();
        if open.contains_key(key) {
            let hint = "choose a new name, or leave `open` out to attach to it";
            return Err(ErrorKind::KeyConflict.error(format!("the channel {key} is open already")).hint(hint));
        } else if open.len() >= limits::CHANNELS {
            let message = format!("{} channels are open, which is the limit", limits::CHANNELS);
            return Err(ErrorKind::LimitExceeded.error(message).hint("close some first"));
        }
        let is_terminal = matches!(&target, Target::Program(launch) if launch.terminal.is_some());
        let linger = linger.unwrap_or(if is_terminal { limits::TERMINAL_LINGER } else { limits::LINGER });
        let state =
            watch::Sender::new(State { output: Backlog::new(), received: 0, consumed: 0, has_eof: false, end: None });
        let heard_by = state.clone();
        let listening = agent.listen(Box::new(move |heard| heard_by.send_modify(|state| state.hear(heard))))?;
        agent.send(&ToAgent::Open { channel: listening.id, target, credit: limits::LEAST_WINDOW_BYTES }, &[]);
        let channel = Channel { state, agent: Some(listening).into(), is_terminal, linger, current: Mutex::default() };
        Ok(open.entry(key.clone()).or_insert(Arc::new(channel)).clone())
    }

    pub(crate) fn get(&self, key: &ChannelKey) -> Result<Arc<Channel>> {
        self.0.lock().get(key).cloned().ok_or_else(|| {
            let hint = "it was closed, or its daemon has ended, or this login has reached another login node";
            ErrorKind::NotFound.error(format!("there is no channel {key}")).hint(hint)
        })
    }

    /// Takes the channel from whoever had it. `ended` ends this subscription.
    pub(crate) fn attach(&self, key: &ChannelKey, offset: Option<u64>, ended: CancellationToken) -> Result<Attachment> {
        let channel = self.get(key)?;
        let offsets = channel.state.borrow().output.offsets();
        let offset = offset.unwrap_or(*offsets.start());
        if !offsets.contains(&offset) {
            let problem = format!("the output that is kept is from {} to {}", offsets.start(), offsets.end());
            return Err(ErrorKind::InvalidParams.in_field("offset", problem));
        }
        std::mem::replace(&mut *channel.current.lock(), ended.clone()).cancel();
        let (state, progress) = (channel.state.subscribe(), Progress { offset, consumed: 0, has_eof: false });
        Ok(Attachment { channels: self.clone(), key: key.clone(), channel, ended, state, progress })
    }

    pub(crate) fn acknowledge(&self, key: &ChannelKey, offset: u64) -> Result<()> {
        let channel = self.get(key)?;
        let share = limits::SHARED_WINDOW_BYTES / self.0.lock().len().max(1) as u64;
        let largest = if channel.is_terminal { limits::TERMINAL_WINDOW_BYTES } else { limits::LARGEST_WINDOW_BYTES };
        channel.give_credit(|output| output.acknowledge(offset, share.clamp(limits::LEAST_WINDOW_BYTES, largest)));
        Ok(())
    }

    /// It does nothing for a channel that is not open.
    pub(crate) fn close(&self, key: &ChannelKey) {
        let closed = self.0.lock().remove(key);
        if let Some(channel) = closed {
            channel.current.lock().cancel();
            channel.let_agent_go();
            channel.state.send_modify(|state| _ = state.end.get_or_insert_default());
        }
    }
}

impl Channel {
    /// Nothing is sent once the channel has ended.
    pub(crate) fn send(&self, message: impl FnOnce(Id) -> ToAgent, payload: &[u8]) {
        let has_ended = self.state.borrow().end.is_some();
        if let (false, Some(Listening { agent, id })) = (has_ended, &*self.agent.lock()) {
            agent.send(&message(*id), payload);
        }
    }

    pub(crate) fn write(&self, offset: Option<u64>, bytes: &[u8], eof: bool) -> Result<()> {
        let (received, consumed) = (self.state.borrow().received, self.state.borrow().consumed);
        let Some(known) = received.checked_sub(offset.unwrap_or(received)) else {
            return Err(
                ErrorKind::InvalidParams.in_field("offset", format!("the input has arrived only up to {received}"))
            );
        };
        let new = bytes.get(known as usize..).unwrap_or_default();
        if received + new.len() as u64 > consumed + INPUT_WINDOW_BYTES {
            let message = format!("more than {} KiB of input would be waiting", INPUT_WINDOW_BYTES >> 10);
            return Err(ErrorKind::LimitExceeded.error(message).hint("wait for a `consumed` item"));
        }
        self.change_quietly(|state| state.received += new.len() as u64);
        for piece in new.chunks(PIECE_BYTES) {
            self.send(|channel| ToAgent::Input { channel, eof: false }, piece);
        }
        if eof {
            self.send(|channel| ToAgent::Input { channel, eof }, &[]);
        }
        Ok(())
    }

    /// Returns when the channel has ended or is closed.
    pub(crate) async fn ended(&self) {
        _ = self.state.subscribe().wait_for(|state| state.end.is_some()).await;
    }

    /// Shows a warning of ours on the channel's terminal, as `wall` would.
    pub(crate) fn announce(&self, message: &str) {
        self.state.send_modify(|state| state.output.insert(format!("\r\n\x07proxyctl: {message}\r\n").into()));
    }

    fn give_credit(&self, change: impl FnOnce(&mut Backlog) -> u64) {
        let mut bytes = 0;
        self.change_quietly(|state| bytes = change(&mut state.output));
        if bytes > 0 {
            self.send(|channel| ToAgent::Credit { channel, bytes }, &[]);
        }
    }

    /// For a change that gives the client no item.
    fn change_quietly(&self, change: impl FnOnce(&mut State)) {
        self.state.send_if_modified(|state| {
            change(state);
            false
        });
    }

    fn let_agent_go(&self) {
        self.send(|channel| ToAgent::Close { channel }, &[]);
        self.agent.lock().take();
    }
}

/// What a subscriber has been sent.
struct Progress {
    offset: u64,
    consumed: u64,
    has_eof: bool,
}

/// A subscriber's hold on a channel. Once it is dropped, the channel lingers for the next, and then closes.
pub(crate) struct Attachment {
    channels: Channels,
    key: ChannelKey,
    channel: Arc<Channel>,
    ended: CancellationToken,
    state: watch::Receiver<State>,
    progress: Progress,
}

impl Attachment {
    /// Returns when `next` has an item.
    pub(crate) async fn wait(&mut self) {
        let Progress { offset, consumed, has_eof } = self.progress;
        let has_news = |state: &State| {
            offset < *state.output.offsets().end()
                || (consumed, has_eof) != (state.consumed, state.has_eof)
                || state.end.is_some()
        };
        _ = self.state.wait_for(has_news).await;
    }

    /// The next item, with the bytes of a `data` item.
    pub(crate) fn next(&mut self) -> Option<(ChannelItem, Bytes)> {
        let (state, progress) = (self.state.borrow(), &mut self.progress);
        let item = if progress.consumed != state.consumed {
            progress.consumed = state.consumed;
            ChannelItem::Consumed { offset: state.consumed }
        } else if let Some((stream, offset, bytes)) = state.output.read(progress.offset) {
            progress.offset = offset + bytes.len() as u64;
            return Some((ChannelItem::Data { stream, offset, next_offset: progress.offset, base64: None }, bytes));
        } else if progress.has_eof != state.has_eof {
            progress.has_eof = true;
            ChannelItem::Eof
        } else {
            // The client may have acknowledged more than it was sent.
            progress.offset = *state.output.offsets().end();
            ChannelItem::End(state.end.clone()?)
        };
        Some((item, Bytes::new()))
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let (channels, key, channel) = (self.channels.clone(), self.key.clone(), &self.channel);
        if channel.state.borrow().end.is_some() {
            channel.let_agent_go();
        }
        let is_open = channels.get(&key).is_ok_and(|open| Arc::ptr_eq(&open, channel));
        let mut current = channel.current.lock();
        let (true, Ok(runtime)) = (is_open && *current == self.ended, tokio::runtime::Handle::try_current()) else {
            return;
        };
        if channel.is_terminal {
            // So that its program need not wait for the client's return.
            channel.give_credit(|output| output.widen(limits::LARGEST_WINDOW_BYTES));
        }
        *current = CancellationToken::new();
        let linger = channel.linger;
        runtime.spawn(current.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(linger).await;
            channels.close(&key);
        }));
    }
}
