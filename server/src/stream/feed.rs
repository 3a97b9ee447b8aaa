//! A connection's subscriptions, each of which sends only when the client has room.

use crate::{limits, sys::process::Caller};
use parking_lot::Mutex;
use rmproxy_protocol::{
    ErrorKind, Result,
    codec::{Frame, notification_start},
    messages::{Chunk, OutputItem, SubscriptionId},
    methods::{ChannelSubscribe, Method, OutputSubscribe, Subscription},
};
use std::{collections::HashMap, marker::PhantomData, sync::Arc};
use tokio::sync::mpsc;
use tokio_util::{bytes::Bytes, sync::CancellationToken};

pub(crate) struct Subscriptions {
    outbox: mpsc::Sender<Frame>,
    input_ended: CancellationToken,
    closed: CancellationToken,
    /// The last id, and those that are open.
    open: Mutex<(SubscriptionId, HashMap<SubscriptionId, Open>)>,
}

/// What ends a subscription, and whether it counts against the limit.
type Open = (CancellationToken, bool);

impl Subscriptions {
    pub(crate) fn new(outbox: mpsc::Sender<Frame>, input_ended: CancellationToken, closed: CancellationToken) -> Self {
        Self { outbox, input_ended, closed, open: Mutex::default() }
    }

    /// The subscription counts against the limit until its feed is dropped. Channels have a limit of their own.
    pub(crate) fn open<S: Subscription>(self: &Arc<Self>, caller: Caller) -> Result<Feed<S>> {
        let (last_id, open) = &mut *self.open.lock();
        let counts = S::NAME != ChannelSubscribe::NAME;
        if counts && open.values().filter(|(_, counts)| *counts).count() >= limits::SUBSCRIPTIONS {
            let message = format!("a connection may hold {} subscriptions", limits::SUBSCRIPTIONS);
            return Err(ErrorKind::LimitExceeded.error(message).hint("unsubscribe from some first"));
        }
        *last_id += 1;
        let ended = open.entry(*last_id).or_insert_with(|| (self.closed.child_token(), counts)).0.clone();
        Ok(Feed { subscriptions: self.clone(), caller, id: *last_id, ended, items: PhantomData })
    }

    pub(crate) fn unsubscribe(&self, id: SubscriptionId) -> bool {
        self.open.lock().1.remove(&id).inspect(|(ended, _)| ended.cancel()).is_some()
    }
}

/// The sending end of a subscription.
pub(crate) struct Feed<S> {
    subscriptions: Arc<Subscriptions>,
    caller: Caller,
    pub id: SubscriptionId,
    pub ended: CancellationToken,
    items: PhantomData<fn(S)>,
}

/// Room for one item in the connection's outbox.
pub(crate) struct Slot<'a, S> {
    permit: mpsc::Permit<'a, Frame>,
    feed: &'a Feed<S>,
}

impl<S> Feed<S> {
    /// Waits until the client has read enough. `None` if it is gone.
    pub(crate) async fn reserve(&self) -> Option<Slot<'_, S>> {
        Some(Slot { permit: self.subscriptions.outbox.reserve().await.ok()?, feed: self })
    }

    pub(crate) fn caller(&self) -> Caller {
        self.caller.clone()
    }

    pub(crate) fn input_ended(&self) -> &CancellationToken {
        &self.subscriptions.input_ended
    }
}

impl<S> Drop for Feed<S> {
    fn drop(&mut self) {
        self.subscriptions.unsubscribe(self.id);
    }
}

impl<S: Subscription> Slot<'_, S> {
    pub(crate) fn send(self, item: &S::Item) {
        self.send_attached(item, Bytes::new());
    }

    pub(crate) fn send_attached(self, item: &S::Item, attachment: Bytes) {
        self.send_with(attachment, |line| serde_json::to_writer(line, item).is_ok());
    }

    fn send_with(self, attachment: Bytes, write_item: impl FnOnce(&mut Vec<u8>) -> bool) {
        let mut json = notification_start(S::NOTIFICATION, self.feed.id).into_bytes();
        if write_item(&mut json) {
            json.extend(b"}}");
            self.permit.send(Frame { attachment, json });
        }
    }
}

impl Slot<'_, OutputSubscribe> {
    pub(crate) fn send_chunk(self, chunk: Chunk) {
        self.send_with(Bytes::new(), |line| write_chunk(line, chunk));
    }
}

/// Writes what serde_json would. That escapes text a byte at a time, which would be most of the work of streaming a log.
fn write_chunk(line: &mut Vec<u8>, chunk: Chunk) -> bool {
    let Chunk { stream, generation, offset, next_offset, text: Some(text), base64: None } = &chunk else {
        return serde_json::to_writer(line, &OutputItem::Chunk(chunk)).is_ok();
    };
    let place = format!(r#""generation":{generation},"offset":{offset},"next_offset":{next_offset}"#);
    line.extend(format!(r#"{{"type":"chunk","stream":"{stream}",{place},"text":"#).bytes());
    json_escape_simd::escape_into(text, line);
    line.push(b'}');
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use rmproxy_protocol::messages::Stream;

    #[test]
    fn a_chunk_is_written_as_serde_writes_it() {
        for bytes in [&b"a \"line\"\n\x1b\\"[..], b"\xff"] {
            let (chunk, mut line) = (Chunk::new(Stream::Stderr, 1, 2, bytes.into()), Vec::new());
            assert!(write_chunk(&mut line, chunk.clone()));
            assert_eq!(line, serde_json::to_vec(&OutputItem::Chunk(chunk)).unwrap());
        }
    }
}
