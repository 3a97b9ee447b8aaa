//! The agent's end of a channel: it copies bytes both ways, and reads output only while it has credit.

use crate::{
    messages::{FromAgent, Id},
    outbox::Outbox,
};
use rmproxy_protocol::{
    Signal,
    channel::{PIECE_BYTES, TerminalSize},
    messages::Stream,
};
use std::sync::Arc;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::{Semaphore, mpsc},
};
use tokio_util::bytes::Bytes;

/// A read starts this small, and grows while it is filled. Most channels are idle.
const FIRST_READ_BYTES: usize = 4 << 10;

pub(crate) enum Control {
    Resize(TerminalSize),
    Signal(Signal),
}

/// What the task that reads the daemon's frames holds of a channel. The daemon keeps `input` within the window.
pub(crate) struct Handle {
    /// `None` after the end of the input.
    pub input: Option<mpsc::UnboundedSender<Bytes>>,
    pub controls: mpsc::UnboundedSender<Control>,
    pub credit: Arc<Semaphore>,
}

/// What a channel's own task holds.
pub(crate) struct Channel {
    pub input: Input,
    pub output: Output,
    pub controls: mpsc::UnboundedReceiver<Control>,
}

pub(crate) fn open(id: Id, credit: u64, outbox: &Outbox) -> (Handle, Channel) {
    let ((input, pieces), (control, controls)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let credit = Arc::new(Semaphore::new(credit as usize));
    let channel = Channel {
        input: Input { id, pieces, outbox: outbox.clone() },
        output: Output { id, credit: credit.clone(), outbox: outbox.clone() },
        controls,
    };
    (Handle { input: Some(input), controls: control, credit }, channel)
}

pub(crate) struct Input {
    id: Id,
    pieces: mpsc::UnboundedReceiver<Bytes>,
    outbox: Outbox,
}

impl Input {
    /// Copies to the end of the input, or until `sink` takes no more.
    pub(crate) async fn copy_to(mut self, mut sink: impl AsyncWrite + Unpin) {
        while let Some(piece) = self.pieces.recv().await {
            if sink.write_all(&piece).await.is_err() {
                return;
            }
            self.outbox.send(&FromAgent::Consumed { channel: self.id, bytes: piece.len() as u64 }, &[]).await;
        }
        _ = sink.shutdown().await;
    }
}

pub(crate) struct Output {
    id: Id,
    credit: Arc<Semaphore>,
    outbox: Outbox,
}

impl Output {
    /// Copies until `source` ends or fails.
    pub(crate) async fn copy_from(&self, stream: Stream, mut source: impl AsyncRead + Unpin) -> std::io::Result<()> {
        let mut buffer = vec![0; FIRST_READ_BYTES];
        while let length @ 1.. = source.read(&mut buffer).await? {
            self.send(stream, &buffer[..length]).await;
            if length == buffer.len() {
                buffer.resize((length * 4).min(PIECE_BYTES), 0);
            }
        }
        Ok(())
    }

    pub(crate) async fn send(&self, stream: Stream, mut bytes: &[u8]) {
        while !bytes.is_empty()
            && let Ok(first) = self.credit.acquire().await
        {
            first.forget();
            let allowed;
            (allowed, bytes) = bytes.split_at(1 + self.credit.forget_permits(bytes.len() - 1));
            self.outbox.send(&FromAgent::Output { channel: self.id, stream }, allowed).await;
        }
    }

    pub(crate) async fn send_eof(&self) {
        self.outbox.send(&FromAgent::Eof { channel: self.id }, &[]).await;
    }

    pub(crate) fn node(&self) -> &str {
        self.outbox.node()
    }
}
