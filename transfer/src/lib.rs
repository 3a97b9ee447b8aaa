//! What the daemon and a client both do with files in a transfer. Every function here blocks, and none knows the
//! connection. This crate is internal to the workspace.
#![doc(hidden)]

mod copies;
pub mod delta;
mod draft;
mod scan;
mod time_order;

pub use copies::Copies;
pub use draft::Draft;
pub use scan::{Digest, Scan};
pub use time_order::TimeOrder;

use rmproxy_protocol::{Error, ErrorKind};
use std::{
    fs::{self, File, Metadata},
    io,
    path::Path,
};

/// For `map_err`: "cannot `action` `path`", with the fix where the cause has one.
pub fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let error = ErrorKind::Storage.error(format!("cannot {action} {}: {cause}", path.display()));
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                error.hint("the disk or your quota is full: free some space there, then try again")
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                error.hint("check its owner and permissions")
            }
            _ => error,
        }
    }
}

/// What is at `path`, without following a link.
pub fn look(path: &Path) -> rmproxy_protocol::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some).map_err(cannot("read", path)),
    }
}

/// Closes a file that was written. NFS reports a full quota only now, and dropping a file ignores that.
pub fn close(file: File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(nix::unistd::close(file)?);
    #[cfg(not(unix))]
    file.sync_data()
}
