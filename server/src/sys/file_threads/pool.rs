//! The queue of file tasks, and the threads that take them.

use super::hung::Hung;
use crate::limits;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::{
    cell::RefCell,
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread::ThreadId,
    time::{Duration, Instant},
};
use tokio::runtime::Handle;

thread_local! {
    /// The caller of the task that this thread runs.
    static CALLER: RefCell<Option<Weak<Progress>>> = const { RefCell::new(None) };
}

pub(super) static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// When a task was asked for, or last showed that it gets on. Only its caller keeps it alive.
pub(super) type Progress = Mutex<Instant>;

/// Notes progress, and fails when the caller of this thread's work has stopped waiting for it.
pub(crate) fn checkpoint() -> std::io::Result<()> {
    note_progress();
    if is_abandoned() { Err(std::io::Error::other("the client has left")) } else { Ok(()) }
}

fn is_abandoned() -> bool {
    CALLER.with_borrow(has_left)
}

/// Shows that this thread's work is slow and not stuck.
pub(crate) fn note_progress() {
    if let Some(progress) = CALLER.with_borrow(|caller| caller.as_ref()?.upgrade()) {
        *progress.lock() = Instant::now();
    }
    let thread = std::thread::current().id();
    if let Some(running) = POOL.queue.lock().running.iter_mut().find(|running| running.thread == thread) {
        running.progressed = Instant::now();
    }
}

fn has_left(caller: &Option<Weak<Progress>>) -> bool {
    caller.as_ref().is_some_and(|caller| caller.strong_count() == 0)
}

pub(super) struct Task {
    pub path: Arc<Path>,
    pub caller: Option<Weak<Progress>>,
    /// Does the work, and returns the step that hands its result over.
    pub run: Box<dyn FnOnce() -> Box<dyn FnOnce()> + Send>,
}

#[derive(Default)]
pub(super) struct Pool {
    queue: Mutex<Queue>,
    has_work: Condvar,
    is_watched: AtomicBool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Task>,
    running: Vec<Running>,
    threads: usize,
    own_folders: Vec<PathBuf>,
}

struct Running {
    thread: ThreadId,
    path: Arc<Path>,
    began: Instant,
    progressed: Instant,
}

impl Pool {
    pub(super) fn add(&'static self, task: Task) {
        let Ok(runtime) = Handle::try_current() else { return };
        let mut queue = self.queue.lock();
        queue.waiting.push_back(task);
        self.dispatch(&mut queue, &runtime);
        let may_wait = !queue.running.is_empty() || queue.waiting.len() > 1 || queue.threads == 0;
        let needs_watcher = may_wait && !self.is_watched.swap(true, Ordering::Relaxed);
        drop(queue);
        if needs_watcher {
            runtime.spawn(self.watch());
        }
    }

    pub(super) fn set_own_folders(&self, folders: Vec<PathBuf>) {
        self.queue.lock().own_folders = folders;
    }

    pub(super) fn hung_for(&self, time: Duration) -> Hung {
        self.queue.lock().hung_for(time)
    }

    /// Replaces threads as they get stuck, and drops the tasks of callers who left, for as long as a task waits.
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
            tokio::time::sleep(limits::HUNG_TICK).await;
            let mut queue = self.queue.lock();
            let withdrawn: VecDeque<_>;
            (withdrawn, queue.waiting) = queue.waiting.drain(..).partition(|task| has_left(&task.caller));
            // What a task owns may add another when it is dropped.
            MutexGuard::unlocked(&mut queue, || drop(withdrawn));
            if queue.waiting.is_empty() {
                return drop(watching);
            }
            self.dispatch(&mut queue, &Handle::current());
        }
    }

    /// Wakes or starts a thread for each task that may run.
    fn dispatch(&'static self, queue: &mut Queue, runtime: &Handle) {
        let (hung, room) = (queue.hung_for(limits::STUCK_AFTER), queue.limit().saturating_sub(queue.running.len()));
        let ready = queue.waiting.iter().filter(|task| !hung.covers(&task.path)).take(room).count();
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
        let (mut queue, mut is_idle, thread) = (self.queue.lock(), false, std::thread::current().id());
        while queue.threads <= queue.limit() {
            let Some(Task { path, caller, run }) = queue.next() else {
                if is_idle {
                    break;
                }
                is_idle = self.has_work.wait_for(&mut queue, limits::IDLE_THREAD).timed_out();
                continue;
            };
            is_idle = false;
            let now = Instant::now();
            queue.running.push(Running { thread, path, began: now, progressed: now });
            CALLER.set(caller);
            let hand_over = MutexGuard::unlocked(&mut queue, || (!is_abandoned()).then(run));
            // A result that nobody takes may hold open files, and closing one can hang too.
            let hand_over = if is_abandoned() {
                MutexGuard::unlocked(&mut queue, || drop(hand_over));
                None
            } else {
                hand_over
            };
            // First, so that the caller's next task finds this thread free.
            queue.running.retain(|running| running.thread != thread);
            MutexGuard::unlocked(&mut queue, || hand_over.map(|hand_over| hand_over()));
        }
        queue.threads -= 1;
    }
}

impl Queue {
    fn hung_for(&self, time: Duration) -> Hung {
        let stuck = self.running.iter().filter(|running| running.progressed.elapsed() > time);
        Hung::infer(stuck.map(|running| running.path.clone()).collect(), &self.own_folders)
    }

    /// How many threads there may be. Past the usual number, only one at a time can get stuck.
    fn limit(&self) -> usize {
        let taken = self.running.iter().filter(|running| running.began.elapsed() > limits::STUCK_AFTER).count();
        (taken + 1).clamp(limits::FILE_THREADS, limits::MOST_FILE_THREADS)
    }

    fn next(&mut self) -> Option<Task> {
        let hung = self.hung_for(limits::STUCK_AFTER);
        let first = self.waiting.iter().position(|task| !hung.covers(&task.path))?;
        self.waiting.remove(first)
    }
}
