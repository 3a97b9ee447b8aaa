//! Writes a file beside its place, and renames it when its bytes are known to be right.

use super::{changed, open, version_text};
use crate::{
    limits,
    sys::{
        file_threads::checkpoint,
        files::{cannot, if_present},
    },
};
use rmproxy_protocol::{Error, ErrorKind, Result, files::WritePart, hashing};
use rmproxy_transfer::{Draft, Scan, TimeOrder};
use std::{
    collections::VecDeque,
    fs::{self, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

/// Until it is whole, a file is nobody else's business.
const DRAFT_MODE: u32 = 0o600;

pub(crate) struct Target<'a> {
    pub path: &'a Path,
    pub umask: u32,
    /// Called with the old file and the new hash, just before the old file goes.
    pub before_replacing: &'a mut dyn FnMut(&Metadata, &str) -> Result<()>,
}

/// A file that is now in its place.
pub(crate) struct Placed {
    pub found: Metadata,
    pub hash: String,
}

/// The files that one connection is writing.
#[derive(Default)]
pub(crate) struct Writer {
    /// Each with its target, the one that was written longest ago first.
    drafts: VecDeque<(PathBuf, Draft)>,
    pub times: TimeOrder,
    /// It was there for the last file of this request.
    last_folder: PathBuf,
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

impl Writer {
    /// Stores one part. `bytes` are its own, unless it copies them.
    pub(crate) fn write(&mut self, target: Target, part: &WritePart, bytes: &[u8]) -> Result<Option<Placed>> {
        let (path, is_in_parts) = (target.path, part.more || part.offset > 0 || part.copy_from.is_some());
        let refusal = match part {
            WritePart { link: Some(_), .. } if is_in_parts || !bytes.is_empty() => "a `link` has no content",
            WritePart { more: false, sha256: None, .. } if is_in_parts => "the last part needs the file's `sha256`",
            WritePart { mode: Some(0o1000..), .. } => "mode: give a number up to 511, which is octal 777",
            _ if part.length > limits::COPIED_PART_BYTES => "length: the part is too long",
            _ => "",
        };
        if !refusal.is_empty() {
            return Err(ErrorKind::InvalidParams.error(refusal));
        }
        if part.touch {
            let found = super::stat(path)?;
            if part.version.as_ref().is_some_and(|wanted| *wanted != found.version) {
                return Err(changed(path));
            }
            self.times.touch(path, part.modified.unwrap_or(i64::MAX));
            return Ok(None);
        }
        // A small file is found to have no place soon enough, and most often follows another in the same folder.
        let folder = path.parent().unwrap_or(path);
        let is_folder_known = !is_in_parts && self.last_folder.as_os_str() == folder.as_os_str();
        if part.offset == 0 && !is_folder_known && replaced(path)?.is_none() {
            make_folders(folder, target.umask)?;
            self.last_folder = folder.into();
        }
        if let Some(link) = &part.link {
            return write_link(target, part, link).map(Some);
        }
        let mut draft = self.draft(path, part, is_in_parts)?;
        let outcome = add(&mut draft, path, part, bytes).and_then(|()| match part.more {
            true => Ok(None),
            false => check(&draft, path, part, (!is_in_parts).then_some(bytes)).map(Some),
        });
        match outcome {
            Ok(Some(hash)) => self.place(draft, target, part, hash).map(Some),
            Ok(None) => {
                self.drafts.push_back((path.into(), draft));
                self.drafts.drain(..self.drafts.len().saturating_sub(limits::OPEN_DRAFTS));
                Ok(None)
            }
            Err(error) => {
                // What a client that left has sent can be resumed. After a full disk it would only keep the space.
                if checkpoint().is_ok() {
                    draft.discard();
                }
                Err(error)
            }
        }
    }

    /// Forgets what may have changed by the next request.
    pub(crate) fn end_request(&mut self) {
        self.last_folder.clear();
    }

    /// One of the files that are unfinished.
    pub(crate) fn unfinished(&self) -> Option<&Path> {
        self.drafts.front().map(|(path, _)| path.as_path())
    }

    pub(crate) fn discard_drafts(&mut self) {
        self.drafts.drain(..).for_each(|(_, draft)| draft.discard());
    }

    /// The draft that ends where `part` starts.
    fn draft(&mut self, path: &Path, part: &WritePart, is_in_parts: bool) -> Result<Draft> {
        let own = self.drafts.iter().position(|(target, _)| target == path);
        if let Some(stored) = own.map(|at| self.drafts[at].1.length()).filter(|it| ![0, *it].contains(&part.offset)) {
            return Err(gap(path, stored, part.offset));
        }
        let own = own.and_then(|at| self.drafts.remove(at)).map(|(_, draft)| draft);
        if part.offset == 0 {
            own.into_iter().for_each(Draft::discard);
            let create = if is_in_parts { Draft::resumable } else { Draft::brief };
            return create(path, DRAFT_MODE).map_err(cannot("write", path));
        }
        match own.or_else(|| Draft::resume(path)) {
            Some(draft) if draft.length() == part.offset => Ok(draft),
            Some(draft) => Err(gap(path, draft.length(), part.offset)),
            None => branch_off(path, part.offset),
        }
    }

    fn place(&mut self, draft: Draft, mut target: Target, part: &WritePart, hash: String) -> Result<Placed> {
        let (path, umask) = (target.path, target.umask);
        let prepared = replaced(path).and_then(|old| {
            let kept = old.as_ref().filter(|old| old.is_file()).map(|old| old.mode() & 0o777);
            let mode = part.mode.map(|mode| mode & !umask).or(kept).unwrap_or(0o666 & !umask);
            draft.file().set_permissions(Permissions::from_mode(mode)).map_err(cannot("write", path))?;
            Ok(make_way(&mut target, part, old, &hash)?.filter(|same| same.mode() & 0o777 == mode))
        });
        if let Some(same) = prepared.transpose() {
            draft.discard();
            return Ok(Placed { found: same?, hash });
        }
        draft.place().map_err(cannot("write", path))?;
        let look = || fs::symlink_metadata(path).map_err(cannot("write", path));
        let found = look()?;
        let was_moved = part.modified.is_some_and(|modified| self.times.stamp_found(path, &found, modified));
        Ok(Placed { found: if was_moved { look()? } else { found }, hash })
    }
}

fn gap(path: &Path, stored: u64, offset: u64) -> Error {
    let message = format!("{stored} bytes of {} have arrived, so no part can start at {offset}", path.display());
    ErrorKind::FileChanged.error(message).hint("send it again")
}

/// Copies the start of a draft that has a writer, such as a connection whose end the host has yet to notice.
fn branch_off(path: &Path, length: u64) -> Result<Draft> {
    let stored = Draft::resumable_path(path);
    let Some((source, found)) = open(&stored).ok().filter(|_| !stored.is_symlink()) else {
        return Err(gap(path, 0, length));
    };
    let mut draft = Draft::private(path, DRAFT_MODE).map_err(cannot("write", path))?;
    while draft.length() < length {
        let step = (length - draft.length()).min(limits::COPIED_PART_BYTES);
        let copied = checkpoint().and_then(|()| draft.copy(&source, draft.length(), step));
        if !copied.map_err(cannot("write", path))? {
            return Err(gap(path, found.len(), length));
        }
    }
    Ok(draft)
}

fn add(draft: &mut Draft, path: &Path, part: &WritePart, bytes: &[u8]) -> Result<()> {
    let Some(offset) = part.copy_from else { return draft.write(bytes).map_err(cannot("write", path)) };
    let (old, _) = if_present(open(path)).map_err(cannot("read", path))?.ok_or_else(|| changed(path))?;
    draft.copy(&old, offset, part.length).map_err(cannot("write", path))?.then_some(()).ok_or_else(|| changed(path))
}

/// The hash of a draft that is stored as the client says. `whole` has the bytes of one that came in one part.
fn check(draft: &Draft, path: &Path, part: &WritePart, whole: Option<&[u8]>) -> Result<String> {
    // One sync for a large file costs little; one for each of many small files would.
    draft.flush(whole.is_none()).map_err(cannot("write", path))?;
    let reread =
        || Scan::new(draft.file().try_clone()?, u64::MAX, None).finish(checkpoint).map(|digest| digest.hasher.hex());
    let hash = whole.map_or_else(reread, |bytes| Ok(hashing::of_bytes(bytes))).map_err(cannot("write", path))?;
    refuse_other_hash(path, part, &hash).map(|()| hash)
}

fn refuse_other_hash(path: &Path, part: &WritePart, hash: &str) -> Result<()> {
    if part.sha256.as_ref().is_none_or(|stated| stated.eq_ignore_ascii_case(hash)) {
        return Ok(());
    }
    let message = format!("what arrived for {} does not have its `sha256`, and was dropped", path.display());
    Err(ErrorKind::FileChanged.error(message).hint("send it again"))
}

fn write_link(mut target: Target, part: &WritePart, link: &str) -> Result<Placed> {
    let (path, hash) = (target.path, hashing::of_link(link));
    refuse_other_hash(path, part, &hash)?;
    make_way(&mut target, part, replaced(path)?, &hash)?;
    let draft = Draft::private_path(path);
    let placed =
        symlink(link, &draft).and_then(|()| fs::rename(&draft, path)).and_then(|()| fs::symlink_metadata(path));
    Ok(Placed { found: placed.inspect_err(|_| _ = fs::remove_file(&draft)).map_err(cannot("write", path))?, hash })
}

/// Fails unless `old` may be replaced now. Gives it back if another client has just written the very same.
fn make_way(target: &mut Target, part: &WritePart, old: Option<Metadata>, hash: &str) -> Result<Option<Metadata>> {
    let (path, version) = (target.path, old.as_ref().map(version_text).unwrap_or_default());
    if part.version.as_ref().is_some_and(|wanted| *wanted != version) {
        let same = old.filter(|old| super::hash(path, old).is_ok_and(|there| there == hash));
        return same.map(Some).ok_or_else(|| changed(path));
    }
    old.map(|old| (target.before_replacing)(&old, hash)).transpose()?;
    // A client that gave up was told that the old file stays.
    checkpoint().map(|()| None).map_err(cannot("write", path))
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
