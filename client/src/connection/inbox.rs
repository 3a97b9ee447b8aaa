//! Reads the daemon's messages, and hands each to whoever waits for it.

use super::{Lines, broken, next_line, parse};
use crate::event::{Event, Observer};
use parking_lot::Mutex;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    codec::{Line, notification_start},
    messages::{Stalled, SubscriptionId},
    methods::{ChannelSubscribe, OutputSubscribe, Subscription},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};
use tokio::sync::{Notify, oneshot};
use tokio_util::bytes::BytesMut;

/// Reading pauses when this many items of subscriptions have not been taken.
const UNREAD_ITEMS: usize = 4;

/// One item of a subscription, not yet parsed.
#[derive(Debug)]
pub struct Notification {
    pub subscription: SubscriptionId,
    json: BytesMut,
    pub attachment: BytesMut,
    pub(super) is_of_channel: bool,
}

impl Notification {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        parse(&self.json)
    }

    /// Takes an item of output from its line without reading through it, if the line begins as the
    /// daemon writes it. A log is then parsed once, and not twice.
    fn cut_from(line: &mut BytesMut) -> Option<Self> {
        let mut numbers = line[..].split(|byte| *byte == b':').nth(4)?.split(|byte| *byte == b',');
        let subscription = str::from_utf8(numbers.next()?).ok()?.parse().ok()?;
        let start = notification_start(OutputSubscribe::NOTIFICATION, subscription);
        let length = line.strip_prefix(start.as_bytes())?.strip_suffix(b"}}")?.len();
        Some(Self {
            subscription,
            json: line.split_off(start.len()).split_to(length),
            attachment: BytesMut::new(),
            is_of_channel: false,
        })
    }
}

#[derive(Deserialize)]
struct Incoming<'a> {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Error>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Item<'a> {
    subscription: SubscriptionId,
    #[serde(borrow)]
    result: &'a RawValue,
}

/// A result, and its attachment.
pub(super) type Answer = Result<(Box<RawValue>, BytesMut)>;

/// What the client shares with the task that reads.
#[derive(Default)]
pub(super) struct Inbox {
    state: Mutex<InboxState>,
    /// Wakes the reader.
    has_room: Notify,
    /// Wakes who waits for an item.
    has_items: Notify,
}

#[derive(Default)]
struct InboxState {
    awaited: BTreeMap<u64, oneshot::Sender<Answer>>,
    items: VecDeque<Notification>,
    observer: Option<Observer>,
    /// Alive while someone waits for an item that has yet to come.
    starving: Arc<()>,
    broken: Option<Error>,
}

impl Inbox {
    pub(super) fn report_stalls(&self, observer: Observer) {
        self.state.lock().observer = Some(observer);
    }

    /// Where the answer to the request `id` will arrive.
    pub(super) fn expect(&self, id: u64) -> Result<oneshot::Receiver<Answer>> {
        let (mut state, (sender, receiver)) = (self.state.lock(), oneshot::channel());
        state.broken.clone().map_or(Ok(()), Err)?;
        state.awaited.insert(id, sender);
        self.has_room.notify_one();
        Ok(receiver)
    }

    pub(super) async fn take_item(&self, is_wanted: impl Fn(&Notification) -> bool) -> Result<Notification> {
        loop {
            let arrival = self.has_items.notified();
            let _starving = {
                let mut state = self.state.lock();
                self.has_room.notify_one();
                let first = state.items.iter().position(&is_wanted);
                if let Some(item) = first.and_then(|first| state.items.remove(first)) {
                    return Ok(item);
                }
                state.broken.clone().map_or(Ok(()), Err)?;
                state.starving.clone()
            };
            arrival.await;
        }
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.state.lock().broken.clone()
    }

    pub(super) fn discard_items(&self, subscription: SubscriptionId) {
        self.state.lock().items.retain(|item| item.subscription != subscription);
        self.has_room.notify_one();
    }

    pub(super) async fn fill(self: Arc<Self>, mut lines: Lines) {
        let mut attachment = BytesMut::new();
        let error = loop {
            while self.is_full() {
                self.has_room.notified().await;
            }
            let taken = next_line(&mut lines).await.and_then(|line| match line {
                Line::Complete(line) => self.take(line, std::mem::take(&mut attachment)),
                Line::Attachment(bytes) => {
                    attachment = bytes;
                    Ok(())
                }
                Line::TooLong => Err(ErrorKind::LimitExceeded.error("the daemon's reply is too long to read")),
            });
            if let Err(error) = taken {
                break error;
            }
        };
        self.break_off(error);
    }

    fn is_full(&self) -> bool {
        let state = self.state.lock();
        state.items.len() >= UNREAD_ITEMS
            && state.awaited.values().all(oneshot::Sender::is_closed)
            && Arc::strong_count(&state.starving) == 1
    }

    fn take(&self, mut line: BytesMut, attachment: BytesMut) -> Result<()> {
        if let Some(item) = Notification::cut_from(&mut line) {
            self.add(Notification { attachment, ..item });
            return Ok(());
        }
        let Incoming { id, result, error, method, params } = match serde_json::from_slice(&line) {
            Ok(message) => message,
            // The link broke in the middle of a line.
            Err(error) if error.is_eof() && !line.is_empty() => return Err(broken(error)),
            Err(_) => return Ok(()),
        };
        if let Some(params) = params.map(RawValue::get) {
            let observer = self.state.lock().observer.filter(|_| method.as_deref() == Some(Stalled::METHOD));
            if let Some((observer, Stalled { path })) = observer.zip(serde_json::from_str(params).ok()) {
                observer(Event::Stalled(&path));
            } else if let Ok(Item { subscription, result }) = serde_json::from_str(params) {
                let is_of_channel = method.as_deref() == Some(ChannelSubscribe::NOTIFICATION);
                self.add(Notification { subscription, json: result.get().into(), attachment, is_of_channel });
            }
            return Ok(());
        }
        let awaited = &mut self.state.lock().awaited;
        if let (None, Some(error)) = (id, &error) {
            // The daemon could not read a line, and nothing says which.
            std::mem::take(awaited).into_values().for_each(|caller| _ = caller.send(Err(error.clone())));
        }
        if let Some(caller) = id.and_then(|id| awaited.remove(&id)) {
            _ = caller.send(error.map_or_else(|| Ok((result.unwrap_or_default(), attachment)), Err));
        }
        Ok(())
    }

    fn add(&self, item: Notification) {
        let mut state = self.state.lock();
        state.items.push_back(item);
        // Each reader looks again, and says so if it still has nothing.
        state.starving = Arc::default();
        self.has_items.notify_waiters();
    }

    pub(super) fn break_off(&self, error: Error) {
        let mut state = self.state.lock();
        std::mem::take(&mut state.awaited).into_values().for_each(|caller| _ = caller.send(Err(error.clone())));
        state.broken.get_or_insert(error);
        self.has_items.notify_waiters();
    }
}
