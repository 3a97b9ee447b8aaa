//! Builds and freezes take turns in a folder. Two at once would spoil each other's files.

use crate::limits;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};

static BUSY_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The right to build in a folder, or to freeze it.
pub(crate) struct Turn(PathBuf);

impl Turn {
    pub(crate) fn take(folder: &Path) -> Option<Self> {
        let mut busy = BUSY_FOLDERS.lock();
        busy.iter().all(|other| other != folder).then(|| {
            busy.push(folder.into());
            Self(folder.into())
        })
    }

    pub(crate) async fn wait(folder: &Path) -> Self {
        loop {
            if let Some(turn) = Self::take(folder) {
                return turn;
            }
            tokio::time::sleep(limits::TURN_TICK).await;
        }
    }

    pub(super) fn is_taken_below(root: &Path) -> bool {
        BUSY_FOLDERS.lock().iter().any(|folder| folder.starts_with(root))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY_FOLDERS.lock().retain(|folder| *folder != self.0);
    }
}
