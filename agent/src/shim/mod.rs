//! The shim: the role of `proxyctl` that each rank of a job starts under, for a debugger or for `backtrace`.
//!
//! Either way it becomes the program, in the process that the launcher started. So exit codes, signals, descriptors and
//! binding need no passing on.

mod backtrace;
mod hold;
mod program;

pub(crate) use backtrace::{capture_through_shim, is_tracer, let_go};
pub use hold::held_job_size;

use rmproxy_protocol::shim::{Mode, ROLE, Shim};
use std::{
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

/// The exit code for a failure of the shim's own, as `env` and `timeout` have it.
const OWN_FAILURE: u8 = 125;

/// Plays the shim if the command line asks for it. It must be called before any thread starts.
pub fn run_if_named() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    words.first().filter(|role| *role == ROLE)?;
    let shim = Shim::parse(words.iter().map_while(|word| word.to_str()));
    let command = shim.as_ref().and_then(|shim| words.get(shim.words().len()..));
    let (Some(shim), Some(command @ [_, ..])) = (shim, command) else {
        say("the shim was given no program, or is of another release than the job");
        return Some(OWN_FAILURE.into());
    };
    Some(match shim.mode {
        Mode::Hold(seconds) => hold::run(seconds, command),
        Mode::Backtrace { folder, spare } => backtrace::run(shim.size, [folder, spare], command),
    })
}

/// The arguments of a process that is a shim, or was forked from one.
fn arguments_of(pid: i32) -> Option<Shim> {
    Shim::parse(crate::proc::command_line(pid).iter().skip(1).map(String::as_str))
}

/// One write, so that the lines of several ranks do not mix.
fn say(message: &str) {
    _ = io::stderr().write_all(format!("rmproxy: {message}\n").as_bytes());
}
