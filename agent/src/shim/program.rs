//! Turns this process into the user's program.

use super::say;
use rustix::process::{PTracer, set_ptracer};
use std::{ffi::OsString, io::ErrorKind, os::unix::process::CommandExt, path::Path, process::Command};

/// Lets the user's other processes trace this one and the program that it becomes. Without Yama, they already may.
pub(super) fn allow_tracing() {
    _ = set_ptracer(PTracer::Any);
}

/// It returns only if the program cannot be run, with the exit code that a shell has for that.
pub(super) fn exec(command: &[OsString], variables: &[(&str, &str)]) -> u8 {
    let (program, arguments) = (Path::new(&command[0]), &command[1..]);
    let exec = |path: &Path| Command::new(path).arg0(program).args(arguments).envs(variables.iter().copied()).exec();
    let mut error = exec(program);
    // srun and mpirun also look in the job's directory.
    if error.kind() == ErrorKind::NotFound && program.is_file() {
        error = exec(&Path::new(".").join(program));
    }
    say(&format!("cannot run {}: {error}", program.display()));
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}
