//! Receives one file, and checks its length and hash against the cluster's.

use super::{
    ATTEMPTS, Arrived, COPIED_PART_BYTES, Download, PART_BYTES, WINDOW_BYTES, can_skip,
    local::{self, cannot},
};
use crate::{connection::Client, event::Meter, link::Link};
use futures_util::{StreamExt, stream};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{self, FileInfo, FilePart, FileReadParams, FileStatParams},
    hashing,
    messages::Feature,
    methods::{FsRead, FsStat},
};
use rmproxy_transfer::{
    Draft,
    delta::{self, Span},
};
use std::{
    cell::{Cell, RefCell},
    fs::File,
    task::Poll,
};
use tokio::sync::{Mutex, Semaphore};

/// The parts of one file that may be asked for and not yet written.
const PARTS_AT_ONCE: usize = 256;

pub(super) enum Content {
    /// The local file has it already.
    Unchanged,
    Bytes(Vec<u8>),
    Stored(Draft),
}

/// What the files of one attempt share.
pub(super) struct Receiver<'a> {
    client: &'a Client,
    /// The bytes that may still be asked for.
    window: Semaphore,
    /// Held while a file asks for its parts, so that files end one after the other.
    asking: Mutex<()>,
    progress: RefCell<Meter>,
    has_progressed: Cell<bool>,
}

impl<'a> Receiver<'a> {
    pub(super) fn new(link: &'a Link, total: u64) -> Self {
        let (window, progress) = (Semaphore::new(WINDOW_BYTES as usize), Meter::new(link.observer, total).into());
        Self { client: link.client(), window, asking: Mutex::default(), progress, has_progressed: Cell::new(false) }
    }

    pub(super) fn has_progressed(self) -> bool {
        self.has_progressed.get()
    }

    /// Of a file that grows, it gets what was there when the cluster hashed it.
    pub(super) async fn receive(&self, file: &Download) -> Result<(Content, Arrived)> {
        if file.info.size <= PART_BYTES {
            let (part, bytes) = self.read(file, 0, PART_BYTES).await?;
            if let Some(sha256) = part.sha256.filter(|sha256| *sha256 == hashing::of_bytes(&bytes)) {
                self.advance(file, part.size);
                return Ok((Content::Bytes(bytes), Arrived { size: part.size, sha256, is_unchanged: false }));
            }
        }
        for attempt in 0..ATTEMPTS {
            let mut draft = None;
            match Box::pin(self.attempt(file, attempt == 0, &mut draft)).await {
                Ok(Some(arrived)) => return Ok((draft.map_or(Content::Unchanged, Content::Stored), arrived)),
                // The draft stays, for the next connection to go on from.
                Err(error) if error.kind == ErrorKind::Connection => return Err(error),
                failed => {
                    draft.into_iter().for_each(Draft::discard);
                    failed.or_else(|error| if error.kind == ErrorKind::FileChanged { Ok(None) } else { Err(error) })?;
                }
            }
        }
        let message = format!("{} is being rewritten on the cluster, and never arrived whole", file.remote);
        Err(ErrorKind::FileChanged.error(message).hint("try again, or print it with `proxyctl logs --file`"))
    }

    /// `None` if the bytes are not those that were hashed. With `reuse`, it takes what it can from files here.
    async fn attempt(&self, file: &Download, reuse: bool, draft: &mut Option<Draft>) -> Result<Option<Arrived>> {
        let Download { local, info, .. } = file;
        let old = (reuse && local.is_file()).then(|| File::open(local).ok()).flatten();
        let can_cut = old.is_some() && self.client.has(Feature::BulkTransfer);
        let chunk_bytes = delta::chunk_bytes(info.size).filter(|_| can_cut);
        let mut hashing = Box::pin(self.stat(file, None, chunk_bytes));
        let (mut old_chunks, mut hashed) = (Vec::new(), None);
        if let Some(old) = &old {
            let found = old.metadata().map_err(cannot("read", local))?;
            let size = found.len();
            let digest = local::scan(old, size, chunk_bytes).await.map_err(cannot("read", local))?;
            let (there, sha256) = (hashed.insert((&mut hashing).await?), digest.hasher.hex());
            if there.sha256.as_ref() == Some(&sha256) && can_skip(&found, there) {
                self.progress.borrow_mut().skip(size);
                return Ok(Some(Arrived { size, sha256, is_unchanged: true }));
            }
            old_chunks = digest.chunks;
        }
        let resumed = if reuse { self.resume(file).await? } else { None };
        let draft = draft.insert(resumed.map_or_else(|| file.draft(Draft::resumable), Ok)?);
        // A new file need not wait for its hash, which can take minutes.
        if reuse
            && old.is_none()
            && !self.fill(file, draft, delta::spans(&[], &[], draft.length(), info.size), None).await?
        {
            return Ok(None);
        }
        let there = match hashed {
            Some(there) => there,
            None => hashing.await?,
        };
        let chunks = delta::decode(there.chunks.as_deref().unwrap_or_default());
        if !self.fill(file, draft, delta::spans(&old_chunks, &chunks, draft.length(), there.size), old.as_ref()).await?
        {
            return Ok(None);
        }
        let stored = store(draft).await.map_err(cannot("write", local))?;
        let is_right = stored.size == there.size && there.sha256 == Some(stored.hasher.hex());
        Ok(is_right.then(|| Arrived { size: stored.size, sha256: stored.hasher.hex(), is_unchanged: false }))
    }

    /// What an earlier attempt left, if the remote file starts with it.
    async fn resume(&self, file: &Download) -> Result<Option<Draft>> {
        let Some(draft) = Draft::resume(&file.local) else { return Ok(None) };
        let there = self.stat(file, Some(draft.length()), None);
        let here = local::scan(draft.file(), draft.length(), None).await.ok().map(|digest| digest.hasher.hex());
        if there.await?.sha256 != here {
            draft.discard();
            return Ok(None);
        }
        self.progress.borrow_mut().resume(&file.info.path, draft.length());
        Ok(Some(draft))
    }

    /// Adds the spans. False if a file turns out too short for one.
    async fn fill(&self, file: &Download, draft: &mut Draft, spans: Vec<Span>, old: Option<&File>) -> Result<bool> {
        if spans.is_empty() {
            return Ok(true);
        }
        let mut turn = Some(self.asking.lock().await);
        #[expect(clippy::async_yields_async, reason = "parts are asked for in turn, and awaited together")]
        let ask = async |span: Span| {
            let length = if span.copy_from.is_some() { 0 } else { span.length };
            let room = self.window.acquire_many(length as u32).await;
            let reply = (length > 0).then(|| self.read(file, span.offset, length));
            async move { (span, futures_util::future::OptionFuture::from(reply).await, room) }
        };
        let all_asked = stream::poll_fn(move |_| {
            turn.take();
            Poll::Ready(None)
        });
        let pieces = spans.into_iter().flat_map(|span| span.pieces(PART_BYTES, COPIED_PART_BYTES));
        let mut parts = std::pin::pin!(stream::iter(pieces).then(&ask).chain(all_asked).buffered(PARTS_AT_ONCE));
        while let Some((span, reply, _room)) = parts.next().await {
            let is_whole = match (reply.transpose()?, span.copy_from.zip(old)) {
                (Some((_, bytes)), _) => draft.write(&bytes).map(|()| bytes.len() as u64 == span.length),
                (None, Some((offset, old))) => draft.copy(old, offset, span.length),
                (None, None) => Ok(false),
            };
            if !is_whole.map_err(cannot("write", &file.local))? {
                return Ok(false);
            }
            self.advance(file, span.length);
            if span.copy_from.is_some() {
                tokio::task::yield_now().await;
            }
        }
        Ok(true)
    }

    fn stat(
        &self,
        file: &Download,
        length: Option<u64>,
        chunk_bytes: Option<u32>,
    ) -> impl Future<Output = Result<FileInfo>> + use<> {
        let params = FileStatParams { path: file.remote.clone(), sha256: true, length, partial: false, chunk_bytes };
        self.client.call::<FsStat>(&params)
    }

    fn read(
        &self,
        file: &Download,
        offset: u64,
        length: u64,
    ) -> impl Future<Output = Result<(FilePart, Vec<u8>)>> + use<> {
        let binary = self.client.has(Feature::BulkTransfer);
        let params = FileReadParams { path: file.remote.clone(), offset, length: Some(length), version: None, binary };
        let reply = self.client.call_attached::<FsRead>(&params, &[]);
        async move {
            let (mut part, attachment) = reply.await?;
            let bytes = if binary { attachment.into() } else { files::decode(part.text.take(), part.base64.take())? };
            Ok((part, bytes))
        }
    }

    fn advance(&self, file: &Download, bytes: u64) {
        self.has_progressed.set(true);
        self.progress.borrow_mut().advance(&file.info.path, bytes);
    }
}

/// Makes a draft durable, and reads back what it holds. The disk works on another thread, while the link is served.
async fn store(draft: &Draft) -> std::io::Result<rmproxy_transfer::Digest> {
    let handle = draft.file().try_clone()?;
    let syncing = tokio::task::spawn_blocking(move || handle.sync_data());
    let digest = local::scan(draft.file(), u64::MAX, None).await;
    syncing.await?.and_then(|()| draft.flush(false)).and(digest)
}
