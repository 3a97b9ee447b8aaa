//! Writes a file beside its place, and renames it when it is whole.

use super::{changed, version_text};
use crate::files::{cannot, if_present};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{self, FileWriteParams},
    hashing::{self, PARTIAL_PREFIX},
};
use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Seek, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

pub(crate) struct Target<'a> {
    pub path: &'a Path,
    pub umask: u32,
}

/// A file that is now in its place.
pub(crate) struct Placed {
    pub found: Metadata,
    pub hash: String,
}

pub(crate) fn partial_path(path: &Path) -> PathBuf {
    path.with_file_name(hashing::partial_name(path.file_name().unwrap_or_default().as_bytes()))
}

/// With the client's umask: the daemon's own would make them private.
pub(crate) fn make_folders(folder: &Path, umask: u32) -> Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.is_dir()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        let made = fs::create_dir_all(folder).and_then(|()| fs::metadata(folder)).and_then(|made| {
            fs::set_permissions(folder, Permissions::from_mode(made.mode() & libc::S_ISGID | 0o777 & !umask))
        });
        made.map_err(cannot("create the folder", folder))
    })
}

/// Stores one part, and returns the next offset.
pub(crate) fn write(target: &Target, mut params: FileWriteParams) -> Result<(u64, Option<Placed>)> {
    let path = target.path;
    let bytes = files::decode(params.text.take(), params.base64.take())?;
    let is_in_parts = params.more || params.offset > 0;
    let refusal = match &params {
        FileWriteParams { link: Some(_), .. } if is_in_parts || !bytes.is_empty() => "a `link` has no content",
        FileWriteParams { more: false, sha256: None, .. } if is_in_parts => "the last part needs the file's `sha256`",
        FileWriteParams { mode: Some(0o1000..), .. } => "mode: give a number up to 511, which is octal 777",
        _ => "",
    };
    if !refusal.is_empty() {
        return Err(ErrorKind::InvalidParams.error(refusal));
    }
    if params.offset == 0 {
        replaced(path)?;
        make_folders(path.parent().unwrap_or(path), target.umask)?;
    }
    // Only what can be resumed needs a name that can be found again.
    let unique = || path.with_file_name(format!("{PARTIAL_PREFIX}{:016x}", fastrand::u64(..)));
    let draft = if is_in_parts { partial_path(path) } else { unique() };
    let next_offset = params.offset.saturating_add(bytes.len() as u64);
    if params.more {
        return append(&draft, path, params.offset, &bytes).map(|_| (next_offset, None));
    }
    let hash = match &params.link {
        Some(link) => symlink(link, &draft).map(|()| hashing::of_link(link)).map_err(cannot("write", path)),
        None if is_in_parts => {
            let mut file = append(&draft, path, params.offset, &bytes)?;
            // One flush for a large file costs little; one for each of many small files would.
            let flushed = file.sync_data().and_then(|()| file.rewind());
            flushed.and_then(|()| hashing::of_reader(file)).map_err(cannot("write", path))
        }
        None => append(&draft, path, 0, &bytes).map(|_| hashing::of_bytes(&bytes)),
    };
    let placed = hash.and_then(|hash| place(&draft, target, &params, hash));
    Ok((next_offset, Some(placed.inspect_err(|_| _ = fs::remove_file(&draft))?)))
}

/// What is at `path` now, unless a file must not take its place.
fn replaced(path: &Path) -> Result<Option<Metadata>> {
    match if_present(fs::symlink_metadata(path)).map_err(cannot("write", path))? {
        Some(old) if old.is_dir() => Err(cannot("write", path)(io::ErrorKind::IsADirectory.into())),
        Some(old) if !old.is_file() && !old.is_symlink() => {
            Err(cannot("write", path)(io::Error::other("it is not a regular file")))
        }
        old => Ok(old),
    }
}

fn append(draft: &Path, path: &Path, offset: u64, bytes: &[u8]) -> Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create_new(offset == 0).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let opened = match options.open(draft) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs::remove_file(draft).and_then(|()| options.open(draft))
        }
        opened => opened,
    };
    let file = if_present(opened).map_err(cannot("write", path))?;
    let stored = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |found| found.len());
    let Some(mut file) = file.filter(|_| stored == offset) else {
        let message = format!("{stored} bytes of {} have arrived, so no part can start at {offset}", path.display());
        return Err(ErrorKind::FileChanged.error(message).hint("send it again"));
    };
    file.write_all(bytes).map_err(cannot("write", path))?;
    Ok(file)
}

fn place(draft: &Path, &Target { path, umask }: &Target, params: &FileWriteParams, hash: String) -> Result<Placed> {
    if params.sha256.as_ref().is_some_and(|stated| !stated.eq_ignore_ascii_case(&hash)) {
        let message = format!("what arrived for {} does not have its `sha256`, and was dropped", path.display());
        return Err(ErrorKind::FileChanged.error(message).hint("send it again"));
    }
    let old = replaced(path)?;
    if params.version.as_ref().is_some_and(|wanted| *wanted != old.as_ref().map(version_text).unwrap_or_default()) {
        // Another client may have just written the very same.
        let is_same = |old: &Metadata| super::hash(path, old).is_ok_and(|there| there == hash);
        if !old.as_ref().is_some_and(is_same) {
            return Err(changed(path));
        }
    }
    let kept = old.filter(Metadata::is_file).map(|old| old.mode() & 0o777);
    let mode = params.mode.map(|mode| mode & !umask).or(kept).unwrap_or(0o666 & !umask);
    let permitted =
        if params.link.is_none() { fs::set_permissions(draft, Permissions::from_mode(mode)) } else { Ok(()) };
    let found = permitted.and_then(|()| fs::rename(draft, path)).and_then(|()| fs::symlink_metadata(path));
    Ok(Placed { found: found.map_err(cannot("write", path))?, hash })
}
