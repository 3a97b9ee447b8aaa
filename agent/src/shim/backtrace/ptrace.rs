//! The calls of ptrace(2) that the tracer needs. Only the thread that has seized a tracee may make them.
//!
//! A tracee can be killed at any moment, and `next_change` then reports that. So most failures need no handling.

use libc::{c_int, c_long, c_void, iovec};
use std::{io, mem::MaybeUninit};

/// Threads and children are traced from their start, and each thread stops once more before it is gone.
const OPTIONS: c_int = libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT;

/// Why a thread has stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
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

pub(super) fn seize(tid: i32) -> io::Result<()> {
    if request!(PTRACE_SEIZE, tid, OPTIONS) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(super) fn interrupt(tid: i32) {
    request!(PTRACE_INTERRUPT, tid, 0);
}

/// Lets a thread do what it would have done untraced.
pub(super) fn resume(tid: i32, stop: Stop) {
    match stop {
        Stop::Suspended => request!(PTRACE_LISTEN, tid, 0),
        Stop::Signal(signal) => request!(PTRACE_CONT, tid, signal),
        _ => request!(PTRACE_CONT, tid, 0),
    };
}

pub(super) fn detach(tid: i32, stop: Stop) {
    crate::stacks::resume_interrupted_call(tid);
    request!(PTRACE_DETACH, tid, if let Stop::Signal(signal) = stop { signal } else { 0 });
}

/// A thread that has stopped, or with `None`, ended. It does not block.
pub(super) fn next_change() -> Option<(i32, Option<Stop>)> {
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
pub(super) fn fault_address(tid: i32) -> Option<u64> {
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
pub(super) struct Registers {
    words: [u64; 64],
    bytes: usize,
}

impl Registers {
    pub(super) fn of(tid: i32) -> Option<Self> {
        let mut registers = Self { words: [0; 64], bytes: size_of::<[u64; 64]>() };
        let mut place = registers.place();
        // SAFETY: the kernel writes at most `iov_len` bytes.
        let result = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut place) };
        (result == 0).then_some(Self { bytes: place.iov_len, ..registers })
    }

    pub(super) fn give_to(mut self, tid: i32) {
        let mut place = self.place();
        // SAFETY: the kernel reads at most `iov_len` bytes.
        unsafe { libc::ptrace(libc::PTRACE_SETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut place) };
    }

    fn place(&mut self) -> iovec {
        iovec { iov_base: self.words.as_mut_ptr().cast::<c_void>(), iov_len: self.bytes }
    }

    /// The stack pointer and the program counter, on the processors whose stacks can be read.
    pub(super) fn position(&self) -> Option<[u64; 2]> {
        match std::env::consts::ARCH {
            "x86_64" => Some([self.words[19], self.words[16]]),
            "aarch64" => Some([self.words[31], self.words[32]]),
            _ => None,
        }
    }
}
