//! The processes of a build, none of which outlives its time limit, its client or the daemon.

use super::Build;
use crate::{
    limits,
    project::Turn,
    sys::{file_threads::blocking_on, process::set_umask, process_tree},
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::{
    io::{self, Write},
    path::Path,
    process::{ExitStatus, Stdio},
};
use tokio::{
    net::unix::pipe,
    process::{Child, ChildStdin, Command},
    time::timeout,
};

/// Runs `$0 $1`. Its standard input is a pipe from the daemon, whose end kills the group however the daemon went.
const KEEPER: &str = r#"exec 3<&0 </dev/null
(trap '' TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec 3<&-; trap : TERM; "$0" "$1"; exit"#;

/// Dropping it ends the build.
pub(super) struct Running(Option<Processes>);

struct Processes {
    keeper: Child,
    _lifeline: Option<ChildStdin>,
    _script: tempfile::TempPath,
    _turn: Turn,
}

impl Running {
    /// Also returns the build's output. It blocks.
    pub(super) fn start(shell: &Path, build: &Build, turn: Turn) -> io::Result<(Self, pipe::Receiver)> {
        // Not an argument, which every user could read, with the values of `env`.
        let mut script = tempfile::Builder::new().prefix("build-").tempfile_in(&build.runtime)?;
        script.write_all(build.script.as_bytes())?;
        let (script, (reader, writer)) = (script.into_temp_path(), io::pipe()?);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", KEEPER]).arg(shell).arg(&script).env_clear().envs(&build.env).current_dir(&build.cwd);
        command.process_group(0).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        set_umask(command.as_std_mut(), build.umask);
        build.inheritance.pass_to(command.as_std_mut());
        // SAFETY: it makes two plain system calls.
        unsafe { command.pre_exec(process_tree::adopt_orphans) };
        let mut keeper = command.spawn()?;
        let processes = Processes { _lifeline: keeper.stdin.take(), keeper, _script: script, _turn: turn };
        Ok((Self(Some(processes)), pipe::Receiver::from_owned_fd(reader.into())?))
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.as_mut().ok_or_else(|| io::Error::other("it has been ended"))?.keeper.wait().await
    }

    pub(super) async fn end(mut self) {
        if let Some(processes) = self.0.take() {
            // In a task of its own, which goes on if the client leaves now.
            _ = tokio::spawn(processes.end()).await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let (Some(processes), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(processes.end());
        }
    }
}

impl Processes {
    /// TERM comes first, so that make removes a target that is half written.
    async fn end(mut self) {
        let Some(keeper) = self.keeper.id().map(u32::cast_signed) else { return };
        let asked = blocking_on("/proc", move || {
            signal_trees(process_tree::inspect(keeper).map(|(_, birth)| (keeper, birth)), Signal::TERM)
        })
        .await;
        _ = timeout(limits::BUILD_KILL_WAIT, self.keeper.wait()).await;
        tokio::time::sleep(limits::GRANT_TICK).await;
        blocking_on("/proc", move || signal_trees(asked, Signal::KILL)).await;
        Pid::from_raw(keeper).map(|group| kill_process_group(group, Signal::KILL));
    }
}

/// Signals the processes, each given with its time of birth, and their descendants. Returns them all.
fn signal_trees(roots: impl IntoIterator<Item = (i32, u64)>, signal: Signal) -> Vec<(i32, u64)> {
    let (processes, mut found) = (process_tree::Processes::list(), Vec::new());
    let birth = |pid| process_tree::inspect(pid).map(|(_, birth)| birth);
    let mut waiting: Vec<_> = roots.into_iter().filter(|(pid, born)| birth(*pid) == Some(*born)).collect();
    while let Some(process @ (pid, _)) = waiting.pop() {
        if !found.contains(&process) {
            waiting.extend(processes.children(pid).iter().filter_map(|child| Some((*child, birth(*child)?))));
            Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
            found.push(process);
        }
    }
    found
}
