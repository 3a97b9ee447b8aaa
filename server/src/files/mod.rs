//! Reads and writes users' files for clients. Outside `methods`, every function here blocks.

mod listing;
pub(crate) mod methods;
mod reading;
mod writing;

pub(crate) use methods::{behind_link, resolve};
pub(crate) use reading::hash;
pub(crate) use writing::{Placed, Target, Writer, make_folders};

use crate::sys::files::cannot;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    files::{FileInfo, FileKind},
};
use std::{
    fs::{self, File, Metadata},
    hash::{Hash, Hasher},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
};

/// Without the device, whose number differs between login nodes.
pub(crate) fn version(found: &Metadata) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    (found.ino(), found.len(), found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()).hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn version_text(found: &Metadata) -> String {
    format!("{:x}", version(found))
}

/// `shown` is the path that the client is told.
pub(crate) fn describe(path: &Path, shown: String, found: &Metadata) -> FileInfo {
    let kind = match found.file_type() {
        kind if kind.is_file() => FileKind::File,
        kind if kind.is_dir() => FileKind::Folder,
        kind if kind.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    };
    let link = found.is_symlink().then(|| fs::read_link(path).ok()?.into_os_string().into_string().ok());
    FileInfo {
        path: shown,
        kind,
        size: found.len(),
        modified_at: found.modified().ok().and_then(|time| time.try_into().ok()),
        mode: found.mode() & 0o777,
        version: version_text(found),
        link: link.flatten(),
        real_path: None,
        sha256: None,
        chunks: None,
    }
}

/// Like `cannot`, but a client can tell that the file is not there.
pub(crate) fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| match cause.kind() {
        io::ErrorKind::NotFound => ErrorKind::NotFound
            .error(format!("{} does not exist", path.display()))
            .hint("check the path: it is one on the cluster"),
        _ => cannot(action, path)(cause),
    }
}

pub(crate) fn changed(path: &Path) -> Error {
    ErrorKind::FileChanged.error(format!("{} changed on the cluster meanwhile", path.display())).hint("try again")
}

fn open(path: &Path) -> io::Result<(File, Metadata)> {
    // Without NONBLOCK, a named pipe would hang the thread.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    match file.metadata()? {
        found if found.is_file() => Ok((file, found)),
        found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// Follows a link.
pub(crate) fn stat(path: &Path) -> Result<FileInfo> {
    let found = fs::metadata(path).map_err(failed("read", path))?;
    let real = found.is_dir().then(|| path.canonicalize().ok()).flatten().filter(|real| real != path);
    let real_path = real.map(|real| real.to_string_lossy().into());
    Ok(FileInfo { real_path, ..describe(path, path.to_string_lossy().into(), &found) })
}
