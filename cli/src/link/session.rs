//! One running `ssh HOST proxyctl connect`.

use super::{
    Refusal,
    ssh::{SSH_FAILED, Ssh},
};
use crate::{exit, terminal};
use rmproxy_protocol::{ErrorKind, PROTOCOL, client::Client};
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

/// OpenSSH exits with 255 for a refused login and a dead network alike. Only its words differ.
const REFUSALS: [&str; 4] =
    ["permission denied", "authentication fail", "host key verification failed", "no supported authentication"];
/// How long ssh gets to finish after closing its output. A process that it left may hold its pipes.
const LAST_WORDS: Duration = Duration::from_secs(2);
const MAX_MESSAGE_BYTES: u64 = 4096;

/// Dropping it ends the `ssh`.
pub(super) struct Session(Child);

impl Session {
    pub(super) async fn start(ssh: &Ssh) -> Result<(Client, Self), Refusal> {
        let for_good = |error| Refusal { error, transient: false };
        let mut command = Command::from(ssh.proxyctl("connect"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut session = Self(spawn(&mut command).map_err(|error| for_good(ssh.cannot_start(error)))?);
        let child = &mut session.0;
        let (Some(input), Some(output), Some(messages)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let logging_in = Arc::new(());
        let refused = tokio::spawn(relay(messages, Arc::downgrade(&logging_in)));
        let mut client = Client::new(output, input);
        match client.read_hello().await {
            Ok(hello) if hello.protocol == PROTOCOL => Ok((client, session)),
            Ok(hello) => {
                let message = format!("proxyctl {} on {} speaks another protocol", hello.version, ssh.host);
                let hint = format!("run `proxyctl --host {} deploy`", ssh.host);
                Err(for_good(ErrorKind::Unsupported.error(message).hint(hint)))
            }
            Err(error) => {
                let Ok(Ok(status)) = timeout(LAST_WORDS, child.wait()).await else { return Err(for_good(error)) };
                let refused = !matches!(timeout(LAST_WORDS, refused).await, Ok(Ok(false)));
                let transient = match status.code() {
                    None | Some(SSH_FAILED) => !refused,
                    // The login worked, and the daemon may have been killed as it started.
                    Some(code) => code == i32::from(exit::OWN_FAILURE),
                };
                Err(Refusal { error: ssh.failure(status), transient })
            }
        }
    }
}

/// Shows what ssh says while `logging_in` lives, such as the instructions of a second factor. Later it
/// only complains of breaks that we repair. True if the login was refused.
async fn relay(messages: ChildStderr, logging_in: Weak<()>) -> bool {
    let (mut messages, mut bytes, mut refused) = (BufReader::new(messages), Vec::new(), false);
    while let Ok(1..) = (&mut messages).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes);
        if logging_in.strong_count() > 0 {
            // Start-up files on the host colour their banners and lay them out with tabs.
            terminal::say(&anstream::adapter::strip_str(line.trim_end()).to_string().replace('\t', "    "));
        }
        refused |= REFUSALS.iter().any(|refusal| line.to_lowercase().contains(refusal));
        bytes.clear();
    }
    refused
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
