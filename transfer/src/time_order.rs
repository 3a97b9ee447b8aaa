//! Gives files that arrive oldest first the order of times that their sources have.
//!
//! `make` needs that order. It cannot be given the times themselves: if the two clocks differ, an edit could look
//! older than what was built from the file before. So a file keeps the time of its arrival, which is moved only as
//! far as the order demands.

use filetime::FileTime;
use std::{
    fs,
    path::Path,
    time::{Duration, Instant, SystemTime},
};

/// A file is tied to the one before it only for so long, or it could look older than a build in between.
const TIED_FOR: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_micros(1);

#[derive(Default)]
pub struct TimeOrder(Option<Last>);

struct Last {
    /// The source's time.
    modified: i64,
    /// The time that it has here.
    given: SystemTime,
    placed: Instant,
}

impl TimeOrder {
    /// Stamps a file that is there already, as if it had just arrived.
    pub fn touch(&mut self, path: &Path, modified: i64) {
        // With no time given, a file server takes its own clock's.
        #[cfg(unix)]
        let touched = {
            use nix::sys::{stat, time::TimeSpec};
            let (now, flags) = (&TimeSpec::UTIME_NOW, stat::UtimensatFlags::FollowSymlink);
            stat::utimensat(nix::fcntl::AT_FDCWD, path, now, now, flags)
        };
        #[cfg(not(unix))]
        let touched = filetime::set_file_mtime(path, FileTime::now());
        if touched.is_ok() {
            self.stamp(path, modified);
        }
    }

    /// Stamps the next file, whose source was `modified` then. Where times cannot be set, they stay.
    pub fn stamp(&mut self, path: &Path, modified: i64) {
        _ = fs::metadata(path).map(|found| self.stamp_found(path, &found, modified));
    }

    /// Like `stamp`, for a file that was just looked at. True if its time had to be moved.
    pub fn stamp_found(&mut self, path: &Path, found: &fs::Metadata, modified: i64) -> bool {
        let Ok(own) = found.modified() else { return false };
        let given = match self.0.as_ref().filter(|last| last.placed.elapsed() < TIED_FOR) {
            Some(last) if modified == last.modified => last.given,
            Some(last) if modified > last.modified => own.max(last.given + TICK),
            _ => own,
        };
        if given != own {
            _ = filetime::set_file_mtime(path, FileTime::from_system_time(given));
        }
        self.0 = Some(Last { modified, given, placed: Instant::now() });
        given != own
    }
}
