//! `backtrace` on a node. The first rank's shim starts the node's tracer, and each shim asks it to be traced.
//!
//! The tracer is no parent of the ranks and no child of theirs. If it is killed, they run on.

mod faults;
mod recorder;
mod requests;
mod settings;
mod snapshot;
mod starting;
mod tracees;
mod tracer;

pub(crate) use requests::{capture_through_shim, let_go};

use super::{arguments_of, program, say};
use requests::Request;
use rmproxy_protocol::shim::Mode;
use settings::Settings;
use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    os::unix::net::UnixListener,
    process::ExitCode,
    thread::sleep,
    time::Duration,
};

/// A tracer whose last rank has ended may be on its way out, and another shim may be just about to listen.
const TRIES: u32 = 200;
const PAUSE: Duration = Duration::from_millis(10);

pub(super) fn run(size: u32, folders: [String; 2], command: &[OsString]) -> ExitCode {
    program::allow_tracing();
    let (settings, mut is_first) = (Settings::of_this_rank(size, folders), false);
    let joined = join(&settings, &mut is_first);
    // A refusal is the same for all ranks of a node.
    if let Some(error) = joined.as_ref().err().filter(|error| is_first || error.kind() != ErrorKind::PermissionDenied) {
        let why = match error.kind() {
            ErrorKind::PermissionDenied => "ptrace is forbidden there, or another tool traces the program".into(),
            _ => error.to_string(),
        };
        say(&format!("the program runs without --backtrace on {}: {why}", settings.host));
    }
    // LeakSanitizer would fail the program at its exit, since it needs ptrace for itself.
    let spares_leak_check = joined.is_ok() && std::env::var_os("LSAN_OPTIONS").is_none();
    program::exec(command, spares_leak_check.then_some(("LSAN_OPTIONS", "detect_leaks=0")).as_slice()).into()
}

/// Has this process traced. `is_first` is set if it has started the tracer.
fn join(settings: &Settings, is_first: &mut bool) -> io::Result<()> {
    let (address, mut tries) = (requests::address(&settings.meeting_point())?, 0);
    loop {
        match UnixListener::bind_addr(&address) {
            Ok(listener) => {
                *is_first = true;
                starting::in_background(listener, |listener| tracer::run(listener, settings))?;
            }
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            Err(error) => return Err(error),
        }
        tries += 1;
        match requests::ask(&address, &Request::Trace(std::process::id().cast_signed())) {
            Ok(answer) => return answer,
            Err(error) if tries == TRIES || error.kind() == ErrorKind::WouldBlock => return Err(error),
            Err(_) => sleep(PAUSE),
        }
    }
}

/// Whether a process is a node's tracer, or a shim in the moment before it becomes the program.
pub(crate) fn is_tracer(pid: i32) -> bool {
    arguments_of(pid).is_some_and(|shim| matches!(shim.mode, Mode::Backtrace { .. }))
}
