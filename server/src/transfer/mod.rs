//! Reads and writes users' files for clients. Every function here blocks.

mod listing;
mod writing;

pub(crate) use listing::list;
pub(crate) use writing::{Target, make_folders, partial_path, write};

use crate::files::cannot;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    files::{self, FileInfo, FileKind, FilePart, FileReadParams, MAX_READ_BYTES},
    hashing,
};
use std::{
    fs::{self, File, Metadata},
    hash::{Hash, Hasher},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
};

/// Without the device, whose number differs between login nodes.
pub(crate) fn version(found: &Metadata) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    (found.ino(), found.len(), found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()).hash(&mut hasher);
    hasher.finish()
}

fn version_text(found: &Metadata) -> String {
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
        sha256: None,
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

/// With `hashed`, the hash of that many bytes at most.
pub(crate) fn stat(path: &Path, hashed: Option<u64>) -> Result<FileInfo> {
    let shown = path.to_string_lossy().into();
    let Some(length) = hashed else {
        return Ok(describe(path, shown, &fs::metadata(path).map_err(failed("read", path))?));
    };
    let (file, found) = open(path).map_err(failed("read", path))?;
    let sha256 = hashing::of_reader(file.take(length.min(found.len()))).map_err(cannot("read", path))?;
    Ok(FileInfo { sha256: Some(sha256), ..describe(path, shown, &found) })
}

/// Of a file, or of a link itself.
pub(crate) fn hash(path: &Path, found: &Metadata) -> Result<String> {
    let hashed = match found.is_symlink() {
        true => fs::read_link(path).map(|target| hashing::of_link(&target.to_string_lossy())),
        false => open(path).and_then(|(file, _)| hashing::of_reader(file)),
    };
    hashed.map_err(cannot("read", path))
}

pub(crate) fn read(path: &Path, params: &FileReadParams) -> Result<FilePart> {
    let (mut file, found) = open(path).map_err(failed("read", path))?;
    let (offset, size) = (params.offset, found.len());
    let length = params.length.unwrap_or(MAX_READ_BYTES).min(MAX_READ_BYTES).min(size.saturating_sub(offset));
    let mut bytes = Vec::with_capacity(length as usize);
    let reading =
        file.seek(SeekFrom::Start(offset.min(size))).and_then(|_| (&file).take(length).read_to_end(&mut bytes));
    let after = reading.and_then(|_| file.metadata()).map_err(cannot("read", path))?;
    if params.version.as_ref().is_some_and(|wanted| *wanted != version_text(&after)) {
        return Err(changed(path));
    }
    let next_offset = offset + bytes.len() as u64;
    let (text, base64) = files::encode(bytes);
    Ok(FilePart { offset, next_offset, size, version: version_text(&found), text, base64 })
}
