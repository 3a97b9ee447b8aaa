//! The threads that the tracer is attached to, and which of them stand still.

use crate::{
    proc,
    ptrace::{self, Stop},
    stacks::{
        Capture,
        capture::{self, Subject},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    io,
    thread::sleep,
    time::{Duration, Instant},
};

/// A thread that waits for a disk or a file server does not stop until that has answered.
const STOP_PATIENCE: Duration = Duration::from_secs(3);
const STOP_PAUSE: Duration = Duration::from_micros(100);
/// How long a process that was let go is left alone if no debugger takes it.
const LOAN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Tracees {
    /// The processes that the launcher started, until they have ended.
    pub ranks: BTreeSet<i32>,
    /// The process of each thread.
    threads: HashMap<i32, i32>,
    stopped: HashMap<i32, Stop>,
    /// The stopped threads that `next_stop` has not given yet.
    unseen: VecDeque<i32>,
    /// The processes that were let go for a debugger, and when each is to be taken back if it has none.
    lent: BTreeMap<i32, Instant>,
}

impl Tracees {
    pub(super) fn add_rank(&mut self, pid: i32) -> io::Result<()> {
        ptrace::follow(pid)?;
        self.ranks.insert(pid);
        self.threads.insert(pid, pid);
        Ok(())
    }

    pub(super) fn processes(&self) -> BTreeSet<i32> {
        self.threads.values().copied().collect()
    }

    /// A thread that has stopped, its process, and why. It stays stopped until it is resumed.
    pub(super) fn next_stop(&mut self) -> Option<(i32, i32, Stop)> {
        self.collect();
        let Self { unseen, threads, stopped, .. } = self;
        std::iter::from_fn(|| unseen.pop_front()).find_map(|tid| Some((tid, *threads.get(&tid)?, *stopped.get(&tid)?)))
    }

    fn collect(&mut self) {
        while let Some((tid, stop)) = ptrace::next_change() {
            let Some(stop) = stop else {
                self.forget(tid);
                self.ranks.remove(&tid);
                continue;
            };
            if let Stop::Exec(former) = stop {
                self.forget(former);
            }
            // A new thread may stop before its maker does.
            let process_of = || proc::status(tid, "Tgid").and_then(|pid| pid.parse().ok()).unwrap_or(tid);
            let pid = *self.threads.entry(tid).or_insert_with(process_of);
            if self.lent.contains_key(&pid) {
                ptrace::detach(tid, stop);
                self.forget(tid);
            } else {
                self.stopped.insert(tid, stop);
                self.unseen.push_back(tid);
            }
        }
    }

    fn forget(&mut self, tid: i32) {
        self.threads.remove(&tid);
        self.stopped.remove(&tid);
    }

    pub(super) fn resume(&mut self, tid: i32) {
        let Some(stop) = self.stopped.remove(&tid) else { return };
        ptrace::resume(tid, stop);
        if matches!(stop, Stop::Exit(_)) {
            self.forget(tid);
        }
    }

    /// Stops all threads of these processes. `next_stop` gives each of them later.
    pub(super) fn halt(&mut self, processes: &BTreeSet<i32>) {
        let running = |this: &Self| {
            let threads =
                this.threads.iter().filter(|(tid, pid)| processes.contains(pid) && !this.stopped.contains_key(tid));
            Vec::from_iter(threads.map(|(tid, _)| *tid))
        };
        self.collect();
        running(self).into_iter().for_each(ptrace::interrupt);
        let began = Instant::now();
        while !running(self).is_empty() && began.elapsed() < STOP_PATIENCE {
            sleep(STOP_PAUSE);
            self.collect();
        }
    }

    /// The stopped threads of a process. `first` is the one that stands for it, unless that has ended.
    fn stopped_threads(&self, pid: i32, first: i32) -> io::Result<Vec<i32>> {
        let mut threads =
            Vec::from_iter(self.stopped.keys().copied().filter(|tid| self.threads.get(tid) == Some(&pid)));
        threads.sort_unstable_by_key(|tid| (*tid != first, *tid));
        match threads.first() {
            Some(tid) if *tid == first || !self.threads.contains_key(&first) => Ok(threads),
            _ if self.threads.contains_key(&first) => {
                Err(io::Error::other("it did not stop: it waits in the kernel, as for a file server"))
            }
            _ => Err(io::Error::other("it has ended")),
        }
    }

    /// Of a process that was halted.
    pub(super) fn capture(&self, pid: i32, first: i32) -> io::Result<Capture> {
        capture::stopped(pid, &self.stopped_threads(pid, first)?)
    }

    /// Of a process that runs, which is halted only for the copying.
    pub(super) fn capture_running(&mut self, pid: i32) -> io::Result<Capture> {
        let subject = Subject::open(pid)?;
        self.halt(&[pid].into());
        subject.stopped(&self.stopped_threads(pid, pid)?)
    }

    /// Detaches from a process, so that a debugger can attach.
    pub(super) fn lend(&mut self, pid: i32) {
        self.lent.insert(pid, Instant::now() + LOAN);
        self.halt(&[pid].into());
        for tid in proc::thread_ids(pid) {
            if let Some(stop) = self.stopped.get(&tid) {
                ptrace::detach(tid, *stop);
                self.forget(tid);
            }
        }
    }

    pub(super) fn has_lent(&self) -> bool {
        !self.lent.is_empty()
    }

    /// Attaches again to the processes whose debugger has left, or never came.
    pub(super) fn take_back(&mut self) {
        for (pid, due) in std::mem::take(&mut self.lent) {
            let is_alive = proc::state(pid).is_some_and(|state| !"ZX".contains(state));
            if !is_alive {
                self.ranks.remove(&pid);
            } else if proc::tracer(pid).is_some() {
                self.lent.insert(pid, Instant::now());
            } else if Instant::now() < due || !self.seize_all(pid) {
                self.lent.insert(pid, due);
            }
        }
    }

    /// Until its maker is traced, a new thread is not, so they are listed until none is new.
    fn seize_all(&mut self, pid: i32) -> bool {
        let (mut new, mut has_any) = (vec![pid], false);
        loop {
            new.retain(|tid| ptrace::follow(*tid).is_ok());
            if new.is_empty() {
                return has_any;
            }
            self.threads.extend(new.iter().map(|tid| (*tid, pid)));
            (new, has_any) = (proc::thread_ids(pid), true);
        }
    }
}
