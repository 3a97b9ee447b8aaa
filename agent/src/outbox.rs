//! The agent's standard output.

use crate::{framing, messages::FromAgent};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

/// Frames that wait to be written. Few, so that a keystroke's echo never stands behind much of a flood.
const WAITING_FRAMES: usize = 2;

#[derive(Clone)]
pub(crate) struct Outbox {
    node: Arc<str>,
    frames: mpsc::Sender<Vec<u8>>,
    /// Our latest frame ended a channel or answered a question.
    has_finished: Arc<AtomicBool>,
}

impl Outbox {
    /// Also returns the work of writing, which ends when `output` is closed.
    pub(crate) fn new(node: &str, mut output: impl AsyncWrite + Unpin) -> (Self, impl Future<Output = Option<()>>) {
        let (frames, mut unwritten) = mpsc::channel::<Vec<u8>>(WAITING_FRAMES);
        let writing = async move {
            // It ends a banner that has no newline of its own.
            output.write_all(b"\n").await.ok()?;
            loop {
                output.write_all(&unwritten.recv().await?).await.ok()?;
                output.flush().await.ok()?;
            }
        };
        (Self { node: node.into(), frames, has_finished: Arc::default() }, writing)
    }

    pub(crate) fn node(&self) -> &str {
        &self.node
    }

    /// Sends an empty line, unless something else is on its way.
    ///
    /// srun writes its input to a TCP socket a kilobyte at a time, with Nagle's algorithm on. So the rest of a frame
    /// waits until its start is acknowledged, which the kernel delays by 40 ms unless data flows back.
    pub(crate) fn acknowledge(&self) {
        if self.frames.capacity() == WAITING_FRAMES {
            _ = self.frames.try_send(b"\n".into());
        }
    }

    /// Acknowledges a line that has crossed our last frame, so that the daemon's next request need not wait for that.
    /// It does so once, or the two sides would never stop.
    pub(crate) fn keep_last_word(&self) {
        if self.has_finished.swap(false, Relaxed) {
            self.acknowledge();
        }
    }

    pub(crate) async fn send(&self, message: &FromAgent, payload: &[u8]) {
        if let Ok(slot) = self.frames.reserve().await {
            self.has_finished.store(message.is_last(), Relaxed);
            slot.send(framing::encode(&self.node, message, payload));
        }
    }
}
