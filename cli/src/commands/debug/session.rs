//! A debug session as this client knows it, across broken links.

use crate::terminal::{self, editor::above_prompt};
use rmproxy_client::link::SharedLink;
use rmproxy_protocol::{
    Error, ErrorKind, Ranks, Result,
    debug::{DebugEnd, DebugItem, DebugKey, DebugMessage, DebugOpening, DebugParams, DebugPhase, DebugState},
    methods::DebugSubscribe,
};
use std::convert::Infallible;
use tokio::sync::watch;

#[derive(Default)]
pub(super) struct Known {
    pub state: Option<DebugState>,
    pub end: Option<DebugEnd>,
    /// The first state was that of a session with ranks.
    had_begun: bool,
}

pub(super) struct Session {
    pub link: SharedLink,
    key: DebugKey,
    opening: DebugOpening,
    known: watch::Sender<Known>,
}

impl Session {
    pub(super) fn new(link: SharedLink, opening: DebugOpening) -> Self {
        Self { link, key: DebugKey::generate(), opening, known: watch::Sender::default() }
    }

    pub(super) fn key(&self) -> DebugKey {
        self.key.clone()
    }

    pub(super) fn state(&self) -> Option<DebugState> {
        self.known.borrow().state.clone()
    }

    pub(super) fn end(&self) -> Option<DebugEnd> {
        self.known.borrow().end.clone()
    }

    pub(super) fn is_open(&self) -> bool {
        let known = self.known.borrow();
        known.state.is_some() && known.end.is_none()
    }

    /// Whether `--attach` has come back to a session that launched its job.
    pub(super) fn is_rejoined_launch(&self) -> bool {
        !self.opening.launched && self.known.borrow().state.as_ref().is_some_and(|state| state.launched)
    }

    /// Whether `--attach` has come to a session that another command opened.
    pub(super) fn is_joined(&self) -> bool {
        self.is_rejoined_launch() || (!self.opening.launched && self.known.borrow().had_begun)
    }

    pub(super) async fn until(&self, holds: impl FnMut(&Known) -> bool) {
        _ = self.known.subscribe().wait_for(holds).await;
    }

    /// Takes the state from a reply or an item, unless a newer one has come.
    pub(super) fn learn(&self, state: DebugState) {
        self.known.send_modify(|known| {
            known.had_begun |= known.state.is_none() && state.phase == DebugPhase::Ready;
            if known.state.as_ref().is_none_or(|old| old.version <= state.version) {
                known.state = Some(state);
            }
        });
    }

    /// Keeps the state current, and shows the session's messages. It returns only if the session cannot be had.
    pub(super) async fn follow(&self) -> Error {
        let mut last_message = None;
        loop {
            let Err(error) = self.follow_connection(&mut last_message).await;
            if error.kind != ErrorKind::Connection {
                self.known.send_modify(|known| known.state = None);
                return error;
            }
        }
    }

    async fn follow_connection(&self, last_message: &mut Option<u64>) -> Result<Infallible> {
        let client = self.link.client().await;
        // A session that has been lost with its daemon must not start anew behind the user's back.
        let open = self.known.borrow().state.is_none().then(|| self.opening.clone());
        let params = DebugParams { session: self.key(), open, after_message: *last_message };
        let subscription = client.call::<DebugSubscribe>(&params).await?;
        loop {
            match client.item::<DebugSubscribe>(subscription).await? {
                DebugItem::State { state, .. } => self.learn(state),
                DebugItem::Message(message) => {
                    *last_message = Some(message.number);
                    above_prompt(|| show(&message));
                }
                DebugItem::End(end) => {
                    self.known.send_modify(|known| known.end = Some(end));
                    return std::future::pending().await;
                }
                DebugItem::Unknown => {}
            }
        }
    }
}

fn show(DebugMessage { ranks, text, hint, .. }: &DebugMessage) {
    terminal::warn(&if ranks.is_empty() { text.clone() } else { format!("{}: {text}", ranks.named()) });
    hint.iter().for_each(|hint| terminal::labelled("hint", terminal::BUSY, hint));
}

/// A new `once`, which makes a command safe to repeat after a broken link.
pub(super) fn once() -> Option<String> {
    Some(DebugKey::generate().to_string())
}

pub(super) fn all_ranks(state: &DebugState) -> Ranks {
    state.groups.iter().map(|group| &group.ranks).collect()
}
