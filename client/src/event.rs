//! What a user may want to see while a command is under way.

use rmproxy_protocol::Error;
use std::time::{Duration, Instant};

const PROGRESS_EVERY: Duration = Duration::from_millis(50);

/// It may be called on any thread.
pub type Observer = fn(Event);

pub enum Event<'a> {
    Note(&'a str),
    Warning(&'a str),
    /// A line from ssh or the host's start-up files while logging in, with whatever control characters it has.
    Login(&'a str),
    /// The connection broke. ssh may prompt next.
    Reconnecting(&'a Error),
    /// A request waits for this path's file system.
    Stalled(&'a str),
    /// What is being waited for, until the next `Busy`, `Moving` or `Idle`.
    Busy(&'a str),
    Moving {
        progress: &'a Progress,
        file: &'a str,
    },
    Resumed {
        file: &'a str,
        offset: u64,
    },
    Idle,
    /// Copies of what was replaced are in `folder`, on `host` or here. `paths` start from the current folder.
    CopiesKept {
        host: Option<&'a str>,
        folder: &'a str,
        paths: &'a [String],
    },
    /// These folders of a project are not sent. `paths` start from the current folder, and `first` from the project's.
    LocalOnly {
        paths: &'a [String],
        first: &'a str,
    },
}

/// How far a transfer is, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub total: u64,
    pub moved: u64,
    /// What was there already, and so says nothing about the speed.
    pub skipped: u64,
    pub elapsed: Duration,
}

/// Counts a transfer's bytes for an observer, which hears `Idle` when this is dropped.
pub(crate) struct Meter {
    observer: Observer,
    progress: Progress,
    began: Instant,
    told: Option<Instant>,
}

impl Meter {
    pub(crate) fn new(observer: Observer, total: u64) -> Self {
        Self { observer, progress: Progress { total, ..Progress::default() }, began: Instant::now(), told: None }
    }

    pub(crate) fn resume(&mut self, file: &str, offset: u64) {
        if offset > 0 {
            (self.observer)(Event::Resumed { file, offset });
            self.skip(offset);
        }
    }

    pub(crate) fn skip(&mut self, bytes: u64) {
        self.progress.skipped += bytes;
    }

    pub(crate) fn advance(&mut self, file: &str, bytes: u64) {
        self.progress.moved += bytes;
        if self.told.is_none_or(|told| told.elapsed() > PROGRESS_EVERY) {
            (self.told, self.progress.elapsed) = (Some(Instant::now()), self.began.elapsed());
            (self.observer)(Event::Moving { progress: &self.progress, file });
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        (self.observer)(Event::Idle);
    }
}
