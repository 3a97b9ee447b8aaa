//! Starts the tracer as a process that neither the program nor its launcher notices.

use rustix::{
    process::{Pid, WaitOptions, setsid, waitpid},
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
    thread::{CpuSet, sched_setaffinity},
};
use std::{
    fs::{self, File},
    io,
    mem::MaybeUninit,
    os::{fd::AsRawFd, unix::net::UnixListener},
    ptr::null_mut,
};

/// Runs `work` in a grandchild, so that the program's `wait` does not find it. This process must have one thread.
pub(super) fn in_background(listener: UnixListener, work: impl FnOnce(UnixListener)) -> io::Result<()> {
    let Some(child) = fork()? else {
        if let Ok(None) = fork() {
            withdraw(listener.as_raw_fd());
            work(listener);
        }
        // SAFETY: it ends the process, without the exit handlers that belong to the shim.
        unsafe { libc::_exit(0) }
    };
    // It fails where SIGCHLD is ignored, once the child has ended.
    _ = waitpid(Some(child), WaitOptions::empty());
    Ok(())
}

fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: there is no other thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Gives up what belongs to the rank: its signals, its cores, and its descriptors, whose end the launcher waits for.
fn withdraw(kept: i32) {
    let mut all = MaybeUninit::uninit();
    // SAFETY: the set is filled before it is read, and no handler is installed.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    _ = setsid();
    _ = rustix::thread::set_name(c"rmproxy-tracer");
    let mut cores = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|core| cores.set(core));
    _ = sched_setaffinity(None, &cores);
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        _ = (dup2_stdin(&null), dup2_stdout(&null), dup2_stderr(&null));
    }
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2 && *descriptor != kept) {
        // SAFETY: nothing in this process owns it.
        unsafe { libc::close(descriptor) };
    }
}

/// Blocks until a tracee has stopped or ended since the last call.
pub(super) fn await_child_signal() {
    let (mut set, mut signal) = (MaybeUninit::uninit(), 0);
    // SAFETY: the set is filled before it is read.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        libc::sigwait(set.as_ptr(), &raw mut signal);
    }
}
