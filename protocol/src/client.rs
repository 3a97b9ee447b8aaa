//! A typed client over any byte stream.
//!
//! It reads only when asked to, so a slow consumer slows the daemon's output down instead of
//! queueing it or being cut off.

use crate::{
    Error, ErrorKind, PROTOCOL, Result,
    codec::{Line, LineCodec, MAX_LINE_BYTES},
    messages::{Hello, SubscriptionId},
    methods::{Method, OutputSubscribe, Subscription},
};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::{
    collections::{HashMap, VecDeque},
    marker::PhantomData,
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::{bytes::BytesMut, codec::FramedRead};

/// A snapshot of very many jobs is longer than any request.
const MAX_REPLY_BYTES: usize = 512 << 20;
const READ_BUFFER_BYTES: usize = 256 << 10;

/// One item of a subscription, not yet parsed.
#[derive(Debug, Deserialize)]
#[serde(from = "NotificationParams")]
pub struct Notification {
    pub subscription: SubscriptionId,
    json: BytesMut,
}

#[derive(Deserialize)]
struct NotificationParams {
    subscription: SubscriptionId,
    result: Box<RawValue>,
}

impl From<NotificationParams> for Notification {
    fn from(params: NotificationParams) -> Self {
        Self { subscription: params.subscription, json: params.result.get().into() }
    }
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
struct Incoming {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Error>,
    params: Option<Notification>,
}

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'a str,
    id: u64,
    method: &'a str,
    params: &'a P,
}

/// Stands for a request that was sent, and whose reply has yet to be taken.
pub struct Ticket<M>(u64, PhantomData<M>);

pub struct Client {
    lines: FramedRead<Box<dyn AsyncRead + Send + Unpin>, LineCodec>,
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    unsent: BytesMut,
    last_id: u64,
    /// Notifications that arrived while a call waited for its reply.
    early: VecDeque<Notification>,
    /// The tickets that are out, with the replies that came before their turn.
    tickets: HashMap<u64, Option<Result<Box<RawValue>>>>,
}

impl Client {
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self {
            lines: FramedRead::with_capacity(Box::new(reader), LineCodec::new(MAX_REPLY_BYTES), READ_BUFFER_BYTES),
            writer: Box::new(writer),
            unsent: BytesMut::new(),
            last_id: 0,
            early: VecDeque::new(),
            tickets: HashMap::new(),
        }
    }

    /// The line with which `proxyctl connect` starts, after a newline that ends any banner.
    pub fn hello_line() -> String {
        let version = crate::VERSION;
        format!(r#"{{"jsonrpc":"2.0","method":"hello","params":{{"protocol":{PROTOCOL},"version":"{version}"}}}}"#)
    }

    /// Skips whatever shell start-up files print, up to the hello line of `proxyctl connect`.
    pub async fn read_hello(&mut self) -> Result<Hello> {
        #[derive(Deserialize)]
        struct Greeting {
            method: String,
            params: Hello,
        }
        loop {
            match serde_json::from_slice(&self.read_line().await?) {
                Ok(Greeting { method, params }) if method == "hello" => return Ok(params),
                _ => {}
            }
        }
    }

    /// Safe to drop: the request is still sent whole, and its reply is skipped.
    pub async fn call<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        parse(self.call_raw(M::NAME, params).await?.get().as_bytes())
    }

    pub async fn call_raw(&mut self, method: &str, params: &impl Serialize) -> Result<Box<RawValue>> {
        let id = self.send(method, params).await?;
        self.reply(id).await
    }

    /// Sends a request without waiting for its reply. Keep few open: the daemon stops reading from
    /// a client that does not read.
    pub async fn start<M: Method>(&mut self, params: &M::Params) -> Result<Ticket<M>> {
        let id = self.send(M::NAME, params).await?;
        self.tickets.insert(id, None);
        Ok(Ticket(id, PhantomData))
    }

    pub async fn finish<M: Method>(&mut self, Ticket(id, _): Ticket<M>) -> Result<M::Result> {
        let reply = match self.tickets.remove(&id).flatten() {
            Some(reply) => reply,
            None => self.reply(id).await,
        };
        parse(reply?.get().as_bytes())
    }

    async fn send(&mut self, method: &str, params: &impl Serialize) -> Result<u64> {
        self.last_id += 1;
        let request = serde_json::to_vec(&Outgoing { jsonrpc: "2.0", id: self.last_id, method, params });
        let request = request.map_err(|error| ErrorKind::Internal.error(error.to_string()))?;
        if request.len() > MAX_LINE_BYTES {
            let message = format!("the request `{method}` is longer than {} MiB", MAX_LINE_BYTES >> 20);
            return Err(ErrorKind::LimitExceeded.error(message));
        }
        self.unsent.extend_from_slice(&request);
        self.unsent.extend_from_slice(b"\n");
        self.writer.write_all_buf(&mut self.unsent).await.map_err(broken)?;
        self.writer.flush().await.map_err(broken)?;
        Ok(self.last_id)
    }

    async fn reply(&mut self, wanted: u64) -> Result<Box<RawValue>> {
        loop {
            let Incoming { id, result, error, params } = self.read_message().await?;
            self.early.extend(params);
            // An error without an id answers a line that the daemon could not read.
            let Some(id) = id.or(error.as_ref().map(|_| wanted)) else { continue };
            let reply = error.map_or_else(|| Ok(result.unwrap_or_default()), Err);
            if id == wanted {
                return reply;
            }
            self.tickets.entry(id).and_modify(|kept| *kept = Some(reply));
        }
    }

    /// The next item of any subscription. Safe to drop.
    pub async fn notification(&mut self) -> Result<Notification> {
        loop {
            if let Some(notification) = self.early.pop_front() {
                return Ok(notification);
            }
            let message = self.read_message().await?;
            self.early.extend(message.params);
        }
    }

    async fn read_message(&mut self) -> Result<Incoming> {
        loop {
            let mut line = self.read_line().await?;
            if let params @ Some(_) = Notification::cut_from(&mut line) {
                return Ok(Incoming { params, id: None, result: None, error: None });
            }
            match serde_json::from_slice(&line) {
                Ok(message) => return Ok(message),
                // The link broke in the middle of a line.
                Err(error) if error.is_eof() && !line.is_empty() => return Err(broken(error)),
                Err(_) => {}
            }
        }
    }

    async fn read_line(&mut self) -> Result<BytesMut> {
        match self.lines.next().await.transpose().map_err(broken)? {
            Some(Line::Complete(line)) => Ok(line),
            Some(Line::TooLong) => Err(ErrorKind::LimitExceeded.error("the daemon's reply is too long to read")),
            None => Err(ErrorKind::Connection.error("the connection to the daemon was closed")),
        }
    }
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
