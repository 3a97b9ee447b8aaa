//! The calls of ptrace(2), for `stacks` and the tracer of `backtrace`. Only the thread that has seized a tracee may make them.
//!
//! No signal is sent to a tracee, so the kernel lets it go on if its tracer dies. It can be killed at any moment, and the
//! next wait then reports that. So most failures need no handling.

use libc::{c_int, c_long, c_void, iovec};
use std::{io, marker::PhantomData, mem::MaybeUninit};

/// Threads and children are traced from their start, and each thread stops once more before it is gone.
const FOLLOWING: c_int = libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT;

/// Why a thread has stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// It is about to get this signal.
    Signal(c_int),
    /// Its process is suspended, as by SIGSTOP.
    Suspended,
    /// It is ending, with this status of wait(2). Its memory is still there.
    Exit(c_int),
    /// It has become another program. Before, it had this id.
    Exec(i32),
    /// It is new, has started a thread or child, or was interrupted.
    Other,
}

/// A request whose arguments are plain numbers.
macro_rules! request {
    ($request:ident, $tid:expr, $data:expr) => {
        // SAFETY: the kernel takes neither argument for an address.
        unsafe { libc::ptrace(libc::$request, $tid, 0_usize, $data as usize) }
    };
}

fn check(result: c_long) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A thread in a ptrace stop, until this is dropped.
pub(crate) struct Held {
    tid: i32,
    /// A signal that it was about to get when it stopped.
    signal: c_int,
    tracer: PhantomData<*const ()>,
}

impl Held {
    /// It blocks for as long as the thread cannot stop, as in an uninterruptible sleep.
    pub(crate) fn stop(tid: i32) -> io::Result<Self> {
        check(request!(PTRACE_SEIZE, tid, 0))?;
        check(request!(PTRACE_INTERRUPT, tid, 0))?;
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // Without WNOWAIT the kernel would forget a signal on its way, which would be lost if we were killed.
        let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT | libc::__WALL | libc::__WNOTHREAD;
        // SAFETY: `info` is ours to write, and valid as zeros.
        let (code, status) = unsafe {
            while let Err(error) = check(libc::waitid(libc::P_PID, tid as _, info.as_mut_ptr(), flags).into()) {
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
            (info.assume_init().si_code, info.assume_init().si_status())
        };
        if code != libc::CLD_TRAPPED {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        resume_interrupted_call(tid);
        Ok(Self { tid, signal: if status >> 8 == 0 { status } else { 0 }, tracer: PhantomData })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        request!(PTRACE_DETACH, self.tid, self.signal);
    }
}

/// Traces a thread until it is detached, with the threads and children that it starts.
pub(crate) fn follow(tid: i32) -> io::Result<()> {
    check(request!(PTRACE_SEIZE, tid, FOLLOWING))
}

pub(crate) fn interrupt(tid: i32) {
    request!(PTRACE_INTERRUPT, tid, 0);
}

/// Lets a thread do what it would have done untraced.
pub(crate) fn resume(tid: i32, stop: Stop) {
    // Even a signal that the program ignores interrupts its calls while it is traced.
    resume_interrupted_call(tid);
    match stop {
        Stop::Suspended => request!(PTRACE_LISTEN, tid, 0),
        Stop::Signal(signal) => request!(PTRACE_CONT, tid, signal),
        _ => request!(PTRACE_CONT, tid, 0),
    };
}

pub(crate) fn detach(tid: i32, stop: Stop) {
    resume_interrupted_call(tid);
    request!(PTRACE_DETACH, tid, if let Stop::Signal(signal) = stop { signal } else { 0 });
}

/// A thread that has stopped, or with `None`, ended. It does not block.
pub(crate) fn next_change() -> Option<(i32, Option<Stop>)> {
    let mut status = 0;
    // SAFETY: the status is ours to write.
    let tid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) };
    let stop = || match (status >> 16, libc::WSTOPSIG(status)) {
        (0, signal) => Stop::Signal(signal),
        (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => Stop::Suspended,
        (libc::PTRACE_EVENT_EXIT, _) => Stop::Exit(event_message(tid)),
        (libc::PTRACE_EVENT_EXEC, _) => Stop::Exec(event_message(tid)),
        _ => Stop::Other,
    };
    (tid > 0).then(|| (tid, libc::WIFSTOPPED(status).then(stop)))
}

fn event_message(tid: i32) -> c_int {
    let mut message: c_long = 0;
    // SAFETY: the kernel writes one long.
    unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, tid, 0_usize, &raw mut message) };
    message as c_int
}

/// The address in the signal that a thread has stopped for, if the processor raised it.
pub(crate) fn fault_address(tid: i32) -> Option<u64> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: the kernel writes one `siginfo_t`, all of whose fields are plain numbers.
    unsafe {
        libc::ptrace(libc::PTRACE_GETSIGINFO, tid, 0_usize, info.as_mut_ptr());
        let info = info.assume_init();
        (info.si_code > 0 && info.si_code != libc::SI_KERNEL).then(|| info.si_addr() as u64)
    }
}

/// A thread's general registers, as the kernel lays them out.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    words: [u64; 64],
    bytes: usize,
}

impl Registers {
    pub(crate) fn of(tid: i32) -> io::Result<Self> {
        let mut registers = Self { words: [0; 64], bytes: size_of::<[u64; 64]>() };
        let mut place = registers.place();
        // SAFETY: the kernel writes at most `iov_len` bytes.
        let result = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut place) };
        check(result).map(|()| Self { bytes: place.iov_len, ..registers })
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words[..self.bytes / 8]
    }

    pub(crate) fn give_to(mut self, tid: i32) {
        let mut place = self.place();
        // SAFETY: the kernel reads at most `iov_len` bytes.
        unsafe { libc::ptrace(libc::PTRACE_SETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut place) };
    }

    fn place(&mut self) -> iovec {
        iovec { iov_base: self.words.as_mut_ptr().cast::<c_void>(), iov_len: self.bytes }
    }

    /// The stack pointer and the program counter, on the processors whose stacks can be read.
    pub(crate) fn position(&self) -> Option<[u64; 2]> {
        match std::env::consts::ARCH {
            "x86_64" => Some([self.words[19], self.words[16]]),
            "aarch64" => Some([self.words[31], self.words[32]]),
            _ => None,
        }
    }
}

/// A few calls fail with EINTR after any stop (signal(7) lists them). This has the kernel repeat such a call, unless
/// a signal's handler runs.
#[cfg(target_arch = "x86_64")]
fn resume_interrupted_call(tid: i32) {
    use libc::*;
    const ERESTARTNOHAND: c_long = 514;
    const WAITS: [c_long; 7] = [
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
    ];
    const ON_SOCKETS: [c_long; 8] =
        [SYS_accept, SYS_accept4, SYS_read, SYS_recvfrom, SYS_recvmsg, SYS_write, SYS_sendto, SYS_sendmsg];
    let Ok(registers) = Registers::of(tid) else { return };
    let word = |index: c_int| registers.words().get(index as usize).map(|word| *word as c_long);
    let is_repeatable = word(ORIG_RAX).is_some_and(|call| WAITS.contains(&call) || ON_SOCKETS.contains(&call));
    if is_repeatable && word(RAX) == Some(-c_long::from(EINTR)) {
        // SAFETY: both arguments are numbers.
        unsafe { ptrace(PTRACE_POKEUSER, tid, c_long::from(RAX) * 8, -ERESTARTNOHAND) };
    }
}

/// Arm has overwritten the call's first argument by now, so the call cannot be repeated.
#[cfg(not(target_arch = "x86_64"))]
fn resume_interrupted_call(_: i32) {}
