//! Starts a job's process without waiting for it to open its files.
//!
//! `Command::spawn` returns only once the child has entered its directory and loaded its program, so one job whose
//! folder hangs would stop the queue.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// What a shell gives for a program that it cannot run.
const NOT_STARTED: i32 = 127;

/// Runs `execute` in a child that leads a session and keeps all its descendants under it, and returns its pid.
pub(super) fn fork(execute: impl FnOnce()) -> io::Result<i32> {
    // SAFETY: the queue's process has one thread, so the child finds no lock held. The child never returns, and so
    // uses and drops none of the descriptors that it closes: the queue's socket must not stay open with it.
    unsafe {
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                close_fds::close_open_fds(3, &[]);
                if rustix::process::setsid().is_ok() && crate::sys::process_tree::adopt_orphans().is_ok() {
                    _ = catch_unwind(AssertUnwindSafe(execute));
                }
                libc::_exit(NOT_STARTED)
            }
            child => Ok(child),
        }
    }
}
