//! The `fs.*` methods that read.

use super::{
    listing,
    reading::{self, Stat},
};
use crate::{
    daemon::Daemon,
    sys::{file_threads::blocking_on, files::absolute, process::Caller},
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{self, FileInfo, FileList, FileListParams, FilePart, FileReadParams, FileStatParams},
};
use rmproxy_transfer::Draft;
use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) fn resolve(daemon: &Daemon, from: &str, path: &str) -> Result<PathBuf> {
    if path.is_empty() || path.contains('\0') {
        return Err(ErrorKind::InvalidParams.error("path: it is empty, or holds a NUL character"));
    }
    Ok(absolute(path, from, &daemon.places.home))
}

/// Writing to a link means writing to its file.
pub(crate) fn behind_link(path: &Path) -> PathBuf {
    path.is_symlink().then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.into())
}

pub(crate) async fn list(daemon: Arc<Daemon>, caller: Caller, params: FileListParams) -> Result<FileList> {
    let path = resolve(&daemon, &caller.cwd, &params.path)?;
    blocking_on(path.clone(), move || listing::list(&path, &params)).await
}

pub(crate) async fn stat(daemon: Arc<Daemon>, caller: Caller, params: FileStatParams) -> Result<FileInfo> {
    let path = resolve(&daemon, &caller.cwd, &params.path)?;
    let named = path.clone();
    let first_step = move || {
        let path = if params.partial { Draft::resumable_path(&behind_link(&named)) } else { named };
        if params.sha256 { Stat::begin(&path, &params)?.step() } else { super::stat(&path).map(ControlFlow::Break) }
    };
    let mut progress = blocking_on(&path, first_step).await?;
    // Each step queues again, so that any number of huge hashes leaves threads to others.
    loop {
        match progress {
            ControlFlow::Continue(stat) => progress = blocking_on(&path, move || stat.step()).await?,
            ControlFlow::Break(info) => return Ok(info),
        }
    }
}

/// The part, and its attachment.
pub(crate) async fn read(daemon: Arc<Daemon>, caller: Caller, params: FileReadParams) -> Result<(FilePart, Vec<u8>)> {
    let path = resolve(&daemon, &caller.cwd, &params.path)?;
    blocking_on(path.clone(), move || {
        let (part, bytes) = reading::read(&path, &params)?;
        if params.binary {
            return Ok((part, bytes));
        }
        let (text, base64) = files::encode(bytes);
        Ok((FilePart { text, base64, ..part }, Vec::new()))
    })
    .await
}
