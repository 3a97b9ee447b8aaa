//! Errors and listings of files, in the daemon's terms.

use rmproxy_protocol::{Error, ErrorKind};
pub(crate) use rmproxy_transfer::cannot;
use std::{
    io,
    path::{Path, PathBuf},
};

/// Makes "it is not there" an answer instead of an error.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The names in a folder that are text. A missing folder has none.
pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = if_present(folder.read_dir())?.into_iter().flatten();
    entries
        .inspect(|_| crate::sys::file_threads::note_progress())
        .filter_map(|entry| entry.map(|entry| entry.file_name().into_string().ok()).transpose())
        .collect()
}

/// For a folder that hangs.
pub(crate) fn no_answer(folder: &Path) -> Error {
    let message = format!("{} does not answer", folder.display());
    ErrorKind::Storage.error(message).hint("its file server may be down: tell the site if it lasts; jobs go on")
}

/// Whether the same call may well succeed a moment later: a network file system has lost a handle or its server,
/// the file has shrunk under a read, or the process is short of something.
pub(crate) fn may_pass(error: &io::Error) -> bool {
    use libc::*;
    let codes = [ESTALE, EIO, EINTR, EAGAIN, EBUSY, ETIMEDOUT, ENOTCONN, ESHUTDOWN, EHOSTDOWN, EMFILE, ENFILE, ENOMEM];
    error.kind() == io::ErrorKind::UnexpectedEof || error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// `path` with `~` expanded, and starting at `from` if it is relative.
pub(crate) fn absolute(path: &str, from: &str, home: &Path) -> PathBuf {
    let path = Path::new(path).strip_prefix("~").map_or_else(|_| Path::new(from).join(path), |rest| home.join(rest));
    path.components().collect()
}
