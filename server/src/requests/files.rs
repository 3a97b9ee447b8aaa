//! The `fs.*` methods that answer at once.

use super::drafting::absolute;
use crate::{
    cluster::Caller,
    daemon::Daemon,
    file_threads::blocking_on,
    project::Syncs,
    transfer::{self, Target},
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileInfo, FileList, FileListParams, FilePart, FileReadParams, FileStatParams, FileWriteParams, Written},
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::sync::Mutex;

/// A connection's syncs. Its lock is fair, and so also keeps that connection's writes in order.
pub(crate) type Writes = Arc<Mutex<Syncs>>;

pub(super) fn resolve(daemon: &Daemon, from: &str, path: &str) -> Result<PathBuf> {
    if path.is_empty() || path.contains('\0') {
        return Err(ErrorKind::InvalidParams.error("path: it is empty, or holds a NUL character"));
    }
    Ok(absolute(path, from, &daemon.places.home))
}

/// Writing to a link means writing to its file.
fn behind_link(path: &Path) -> PathBuf {
    path.is_symlink().then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.into())
}

pub(crate) async fn list(daemon: Arc<Daemon>, caller: Caller, params: FileListParams) -> Result<FileList> {
    let path = resolve(&daemon, &caller.cwd, &params.path)?;
    blocking_on(path.clone(), move || transfer::list(&path, &params)).await
}

pub(crate) async fn stat(daemon: Arc<Daemon>, caller: Caller, params: FileStatParams) -> Result<FileInfo> {
    let path = resolve(&daemon, &caller.cwd, &params.path)?;
    blocking_on(path.clone(), move || {
        let path = if params.partial { transfer::partial_path(&behind_link(&path)) } else { path };
        transfer::stat(&path, params.sha256.then(|| params.length.unwrap_or(u64::MAX)))
    })
    .await
}

pub(crate) async fn read(daemon: Arc<Daemon>, caller: Caller, params: FileReadParams) -> Result<FilePart> {
    let path = resolve(&daemon, &caller.cwd, &params.path)?;
    blocking_on(path.clone(), move || transfer::read(&path, &params)).await
}

pub(crate) async fn write(
    daemon: Arc<Daemon>,
    caller: Caller,
    turn: Writes,
    params: FileWriteParams,
) -> Result<Written> {
    let (path, umask) = (resolve(&daemon, &caller.cwd, &params.path)?, caller.umask);
    let mut syncs = turn.lock_owned().await;
    blocking_on(path.clone(), move || {
        if let Some(sync) = params.sync {
            return syncs.write(sync, params, umask);
        }
        let path = if params.link.is_none() { behind_link(&path) } else { path };
        let (next_offset, placed) = transfer::write(&Target { path: &path, umask }, params)?;
        let file = placed.map(|placed| transfer::describe(&path, path.to_string_lossy().into(), &placed.found));
        Ok(Written { next_offset, file })
    })
    .await
}

pub(crate) async fn mkdir(daemon: Arc<Daemon>, caller: Caller, turn: Writes, path: String) -> Result<FileInfo> {
    let path = resolve(&daemon, &caller.cwd, &path)?;
    let _turn = turn.lock().await;
    blocking_on(path.clone(), move || {
        transfer::make_folders(&path, caller.umask).and_then(|()| transfer::stat(&path, None))
    })
    .await
}
