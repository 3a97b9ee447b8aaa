//! The store: one read-only copy of each version of a file. Runs link to these, and never to the shared folder's
//! files, which builds rewrite in place.

use super::{
    Entry, Manifest, Stored,
    paths::Roots,
    runpath,
    scan::{Scan, version_of},
};
use crate::{
    limits,
    sys::{
        file_threads::{checkpoint, note_progress},
        files::{cannot, if_present, names_in},
    },
};
use rmproxy_protocol::{Diagnostic, ErrorKind, Result, reading::quoted};
use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// The extension of an empty file beside a program that still loads libraries from the shared folder.
const PINNED: &str = "pinned";

pub(super) struct Objects(PathBuf);

/// The files that a freeze has something to say about.
#[derive(Default)]
struct Remarks {
    altered: Vec<String>,
    unsteady: Vec<String>,
    pinned: Vec<String>,
    large: Vec<String>,
}

impl Objects {
    pub(super) fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub(super) fn path(&self, stored: &Stored) -> PathBuf {
        self.0.join(format!("{:016x}", stored.object))
    }

    pub(super) fn intact(&self, stored: &Stored) -> Result<PathBuf> {
        let path = self.path(stored);
        let found = checkpoint().and_then(|()| if_present(fs::symlink_metadata(&path)));
        if found.map_err(cannot("read", &path))?.is_some_and(|found| stored.matches(&found)) {
            return Ok(path);
        }
        let message = format!("{}, a file of the frozen run, has been altered or removed", path.display());
        Err(ErrorKind::FileChanged.error(message).hint("the run cannot be had as it was: submit today's code"))
    }

    /// Copies the scanned files that it lacks.
    pub(super) fn store(&self, shared: &Path, scan: Scan, diagnostics: &mut Vec<Diagnostic>) -> Result<Manifest> {
        let Scan { mut manifest, last_change } = scan;
        let (roots, mut remarks, mut missing) = (Roots::of(shared), Remarks::default(), Vec::new());
        for (path, stored) in manifest.files() {
            let object = self.path(stored);
            let found = checkpoint().and_then(|()| if_present(fs::symlink_metadata(&object)));
            let found = found.map_err(cannot("read", &object))?;
            remarks.altered.extend(found.as_ref().filter(|found| !stored.matches(found)).map(|_| path.clone()));
            if !found.is_some_and(|found| stored.matches(&found) && found.mode() & 0o777 == read_only(stored.mode)) {
                missing.push((path.clone(), *stored));
            }
        }
        check_size(&missing)?;
        if !missing.is_empty() {
            wait_for_next_time_stamp(last_change);
        }
        for (path, listed) in missing {
            let source = shared.join(&path);
            let Some(file) = if_present(open(&source)).map_err(cannot("freeze", &source))? else {
                manifest.entries.remove(&path);
                continue;
            };
            let stored = self.add(&file, &path, listed, &roots).map_err(cannot("freeze", &source))?;
            remarks.unsteady.extend((stored != listed).then(|| path.clone()));
            remarks.large.extend((stored.size >= limits::LARGE_FROZEN_BYTES).then(|| path.clone()));
            manifest.entries.insert(path, Entry::File(stored));
        }
        let is_pinned = |(path, stored): &(&String, &Stored)| {
            note_progress();
            (stored.is_executable() || path.contains(".so")) && self.path(stored).with_extension(PINNED).exists()
        };
        remarks.pinned = manifest.files().filter(is_pinned).map(|(path, _)| path.clone()).collect();
        diagnostics.extend(remarks.diagnostics());
        Ok(manifest)
    }

    /// A file that is no longer the `listed` version is stored as it was read, under a name that no later run asks for.
    fn add(&self, source: &File, path: &str, listed: Stored, roots: &Roots) -> io::Result<Stored> {
        let (file, draft) = tempfile::NamedTempFile::new_in(&self.0)?.into_parts();
        let size = copy(source, &file, source.metadata()?.len())?;
        let now = version_of(path, &source.metadata()?);
        let stored = if now == listed { listed } else { Stored { object: fastrand::u64(..), size, ..now } };
        if !runpath::relocate(&file, path, roots)? {
            File::create(self.path(&stored).with_extension(PINNED))?;
        }
        finish(file, &stored, read_only(stored.mode))?;
        draft.persist(self.path(&stored))?;
        Ok(stored)
    }

    /// Gives a run the file. Where the file system has no hard links, or no more for this file, it is a copy.
    pub(super) fn link(&self, stored: &Stored, to: &Path) -> io::Result<()> {
        fs::hard_link(self.path(stored), to).or_else(|_| self.copy(stored, to, read_only(stored.mode)))
    }

    pub(super) fn copy(&self, stored: &Stored, to: &Path, mode: u32) -> io::Result<()> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(to)?;
        copy(&open(&self.path(stored))?, &file, stored.size)?;
        finish(file, stored, mode)
    }

    /// Removes all that is neither `used` nor linked, and gives its size.
    pub(super) fn collect(&self, used: &HashSet<u64>) -> Result<u64> {
        let mut bytes = 0;
        for name in names_in(&self.0).map_err(cannot("list", &self.0))? {
            let (object, path) = (name.split('.').next().unwrap_or_default(), self.0.join(&name));
            if u64::from_str_radix(object, 16).is_ok_and(|object| used.contains(&object)) {
                continue;
            }
            let found = checkpoint().and_then(|()| if_present(fs::symlink_metadata(&path)));
            if let Some(found) = found.map_err(cannot("read", &path))?.filter(|found| found.nlink() == 1) {
                if_present(fs::remove_file(&path)).map_err(cannot("remove", &path))?;
                bytes += found.blocks() * 512;
            }
        }
        Ok(bytes)
    }
}

/// A folder that has been in use for long may hold old results, whose copy would fill the user's quota.
fn check_size(missing: &[(String, Stored)]) -> Result<()> {
    let mut sizes = BTreeMap::<_, u64>::new();
    for (path, stored) in missing {
        let size = sizes.entry(path.split_inclusive('/').next().unwrap_or(path)).or_default();
        *size = size.saturating_add(stored.size);
    }
    let all = sizes.values().fold(0, |all: u64, size| all.saturating_add(*size));
    let largest = sizes.into_iter().max_by_key(|(_, size)| *size);
    let Some((largest, size)) = largest.filter(|_| all > limits::FREEZE_BYTES) else { return Ok(()) };
    let (all, size, most, largest) = (all >> 30, size >> 30, limits::FREEZE_BYTES >> 30, quoted(largest));
    let message = format!("freezing would copy {all} GiB, of which {largest} has {size}; the limit is {most} GiB");
    let hint = format!("let runs use it in place, with `share: [{largest}]` in .rmproxy.yaml");
    Err(ErrorKind::LimitExceeded.error(message).hint(hint))
}

fn read_only(mode: u32) -> u32 {
    mode & 0o555 | 0o400
}

fn open(path: &Path) -> io::Result<File> {
    // Without NONBLOCK, a named pipe that has taken the file's place would hang the thread.
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// The kernel does the copying, and shares the blocks where the file system can (Btrfs, XFS, ZFS).
fn copy(from: &File, mut to: &File, size: u64) -> io::Result<u64> {
    let mut done = 0;
    while done < size {
        checkpoint()?;
        match io::copy(&mut from.take((size - done).min(limits::COPIED_PART_BYTES)), &mut to)? {
            0 => break,
            copied => done += copied,
        }
    }
    Ok(done)
}

fn finish(file: File, stored: &Stored, mode: u32) -> io::Result<()> {
    let time = rustix::fs::Timespec { tv_sec: stored.modified.0, tv_nsec: stored.modified.1 as _ };
    let now = rustix::fs::Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
    file.set_permissions(Permissions::from_mode(mode))?;
    rustix::fs::futimens(&file, &rustix::fs::Timestamps { last_access: now, last_modification: time })?;
    rmproxy_transfer::close(file)
}

/// A file that is written again within one tick of its file system's clock keeps its version. So it is read only
/// when that tick has passed. Lustre's lasts a second.
fn wait_for_next_time_stamp((seconds, nanoseconds): (i64, i64)) {
    let tick = limits::FILE_CLOCK_LAG + Duration::from_secs((nanoseconds == 0).into());
    let changed = SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.unsigned_abs(), nanoseconds as u32));
    std::thread::sleep(tick.saturating_sub(changed.and_then(|time| time.elapsed().ok()).unwrap_or_default()));
}

/// The first path, and how many more there are.
pub(crate) fn first_and_more(paths: &[String]) -> Option<String> {
    let first = quoted(paths.first()?);
    Some(if paths.len() == 1 { first } else { format!("{first} and {} more", paths.len() - 1) })
}

impl Remarks {
    fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        let altered = first_and_more(&self.altered).map(|files| {
            let message =
                format!("a job has overwritten the read-only {files}, also for other runs; this one has its own");
            (Diagnostic::warning("frozen_file_altered", message), "list such files under `writable` in .rmproxy.yaml")
        });
        let unsteady = first_and_more(&self.unsteady).map(|files| {
            let message = format!("something wrote to {files} while the run was frozen");
            (Diagnostic::warning("changed_while_frozen", message), "the run has what was there at that moment")
        });
        let pinned = first_and_more(&self.pinned).map(|files| {
            let message = format!("the libraries of {files} come from the shared folder, which later builds change");
            let hint = "link with $ORIGIN in the run path, as CMake does with -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON";
            (Diagnostic::warning("libraries_not_frozen", message), hint)
        });
        let large = first_and_more(&self.large).map(|files| {
            let message = format!("freezing has copied {files}, of {} MiB or more", limits::LARGE_FROZEN_BYTES >> 20);
            (Diagnostic::note("large_file_frozen", message), "runs use in place what `share` lists in .rmproxy.yaml")
        });
        let all = [altered, unsteady, pinned, large].into_iter().flatten();
        all.map(|(diagnostic, hint)| Diagnostic { hint: Some(hint.into()), ..diagnostic })
    }
}
