//! Many byte streams on one, the trunk. Each has a window of its own, so a command that stops reading holds up no other.
//!
//! A frame is its length, the stream's number, a kind and the payload. The hub's two ends may be of different
//! releases, so this format is fixed.

use futures_util::{StreamExt, stream::poll_fn};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
};
use tokio_util::{
    bytes::{Buf, Bytes, BytesMut},
    codec::{FramedRead, FramedWrite, LengthDelimitedCodec},
};

const OPEN: u8 = 0;
const DATA: u8 = 1;
/// The payload is how many bytes the reader has taken.
const CREDIT: u8 = 2;
const CLOSE: u8 = 3;

/// As much as an SSH channel has under way.
const WINDOW_BYTES: usize = 2 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// How many chunks may wait for the trunk. With few, a keystroke does not queue behind another command's upload.
const WAITING_CHUNKS: usize = 2;

/// A frame, and a chunk's place among those that wait.
type Queued = (Bytes, Option<OwnedSemaphorePermit>);

/// One end of a trunk.
pub(super) struct Streams {
    open: Mutex<HashMap<u32, Inlet>>,
    outbox: mpsc::UnboundedSender<Queued>,
    places: Arc<Semaphore>,
}

pub(super) struct Outbox(mpsc::UnboundedReceiver<Queued>);

/// Where the trunk's reader leaves what comes for a stream.
struct Inlet {
    chunks: mpsc::UnboundedSender<BytesMut>,
    credit: Arc<Semaphore>,
}

/// Dropping it closes the stream.
pub(super) struct Stream {
    streams: Arc<Streams>,
    id: u32,
    chunks: mpsc::UnboundedReceiver<BytesMut>,
    credit: Arc<Semaphore>,
}

impl Streams {
    pub(super) fn new() -> (Arc<Self>, Outbox) {
        let (outbox, unsent) = mpsc::unbounded_channel();
        let places = Arc::new(Semaphore::new(WAITING_CHUNKS));
        (Arc::new(Self { open: Mutex::default(), outbox, places }), Outbox(unsent))
    }

    /// Only one end opens streams, and it never uses an `id` twice.
    #[cfg(any(unix, test))]
    pub(super) fn open(self: &Arc<Self>, id: u32) -> Stream {
        self.send(id, OPEN, &[], None);
        self.add(id)
    }

    /// Works the trunk until it ends. `accept` gets each stream that the other end opens.
    pub(super) async fn run(
        self: &Arc<Self>,
        Outbox(mut unsent): Outbox,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
        mut accept: impl FnMut(Stream),
    ) {
        let frames = poll_fn(|context| unsent.poll_recv(context)).map(|(frame, _place)| Ok(frame));
        let sending = frames.forward(FramedWrite::new(writer, LengthDelimitedCodec::new()));
        let receiving = async {
            let mut frames = FramedRead::with_capacity(reader, LengthDelimitedCodec::new(), 4 * CHUNK_BYTES);
            while let Some(Ok(frame)) = frames.next().await
                && self.take(frame, &mut accept).is_some()
            {}
        };
        tokio::select! {
            _ = sending => {}
            () = receiving => {}
        }
        self.open.lock().clear();
    }

    /// `None` for what is no frame.
    fn take(self: &Arc<Self>, mut frame: BytesMut, accept: &mut impl FnMut(Stream)) -> Option<()> {
        let (id, kind) = (frame.try_get_u32().ok()?, frame.try_get_u8().ok()?);
        match kind {
            OPEN => accept(self.add(id)),
            DATA => _ = self.open.lock().get(&id).map(|inlet| inlet.chunks.send(frame)),
            CREDIT => {
                let bytes = usize::try_from(frame.try_get_u32().ok()?).ok().filter(|bytes| *bytes <= WINDOW_BYTES)?;
                self.open.lock().get(&id).inspect(|inlet| inlet.credit.add_permits(bytes));
            }
            CLOSE => _ = self.open.lock().remove(&id),
            _ => return None,
        }
        Some(())
    }

    fn add(self: &Arc<Self>, id: u32) -> Stream {
        let ((sender, chunks), credit) = (mpsc::unbounded_channel(), Arc::new(Semaphore::new(WINDOW_BYTES)));
        self.open.lock().insert(id, Inlet { chunks: sender, credit: credit.clone() });
        Stream { streams: self.clone(), id, chunks, credit }
    }

    fn send(&self, id: u32, kind: u8, payload: &[u8], place: Option<OwnedSemaphorePermit>) {
        _ = self.outbox.send(([&id.to_be_bytes()[..], &[kind], payload].concat().into(), place));
    }
}

impl Stream {
    /// Copies both ways until either side closes. What was sent before that arrives.
    pub(super) async fn join(mut self, mut reader: impl AsyncRead + Unpin, mut writer: impl AsyncWrite + Unpin) {
        let Self { streams, id, chunks, credit } = &mut self;
        let sending = async {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let Ok(length @ 1..) = reader.read(&mut buffer).await
                && let Ok(spent) = credit.acquire_many(length as u32).await
            {
                spent.forget();
                streams.send(*id, DATA, &buffer[..length], streams.places.clone().acquire_owned().await.ok());
            }
        };
        let receiving = async {
            // One that no longer reads may still have written something, so its input is dropped until it closes.
            while let Some(chunk) = chunks.recv().await {
                _ = writer.write_all(&chunk).await;
                streams.send(*id, CREDIT, &(chunk.len() as u32).to_be_bytes(), None);
            }
        };
        tokio::select! {
            () = sending => {}
            () = receiving => {}
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.streams.open.lock().remove(&self.id).is_some() {
            self.streams.send(self.id, CLOSE, &[], None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{DuplexStream, duplex, split};

    /// The near end of a trunk, at whose far end each stream is echoed.
    fn echoing() -> Arc<Streams> {
        let ((near, near_outbox), (far, far_outbox)) = (Streams::new(), Streams::new());
        let (one, other) = duplex(1000);
        let ((near_reader, near_writer), (far_reader, far_writer)) = (split(one), split(other));
        let echo = |stream: Stream| {
            let (reader, writer) = duplex(5000);
            tokio::spawn(stream.join(reader, writer));
        };
        let streams = near.clone();
        tokio::spawn(async move { streams.run(near_outbox, near_reader, near_writer, drop).await });
        tokio::spawn(async move { far.run(far_outbox, far_reader, far_writer, echo).await });
        near
    }

    fn connect(streams: &Arc<Streams>, id: u32) -> DuplexStream {
        let (ours, theirs) = duplex(3000);
        let (reader, writer) = split(theirs);
        tokio::spawn(streams.open(id).join(reader, writer));
        ours
    }

    #[tokio::test]
    async fn streams_arrive_whole_beside_one_that_nobody_reads() {
        let streams = echoing();
        let mut unread = connect(&streams, 0);
        let flood = tokio::spawn(async move { unread.write_all(&vec![0; 3 * WINDOW_BYTES]).await });
        let echoed = (1..5).map(async |id| {
            let mut random = fastrand::Rng::with_seed(id.into());
            let mut sent = vec![0; if id == 1 { 4 * WINDOW_BYTES } else { random.usize(..200_000) }];
            random.fill(&mut sent);
            let ((mut reader, mut writer), mut back) = (split(connect(&streams, id)), vec![0; sent.len()]);
            tokio::try_join!(writer.write_all(&sent), reader.read_exact(&mut back)).unwrap();
            assert!(back == sent, "stream {id}");
        });
        futures_util::future::join_all(echoed).await;
        assert!(!flood.is_finished(), "the window holds the flood back");
    }

    #[tokio::test]
    async fn any_bytes_on_the_trunk_end_it_without_a_panic() {
        for seed in 0..200 {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), Vec::new());
            for _ in 0..20 {
                let length = random.u8(4..12);
                bytes.extend([0, 0, 0, length]);
                bytes.extend((0..length).map(|at| if at < 3 { 0 } else { random.u8(..4) }));
            }
            let ((streams, outbox), mut accepted) = (Streams::new(), Vec::new());
            streams.run(outbox, &bytes[..], tokio::io::sink(), |stream| accepted.push(stream)).await;
            assert!(streams.open.lock().is_empty());
        }
    }
}
