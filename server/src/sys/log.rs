//! The daemon's log.

use crate::limits;
use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

/// Lines go through a thread of their own, and are dropped if the disk is full or hangs. It blocks.
pub(crate) fn start(path: &Path) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(1_024).finish(LogFile::open(path));
    let level = std::env::var("RMPROXY_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
    tracing_subscriber::fmt().with_writer(writer).with_max_level(level).with_target(false).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    guard
}

/// A log file that starts anew in a state directory that was removed and made again.
struct LogFile {
    path: PathBuf,
    file: FileRotate<AppendCount>,
}

impl LogFile {
    fn open(path: &Path) -> Self {
        let limit = ContentLimit::BytesSurpassed(limits::LOG_FILE_BYTES);
        Self { path: path.into(), file: FileRotate::new(path, AppendCount::new(1), limit, Compression::None, None) }
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.path.exists() && self.path.parent().is_some_and(Path::exists) {
            *self = Self::open(&self.path);
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
