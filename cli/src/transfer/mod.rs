//! Moves files over the link: in parts, several at a time, and on from where an earlier attempt ended.

mod download;
pub(crate) mod local;
mod upload;

pub(crate) use download::{Download, download};
pub(crate) use upload::{Upload, upload};

const PART_BYTES: u64 = 256 << 10;
/// A smaller file is moved again sooner than it is asked about.
pub(crate) const WORTH_ASKING_BYTES: u64 = 1 << 20;

/// What is unanswered: enough to fill a slow link, and less than the daemon takes before it stops reading.
#[derive(Default)]
struct Window {
    requests: usize,
    bytes: u64,
}

impl Window {
    fn is_full(&self) -> bool {
        self.requests >= 128 || self.bytes >= 4 << 20
    }

    fn add(&mut self, bytes: u64) {
        self.requests += 1;
        self.bytes += bytes;
    }

    fn remove(&mut self, bytes: u64) {
        self.requests -= 1;
        self.bytes -= bytes;
    }
}
