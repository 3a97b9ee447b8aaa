//! Types commands in a sandbox, and reads what they print.

use crate::support::{Ran, Sandbox};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use std::{
    io::{BufRead, BufReader, read_to_string},
    ops::Deref,
    os::unix::process::CommandExt,
    process::{Child, ChildStdout, Command, Stdio},
};

/// Shell code for jobs: `gate NAME` waits until the test opens that gate.
pub(crate) const GATE: &str = r#"gate() { until test -e "$1"; do sleep 0.02; done; }"#;

pub(crate) struct User(Sandbox);

impl Deref for User {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl User {
    pub(crate) fn new() -> Self {
        Self(Sandbox::new())
    }

    pub(crate) fn open_gate(&self, name: &str) {
        self.write(name, "");
    }

    /// `line` is split as a shell would.
    pub(crate) fn typed(&self, line: &str) -> Command {
        let mut command = self.proxyctl(&[]);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub(crate) fn attempt(&self, line: &str) -> Ran {
        Ran::of(&mut self.typed(line))
    }

    /// The standard output of a command that has to succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        self.attempt(line).ok()
    }

    /// The standard error of a command that `proxyctl` has to refuse.
    #[track_caller]
    pub(crate) fn refused(&self, line: &str) -> String {
        let printed = self.attempt(line);
        assert_eq!((printed.code, printed.stdout.as_str()), (125, ""), "{line}: {}", printed.stderr);
        printed.stderr
    }

    #[track_caller]
    pub(crate) fn result(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    /// Starts a command in a process group of its own, as a shell does.
    pub(crate) fn start(&self, line: &str) -> Foreground {
        let mut command = self.typed(line);
        let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Foreground { stdout: child.stdout.take().map(BufReader::new), child }
    }
}

pub(crate) fn state(user: &User, job: &str) -> String {
    let shown = user.result(&format!("status {job}"));
    shown["state"].as_str().unwrap_or_else(|| panic!("{shown}")).into()
}

/// The state in which the job ends.
pub(crate) fn end(user: &User, job: &str) -> String {
    user.attempt(&format!("wait {job}"));
    state(user, job)
}

pub(crate) struct Foreground {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
}

impl Foreground {
    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        line
    }

    /// A terminal signals the whole group.
    pub(crate) fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    pub(crate) fn press_ctrl_backslash(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::QUIT).unwrap();
    }

    pub(crate) fn close_stdout(&mut self) {
        self.stdout = None;
    }

    /// With the output that has not been read yet.
    pub(crate) fn finish(self) -> Ran {
        let stdout = self.stdout.map(|rest| read_to_string(rest).unwrap()).unwrap_or_default();
        let output = self.child.wait_with_output().unwrap();
        Ran { code: output.status.code().unwrap(), stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }
}
