//! Holds a rank until a debugger has attached, which then sees the program from its first instruction.

use super::{OWN_FAILURE, arguments_of, program, say};
use crate::proc;
use rmproxy_protocol::Walltime;
use std::{
    ffi::{CStr, OsString},
    fs,
    process::ExitCode,
    thread::sleep,
    time::{Duration, Instant},
};

/// The process's name from the moment that it may be traced.
const NAME: &CStr = c"rmproxy-hold";
/// A debugger's attach does not end a sleep, so this is what the start of the program is delayed by.
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub(super) fn run(seconds: u64, command: &[OsString]) -> ExitCode {
    program::allow_tracing();
    _ = rustix::thread::set_name(NAME);
    let began = Instant::now();
    loop {
        // Read first: a debugger may keep this process stopped for longer than the wait.
        let is_late = began.elapsed().as_secs() >= seconds;
        if has_debugger() {
            // So that what a Fortran rank has printed is seen when it stops.
            return program::exec(command, &[("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")]).into();
        } else if is_late {
            let (wait, program) = (Walltime::from_seconds(seconds), command[0].display());
            say(&format!("no debugger came within {wait}, so {program} was not started (`wait_for_debugger`)"));
            return OWN_FAILURE.into();
        }
        sleep(LOOK_EVERY);
    }
}

/// The agent is no debugger: it attaches for a moment to take stacks.
fn has_debugger() -> bool {
    proc::tracer(std::process::id().cast_signed()).is_some_and(|tracer| !crate::processes::is_agent(tracer))
}

/// The number of the job's ranks, if this process is a shim that waits for a debugger and may be attached to.
/// It is 0 where only the launcher knows it.
pub fn held_job_size(pid: i32) -> Option<u32> {
    fs::read(format!("/proc/{pid}/comm")).ok().filter(|name| name.trim_ascii_end() == NAME.to_bytes())?;
    arguments_of(pid).map(|shim| shim.size)
}
