//! A typed client over any byte stream, with any number of requests open at once.
//!
//! It stops reading while items of subscriptions pile up and no reply is awaited, so a slow consumer slows the
//! daemon's output down instead of queueing it or being cut off.

use crate::{
    Error, ErrorKind, Result,
    codec::{self, Line, LineCodec, MAX_LINE_BYTES},
    messages::{Feature, Hello, Stalled, SubscriptionId},
    methods::{Method, OutputSubscribe, Subscription},
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{Notify, mpsc, oneshot},
};
use tokio_util::{bytes::BytesMut, codec::FramedRead, task::AbortOnDropHandle};

/// A snapshot of very many jobs is longer than any request.
const MAX_REPLY_BYTES: usize = 512 << 20;
const READ_BUFFER_BYTES: usize = 256 << 10;
/// Reading pauses when this many items of subscriptions have not been taken.
const UNREAD_ITEMS: usize = 4;
/// The `method` of the notification whose parameters are `Stalled`.
pub const STALLED: &str = "stalled";

/// One item of a subscription, not yet parsed.
#[derive(Debug)]
pub struct Notification {
    pub subscription: SubscriptionId,
    json: BytesMut,
}

/// How the daemon begins the line of an item.
pub fn notification_start(method: &str, subscription: SubscriptionId) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{"subscription":{subscription},"result":"#)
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
        Some(Self { subscription, json: line.split_off(start.len()).split_to(length) })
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

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'a str,
    id: u64,
    method: &'a str,
    params: &'a P,
}

/// A result, and its attachment.
type Answer = Result<(Box<RawValue>, BytesMut)>;
type Lines = FramedRead<Box<dyn AsyncRead + Send + Unpin>, LineCodec>;

/// What the client shares with the task that reads.
#[derive(Default)]
struct Inbox {
    state: Mutex<InboxState>,
    /// Wakes the reader.
    has_room: Notify,
    /// Wakes who waits for an item.
    has_items: Notify,
}

#[derive(Default)]
struct InboxState {
    last_id: u64,
    awaited: BTreeMap<u64, oneshot::Sender<Answer>>,
    items: VecDeque<Notification>,
    on_stall: Option<fn(&Stalled)>,
    broken: Option<Error>,
}

pub struct Client {
    pub hello: Hello,
    inbox: Arc<Inbox>,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Client {
    /// For the daemon's own socket, on which there is no greeting and the daemon is of this build.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self::over(lines(reader), writer, Hello::own())
    }

    /// For `proxyctl connect`. Skips whatever shell start-up files print, up to its hello line.
    pub async fn greeted(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct Greeting {
            method: String,
            params: Hello,
        }
        let mut lines = lines(reader);
        loop {
            if let Line::Complete(line) = next_line(&mut lines).await?
                && let Ok(Greeting { method, params }) = serde_json::from_slice(&line)
                && method == "hello"
            {
                return Ok(Self::over(lines, writer, params));
            }
        }
    }

    fn over(mut lines: Lines, writer: impl AsyncWrite + Send + Unpin + 'static, hello: Hello) -> Self {
        lines.decoder_mut().takes_attachments = true;
        let (inbox, (outbox, unsent)) = (Arc::<Inbox>::default(), mpsc::unbounded_channel());
        let tasks = [tokio::spawn(inbox.clone().fill(lines)), tokio::spawn(inbox.clone().send_all(unsent, writer))];
        Self { hello, inbox, outbox, _tasks: tasks.map(AbortOnDropHandle::new) }
    }

    /// The line with which `proxyctl connect` starts, after a newline that ends any banner.
    pub fn hello_line() -> String {
        let params = serde_json::to_string(&Hello::own()).unwrap_or_default();
        format!(r#"{{"jsonrpc":"2.0","method":"hello","params":{params}}}"#)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.hello.features.contains(&feature)
    }

    pub fn on_stall(&self, listener: fn(&Stalled)) {
        self.inbox.state.lock().on_stall = Some(listener);
    }

    /// Queues the request at once, whether or not its reply is ever awaited. The caller limits how many are open.
    pub fn call<M: Method>(&self, params: &M::Params) -> impl Future<Output = Result<M::Result>> + use<M> {
        let answer = self.call_attached::<M>(params, &[]);
        async { Ok(answer.await?.0) }
    }

    /// Like `call`, with the attachments of the request and of the reply.
    pub fn call_attached<M: Method>(
        &self,
        params: &M::Params,
        attachment: &[u8],
    ) -> impl Future<Output = Result<(M::Result, BytesMut)>> + use<M> {
        let sent = self.send(M::NAME, params, attachment);
        async {
            let (json, attachment) = sent?.await.map_err(|_| closed())??;
            Ok((parse(json.get().as_bytes())?, attachment))
        }
    }

    pub async fn call_raw(&self, method: &str, params: &impl Serialize) -> Result<Box<RawValue>> {
        Ok(self.send(method, params, &[])?.await.map_err(|_| closed())??.0)
    }

    fn send(&self, method: &str, params: &impl Serialize, attachment: &[u8]) -> Result<oneshot::Receiver<Answer>> {
        let mut state = self.inbox.state.lock();
        state.broken.clone().map_or(Ok(()), Err)?;
        state.last_id += 1;
        let (id, (sender, receiver)) = (state.last_id, oneshot::channel());
        let request = serde_json::to_vec(&Outgoing { jsonrpc: "2.0", id, method, params });
        let request = request.map_err(|error| ErrorKind::Internal.error(error.to_string()))?;
        if request.len() > MAX_LINE_BYTES {
            let message = format!("the request `{method}` is longer than {} MiB", MAX_LINE_BYTES >> 20);
            return Err(ErrorKind::LimitExceeded.error(message));
        }
        self.outbox.send(codec::frame(attachment, &request)).map_err(|_| closed())?;
        state.awaited.insert(id, sender);
        self.inbox.has_room.notify_one();
        Ok(receiver)
    }

    /// The next item of any subscription. Safe to drop.
    pub async fn notification(&self) -> Result<Notification> {
        loop {
            let arrival = self.inbox.has_items.notified();
            {
                let mut state = self.inbox.state.lock();
                if let Some(item) = state.items.pop_front() {
                    self.inbox.has_room.notify_one();
                    return Ok(item);
                }
                state.broken.clone().map_or(Ok(()), Err)?;
            }
            arrival.await;
        }
    }
}

impl Inbox {
    async fn fill(self: Arc<Self>, mut lines: Lines) {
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
        state.items.len() >= UNREAD_ITEMS && state.awaited.is_empty()
    }

    fn take(&self, mut line: BytesMut, attachment: BytesMut) -> Result<()> {
        if let Some(item) = Notification::cut_from(&mut line) {
            self.add(item);
            return Ok(());
        }
        let Incoming { id, result, error, method, params } = match serde_json::from_slice(&line) {
            Ok(message) => message,
            // The link broke in the middle of a line.
            Err(error) if error.is_eof() && !line.is_empty() => return Err(broken(error)),
            Err(_) => return Ok(()),
        };
        if let Some(params) = params.map(RawValue::get) {
            let on_stall = self.state.lock().on_stall.filter(|_| method.as_deref() == Some(STALLED));
            if let Some((listener, stalled)) = on_stall.zip(serde_json::from_str(params).ok()) {
                listener(&stalled);
            } else if let Ok(Item { subscription, result }) = serde_json::from_str(params) {
                self.add(Notification { subscription, json: result.get().into() });
            }
            return Ok(());
        }
        let awaited = &mut self.state.lock().awaited;
        // An error without an id answers a line that the daemon could not read.
        let id = id.or(error.as_ref().and(awaited.keys().next_back().copied()));
        if let Some(caller) = id.and_then(|id| awaited.remove(&id)) {
            _ = caller.send(error.map_or_else(|| Ok((result.unwrap_or_default(), attachment)), Err));
        }
        Ok(())
    }

    fn add(&self, item: Notification) {
        self.state.lock().items.push_back(item);
        self.has_items.notify_waiters();
    }

    async fn send_all(
        self: Arc<Self>,
        mut unsent: mpsc::UnboundedReceiver<Vec<u8>>,
        mut writer: impl AsyncWrite + Unpin,
    ) {
        while let Some(frame) = unsent.recv().await {
            if let Err(error) = async { writer.write_all(&frame).await.and(writer.flush().await) }.await {
                return self.break_off(broken(error));
            }
        }
    }

    fn break_off(&self, error: Error) {
        let mut state = self.state.lock();
        std::mem::take(&mut state.awaited).into_values().for_each(|caller| _ = caller.send(Err(error.clone())));
        state.broken.get_or_insert(error);
        self.has_items.notify_waiters();
    }
}

fn lines(reader: impl AsyncRead + Send + Unpin + 'static) -> Lines {
    let mut codec = LineCodec::new(MAX_REPLY_BYTES);
    codec.takes_attachments = false;
    FramedRead::with_capacity(Box::new(reader), codec, READ_BUFFER_BYTES)
}

async fn next_line(lines: &mut Lines) -> Result<Line> {
    lines.next().await.transpose().map_err(broken)?.ok_or_else(closed)
}

fn closed() -> Error {
    ErrorKind::Connection.error("the connection to the daemon was closed")
}

fn broken(cause: impl std::fmt::Display) -> Error {
    ErrorKind::Connection.error(format!("the connection to the daemon broke: {cause}"))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        if error.is_eof() {
            return broken(error);
        }
        ErrorKind::ParseError
            .error(format!("the daemon's reply cannot be read: {error}"))
            .hint("run `proxyctl deploy`, so that both ends have the same release")
    })
}
