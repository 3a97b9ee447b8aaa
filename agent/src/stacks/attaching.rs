//! Captures a process that runs, one thread at a time, and leaves no trace in it.

use super::{
    capture::{Capture, Subject, Thread},
    ptrace::{self, Held},
    python::PythonThread,
    refusal::{self, Refusal},
    registers::{IS_X86, Registers, X86_FIRST_ARGUMENT},
};
use crate::proc;
use libc::c_long;
use std::{
    fs, io,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

/// How long a thread may take to stop, or another `stacks` to let go of it.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(2);
/// Of a process with more threads, the oldest are read.
const MOST_THREADS: usize = 1_024;

/// The calls that the kernel resumes after a stop, with the time that was left.
const RESUMED_CALLS: &[c_long] = &[
    libc::SYS_futex,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_restart_syscall,
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_rt_sigsuspend,
    libc::SYS_flock,
    libc::SYS_fcntl,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_select,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_pause,
];

/// Without `with_sleepers`, the threads that sleep are left out, but for the first.
pub(super) fn running(subject: &Arc<Subject>, with_sleepers: bool) -> Result<Capture, Refusal> {
    if let Some(tracer) = refusal::lasting_tracer(subject.pid) {
        let captured = crate::shim::capture_through_shim(tracer, subject.pid).ok_or_else(|| refusal::traced(tracer))?;
        return captured.map_err(|error| refusal::explain(subject.pid, &error));
    }
    let (sender, results) = mpsc::channel();
    let tracer = Arc::clone(subject);
    // The tracer is a thread that can be left behind, since nothing ends its wait for a thread that cannot stop.
    let trace = move || {
        let mut is_first = true;
        for tid in proc::thread_ids(tracer.pid).into_iter().take(MOST_THREADS) {
            if !(is_first || with_sleepers) && proc::state(tid) == Some('S') {
                continue;
            }
            let Some(result) = one_thread(&tracer, tid, is_first).transpose() else { continue };
            is_first = false;
            if sender.send(result).is_err() {
                break;
            }
        }
    };
    thread::Builder::new().spawn(trace).map_err(|error| refusal::explain(subject.pid, &error))?;
    let (first, python) = match results.recv_timeout(PATIENCE) {
        Ok(result) => result.map_err(|error| refusal::explain(subject.pid, &error))?,
        Err(mpsc::RecvTimeoutError::Timeout) => return Err(refusal::does_not_stop()),
        Err(mpsc::RecvTimeoutError::Disconnected) => return Err(refusal::ended()),
    };
    let others = std::iter::from_fn(|| results.recv_timeout(PATIENCE).ok()).flatten().map(|(thread, _)| thread);
    Ok(subject.capture([first].into_iter().chain(others).collect(), python))
}

/// `None` for a thread that has ended.
fn one_thread(subject: &Subject, tid: i32, with_python: bool) -> io::Result<Option<(Thread, Vec<PythonThread>)>> {
    let copy = |registers| (subject.thread(tid, registers), if with_python { subject.python() } else { Vec::new() });
    let deadline = Instant::now() + PATIENCE;
    loop {
        let Some(state) = proc::state(tid).filter(|state| !"ZX".contains(*state)) else { return Ok(None) };
        if let Some(sleep) = Sleep::of(tid).filter(|sleep| state == 'D' || (state == 'S' && !sleep.is_resumed(tid))) {
            let copied = copy(sleep.registers());
            if Sleep::of(tid) == Some(sleep) {
                return Ok(Some(copied));
            }
        }
        match Held::stop(tid) {
            Ok(_held) => return Ok(Some(copy(ptrace::registers(tid)?))),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return Ok(None),
            Err(_) if Instant::now() < deadline && refusal::may_pass(tid) => thread::sleep(RETRY),
            Err(error) => return Err(error),
        }
    }
}

/// What the kernel tells of a thread that sleeps. With it, the thread need not be stopped, which would cut a `write`
/// short, make `epoll_wait` fail, and never happen while a file system hangs.
#[derive(PartialEq)]
struct Sleep {
    call: c_long,
    first_argument: u64,
    stack_pointer: u64,
    pc: u64,
}

impl Sleep {
    fn of(tid: i32) -> Option<Self> {
        let line = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
        let (call, rest) = line.trim_end().split_once(' ')?;
        let words = rest.split(' ').map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let words: Vec<_> = words.collect::<Option<_>>()?;
        let [stack_pointer, pc] = *words.last_chunk()?;
        Some(Self { call: call.parse().ok()?, first_argument: words[0], stack_pointer, pc })
    }

    /// `vfork` keeps its return address where a call's first argument would be.
    fn registers(&self) -> Registers {
        let first_argument = Some(self.first_argument).filter(|_| IS_X86 && self.call >= 0);
        Registers::at(self.pc, self.stack_pointer).with(X86_FIRST_ARGUMENT, first_argument)
    }

    /// Where a stop does no harm it is preferred, since it gives all the registers.
    fn is_resumed(&self, tid: i32) -> bool {
        let file = || fs::read_link(format!("/proc/{tid}/fd/{}", self.first_argument));
        let is_pipe = || file().is_ok_and(|file| file.to_string_lossy().starts_with("pipe:"));
        RESUMED_CALLS.contains(&self.call) || (self.call == libc::SYS_read && is_pipe())
    }
}
