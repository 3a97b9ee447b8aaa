//! Says why a process cannot be read, and what to do about it.

use super::HELPER_NAME;
use crate::proc::{self, status};
use std::{fs, io, os::unix::fs::MetadataExt};

const BACKTRACE: &str = "start the job with --backtrace, whose shim lets its ranks be read";

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub reason: String,
    pub hint: Option<String>,
}

fn refusal(reason: &str, hint: &str) -> Refusal {
    Refusal { reason: reason.into(), hint: Some(hint.into()) }
}

pub(super) fn ended() -> Refusal {
    Refusal { reason: "the process has just ended".into(), hint: None }
}

pub(super) fn does_not_stop() -> Refusal {
    refusal("the process does not stop, as when it waits for a file system that hangs", "try again")
}

pub(super) fn traced(tracer: i32) -> Refusal {
    let name = status(tracer, "Name").unwrap_or_else(|| "another program".into());
    refusal(
        &format!("{name} traces the process, which can have only one tracer"),
        "ask there, as with `where`, or detach it",
    )
}

pub(super) fn not_dumpable() -> Refusal {
    refusal(
        "attaching is forbidden, because the process is not dumpable",
        "run a copy of the program that you can read, without setuid, setgid or capabilities, and that does not call \
         prctl(PR_SET_DUMPABLE, 0); ptrace is refused even to --backtrace",
    )
}

/// The kernel gives the files of such a process to root, as it does those of one that is ending.
pub(super) fn is_not_dumpable(pid: i32) -> bool {
    let user = rustix::process::getuid().as_raw();
    fs::metadata(format!("/proc/{pid}/environ")).is_ok_and(|file| file.uid() != user) && status(pid, "VmSize").is_some()
}

/// A tracer other than a `stacks` that runs at the same time.
pub(super) fn lasting_tracer(tid: i32) -> Option<i32> {
    proc::tracer(tid).filter(|tracer| proc::command_line(*tracer).first().is_some_and(|name| name != HELPER_NAME))
}

/// Whether a refusal may have come from another `stacks`. Reading `syscall` needs the same right as attaching.
pub(super) fn may_pass(tid: i32) -> bool {
    lasting_tracer(tid).is_none() && fs::read(format!("/proc/{tid}/syscall")).is_ok() && !forbids_every_attach()
}

/// A seccomp filter refuses ptrace before the kernel looks for the thread.
fn forbids_every_attach() -> bool {
    crate::ptrace::Held::stop(0).is_err_and(|error| error.raw_os_error() != Some(libc::ESRCH))
}

pub(crate) fn explain(pid: i32, error: &io::Error) -> Refusal {
    match error.raw_os_error() {
        _ if proc::state(pid).is_none_or(|state| state == 'Z') => ended(),
        Some(libc::EPERM | libc::EACCES) if is_not_dumpable(pid) => not_dumpable(),
        Some(libc::EPERM | libc::EACCES | libc::ENOSYS) => lasting_tracer(pid).map_or_else(
            || forbidden(fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default().trim()),
            traced,
        ),
        _ => Refusal { reason: format!("the process cannot be read: {error}"), hint: None },
    }
}

fn forbidden(yama_scope: &str) -> Refusal {
    let by_yama = format!("the node forbids attaching to a process (kernel.yama.ptrace_scope is {yama_scope})");
    match yama_scope {
        "1" => refusal(&by_yama, BACKTRACE),
        "2" | "3" => refusal(&by_yama, &format!("ask the site to set it to 0, or to 1 and then {BACKTRACE}")),
        _ => refusal(
            "the node forbids attaching to the process, as a container or a security policy can",
            &format!("{BACKTRACE}; if that fails too, ask the site to allow ptrace"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_follows_yamas_scope() {
        let hint = |scope| forbidden(scope).hint.unwrap();
        assert!(forbidden("1").reason.contains("ptrace_scope is 1") && hint("1") == BACKTRACE);
        assert!(hint("2").starts_with("ask the site") && hint("").contains("allow ptrace"));
    }
}
