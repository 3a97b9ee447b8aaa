//! Holds one thread for a moment. No signal is sent to it, so the kernel lets it go on if the tracer dies.

use super::registers::Registers;
use libc::{c_long, c_void};
use std::{io, marker::PhantomData, mem::MaybeUninit, ptr::null_mut};

/// A thread in a ptrace stop, until this is dropped. Only the thread that stopped it may use it.
pub(super) struct Held {
    tid: i32,
    /// A signal that it was about to get when it stopped.
    signal: i32,
    tracer: PhantomData<*const ()>,
}

fn check(result: c_long) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Held {
    /// It blocks for as long as the thread cannot stop, as in an uninterruptible sleep.
    pub(super) fn stop(tid: i32) -> io::Result<Self> {
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // Without WNOWAIT the kernel would forget a signal on its way, which would be lost if we were killed.
        let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT | libc::__WALL | libc::__WNOTHREAD;
        // SAFETY: these requests take no pointers, and `info` is valid as zeros.
        let (code, status) = unsafe {
            check(libc::ptrace(libc::PTRACE_SEIZE, tid, null_mut::<c_void>(), null_mut::<c_void>()))?;
            check(libc::ptrace(libc::PTRACE_INTERRUPT, tid, null_mut::<c_void>(), null_mut::<c_void>()))?;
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
        // SAFETY: the last argument is a number.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.tid, null_mut::<c_void>(), self.signal as c_long) };
    }
}

fn register_words(tid: i32) -> io::Result<Vec<u64>> {
    let mut words = vec![0_u64; 64];
    let mut buffer = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words[..]) };
    // SAFETY: the kernel writes no more than `buffer` describes.
    check(unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, libc::NT_PRSTATUS as c_long, &raw mut buffer) })?;
    words.truncate(buffer.iov_len / 8);
    Ok(words)
}

/// Of a thread that is in a ptrace stop of the calling thread.
pub(super) fn registers(tid: i32) -> io::Result<Registers> {
    let unsupported = || io::Error::other("only programs for x86-64 and 64-bit Arm can be unwound");
    Registers::from_kernel(&register_words(tid)?).ok_or_else(unsupported)
}

/// A few calls fail with EINTR after any stop (signal(7) lists them). This has the kernel repeat such a call, unless
/// a signal's handler runs.
#[cfg(target_arch = "x86_64")]
pub(crate) fn resume_interrupted_call(tid: i32) {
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
    let words = register_words(tid).unwrap_or_default();
    let word = |index: c_int| words.get(index as usize).map(|word| *word as c_long);
    let is_repeatable = word(ORIG_RAX).is_some_and(|call| WAITS.contains(&call) || ON_SOCKETS.contains(&call));
    if is_repeatable && word(RAX) == Some(-c_long::from(EINTR)) {
        // SAFETY: both arguments are numbers.
        unsafe { ptrace(PTRACE_POKEUSER, tid, c_long::from(RAX) * 8, -ERESTARTNOHAND) };
    }
}

/// Arm has overwritten the call's first argument by now, so the call cannot be repeated.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn resume_interrupted_call(_: i32) {}
