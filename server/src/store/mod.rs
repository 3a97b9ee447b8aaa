//! The state directory. It is made for NFS and Lustre: plain files with one writing host each, no
//! locks, claimed by `link`. Every function here blocks. `docs/reliability.md` gives the format.

mod archive;
mod backtraces;
mod changes;
mod later;
mod record;
mod submission;
#[cfg(test)]
mod tests;
mod without_links;

pub(crate) use archive::Position;
pub(crate) use backtraces::read_records;
pub(crate) use changes::Changes;
pub(crate) use later::is_from_later_release;
pub(crate) use record::{Claim, Record};
pub(crate) use submission::Submission;

use crate::sys::files::{cannot, if_present, names_in};
use rmproxy_adapters::report::{LOG_SUFFIX, Report};
use rmproxy_protocol::{ErrorKind, JobKey, Result};
use rmproxy_transfer::close;
use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Instant, SystemTime},
};

const FORMAT: u32 = 1;
/// That of a record which release 0.1.0 must not read. It would look for a run in an allocation in the scheduler, and
/// call it lost; and it would call a spec with a later field damaged.
const LATER_FORMAT: u32 = 2;
const FOLDERS: [&str; 5] = ["jobs", "active", "inbox", "history", "logs"];

#[derive(Clone)]
pub(crate) struct Store {
    root: Arc<Path>,
    host: Arc<str>,
}

impl Store {
    pub(crate) fn open(root: &Path, host: &str) -> Result<Self> {
        let format = root.join("format");
        let stated = if_present(fs::read_to_string(&format)).map_err(cannot("read", &format))?;
        match stated.as_deref().map(|text| text.trim().parse::<u32>()) {
            None | Some(Ok(FORMAT)) => {}
            Some(Ok(other)) => return Err(too_new(root, other, FORMAT)),
            Some(Err(_)) => {
                let error = ErrorKind::Storage.error(format!("{} is damaged", format.display()));
                return Err(error.hint("remove that one file; it is written again, and no job is lost"));
            }
        }
        for folder in FOLDERS.map(|name| root.join(name)) {
            fs::create_dir_all(&folder).map_err(cannot("create", &folder))?;
        }
        fs::set_permissions(root, Permissions::from_mode(0o700)).map_err(cannot("protect", root))?;
        if stated.is_none() {
            replace(&format, format!("{FORMAT}\n").as_bytes())?;
        }
        Ok(Self { root: root.into(), host: host.into() })
    }

    /// For a node, which may be unable to write there. Nothing is checked or made.
    pub(crate) fn for_reports(root: &Path, host: &str) -> Self {
        Self { root: root.into(), host: host.into() }
    }

    /// Makes the state directory again if it, or a part of it, has been removed.
    pub(crate) fn repair(&self) -> Result<()> {
        let is_whole = FOLDERS.iter().chain(&["format"]).all(|name| self.root.join(name).exists());
        if is_whole { Ok(()) } else { Self::open(&self.root, &self.host).map(drop) }
    }

    pub(crate) fn inbox(&self) -> PathBuf {
        self.root.join("inbox")
    }

    /// Reports as a job's script does. A missing state directory is made again, unless the folder above it went too.
    pub(crate) fn report(&self, report: &Report) -> io::Result<()> {
        let is_repaired = || self.root.parent().is_some_and(Path::exists) && self.repair().is_ok();
        match self.write_report(report) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && is_repaired() => self.write_report(report),
            written => written,
        }
    }

    fn write_report(&self, report: &Report) -> io::Result<()> {
        if report.index.is_none() {
            return File::create(self.inbox().join(report.to_string())).map(drop);
        }
        let log = self.inbox().join(format!("{},{}{LOG_SUFFIX}", report.token.report_prefix(), self.host));
        let line = report.line(jiff::Timestamp::now());
        let written =
            File::options().create(true).append(true).open(log).and_then(|mut log| log.write_all(line.as_bytes()));
        // On a full disk, an empty file may still fit.
        written.or_else(|_| File::create(self.inbox().join(report.to_string())).map(drop))?;
        File::open(self.inbox())?.set_modified(SystemTime::now())
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.root.join(format!("logs/{}.log", self.host))
    }

    /// The index of unfinished jobs, which is all that a starting daemon reads.
    pub(crate) fn active(&self) -> PathBuf {
        self.root.join("active")
    }

    pub(crate) fn active_keys(&self) -> Result<Vec<JobKey>> {
        let names = names_in(&self.active()).map_err(cannot("list", &self.active()))?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }

    pub(crate) fn mark_active(&self, key: &JobKey) -> Result<()> {
        let marker = self.marker(key);
        File::options().create(true).append(true).open(&marker).map(drop).map_err(cannot("create", &marker))
    }

    fn unmark_active(&self, key: &JobKey) -> Result<()> {
        if_present(fs::remove_file(self.marker(key))).map(drop).map_err(cannot("remove", &self.marker(key)))
    }

    fn marker(&self, key: &JobKey) -> PathBuf {
        self.active().join(key.as_str())
    }

    /// The folder of all jobs' records.
    pub(crate) fn records(&self) -> PathBuf {
        self.root.join("jobs")
    }

    /// One job's record.
    pub(crate) fn folder(&self, key: &JobKey) -> PathBuf {
        self.records().join(key.as_str())
    }

    /// The folder of the lists of finished jobs.
    pub(crate) fn history(&self) -> PathBuf {
        self.root.join("history")
    }

    /// Starts the count of `local` ids again if it is missing. The queue of release 0.1.0 knows no other.
    pub(crate) fn restore_local_id(&self, highest_known: impl FnOnce() -> Option<u64>) -> Result<()> {
        let path = self.root.join("local-id");
        let Some(id) = (!path.exists()).then(highest_known).flatten() else { return Ok(()) };
        match File::create_new(&path).and_then(|mut file| file.write_all(format!("{id}\n").as_bytes())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            written => written.map_err(cannot("write", &path)),
        }
    }

    /// The next id of the `local` scheduler. It is above `highest_in_use` even if the count has been removed.
    pub(crate) fn next_local_id(&self, highest_in_use: u64) -> Result<u64> {
        let path = self.root.join("local-id");
        let last = if_present(fs::read_to_string(&path)).map_err(cannot("read", &path))?;
        let id = last.and_then(|text| text.trim().parse::<u64>().ok()).unwrap_or(0).max(highest_in_use).wrapping_add(1);
        // In place: the text never gets shorter, and a rename over a file makes ext4 flush it.
        let file = File::options().create(true).write(true).truncate(false).open(&path);
        file.and_then(|mut file| file.write_all(format!("{id}\n").as_bytes())).map_err(cannot("write", &path))?;
        Ok(id)
    }
}

fn too_new(path: &Path, format: u32, known: u32) -> rmproxy_protocol::Error {
    let message = format!("{} has format {format}, from a newer release; this one reads {known}", path.display());
    later::needs_upgrade(message)
}

/// Writes a whole file or nothing.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(cannot("write", path))
}

/// Adds lines in one write. They start with a newline, so that a torn line before them spoils only itself.
fn append(path: &Path, lines: impl IntoIterator<Item = String>, durably: bool) -> Result<()> {
    let text: String = lines.into_iter().flat_map(|line| ["\n".into(), line]).collect();
    let write = || {
        let mut file = File::options().create(true).append(true).open(path)?;
        file.write_all(text.as_bytes())?;
        if durably {
            file.sync_data()?;
        }
        close(file)
    };
    write().map_err(cannot("write", path))
}

/// Tells without listing a folder whether that is needed.
#[derive(Default)]
pub(crate) struct FolderWatch {
    modified: Option<SystemTime>,
    /// A second change may get the same time stamp as the first, so one more listing follows.
    list_again_at: Option<Instant>,
}

impl FolderWatch {
    pub(crate) fn may_have_changed(&mut self, folder: &Path) -> bool {
        // Opening it makes NFS ask the server, where a plain `stat` would be answered from a cache.
        let modified = File::open(folder).and_then(|folder| folder.metadata()?.modified()).ok();
        if modified.is_none() || modified != self.modified {
            *self = Self { modified, list_again_at: Some(Instant::now() + crate::limits::TIMESTAMP_GRAIN) };
        }
        let unsure = self.list_again_at.is_some();
        self.list_again_at.take_if(|deadline| *deadline <= Instant::now());
        unsure
    }
}
