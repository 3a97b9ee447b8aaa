//! Locks between the commands on this machine. Each lasts while its file is open, and so ends with its command.

use std::{
    fs::{File, TryLockError},
    path::Path,
    time::{Duration, Instant},
};

pub(super) const TICK: Duration = Duration::from_millis(25);

pub(super) fn open(path: &Path) -> Option<File> {
    File::options().create(true).append(true).open(path).ok()
}

/// Takes the lock unless another has it. Where the file system has no locks, all get it.
pub(super) fn take(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

pub(super) async fn wait_for(path: &Path, patience: Duration) -> Option<File> {
    let (file, began) = (open(path)?, Instant::now());
    while !take(&file) {
        if began.elapsed() > patience {
            return None;
        }
        tokio::time::sleep(TICK).await;
    }
    Some(file)
}
