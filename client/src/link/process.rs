//! One running `ssh`, and what it says on its standard error.

use super::{
    complaints::Complaints,
    greeting::{PROBE_ECHO, Pipes},
};
use crate::event::{Event, Observer};
use std::{
    io,
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, Command},
    sync::Notify,
    task::JoinHandle,
    time::timeout,
};

/// How long ssh gets to finish after closing its output. A process that it left may hold its pipes.
pub(super) const LAST_WORDS: Duration = Duration::from_secs(2);
const MAX_MESSAGE_BYTES: u64 = 4096;
/// What ssh says when sshd allows no more sessions on a shared connection. It then logs in by itself.
const NO_ROOM: &str = "Session open refused by peer";

/// What a Ctrl-C does to ssh.
#[derive(Clone, Copy)]
pub(super) enum AtInterrupt {
    Ends,
    /// So that it can carry the cancel.
    Stays,
}

/// Dropping it ends the `ssh`.
pub(super) struct Process {
    child: Child,
    heard: Arc<Heard>,
    complaints: JoinHandle<Complaints>,
}

#[derive(Default)]
struct Heard {
    is_muted: AtomicBool,
    no_room: Notify,
}

impl Process {
    /// `observer` is shown what ssh says, such as the instructions of a second factor.
    pub(super) fn start(
        command: std::process::Command,
        at_interrupt: AtInterrupt,
        observer: Observer,
    ) -> io::Result<(Self, Pipes)> {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = spawn(&mut command, at_interrupt)?;
        let (Some(input), Some(output), Some(messages)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let heard = Arc::<Heard>::default();
        let complaints = tokio::spawn(relay(messages, heard.clone(), observer));
        Ok((Self { child, heard, complaints }, Pipes { input, output: BufReader::new(output) }))
    }

    /// Shows no more of its words.
    pub(super) fn mute(&self) {
        self.heard.is_muted.store(true, Relaxed);
    }

    /// Returns when the shared connection has refused the session.
    pub(super) async fn found_no_room(&self) {
        self.heard.no_room.notified().await;
    }

    pub(super) async fn end(mut self) -> io::Result<(ExitStatus, Complaints)> {
        let status = self.child.wait().await?;
        Ok((status, timeout(LAST_WORDS, &mut self.complaints).await.ok().and_then(Result::ok).unwrap_or_default()))
    }
}

async fn relay(messages: ChildStderr, heard: Arc<Heard>, observer: Observer) -> Complaints {
    let (mut messages, mut bytes, mut complaints) = (BufReader::new(messages), Vec::new(), Complaints::default());
    while let Ok(1..) = (&mut messages).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes);
        if line.contains(NO_ROOM) {
            heard.no_room.notify_one();
        }
        // What follows is that shell's complaint about the probe.
        heard.is_muted.fetch_or(line.contains(PROBE_ECHO), Relaxed);
        // The mechanics of sharing, which ssh or we recover from.
        let is_noise = line.starts_with("mux_client_") || line.contains("disabling multiplexing");
        // The exit code says the same, and our error adds the fix.
        let is_noise = is_noise || line.trim_end().ends_with("exec: proxyctl: not found");
        if !is_noise && !heard.is_muted.load(Relaxed) {
            observer(Event::Login(line.trim_end()));
        }
        complaints.add(&line);
        bytes.clear();
    }
    complaints
}

/// An ssh that stays is started with SIGINT blocked. In a process group of its own it could not prompt for a
/// password, and if the signal were merely ignored, the client of a ControlMaster would catch it again.
#[cfg(unix)]
fn spawn(command: &mut Command, at_interrupt: AtInterrupt) -> io::Result<Child> {
    use nix::sys::signal::{SigSet, SigmaskHow, Signal};
    if let AtInterrupt::Ends = at_interrupt {
        return command.spawn();
    }
    let before = SigSet::from(Signal::SIGINT).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let child = command.spawn();
    before.thread_set_mask()?;
    child
}

#[cfg(not(unix))]
fn spawn(command: &mut Command, _: AtInterrupt) -> io::Result<Child> {
    command.kill_on_drop(true).spawn()
}

#[cfg(unix)]
impl Drop for Process {
    /// SIGTERM lets an ssh that is asking for a password turn the terminal's echo back on.
    fn drop(&mut self) {
        use nix::{
            sys::signal::{Signal, kill},
            unistd::Pid,
        };
        if let Some(pid) = self.child.id() {
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM);
        }
    }
}
