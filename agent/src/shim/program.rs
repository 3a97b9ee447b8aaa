//! Turns this process into the user's program.

use super::say;
use rustix::process::{PTracer, set_ptracer};
use std::{ffi::OsString, io::ErrorKind, os::unix::process::CommandExt, path::Path, process::Command};

/// Lets the user's other processes trace this one and the program that it becomes. Without Yama, they already may.
pub(super) fn allow_tracing() {
    _ = set_ptracer(PTracer::Any);
}

/// It returns only if the program cannot be run, with the exit code that a shell has for that.
pub(super) fn exec(command: &[OsString]) -> u8 {
    let (program, arguments) = (Path::new(&command[0]), &command[1..]);
    let mut error = Command::new(program).args(arguments).exec();
    // srun and mpirun also look in the job's directory.
    if error.kind() == ErrorKind::NotFound && program.is_file() {
        error = Command::new(Path::new(".").join(program)).arg0(program).args(arguments).exec();
    }
    say(&format!("cannot run {}: {error}", program.display()));
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}
