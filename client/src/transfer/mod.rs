//! Moves files over the link: many at a time, only what the other side lacks, and on from where an attempt ended.

mod batches;
mod download;
pub(crate) mod local;
mod receiving;
mod upload;

pub(crate) use batches::{Destination, Uploaded};
pub(crate) use download::{Download, Keep, download};
pub(crate) use upload::{Source, Upload, upload};

/// The most bytes in one part. A file that fits in one is moved again sooner than it is asked about.
const PART_BYTES: u64 = 128 << 10;
/// The most bytes that one part copies from the old file.
const COPIED_PART_BYTES: u64 = 8 << 20;
/// What may be unanswered: twice the window of an SSH channel.
const WINDOW_BYTES: u64 = 4 << 20;
/// A file of this size is left alone if it is there already. A smaller one is written again, with its permissions.
const SKIPPED_BYTES: u64 = 1 << 20;
/// How often a transfer starts when files change under it.
pub(crate) const ATTEMPTS: u32 = 4;

/// A file that is now the same on both sides.
#[derive(Clone)]
pub(crate) struct Arrived {
    pub size: u64,
    pub sha256: String,
    /// It was so before.
    pub is_unchanged: bool,
}

/// Whether a file whose content is the same on both sides need not be written again.
fn can_skip(here: &std::fs::Metadata, there: &rmproxy_protocol::files::FileInfo) -> bool {
    there.size >= SKIPPED_BYTES && local::mode(here).is_none_or(|mode| (mode ^ there.mode) & 0o100 == 0)
}
