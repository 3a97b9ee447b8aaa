//! The threads that do the daemon's file I/O.
//!
//! A call to a dead file server never returns and cannot be interrupted. So each task names its path, a thread
//! that is stuck is replaced, and tasks that would get stuck in the same place wait without a thread.

mod hung;
mod pool;

pub(crate) use pool::{checkpoint, note_progress};

use crate::limits;
use pool::{POOL, Progress, Task};
use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

/// Hears of a request's task that has not ended: its path, and for how long it has been waited for.
pub(crate) type StallListener = Arc<dyn Fn(&Path, Duration) + Send + Sync>;

tokio::task_local! {
    pub(crate) static STALL_LISTENER: StallListener;
}

/// Runs `work`, which touches `path`, on a file thread. Dropping the future withdraws work that has not started.
///
/// Work that can take more than a second calls [`checkpoint`] or [`note_progress`] as it goes, or it counts as stuck.
pub(crate) async fn blocking_on<T: Send + 'static>(
    path: impl Into<PathBuf>,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (path, caller) = (Arc::<Path>::from(path.into()), Arc::new(Progress::new(Instant::now())));
    let (sender, mut receiver) = oneshot::channel();
    let run = Box::new(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        Box::new(move || _ = sender.send(result)) as Box<dyn FnOnce()>
    });
    POOL.add(Task { path: Arc::clone(&path), caller: Some(Arc::downgrade(&caller)), run });
    let mut patience = limits::STALL_NOTICE;
    loop {
        if let Ok(result) = tokio::time::timeout(patience, &mut receiver).await {
            let result = result.expect("a task is dropped only after its caller");
            return result.unwrap_or_else(|panic| resume_unwind(panic));
        }
        let waited = caller.lock().elapsed();
        // Work that has made progress is looked at again just when its notice would be due.
        patience = limits::STALL_NOTICE.checked_sub(waited).unwrap_or(limits::STALL_NOTICE);
        if waited >= limits::STALL_NOTICE && !path.as_os_str().is_empty() {
            _ = STALL_LISTENER.try_with(|listener| listener(&path, waited));
        }
    }
}

/// Runs `work`, which touches no file but may take long, on a file thread.
pub(crate) async fn computing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    blocking_on("", work).await
}

/// Runs `work` on a file thread, with nobody waiting for it.
pub(crate) fn detached(path: impl Into<PathBuf>, work: impl FnOnce() + Send + 'static) {
    let run = Box::new(move || {
        _ = catch_unwind(AssertUnwindSafe(work));
        Box::new(|| ()) as Box<dyn FnOnce()>
    });
    POOL.add(Task { path: Arc::from(path.into()), caller: None, run });
}

/// Names the daemon's own folders. Their tasks never wait because tasks outside them are stuck.
pub(crate) fn set_own_folders(folders: Vec<PathBuf>) {
    POOL.set_own_folders(folders);
}

/// Whether a call on `path`, below it or close to it has gone unanswered for so long that nobody should wait.
pub(crate) fn is_hung(path: &Path) -> bool {
    POOL.hung_for(limits::HUNG_AFTER).touches(path)
}

/// The result of `work`, or `None` once `path` hangs. It is for work that its caller can do without.
pub(crate) async fn unless_hung<T>(path: &Path, work: impl Future<Output = T>) -> Option<T> {
    let mut work = Box::pin(work);
    loop {
        // The work gets a moment in any case: it may not need the part of `path` that hangs.
        match tokio::time::timeout(limits::HUNG_TICK, &mut work).await {
            Ok(result) => return Some(result),
            Err(_) if is_hung(path) => return None,
            Err(_) => {}
        }
    }
}
