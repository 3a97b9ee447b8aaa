//! One running `ssh HOST proxyctl connect`.

use super::{
    Refusal,
    complaints::Complaints,
    sharing::{self, Login},
    ssh::{OWN_FAILURE, SSH_FAILED, Ssh},
};
use crate::{
    connection::Client,
    event::{Event, Observer},
};
use rmproxy_protocol::{Error, ErrorKind, PROTOCOL};
use std::{
    io,
    process::Stdio,
    sync::{Arc, Weak},
    time::Duration,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, Command},
    time::timeout,
};

/// After so long without a hello, a shared connection is checked.
const SUSPICIOUS: Duration = Duration::from_secs(2);
/// How long ssh gets to finish after closing its output. A process that it left may hold its pipes.
const LAST_WORDS: Duration = Duration::from_secs(2);
const MAX_MESSAGE_BYTES: u64 = 4096;
const NOT_RETRIED: &str = "it is not tried again, since that can lock your account; jobs go on";

/// Dropping it ends the `ssh`.
pub(super) struct Session(Child);

impl Session {
    pub(super) async fn start(ssh: &Ssh, login: Login) -> Result<(Client, Self), Refusal> {
        if let Some(socket) = ssh.sharing.master() {
            let suspect = socket.clone();
            let hangs = async {
                tokio::time::sleep(SUSPICIOUS).await;
                tokio::task::spawn_blocking(move || sharing::hangs(&suspect)).await
            };
            tokio::select! {
                started = Self::run(ssh, login) => return started,
                Ok(true) = hangs => ssh.sharing.abandon_master(&socket),
            }
        }
        let _turn = ssh.sharing.take_turn(login).await;
        if login == Login::Automatic && ssh.sharing.was_refused() {
            let message = format!("another command has failed to log in to {}", ssh.host);
            return Err(for_good(ErrorKind::Connection.error(message).hint(NOT_RETRIED)));
        }
        Self::run(ssh, login).await
    }

    async fn run(ssh: &Ssh, login: Login) -> Result<(Client, Self), Refusal> {
        let mut command = Command::from(ssh.connect(login));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut session = Self(spawn(&mut command).map_err(|error| for_good(ssh.cannot_start(error)))?);
        let child = &mut session.0;
        let (Some(input), Some(output), Some(messages)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let logging_in = Arc::new(());
        let complaints = tokio::spawn(relay(messages, Arc::downgrade(&logging_in), ssh.sharing.observer));
        match Client::greeted(output, input).await {
            Ok(client) if client.hello.protocol == PROTOCOL => {
                ssh.sharing.forget_refusal();
                Ok((client, session))
            }
            Ok(Client { hello, .. }) => {
                let message = format!("proxyctl {} on {} speaks another protocol", hello.version, ssh.host);
                let hint = format!("run `proxyctl --host {} deploy`", ssh.host);
                Err(for_good(ErrorKind::Unsupported.error(message).hint(hint)))
            }
            Err(error) => {
                let Ok(Ok(status)) = timeout(LAST_WORDS, child.wait()).await else { return Err(for_good(error)) };
                if let Some(code) = status.code().filter(|code| *code != SSH_FAILED) {
                    // The login worked, and the daemon may have been killed as it started.
                    return Err(Refusal { error: ssh.failure(status), transient: code == i32::from(OWN_FAILURE) });
                }
                let complaints = timeout(LAST_WORDS, complaints).await.ok().and_then(Result::ok).unwrap_or_default();
                let error = ssh.failure(status);
                if complaints.blame_the_network(ssh.sharing.is_direct()) {
                    return Err(Refusal { error, transient: true });
                }
                ssh.sharing.note_refusal();
                Err(for_good(if login == Login::Automatic { error.hint(NOT_RETRIED) } else { error }))
            }
        }
    }
}

fn for_good(error: Error) -> Refusal {
    Refusal { error, transient: false }
}

/// Shows what ssh says while `logging_in` lives, such as the instructions of a second factor. Later it
/// only complains of breaks that we repair.
async fn relay(messages: ChildStderr, logging_in: Weak<()>, observer: Observer) -> Complaints {
    let (mut messages, mut bytes, mut complaints) = (BufReader::new(messages), Vec::new(), Complaints::default());
    while let Ok(1..) = (&mut messages).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes);
        if logging_in.strong_count() > 0 {
            observer(Event::Login(line.trim_end()));
        }
        complaints.add(&line);
        bytes.clear();
    }
    complaints
}

/// Starts ssh with SIGINT blocked, so that it outlives a Ctrl-C and can carry the cancel.
///
/// In a process group of its own it could not prompt for a password, and if the signal were merely
/// ignored, the client of a ControlMaster would catch it again.
#[cfg(unix)]
fn spawn(command: &mut Command) -> io::Result<Child> {
    use nix::sys::signal::{SigSet, SigmaskHow, Signal};
    let before = SigSet::from(Signal::SIGINT).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let child = command.spawn();
    before.thread_set_mask()?;
    child
}

#[cfg(not(unix))]
fn spawn(command: &mut Command) -> io::Result<Child> {
    command.kill_on_drop(true).spawn()
}

#[cfg(unix)]
impl Drop for Session {
    /// SIGTERM lets an ssh that is asking for a password turn the terminal's echo back on.
    fn drop(&mut self) {
        use nix::{
            sys::signal::{Signal, kill},
            unistd::Pid,
        };
        if let Some(pid) = self.0.id() {
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM);
        }
    }
}
