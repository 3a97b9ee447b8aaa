//! Joins one channel to local streams.

use crate::{connection::Client, link::SharedLink};
use rmproxy_protocol::{
    ErrorKind, Result, Signal,
    channel::*,
    messages::{Stream, SubscriptionId},
    methods::{ChannelAck, ChannelClose, ChannelResize, ChannelSignal, ChannelSubscribe, ChannelWrite},
};
use std::{cell::Cell, collections::VecDeque, io, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    time::timeout,
};
use tokio_util::bytes::BytesMut;

/// Less output than this is not acknowledged, so an echo costs no request. It is less than any window.
const LEAST_ACK_BYTES: u64 = 16 << 10;
/// A flood is acknowledged in steps of this size, or when it has paused for `ACK_DELAY`.
const FLOOD_ACK_BYTES: u64 = 256 << 10;
const ACK_DELAY: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub enum Control {
    Resize(TerminalSize),
    Signal(Signal),
}

/// The local end of a channel. `stdout` is shut down when the other side has no more to send.
pub struct Streams<I, O, E> {
    pub input: I,
    pub stdout: O,
    pub stderr: E,
    pub controls: mpsc::UnboundedReceiver<Control>,
}

/// Opens a channel, and relays it until it has ended and all its output is written. Dropping this closes the channel.
///
/// The inner error is that of writing the output.
pub async fn relay<I, O, E>(
    link: &SharedLink,
    opening: Opening,
    streams: Streams<I, O, E>,
) -> Result<io::Result<ChannelEnd>>
where
    I: AsyncRead + Unpin,
    O: AsyncWrite + Unpin,
    E: AsyncWrite + Unpin,
{
    let linger_seconds = if link.can_drop { opening.linger_seconds } else { Some(0) };
    let channel = Channel { link, key: ChannelKey::generate(), subscription: Cell::default() };
    let Streams { input, stdout, stderr, controls } = streams;
    // Unbounded, since the window bounds it: only what has been written is acknowledged.
    let (items, unwritten) = mpsc::unbounded_channel();
    let mut exchange = Exchange { channel: &channel, input, controls, items, sent: Sent::default(), received: 0 };
    tokio::select! {
        error = exchange.run(Opening { linger_seconds, ..opening }) => Err(error),
        end = write_output(&channel, unwritten, stdout, stderr) => Ok(end),
    }
}

struct Channel<'a> {
    link: &'a SharedLink,
    key: ChannelKey,
    /// On the current connection.
    subscription: Cell<Option<SubscriptionId>>,
}

impl Drop for Channel<'_> {
    fn drop(&mut self) {
        let (client, Ok(runtime)) = (self.link.latest(), tokio::runtime::Handle::try_current()) else { return };
        let closed = client.call::<ChannelClose>(&ChannelCloseParams { channel: self.key.clone() });
        let (client, subscription) = (Arc::downgrade(&client), self.subscription.get());
        runtime.spawn(async move {
            _ = closed.await;
            client.upgrade().zip(subscription).inspect(|(client, subscription)| client.discard_items(*subscription));
        });
    }
}

/// What has been sent, and may have to be sent again.
#[derive(Default)]
struct Sent {
    /// The input that has not been consumed, and its offset.
    input: VecDeque<u8>,
    consumed: u64,
    has_eof: bool,
    size: Option<TerminalSize>,
}

struct Exchange<'a, I> {
    channel: &'a Channel<'a>,
    input: I,
    controls: mpsc::UnboundedReceiver<Control>,
    items: mpsc::UnboundedSender<(ChannelItem, BytesMut)>,
    sent: Sent,
    /// The offset of the output that has arrived.
    received: u64,
}

impl<I: AsyncRead + Unpin> Exchange<'_, I> {
    /// Returns only if it fails.
    async fn run(&mut self, opening: Opening) -> rmproxy_protocol::Error {
        let is_port = opening.port.is_some();
        let (mut open, mut has_opened) = (Some(opening.clone()), false);
        loop {
            self.channel.subscription.set(None);
            let client = self.channel.link.client().await;
            let params =
                ChannelParams { channel: self.channel.key.clone(), open: open.take(), offset: None, binary: true };
            let error = match client.call::<ChannelSubscribe>(&params).await {
                Ok(subscription) => {
                    has_opened = true;
                    self.channel.subscription.set(Some(subscription));
                    let Err(error) = self.exchange(&client, subscription).await;
                    error
                }
                Err(error) if error.kind == ErrorKind::NotFound && params.open.is_none() => match (has_opened, is_port) {
                    // A connection that carried nothing can be made again, but a program must not run twice.
                    (false, true) => {
                        open = Some(opening.clone());
                        continue;
                    }
                    (false, false) => ErrorKind::NotFound
                        .error("the connection broke as the command was being started")
                        .hint("it does not run now; repeat it"),
                    (true, _) => ErrorKind::NotFound
                        .error("the daemon no longer has this session, and its programs have ended")
                        .hint("the daemon has ended, or the link was down too long, or came back to another login node; jobs go on"),
                },
                Err(error) => error,
            };
            if error.kind != ErrorKind::Connection || !client.is_broken() {
                return error;
            }
        }
    }

    async fn exchange(&mut self, client: &Client, subscription: SubscriptionId) -> Result<std::convert::Infallible> {
        self.send_again(client);
        let mut buffer = BytesMut::new();
        loop {
            let room = (INPUT_WINDOW_BYTES as usize - self.sent.input.len()).min(PIECE_BYTES);
            let mut input = (&mut self.input).take(room as u64);
            tokio::select! {
                item = client.item_attached::<ChannelSubscribe>(subscription) => if self.take(item?) {
                    // The subscription is over, and its number may be another's on the next connection.
                    self.channel.subscription.set(None);
                    return std::future::pending().await;
                },
                read = input.read_buf(&mut buffer), if room > 0 && !self.sent.has_eof => {
                    self.sent.has_eof = !matches!(read, Ok(1..));
                    self.write(client, self.sent.input.len(), &buffer, self.sent.has_eof);
                    self.sent.input.extend(&buffer[..]);
                    // It grows while reads fill it. Most channels send little.
                    let filled = buffer.len();
                    buffer.clear();
                    buffer.reserve((filled * 4).min(PIECE_BYTES));
                }
                Some(control) = self.controls.recv() => self.control(client, control),
            }
        }
    }

    /// True for the last item.
    fn take(&mut self, (item, mut bytes): (ChannelItem, BytesMut)) -> bool {
        let is_last = matches!(item, ChannelItem::End(_));
        match item {
            ChannelItem::Consumed { offset } => {
                let taken = (offset.saturating_sub(self.sent.consumed) as usize).min(self.sent.input.len());
                self.sent.input.drain(..taken);
                self.sent.consumed += taken as u64;
                return false;
            }
            // After a break, all that was not acknowledged comes again.
            ChannelItem::Data { offset, next_offset, .. } => {
                bytes = bytes.split_off((self.received.saturating_sub(offset) as usize).min(bytes.len()));
                self.received = self.received.max(next_offset);
            }
            _ => {}
        }
        _ = self.items.send((item, bytes));
        is_last
    }

    fn send_again(&mut self, client: &Client) {
        let input: Vec<_> = self.sent.input.iter().copied().collect();
        for (number, piece) in input.chunks(PIECE_BYTES).enumerate() {
            self.write(client, number * PIECE_BYTES, piece, false);
        }
        if self.sent.has_eof {
            self.write(client, input.len(), &[], true);
        }
        if let Some(size) = self.sent.size {
            self.control(client, Control::Resize(size));
        }
    }

    /// `position` counts from the first byte that has not been consumed. A failure shows in the subscription.
    fn write(&self, client: &Client, position: usize, bytes: &[u8], eof: bool) {
        let (channel, offset) = (self.channel.key.clone(), Some(self.sent.consumed + position as u64));
        drop(client.call_attached::<ChannelWrite>(&ChannelWriteParams { channel, offset, base64: None, eof }, bytes));
    }

    fn control(&mut self, client: &Client, control: Control) {
        let channel = self.channel.key.clone();
        match control {
            Control::Resize(terminal) => {
                self.sent.size = Some(terminal);
                drop(client.call::<ChannelResize>(&ChannelResizeParams { channel, terminal }));
            }
            Control::Signal(signal) => drop(client.call::<ChannelSignal>(&ChannelSignalParams { channel, signal })),
        }
    }
}

async fn write_output(
    channel: &Channel<'_>,
    mut items: mpsc::UnboundedReceiver<(ChannelItem, BytesMut)>,
    mut stdout: impl AsyncWrite + Unpin,
    mut stderr: impl AsyncWrite + Unpin,
) -> io::Result<ChannelEnd> {
    let (mut unacknowledged, mut written) = (0, 0);
    loop {
        let next = match unacknowledged {
            ..LEAST_ACK_BYTES => Some(items.recv().await),
            LEAST_ACK_BYTES..FLOOD_ACK_BYTES => timeout(ACK_DELAY, items.recv()).await.ok(),
            FLOOD_ACK_BYTES.. => None,
        };
        let Some(next) = next else {
            let ack = ChannelAckParams { channel: channel.key.clone(), offset: written };
            drop(channel.link.latest().call::<ChannelAck>(&ack));
            unacknowledged = 0;
            continue;
        };
        let (item, bytes) = next.ok_or(io::ErrorKind::UnexpectedEof)?;
        match item {
            ChannelItem::Data { stream, offset, next_offset, .. } => {
                let sink: &mut (dyn AsyncWrite + Unpin) =
                    if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
                sink.write_all(&bytes).await?;
                sink.flush().await?;
                // What comes again after a break counts too, since its acknowledgement may have been lost.
                unacknowledged += next_offset.saturating_sub(offset);
                written = next_offset;
            }
            ChannelItem::Eof => _ = stdout.shutdown().await,
            ChannelItem::End(end) => return Ok(end),
            ChannelItem::Consumed { .. } | ChannelItem::Unknown => {}
        }
    }
}
