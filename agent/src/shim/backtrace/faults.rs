//! Tells a crash from a signal that the program deals with, and finds the signal that a crash began with.
//!
//! Open MPI, gfortran and others catch SIGSEGV, print something, and then raise it again, abort or exit. Java catches it
//! and goes on. So at first only the registers are noted. They count if the program ends before the handler has.

use crate::{
    proc,
    ptrace::{self, Registers},
};
use std::{
    fs::File,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

/// What a program brings on itself.
pub(super) const SIGNALS: [i32; 7] =
    [libc::SIGSEGV, libc::SIGABRT, libc::SIGFPE, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];

/// A handler that has taken more stack or time than this is taken to have been left.
const HANDLER_BYTES: usize = 256 << 10;
const HANDLER_TIME: Duration = Duration::from_secs(120);
/// A bad address this near the stack pointer is beyond the end of the stack.
const NEAR_STACK: u64 = 64 << 10;

/// Whether a process neither catches nor ignores a signal.
pub(super) fn has_default_action(tid: i32, signal: i32) -> bool {
    let set = |name| proc::status(tid, name).and_then(|bits| u128::from_str_radix(&bits, 16).ok()).unwrap_or_default();
    ["SigCgt", "SigIgn"].into_iter().all(|name| set(name) >> (signal - 1) & 1 == 0)
}

/// One of `SIGNALS`, as a thread got it.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    pub signal: i32,
    /// Set if the processor raised it.
    pub address: Option<u64>,
    registers: Registers,
    at: Instant,
}

impl Fault {
    /// The thread must have stopped for this signal.
    pub(super) fn of(tid: i32, signal: i32) -> Option<Self> {
        Some(Self {
            signal,
            address: ptrace::fault_address(tid),
            registers: Registers::of(tid).ok()?,
            at: Instant::now(),
        })
    }

    /// Whether the stopped thread is inside this signal's handler. The kernel has then left the interrupted stack
    /// pointer and program counter side by side on the stack, above the handler's frames.
    pub(super) fn is_being_handled(&self, tid: i32) -> bool {
        let find = || {
            let (interrupted, [top, _]) = (self.registers.position()?, Registers::of(tid).ok()?.position()?);
            let mut stack = vec![0; HANDLER_BYTES];
            let read = File::open(format!("/proc/{tid}/mem")).ok()?.read_at(&mut stack, top).ok()?;
            memchr::memmem::find(&stack[..read], interrupted.map(u64::to_ne_bytes).as_flattened())
        };
        self.at.elapsed() < HANDLER_TIME && find().is_some()
    }

    /// Whether the kernel has sent this because the stack had no room for the handler of `earlier`.
    pub(super) fn is_instead_of(&self, earlier: &Self) -> bool {
        self.signal == libc::SIGSEGV
            && self.address.is_none()
            && self.registers.position() == earlier.registers.position()
    }

    pub(super) fn is_stack_overflow(&self) -> bool {
        let distance = self.address.zip(self.registers.position()).map(|(address, [top, _])| address.abs_diff(top));
        self.signal == libc::SIGSEGV && distance.is_some_and(|distance| distance < NEAR_STACK)
    }

    /// Runs `look` while the stopped thread has the registers that it had at the signal.
    pub(super) fn as_it_was<T>(&self, tid: i32, look: impl FnOnce() -> T) -> T {
        let Ok(present) = Registers::of(tid) else { return look() };
        self.registers.give_to(tid);
        let seen = look();
        present.give_to(tid);
        seen
    }
}
