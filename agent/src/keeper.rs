//! Sees to it that no program outlives its channel, even if the agent is killed.
//!
//! A small shell, the keeper, is told the programs' process groups through a pipe, whose end it sees however the
//! agent went. What a user has put into a session of its own, such as tmux, stays, as it does under ssh.

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};
use std::{
    io::{self, PipeWriter, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

const KILL_WAIT: Duration = Duration::from_secs(2);
const EXIT_LOOKS: Duration = Duration::from_millis(5);

/// The shell starts with the first program, so an agent that only samples has none.
#[derive(Default)]
pub(crate) struct Keeper(Mutex<(Option<PipeWriter>, Vec<Pid>)>);

impl Keeper {
    /// Keeps the group of a program that has just started.
    pub(crate) fn keep(self: &Arc<Self>, leader: Pid) -> io::Result<Group> {
        let group = Group { keeper: self.clone(), leader, has_ended: false };
        self.change(|groups| groups.push(leader)).map(|()| group)
    }

    /// Gives the programs that have been hung up on a moment to end. It blocks.
    ///
    /// Slurm kills what is left of a step when the agent exits, and a gdb must first take its breakpoints out.
    pub(crate) fn wait_for_programs(&self) {
        let (began, mut leaders) = (Instant::now(), self.0.lock().1.clone());
        loop {
            leaders.retain(|leader| matches!(waitpid(Some(*leader), WaitOptions::NOHANG), Ok(None)));
            if leaders.is_empty() || began.elapsed() >= KILL_WAIT {
                return;
            }
            std::thread::sleep(EXIT_LOOKS);
        }
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Pid>)) -> io::Result<()> {
        let (pipe, groups) = &mut *self.0.lock();
        change(groups);
        let line: String = groups.iter().map(|group| format!("{} ", group.as_raw_pid())).chain(["\n".into()]).collect();
        if pipe.as_mut().is_none_or(|pipe| pipe.write_all(line.as_bytes()).is_err()) {
            pipe.insert(start()?).write_all(line.as_bytes())?;
        }
        Ok(())
    }

    fn forget(&self, leader: Pid) {
        _ = self.change(|groups| groups.retain(|group| *group != leader));
    }
}

fn start() -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", include_str!("keeper.sh"), "rmproxy-keeper"]).env_clear().env("PATH", "/usr/bin:/bin");
    command.current_dir("/").process_group(0).stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().map(|_| writer)
}

/// A program's process group. Dropping it before the program has ended hangs up on it, and later kills it.
pub(crate) struct Group {
    keeper: Arc<Keeper>,
    leader: Pid,
    has_ended: bool,
}

impl Group {
    pub(crate) fn signal(&self, signal: Signal) {
        _ = kill_process_group(self.leader, signal);
    }

    /// The program has ended by itself. What it has left in the background stays.
    pub(crate) fn release(mut self) {
        self.has_ended = true;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let (keeper, leader) = (self.keeper.clone(), self.leader);
        if self.has_ended {
            return keeper.forget(leader);
        }
        self.signal(Signal::HUP);
        self.signal(Signal::CONT);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(KILL_WAIT).await;
                _ = kill_process_group(leader, Signal::KILL);
                keeper.forget(leader);
            });
        }
    }
}
