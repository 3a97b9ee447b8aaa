//! A file that grows under a hidden name beside its place, and is renamed when it is whole.
//!
//! A draft has one writer. Whoever holds the lock on the target's own hidden name may use that name, which a later
//! attempt can find again. Those who write at the same time take numbered ones, which the next writer clears away
//! if they were killed.

use crate::close;
use rmproxy_protocol::hashing::{PARTIAL_PREFIX, partial_name};
use same_file::Handle;
use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

/// How many writers of one file have a name that can be found again.
const NAMES: usize = 5;

/// Dropping it removes it, unless a later attempt could go on from it.
pub struct Draft {
    path: PathBuf,
    file: File,
    length: u64,
    target: PathBuf,
    /// Its name is one that others try too, and is guarded by a lock.
    is_locked: bool,
    /// When the target was last changed, as of the start of a draft that is locked.
    target_time: Option<SystemTime>,
    is_placed: bool,
}

impl Draft {
    /// Where an unfinished transfer to `target` leaves its bytes.
    pub fn resumable_path(target: &Path) -> PathBuf {
        target.with_file_name(partial_name(target.file_name().unwrap_or_default().as_encoded_bytes()))
    }

    /// A hidden name beside `target` that nobody else uses.
    pub fn private_path(target: &Path) -> PathBuf {
        target.with_file_name(format!("{PARTIAL_PREFIX}{:016x}", fastrand::u64(..)))
    }

    /// An empty one that nobody will resume. `mode` has the permission bits, from which the umask is taken.
    pub fn private(target: &Path, mode: u32) -> io::Result<Self> {
        let path = Self::private_path(target);
        let file = options(mode).create_new(true).open(&path)?;
        Ok(Self { path, file, length: 0, target: target.into(), is_locked: false, target_time: None, is_placed: false })
    }

    /// Like `private`, but what an attempt left when the file was larger is removed.
    pub fn brief(target: &Path, mode: u32) -> io::Result<Self> {
        Self::clear_away(&Self::resumable_path(target), target);
        Self::private(target, mode)
    }

    /// An empty one, in the place of what earlier attempts left.
    pub fn resumable(target: &Path, mode: u32) -> io::Result<Self> {
        names(target).for_each(|path| Self::clear_away(&path, target));
        for path in names(target) {
            match options(mode).create_new(true).open(&path) {
                // Where locks do not work, nobody can take it over, and so it is ours too.
                Ok(file) if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && is_at(&file, &path) => {
                    return Ok(Self::locked(path, file, 0, target));
                }
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Self::private(target, mode)
    }

    /// What an earlier attempt left, unless someone is still writing it.
    pub fn resume(target: &Path) -> Option<Self> {
        let draft = Self::take_over(Self::resumable_path(target), target)?;
        names(target).skip(1).for_each(|path| Self::clear_away(&path, target));
        Some(draft)
    }

    fn clear_away(path: &Path, target: &Path) {
        match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => _ = fs::remove_file(path),
            Ok(_) => Self::take_over(path.into(), target).into_iter().for_each(Self::discard),
            Err(_) => {}
        }
    }

    fn take_over(path: PathBuf, target: &Path) -> Option<Self> {
        let mut file = options(0).open(&path).ok()?;
        (file.try_lock().is_ok() && file.metadata().ok()?.is_file() && is_at(&file, &path)).then_some(())?;
        let length = file.seek(SeekFrom::End(0)).ok()?;
        // It stamps the file, which must not look older than what was built meanwhile.
        file.set_len(length).ok()?;
        Some(Self::locked(path, file, length, target))
    }

    fn locked(path: PathBuf, file: File, length: u64, target: &Path) -> Self {
        Self {
            path,
            file,
            length,
            target: target.into(),
            is_locked: true,
            target_time: modified(target),
            is_placed: false,
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.length))?;
        self.file.write_all(bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Adds bytes of another file. False if that is too short.
    pub fn copy(&mut self, mut source: &File, offset: u64, length: u64) -> io::Result<bool> {
        self.file.seek(SeekFrom::Start(self.length))?;
        source.seek(SeekFrom::Start(offset))?;
        let copied = io::copy(&mut source.take(length), &mut self.file)?;
        self.length += copied;
        Ok(copied == length)
    }

    /// Makes the file system say whether it took the bytes. Call it before `place`.
    pub fn flush(&self, durably: bool) -> io::Result<()> {
        if durably {
            self.file.sync_data()?;
        }
        // Of a second handle, so that the lock stays.
        close(self.file.try_clone()?)
    }

    pub fn place(mut self) -> io::Result<()> {
        if self.is_locked && !is_at(&self.file, &self.path) {
            // The name is someone else's now, and stays.
            self.is_placed = true;
            return Err(io::Error::other("another program took its unfinished copy"));
        }
        fs::rename(&self.path, &self.target).inspect_err(|_| self.length = 0)?;
        self.is_placed = true;
        Ok(())
    }

    pub fn discard(mut self) {
        self.length = 0;
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_placed {
            return;
        }
        // A target that has changed was most likely completed by someone else.
        let is_of_use = self.length > 0
            && self.path == Self::resumable_path(&self.target)
            && self.target_time == modified(&self.target);
        if !is_of_use && (!self.is_locked || is_at(&self.file, &self.path)) {
            _ = fs::remove_file(&self.path);
        }
    }
}

fn names(target: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let first = Draft::resumable_path(target);
    (0..NAMES).map(move |number| if number == 0 { first.clone() } else { first.with_extension(number.to_string()) })
}

fn options(_mode: u32) -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    #[cfg(unix)]
    {
        use nix::fcntl::OFlag;
        use std::os::unix::fs::OpenOptionsExt;
        options.mode(_mode & 0o777 | 0o600).custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits());
    }
    options
}

fn is_at(file: &File, path: &Path) -> bool {
    let handles = file.try_clone().and_then(Handle::from_file).and_then(|own| Ok((own, Handle::from_path(path)?)));
    handles.is_ok_and(|(own, there)| own == there)
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).ok()?.modified().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started(target: &Path, bytes: &[u8]) -> Draft {
        let mut draft = Draft::resumable(target, 0o644).unwrap();
        draft.write(bytes).unwrap();
        draft
    }

    #[test]
    fn two_writers_never_share_a_draft() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("result");
        let (first, second) = (started(&target, b"one"), started(&target, b"two"));
        assert!(Draft::resume(&target).is_none());
        for (draft, bytes) in [(first, b"one"), (second, b"two")] {
            draft.place().unwrap();
            assert_eq!(fs::read(&target).unwrap(), bytes);
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_draft_stays_only_while_it_can_be_of_use() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("result");
        drop(started(&target, b"one"));
        let resumed = Draft::resume(&target).unwrap();
        assert_eq!(resumed.length(), 3);
        started(&target, b"two").place().unwrap();
        drop(resumed);
        for killed in names(&target) {
            fs::write(killed, "left").unwrap();
        }
        started(&target, b"three").discard();
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
