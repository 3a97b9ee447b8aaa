//! A private socket whose server is started on demand: the daemon's, and the local queue's.
//!
//! A server greets each connection with a newline. A client that connects just as the server
//! exits gets no greeting, and can start a new one without having sent anything.

use super::{
    files::{cannot, if_present},
    places,
};
use crate::limits;
use rmproxy_protocol::{Error, ErrorKind, Result};
use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::{fs::MetadataExt, net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tokio::io::AsyncWriteExt;

/// `None` if no server is there.
pub(crate) fn connect(socket: &Path) -> Result<Option<UnixStream>> {
    let greeted = UnixStream::connect(socket).and_then(|mut stream| {
        stream.set_read_timeout(Some(limits::GREETING_TIMEOUT))?;
        stream.read_exact(&mut [0])?;
        stream.set_read_timeout(None)?;
        Ok(stream)
    });
    match greeted {
        Ok(stream) => Ok(Some(stream)),
        Err(error) if is_nobody_there(&error) => Ok(None),
        Err(error) => Err(ErrorKind::Connection.error(format!("cannot reach {}: {error}", socket.display())).hint(
            "if the path is too long, set RMPROXY_RUNTIME_DIR; if the daemon hangs, check your home file system",
        )),
    }
}

/// Whether a failure to connect and be greeted means that no server runs.
pub(crate) fn is_nobody_there(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | UnexpectedEof)
}

/// Connects, after running this binary with `arguments` if need be. Of many callers, one does that.
pub(crate) fn connect_or_start(socket: &Path, arguments: &[&str]) -> Result<UnixStream> {
    if let Some(stream) = connect(socket)? {
        return Ok(stream);
    }
    let _lock = lock_start(socket)?;
    if let Some(stream) = connect(socket)? {
        return Ok(stream);
    }
    let complaint = start(arguments).map_err(cannot("start", Path::new("proxyctl")))?;
    connect(socket)?.ok_or_else(|| {
        serde_json::from_slice(&complaint).unwrap_or_else(|_| {
            ErrorKind::Connection.error("the daemon ended as it started").hint("run `proxyctl serve` to see why")
        })
    })
}

/// Whether a process listens under this name, which the kernel remembers after the socket's file was removed.
pub(crate) fn has_listener(socket: &Path) -> bool {
    const LISTENING: &str = "00010000";
    let (table, ending) = (fs::read("/proc/net/unix").unwrap_or_default(), format!(" {}", socket.display()));
    String::from_utf8_lossy(&table)
        .lines()
        .any(|row| row.ends_with(&ending) && row.split(' ').nth(3) == Some(LISTENING))
}

/// Held from finding no server until the new one listens. The folder is local, so `flock` works.
pub(crate) fn lock_start(socket: &Path) -> Result<File> {
    let path = socket.with_extension("lock");
    File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", &path))
}

/// Returns what the new process printed before it was ready.
fn start(arguments: &[&str]) -> io::Result<Vec<u8>> {
    let mut command = Command::new(places::installed_binary().unwrap_or_else(|| places::OWN_BINARY.into()));
    command.args(arguments).current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // SAFETY: only async-signal-safe calls are made. The second fork leaves us no child to reap, and
    // an inherited descriptor would keep an SSH session from ending.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            close_fds::set_fds_cloexec(3, &[]);
            // What nohup or `&` ignores would pass to every local job, whose shell could not trap it.
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                libc::signal(signal, libc::SIG_DFL);
            }
            // So would what the client's thread blocks.
            nix::sys::signal::SigSet::empty().thread_set_mask()?;
            match libc::fork() {
                0 => Ok(()),
                -1 => Err(io::Error::last_os_error()),
                _ => libc::_exit(0),
            }
        });
    }
    Ok(command.output()?.stdout)
}

/// Lets the process that started this one go on.
pub(crate) fn announce_ready() {
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        _ = rustix::stdio::dup2_stdout(null);
    }
}

/// Tells the process that started this one why it will find no server.
pub(crate) fn announce_failure(error: &Error) {
    _ = io::stdout().write_all(&serde_json::to_vec(error).unwrap_or_default()).and_then(|()| io::stdout().flush());
    // A thread that is stuck on a file would keep the pipe open past our exit.
    announce_ready();
}

/// Removes its socket when dropped.
pub(crate) struct Listener {
    listener: tokio::net::UnixListener,
    socket: PathBuf,
    inode: u64,
}

impl Listener {
    pub(crate) fn bind(socket: &Path) -> Result<Self> {
        if UnixStream::connect(socket).is_ok() {
            let message = format!("a daemon already listens on {}", socket.display());
            return Err(ErrorKind::InvalidState.error(message).hint("end it with `proxyctl stop`; jobs go on"));
        }
        let bound = if_present(fs::remove_file(socket)).and_then(|_| {
            let listener = tokio::net::UnixListener::bind(socket)?;
            Ok(Self { listener, socket: socket.into(), inode: fs::metadata(socket)?.ino() })
        });
        bound.map_err(cannot("listen on", socket))
    }

    /// The next connection of this user's. Safe to drop.
    pub(crate) async fn accept(&self) -> tokio::net::UnixStream {
        loop {
            match self.listener.accept().await {
                Ok((mut stream, _)) => {
                    let is_owner =
                        stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::getuid().as_raw());
                    if is_owner && stream.write_all(b"\n").await.is_ok() {
                        return stream;
                    }
                }
                // Out of descriptors, most likely: some will be closed.
                Err(_) => tokio::time::sleep(limits::BUSY_TICK).await,
            }
        }
    }

    /// False once a cleaner of /tmp has removed the socket.
    pub(crate) fn is_reachable(&self) -> bool {
        fs::metadata(&self.socket).is_ok_and(|file| file.ino() == self.inode)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.is_reachable() {
            _ = fs::remove_file(&self.socket);
        }
    }
}
