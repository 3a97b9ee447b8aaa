//! The hub's end on this machine, and how a command finds or starts it.
//!
//! A command connects, and the hub removes its socket, only while they hold the lock beside the socket. So no command
//! reaches a hub that is leaving.

use super::{block_on, streams::Streams};
use crate::{
    connection::Client,
    link::{
        locks,
        process::{AtInterrupt, Process},
        ssh::Ssh,
    },
};
use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{
            net::{UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};
use tokio::{task::JoinSet, time::timeout};

/// The lock is held for an instant, unless its holder was suspended just then.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// How long a hub waits for another command, if its first asked for that.
const LINGER: Duration = Duration::from_secs(3);
const LINGERS: &str = "--linger";

async fn lock_beside(socket: &Path) -> Option<File> {
    locks::wait_for(&socket.with_file_name("hubs.lock"), LOCK_PATIENCE).await
}

/// Connects through the hub of `master`, which it starts if need be. `None` if that fails for any reason.
pub(in crate::link) async fn join(ssh: &Ssh, master: &Path) -> Option<Client> {
    let socket = ssh.hub_socket(master)?;
    let lock = lock_beside(&socket).await?;
    let stream = UnixStream::connect(&socket).or_else(|_| start(ssh, &socket));
    drop(lock);
    let (reader, writer) = stream.and_then(for_tokio).ok()?.into_split();
    Client::greeted(reader, writer).await.ok()
}

/// Gives the new hub's first connection.
fn start(ssh: &Ssh, socket: &Path) -> io::Result<UnixStream> {
    _ = fs::remove_file(socket);
    let (listener, first) = (UnixListener::bind(socket)?, UnixStream::connect(socket)?);
    let trunk = ssh.connect_many();
    let mut hub = Command::new(std::env::current_exe()?);
    hub.arg("ssh-hub").arg(socket).args(ssh.keeps_session.then_some(LINGERS));
    hub.arg(trunk.get_program()).args(trunk.get_args());
    // In a group of its own, it is spared this command's Ctrl-C, Ctrl-Z and hang-up.
    hub.process_group(0).stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    tokio::process::Command::from(hub).spawn().map(|_| first)
}

fn for_tokio(stream: UnixStream) -> io::Result<tokio::net::UnixStream> {
    stream.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(stream)
}

/// `proxyctl ssh-hub`. Its standard input listens at `socket`, and `words` end in the command that reaches the other
/// end. It blocks until its last command has left, or the link has dropped.
pub(super) fn serve(socket: &Path, words: &[OsString]) -> io::Result<()> {
    let (linger, ssh) = words.strip_prefix(&[LINGERS.into()]).map_or((Duration::ZERO, words), |ssh| (LINGER, ssh));
    let (program, arguments) = ssh.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments);
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    block_on(async {
        let (streams, outbox) = Streams::new();
        let trunk = async {
            let (process, mut pipes) = Process::start(command, AtInterrupt::Ends, |_| {}).ok()?;
            tokio::select! {
                has_started = pipes.shake_hands() => has_started.then_some(())?,
                () = process.found_no_room() => return None,
            }
            streams.run(outbox, pipes.output, pipes.input, drop).await;
            Some(())
        };
        let _lock = tokio::select! {
            _ = trunk => lock_beside(socket).await,
            lock = accept_until_idle(&listener, socket, &streams, linger) => lock?,
        };
        fs::remove_file(socket)
    })?
}

/// Returns with the lock, which keeps new commands away.
async fn accept_until_idle(
    listener: &UnixListener,
    socket: &Path,
    streams: &Arc<Streams>,
    linger: Duration,
) -> io::Result<Option<File>> {
    let waiting = tokio::net::UnixListener::from_std(listener.try_clone()?)?;
    let (mut commands, mut id) = (JoinSet::new(), 0);
    loop {
        let command = if commands.is_empty() {
            if let Ok(Ok((command, _))) = timeout(linger, waiting.accept()).await {
                command
            } else {
                let lock = lock_beside(socket).await;
                let Ok((command, _)) = listener.accept() else { return Ok(lock) };
                for_tokio(command)?
            }
        } else {
            tokio::select! {
                // Out of file descriptors, it takes the next command when one has left.
                Ok((command, _)) = waiting.accept() => command,
                _ = commands.join_next() => continue,
            }
        };
        let (reader, writer) = command.into_split();
        id += 1;
        commands.spawn(streams.open(id).join(reader, writer));
    }
}
