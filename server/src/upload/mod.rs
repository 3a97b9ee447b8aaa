//! `fs.write`, `fs.write_parts` and `fs.mkdir`, and the state that a connection's writes share with its syncs.

pub(crate) mod sync;

use crate::{
    daemon::Daemon,
    files::{self, Placed, Target, Writer, behind_link, resolve},
    project::{Mirror, Syncs},
    sys::{
        file_threads::{blocking_on, detached},
        process::Caller,
    },
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileInfo, FileWriteParams, WritePart, WritePartsParams, Written, decode},
    sync::{Replaced, SyncId, is_project_path},
};
use rmproxy_transfer::Copies;
use std::{
    fs::Metadata,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::sync::Mutex;

/// A connection's uploads. Its lock is fair, and so also keeps that connection's writes in order.
#[derive(Clone, Default)]
pub(crate) struct Writes(Arc<Mutex<Uploads>>);

#[derive(Default)]
struct Uploads {
    pub syncs: Syncs,
    pub writer: Writer,
    /// Those of the latest project that was written to without a sync.
    copies: Option<Copies>,
}

impl Writes {
    /// Runs `work` on a file thread when all earlier writes are done. `path` says what it touches.
    async fn in_turn<T: Send + 'static>(
        &self,
        path: impl FnOnce(&Uploads) -> Result<PathBuf>,
        work: impl FnOnce(&mut Uploads) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut turn = self.0.lock().await;
        // The thread takes the state and not the lock, so that one that hangs for good leaves the connection usable.
        let (path, mut uploads) = (path(&turn)?, std::mem::take(&mut *turn));
        let result;
        (result, *turn) = blocking_on(path, move || (work(&mut uploads), uploads)).await;
        result
    }
}

impl Drop for Uploads {
    /// Closing a file can hang.
    fn drop(&mut self) {
        if let Some(path) = self.writer.unfinished().map(Path::to_owned) {
            let writer = std::mem::take(&mut self.writer);
            detached(path, move || drop(writer));
        }
    }
}

/// Where the paths of a request start from.
enum Destination {
    Sync(SyncId),
    /// With the project whose files get copies.
    Anywhere(Option<Mirror>),
}

impl Uploads {
    /// The absolute form of a part's path.
    fn path(&self, sync: Option<SyncId>, path: &str) -> Result<PathBuf> {
        sync.map_or(Ok(path.into()), |id| Ok(self.syncs.root(id)?.join(path)))
    }

    fn write(
        &mut self,
        destination: &Destination,
        part: WritePart,
        bytes: &[u8],
        umask: u32,
    ) -> Result<Option<Placed>> {
        let mirror = match destination {
            Destination::Sync(id) => return self.syncs.write(*id, &mut self.writer, (part, bytes), umask),
            _ if part.folder => return files::make_folders(part.path.as_ref(), umask).map(|()| None),
            Destination::Anywhere(mirror) => mirror,
        };
        let path = if part.link.is_none() { behind_link(part.path.as_ref()) } else { part.path.clone().into() };
        let mut keep = |old: &Metadata, hash: &str| {
            let Some((mirror, inside)) = mirror.as_ref().and_then(|it| Some((it, it.relative(&path)?))) else {
                return Ok(());
            };
            let (inside, old) = (inside.to_string_lossy(), files::hash(&path, old)?);
            if old == hash || Some(&old) == part.dispensable.as_ref() || !is_project_path(&inside) {
                return Ok(());
            }
            self.copies.take_if(|copies| copies.root() != mirror.root);
            self.copies.get_or_insert_with(|| Copies::new(&mirror.root)).copy(&inside)
        };
        self.writer.write(Target { path: &path, umask, before_replacing: &mut keep }, &part, bytes)
    }

    fn end_request(&mut self, destination: &Destination) -> Result<()> {
        self.writer.end_request();
        if let Destination::Sync(id) = destination { self.syncs.save(*id) } else { Ok(()) }
    }
}

pub(crate) async fn write(
    daemon: Arc<Daemon>,
    caller: Caller,
    writes: Writes,
    params: FileWriteParams,
) -> Result<Written> {
    let FileWriteParams { path, text, base64, link, offset, more, sha256, mode, version, sync, modified } = params;
    let (absolute, bytes) = (resolve(&daemon, &caller.cwd, &path)?, decode(text, base64)?);
    let (path, length) = (if sync.is_some() { path } else { absolute.to_string_lossy().into() }, bytes.len() as u64);
    let part = WritePart { path, offset, length, more, sha256, mode, version, modified, link, ..WritePart::default() };
    let (destination, first) = (sync.map_or(Destination::Anywhere(None), Destination::Sync), part.path.clone());
    let work = move |uploads: &mut Uploads| {
        let path = uploads.path(sync, &part.path)?;
        let path = if sync.is_none() && part.link.is_none() { behind_link(&path) } else { path };
        let placed = uploads.write(&destination, part, &bytes, caller.umask);
        let placed = uploads.end_request(&destination).and(placed)?;
        let file = placed.map(|placed| files::describe(&path, path.to_string_lossy().into(), &placed.found));
        Ok(Written { next_offset: offset.saturating_add(length), file })
    };
    writes.in_turn(|uploads| uploads.path(sync, &first), work).await
}

pub(crate) async fn write_parts(
    daemon: Arc<Daemon>,
    caller: Caller,
    writes: Writes,
    WritePartsParams { mut parts, sync, project, discard }: WritePartsParams,
    attachment: impl AsRef<[u8]> + Send + 'static,
) -> Result<Replaced> {
    let attached = |part: &WritePart| if part.copy_from.is_some() { 0 } else { part.length };
    if parts.iter().map(attached).fold(0, u64::saturating_add) != attachment.as_ref().len() as u64 {
        return Err(ErrorKind::InvalidParams.error("parts: their lengths do not add up to that of the attachment"));
    }
    for part in parts.iter_mut().filter(|_| sync.is_none()) {
        part.path = resolve(&daemon, &caller.cwd, &part.path)?.to_string_lossy().into();
    }
    let mirror = project.map(|project| Mirror::of(&project, &daemon.places)).transpose()?;
    let destination = sync.map_or(Destination::Anywhere(mirror), Destination::Sync);
    let first = parts.first().map(|part| part.path.clone()).unwrap_or_default();
    let work = move |uploads: &mut Uploads| {
        let mut rest = attachment.as_ref();
        let written = parts.into_iter().try_for_each(|part| {
            let bytes = rest.split_off(..attached(&part) as usize).unwrap_or_default();
            uploads.write(&destination, part, bytes, caller.umask).map(drop)
        });
        if discard {
            uploads.writer.discard_drafts();
        }
        written.and(uploads.end_request(&destination))?;
        let copies = sync.map_or(uploads.copies.as_mut(), |id| uploads.syncs.copies(id));
        Ok(copies.map(Copies::report).unwrap_or_default())
    };
    writes.in_turn(|uploads| uploads.path(sync, &first), work).await
}

pub(crate) async fn mkdir(daemon: Arc<Daemon>, caller: Caller, writes: Writes, path: String) -> Result<FileInfo> {
    let path = resolve(&daemon, &caller.cwd, &path)?;
    let place = path.clone();
    let work = move |_: &mut Uploads| files::make_folders(&path, caller.umask).and_then(|()| files::stat(&path));
    writes.in_turn(|_| Ok(place), work).await
}
