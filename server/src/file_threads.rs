//! The threads that do the daemon's file I/O.
//!
//! A call to a dead file server never returns and cannot be interrupted. So each task names its path, a thread
//! that is stuck is replaced, and tasks that would get stuck in the same place wait without a thread.

use crate::limits;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::{
    cell::RefCell,
    collections::{HashSet, VecDeque},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};
use tokio::{runtime::Handle, sync::oneshot};

/// Hears of a request's task that has not ended: its path, and for how long it has been waited for.
pub(crate) type StallListener = Arc<dyn Fn(&Path, Duration) + Send + Sync>;

tokio::task_local! {
    pub(crate) static STALL_LISTENER: StallListener;
}

thread_local! {
    /// The caller of the task that this thread runs.
    static CALLER: RefCell<Option<Weak<Progress>>> = const { RefCell::new(None) };
}

/// When a task was asked for, or last showed that it gets on. Only its caller keeps it alive.
type Progress = Mutex<Instant>;

static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// Runs `work`, which touches `path`, on a file thread. Dropping the future withdraws work that has not started.
///
/// Work that can take more than a second calls `checkpoint` as it goes, or it counts as stuck.
pub(crate) async fn blocking_on<T: Send + 'static>(
    path: impl Into<PathBuf>,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (path, caller) = (Arc::from(path.into()), Arc::new(Progress::new(Instant::now())));
    let (sender, mut receiver) = oneshot::channel();
    let run = Box::new(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        Box::new(move || _ = sender.send(result)) as Box<dyn FnOnce()>
    });
    POOL.add(Task { path: Arc::clone(&path), caller: Some(Arc::downgrade(&caller)), run });
    loop {
        match tokio::time::timeout(limits::STALL_NOTICE, &mut receiver).await {
            Ok(Ok(result)) => return result.unwrap_or_else(|panic| resume_unwind(panic)),
            Ok(Err(_)) => unreachable!("a task is dropped only after its caller"),
            Err(_) if path.as_os_str().is_empty() => {}
            Err(_) => {}
        }
        let waited = caller.lock().elapsed();
        if waited >= limits::STALL_NOTICE {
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

/// Shows that this thread's work is slow and not stuck. Fails when its caller has stopped waiting for it.
pub(crate) fn checkpoint() -> std::io::Result<()> {
    if let Some(progress) = CALLER.with_borrow(|caller| caller.as_ref()?.upgrade()) {
        *progress.lock() = Instant::now();
    }
    if is_abandoned() { Err(std::io::Error::other("the client has left")) } else { Ok(()) }
}

fn is_abandoned() -> bool {
    CALLER.with_borrow(|caller| caller.as_ref().is_some_and(|caller| caller.strong_count() == 0))
}

struct Task {
    path: Arc<Path>,
    caller: Option<Weak<Progress>>,
    /// Does the work, and returns the step that hands its result over.
    run: Box<dyn FnOnce() -> Box<dyn FnOnce()> + Send>,
}

#[derive(Default)]
struct Pool {
    queue: Mutex<Queue>,
    has_work: Condvar,
    is_watched: AtomicBool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Task>,
    running: Vec<Running>,
    threads: usize,
}

struct Running {
    path: Arc<Path>,
    began: Instant,
    caller: Option<Weak<Progress>>,
}

impl Pool {
    fn add(&'static self, task: Task) {
        let Ok(runtime) = Handle::try_current() else { return };
        let mut queue = self.queue.lock();
        queue.waiting.push_back(task);
        self.dispatch(&mut queue, &runtime);
        let may_wait = !queue.running.is_empty() || queue.waiting.len() > 1;
        if may_wait && !self.is_watched.swap(true, Ordering::Relaxed) {
            runtime.spawn(self.watch());
        }
    }

    /// Replaces threads as they get stuck, for as long as a task waits.
    async fn watch(&'static self) {
        // Also when the runtime ends first.
        struct Watching(&'static Pool);
        impl Drop for Watching {
            fn drop(&mut self) {
                self.0.is_watched.store(false, Ordering::Relaxed);
            }
        }
        let watching = Watching(self);
        loop {
            tokio::time::sleep(limits::STUCK_AFTER / 4).await;
            let mut queue = self.queue.lock();
            if queue.waiting.is_empty() {
                return drop(watching);
            }
            self.dispatch(&mut queue, &Handle::current());
        }
    }

    /// Wakes or starts a thread for each task that may run.
    fn dispatch(&'static self, queue: &mut Queue, runtime: &Handle) {
        let stuck = queue.stuck();
        let room = queue.thread_limit().saturating_sub(queue.running.len());
        let ready = queue.waiting.iter().filter(|task| !would_get_stuck(&task.path, &stuck)).take(room).count();
        (0..ready).for_each(|_| _ = self.has_work.notify_one());
        for _ in queue.threads..queue.running.len() + ready {
            let runtime = runtime.clone();
            // At a limit of processes, the watcher or the next task tries again.
            queue.threads += usize::from(std::thread::Builder::new().spawn(move || self.work(&runtime)).is_ok());
        }
    }

    fn work(&self, runtime: &Handle) {
        // Tasks start child processes, which the runtime watches.
        let _entered = runtime.enter();
        let (mut queue, mut is_idle) = (self.queue.lock(), false);
        while queue.threads <= queue.thread_limit() {
            let Some(Task { path, caller, run }) = queue.next() else {
                if is_idle {
                    break;
                }
                is_idle = self.has_work.wait_for(&mut queue, limits::IDLE_THREAD).timed_out();
                continue;
            };
            is_idle = false;
            queue.running.push(Running { path: path.clone(), began: Instant::now(), caller: caller.clone() });
            CALLER.set(caller);
            let hand_over = MutexGuard::unlocked(&mut queue, || (!is_abandoned()).then(run));
            // First, so that the caller's next task finds this thread free.
            queue.running.retain(|running| !Arc::ptr_eq(&running.path, &path));
            MutexGuard::unlocked(&mut queue, || hand_over.map(|hand_over| hand_over()));
        }
        queue.threads -= 1;
    }
}

impl Queue {
    /// The tasks that are stuck or merely long.
    fn slow(&self) -> impl Iterator<Item = &Running> {
        self.running.iter().filter(|task| task.began.elapsed() > limits::STUCK_AFTER)
    }

    fn stuck(&self) -> Vec<Arc<Path>> {
        let gets_on = |progress: Arc<Progress>| progress.lock().elapsed() <= limits::STUCK_AFTER;
        let stuck = self.slow().filter(|task| !task.caller.as_ref().and_then(Weak::upgrade).is_some_and(gets_on));
        stuck.map(|task| task.path.clone()).collect()
    }

    fn thread_limit(&self) -> usize {
        (self.slow().count() + limits::SPARE_FILE_THREADS).clamp(limits::FILE_THREADS, limits::MOST_FILE_THREADS)
    }

    fn next(&mut self) -> Option<Task> {
        let stuck = self.stuck();
        let first = self.waiting.iter().position(|task| !would_get_stuck(&task.path, &stuck))?;
        self.waiting.remove(first)
    }
}

/// Whether a task is stuck on `path` itself, or on several entries of a folder above it.
///
/// The table of mounts could not tell: a link leads to another file system, and a dead Lustre server takes only
/// some files with it.
fn would_get_stuck(path: &Path, stuck: &[Arc<Path>]) -> bool {
    let is_hung = |folder: &Path| {
        let entries: HashSet<_> =
            stuck.iter().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next()).collect();
        folder.parent().is_some() && entries.len() >= limits::STUCK_ENTRIES
    };
    stuck.iter().any(|stuck| **stuck == *path)
        || (stuck.len() >= limits::STUCK_ENTRIES && path.ancestors().skip(1).any(is_hung))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tasks_near_stuck_ones_wait() {
        let waits = |path: &str, stuck: &[&str]| {
            would_get_stuck(path.as_ref(), &stuck.iter().map(|path| Path::new(path).into()).collect::<Vec<_>>())
        };
        assert!(waits("/s/a", &["/s/a"]));
        assert!(!waits("/s/b", &["/s/a", "/s/a", "/s/a"]));
        let runs = ["/home/me/scratch/1/log", "/home/me/scratch/2/log", "/home/me/scratch/3/log"];
        assert!(waits("/home/me/scratch/4/log", &runs));
        assert!(!waits("/home/me/heat/log", &runs));
        assert!(!waits("/home/me", &["/a/log", "/b/log", "/c/log"]));
    }
}
