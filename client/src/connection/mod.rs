//! A typed client over any byte stream, with any number of requests and subscriptions open at once.
//!
//! It stops reading while items of subscriptions pile up and nothing else is awaited, so a slow consumer slows the
//! daemon's output down instead of queueing it or being cut off.

mod inbox;
#[cfg(test)]
mod tests;

pub use inbox::Notification;

use crate::event::Observer;
use futures_util::StreamExt;
use inbox::{Answer, Inbox};
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    codec::{Frame, Line, LineCodec, MAX_LINE_BYTES},
    messages::{Feature, Hello, SubscriptionId},
    methods::{Method, Subscription},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot},
};
use tokio_util::{bytes::BytesMut, codec::FramedRead, task::AbortOnDropHandle};

/// A snapshot of very many jobs is longer than any request.
const MAX_REPLY_BYTES: usize = 512 << 20;
const READ_BUFFER_BYTES: usize = 256 << 10;

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'a str,
    id: u64,
    method: &'a str,
    params: &'a P,
}

type Lines = FramedRead<Box<dyn AsyncRead + Send + Unpin>, LineCodec>;

pub struct Client {
    pub hello: Hello,
    last_id: AtomicU64,
    inbox: Arc<Inbox>,
    outbox: mpsc::UnboundedSender<Frame>,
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
        let tasks = [tokio::spawn(inbox.clone().fill(lines)), tokio::spawn(send_all(inbox.clone(), unsent, writer))];
        Self { hello, last_id: AtomicU64::new(0), inbox, outbox, _tasks: tasks.map(AbortOnDropHandle::new) }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.hello.features.contains(&feature)
    }

    /// Tells `observer` of each stall notice.
    pub fn report_stalls(&self, observer: Observer) {
        self.inbox.report_stalls(observer);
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
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let request = serde_json::to_vec(&Outgoing { jsonrpc: "2.0", id, method, params });
        let request = request.map_err(|error| ErrorKind::Internal.error(error.to_string()))?;
        if request.len() > MAX_LINE_BYTES {
            let message = format!("the request `{method}` is longer than {} MiB", MAX_LINE_BYTES >> 20);
            return Err(ErrorKind::LimitExceeded.error(message));
        }
        let answer = self.inbox.expect(id)?;
        let frame = Frame { attachment: attachment.to_vec().into(), json: request };
        self.outbox.send(frame).map(|()| answer).map_err(|_| closed())
    }

    /// The next item of one subscription. Those of others wait for their own readers. Safe to drop.
    pub async fn item<S: Subscription>(&self, subscription: SubscriptionId) -> Result<S::Item> {
        self.inbox.take_item(|item| item.subscription == subscription).await?.parse()
    }

    /// Like `item`, with the item's attachment.
    pub async fn item_attached<S: Subscription>(&self, subscription: SubscriptionId) -> Result<(S::Item, BytesMut)> {
        let notification = self.inbox.take_item(|item| item.subscription == subscription).await?;
        Ok((notification.parse()?, notification.attachment))
    }

    /// Drops what has come of a subscription that has been ended.
    pub fn discard_items(&self, subscription: SubscriptionId) {
        self.inbox.discard_items(subscription);
    }

    /// The next item of any subscription but the channels', which have tasks of their own. Safe to drop.
    pub async fn notification(&self) -> Result<Notification> {
        self.inbox.take_item(|item| !item.is_of_channel).await
    }

    pub fn is_broken(&self) -> bool {
        self.inbox.failure().is_some()
    }

    /// Returns when the connection breaks. Meanwhile all that arrives is read.
    pub async fn broken(&self) -> Error {
        self.inbox.take_item(|_| false).await.err().unwrap_or_else(closed)
    }
}

async fn send_all(inbox: Arc<Inbox>, mut unsent: mpsc::UnboundedReceiver<Frame>, mut writer: impl AsyncWrite + Unpin) {
    while let Some(frame) = unsent.recv().await {
        if let Err(error) = async { writer.write_all_buf(&mut frame.into_buf()).await.and(writer.flush().await) }.await
        {
            return inbox.break_off(broken(error));
        }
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
