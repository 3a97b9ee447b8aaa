//! From this machine to the cluster.

use super::{
    Arrived, COPIED_PART_BYTES, PART_BYTES,
    batches::{Batches, Destination, Uploaded},
    can_skip,
    local::{self, Stamp, cannot},
};
use crate::{connection::Client, link::Link};
use futures_util::future::LocalBoxFuture;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    files::{FileInfo, FileStatParams, WritePart},
    hashing::{self, Hasher},
    messages::Feature,
    methods::FsStat,
};
use rmproxy_transfer::{Digest, delta};
use std::{
    collections::VecDeque,
    fs::{File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

/// The cluster is asked about so many large files before their turn, so that no file waits for a round trip.
const ASKED_AHEAD: usize = 64;

pub(crate) struct Upload {
    pub source: Source,
    /// In a sync, relative to its root.
    pub remote: String,
    pub size: u64,
    /// Its mtime.
    pub modified: i64,
    /// The hash of a file there that needs no copy.
    pub dispensable: Option<String>,
}

impl Upload {
    /// The order in which uploads keep the order of their times.
    pub(crate) fn oldest_first(&self, other: &Self) -> std::cmp::Ordering {
        (self.modified, &self.remote).cmp(&(other.modified, &other.remote))
    }
}

pub(crate) enum Source {
    File(PathBuf),
    /// A symbolic link to this.
    Link(String),
    EmptyFolder,
}

/// What the cluster already has of a large file.
struct Asked {
    /// What an earlier attempt stored.
    partial: LocalBoxFuture<'static, Result<FileInfo>>,
    old: LocalBoxFuture<'static, Result<FileInfo>>,
    chunk_bytes: Option<u32>,
}

/// Sends the files that `done` lacks, and stops at the first failure. With `reuse`, it sends only the bytes that the
/// cluster lacks. `all_sent` is called before the last replies are awaited.
pub(crate) async fn upload(
    link: &Link,
    files: &[Upload],
    destination: Destination<'_>,
    reuse: bool,
    done: &mut Uploaded,
    all_sent: impl FnOnce(),
) -> Result<()> {
    let files = &files[done.files.len()..];
    let batches = Batches::new(link, destination, files.iter().map(|file| file.size).sum(), done);
    let mut sender = Sender { client: link.client(), destination, batches };
    let sending = async {
        sender.send_all(files, reuse).await?;
        all_sent();
        while sender.batches.take_reply().await? {}
        Ok(())
    };
    let outcome = sending.await;
    if outcome.is_err() {
        sender.batches.give_up().await;
    }
    outcome
}

struct Sender<'a> {
    client: &'a Client,
    destination: Destination<'a>,
    batches: Batches<'a>,
}

impl Sender<'_> {
    async fn send_all(&mut self, files: &[Upload], reuse: bool) -> Result<()> {
        let is_large = |file: &Upload| reuse && file.size > PART_BYTES;
        let (mut unasked, mut asked) = (files.iter().filter(|file| is_large(file)), VecDeque::new());
        for file in files {
            asked.extend(unasked.by_ref().take(ASKED_AHEAD - asked.len()).map(|file| self.ask(file)));
            let part = WritePart { path: file.remote.clone(), ..WritePart::default() };
            let arrived = match &file.source {
                Source::File(path) => {
                    self.send(file, path, is_large(file).then(|| asked.pop_front()).flatten()).await?
                }
                Source::Link(target) => {
                    self.batches.add(WritePart { link: Some(target.clone()), ..part }, &[]).await?;
                    Some(Arrived { size: 0, sha256: hashing::of_link(target), is_unchanged: false })
                }
                Source::EmptyFolder => {
                    self.batches.add(WritePart { folder: true, ..part }, &[]).await.map(|()| None)?
                }
            };
            self.batches.end(arrived);
        }
        self.batches.send().await
    }

    fn ask(&self, file: &Upload) -> Asked {
        let path = match self.destination {
            Destination::Sync(plan) => format!("{}/{}", plan.root, file.remote),
            Destination::Anywhere(_) => file.remote.clone(),
        };
        let chunk_bytes = delta::chunk_bytes(file.size).filter(|_| self.client.has(Feature::BulkTransfer));
        let params = FileStatParams { path, sha256: true, ..FileStatParams::default() };
        Asked {
            partial: Box::pin(self.client.call::<FsStat>(&FileStatParams { partial: true, ..params.clone() })),
            old: Box::pin(self.client.call::<FsStat>(&FileStatParams { chunk_bytes, ..params })),
            chunk_bytes,
        }
    }

    /// Sends the file as long as it is now.
    async fn send(&mut self, upload: &Upload, path: &Path, asked: Option<Asked>) -> Result<Option<Arrived>> {
        let is_sync = matches!(self.destination, Destination::Sync(_));
        let file = match File::open(path) {
            // Such as an editor's temporary file.
            Err(_) if is_sync && local::look(path)?.is_none() => return Ok(None),
            opened => opened.map_err(cannot("read", path))?,
        };
        let source = OpenFile { before: file.metadata().map_err(cannot("read", path))?, file, path };
        let (size, mut start, mut basis) = (source.before.len(), (0, Hasher::default()), None);
        if let Some(Asked { partial, old, chunk_bytes }) = asked {
            basis = source.compare(old, chunk_bytes).await?;
            if let Some((old, new)) = &basis
                && (!is_sync && old.sha256 == Some(new.hasher.hex()) && can_skip(&source.before, old))
            {
                self.batches.progress.skip(size);
                if self.client.has(Feature::BulkTransfer) {
                    let (path, version) = (upload.remote.clone(), Some(old.version.clone()));
                    let touch =
                        WritePart { path, touch: true, version, modified: Some(upload.modified), ..Default::default() };
                    self.batches.add(touch, &[]).await?;
                }
                return Ok(Some(Arrived { size, sha256: new.hasher.hex(), is_unchanged: true }));
            }
            start = source.stored_start(partial.await).await?.unwrap_or(start);
            self.batches.progress.resume(&upload.remote, start.0);
        }
        let (start, mut hasher) = start;
        let (old, new) = basis.as_ref().map_or((None, &[][..]), |(old, new)| (old.chunks.as_deref(), &new.chunks));
        let spans = delta::spans(&delta::decode(old.unwrap_or_default()), new, start, size);
        let (mut part, mut bytes) =
            (WritePart { path: upload.remote.clone(), offset: start, ..Default::default() }, vec![]);
        // Each part waits for the next, since the last one says more.
        for (index, span) in spans.into_iter().flat_map(|span| span.pieces(PART_BYTES, COPIED_PART_BYTES)).enumerate() {
            if index > 0 {
                self.batches.add(WritePart { more: true, ..part.clone() }, &bytes).await?;
            }
            (part.offset, part.length, part.copy_from) = (span.offset, span.length, span.copy_from);
            bytes = if span.copy_from.is_some() { Vec::new() } else { source.read(span)? };
            hasher.add(&bytes);
        }
        let sha256 = basis.map_or(hasher, |(_, new)| new.hasher).hex();
        source.check_start(&sha256).await?;
        let (mode, modified) = (local::mode(&source.before), Some(upload.modified));
        let last =
            WritePart { sha256: Some(sha256.clone()), mode, modified, dispensable: upload.dispensable.clone(), ..part };
        self.batches.add(last, &bytes).await?;
        Ok(Some(Arrived { size, sha256, is_unchanged: false }))
    }
}

struct OpenFile<'a> {
    file: File,
    path: &'a Path,
    /// As of its opening.
    before: Metadata,
}

impl OpenFile<'_> {
    async fn scan(&self, length: u64, chunk_bytes: Option<u32>) -> Result<Digest> {
        let digest = local::scan(&self.file, length, chunk_bytes).await.map_err(cannot("read", self.path))?;
        if digest.size == length { Ok(digest) } else { Err(self.changed()) }
    }

    /// The cluster's old file, if there is one, and the digest of this one. Both ends read at the same time.
    async fn compare(
        &self,
        mut old: impl Future<Output = Result<FileInfo>> + Unpin,
        chunk_bytes: Option<u32>,
    ) -> Result<Option<(FileInfo, Digest)>> {
        let mut scan = std::pin::pin!(self.scan(self.before.len(), chunk_bytes));
        tokio::select! {
            biased;
            old = &mut old => match if_answered(old)? {
                Some(old) => Ok(Some((old, scan.await?))),
                None => Ok(None),
            },
            new = &mut scan => Ok(if_answered(old.await)?.zip(Some(new?))),
        }
    }

    /// The length and hash of what an earlier attempt stored, if this file starts with it.
    async fn stored_start(&self, stored: Result<FileInfo>) -> Result<Option<(u64, Hasher)>> {
        let Some(stored) = if_answered(stored)?.filter(|stored| stored.size <= self.before.len()) else {
            return Ok(None);
        };
        let hasher = self.scan(stored.size, None).await?.hasher;
        Ok((Some(hasher.hex()) == stored.sha256).then_some((stored.size, hasher)))
    }

    fn read(&self, span: delta::Span) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, vec![0; span.length as usize]);
        match file.seek(SeekFrom::Start(span.offset)).and_then(|_| file.read_exact(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(self.changed()),
            read => read.map(|()| bytes).map_err(cannot("read", self.path)),
        }
    }

    /// Fails unless the file still starts with what was read of it. It may have grown.
    async fn check_start(&self, sha256: &str) -> Result<()> {
        let is_untouched = Stamp::of(self.file.metadata().ok().as_ref()) == Stamp::of(Some(&self.before));
        if is_untouched || self.scan(self.before.len(), None).await?.hasher.hex() == sha256 {
            return Ok(());
        }
        Err(self.changed())
    }

    fn changed(&self) -> Error {
        let message = format!("{} was rewritten while it was being sent", self.path.display());
        ErrorKind::FileChanged.error(message).hint("try again when it is complete")
    }
}

/// Any failure but the connection's only means that there is nothing to reuse.
fn if_answered(reply: Result<FileInfo>) -> Result<Option<FileInfo>> {
    match reply {
        Err(error) if error.kind == ErrorKind::Connection => Err(error),
        reply => Ok(reply.ok()),
    }
}
