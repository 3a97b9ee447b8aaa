//! One login for many commands, through OpenSSH's ControlMaster.

use super::settings::Settings;
use crate::event::{Event, Observer};
use std::{
    fs::{self, File, TryLockError},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

/// How long our connection stays after its last command.
const PERSISTENCE: &str = "1h";
/// How long a master has to answer, the round trip to the host included.
const MASTER_PATIENCE: Duration = Duration::from_secs(8);
/// How long a command waits for another's login. By default sshd gives up on that one by then.
const TURN_PATIENCE: Duration = Duration::from_secs(120);
const TURN_MENTIONED_AFTER: Duration = Duration::from_secs(3);
const TURN_TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    /// Somebody typed the command.
    Requested,
    /// The link has dropped.
    Automatic,
}

pub(super) struct Sharing {
    pub observer: Observer,
    settings: Settings,
    /// With an extension, it names our socket and the other files about this account.
    stem: Option<PathBuf>,
    /// The user's own master hangs, and is not ours to remove.
    bypasses_own: AtomicBool,
}

pub enum Ended {
    Ours,
    Nothing,
    /// The user configured the sharing, and other programs may depend on it.
    NotOurs,
}

impl Sharing {
    pub(super) fn new(settings: Settings, observer: Observer) -> Self {
        let stem =
            settings.account.and_then(|account| Some(private_folder(observer)?.join(format!("ssh-{account:016x}"))));
        Self { observer, settings, stem, bypasses_own: AtomicBool::new(false) }
    }

    pub(super) fn is_direct(&self) -> bool {
        self.settings.is_direct
    }

    /// How many of our masters were abandoned. It is a file's length, which changes in one step.
    fn generation(&self) -> u64 {
        let counter = self.stem.as_ref().and_then(|stem| stem.with_extension("abandoned").metadata().ok());
        counter.map_or(0, |counter| counter.len())
    }

    fn socket_of(&self, generation: u64) -> Option<PathBuf> {
        let stem = self.stem.as_ref().filter(|_| !self.settings.shares)?;
        Some(stem.with_extension(format!("{:02x}", generation % 256)))
    }

    fn our_socket(&self) -> Option<PathBuf> {
        self.socket_of(self.generation())
    }

    /// The socket of the master that the next command would go through.
    pub(super) fn master(&self) -> Option<PathBuf> {
        let own = self.settings.control_path.clone().filter(|_| !self.bypasses_own.load(Relaxed));
        self.our_socket().or(own).filter(|socket| is_listening(socket))
    }

    pub(super) fn options(&self, login: Login) -> Vec<String> {
        if self.bypasses_own.load(Relaxed) {
            return vec!["-S".into(), "none".into()];
        }
        let socket = self.our_socket();
        let mut options = Vec::from_iter(socket.iter().map(|socket| format!("ControlPath={}", socket.display())));
        // ControlPersist silences a jump host, whose words alone tell a dead network from a refusal.
        let may_be_master = login == Login::Requested || self.is_direct();
        options.extend((may_be_master && socket.is_some()).then(|| "ControlMaster=auto".into()));
        // A master that does not persist would end with this command, and take the user's sessions with it.
        if !self.settings.persists && (socket.is_some() || self.settings.shares) {
            options.push(if may_be_master {
                format!("ControlPersist={PERSISTENCE}")
            } else {
                "ControlMaster=no".into()
            });
        }
        options.into_iter().flat_map(|option| ["-o".into(), option]).collect()
    }

    /// Keeps later commands away from a master that hangs. It ends by itself once its keep-alives fail.
    pub(super) fn abandon_master(&self, socket: &Path) {
        (self.observer)(Event::Note("the shared SSH connection does not answer; logging in again"));
        if self.settings.shares { self.bypasses_own.store(true, Relaxed) } else { self.retire(socket) }
    }

    /// The next master needs another name: this one removes its socket's path whenever it ends.
    fn retire(&self, socket: &Path) {
        let generation = self.generation();
        if self.socket_of(generation).as_deref() == Some(socket) {
            let counter = File::options().create(true).append(true).open(socket.with_extension("abandoned"));
            _ = counter.and_then(|counter| counter.set_len(generation + 1));
        }
        _ = fs::remove_file(socket);
    }

    /// Commands that still use the connection keep it until they end: cut off, they would log in again.
    pub(super) fn end(&self) -> Ended {
        if self.settings.shares {
            return Ended::NotOurs;
        }
        let Some(socket) = self.master() else { return Ended::Nothing };
        if times_out(&socket, &["-O", "stop", "shared"]) {
            self.retire(&socket);
        }
        Ended::Ours
    }

    /// Commands that start together log in one at a time, so that the later ones find the first one's
    /// connection, or its refusal. The turn lasts while the file is open.
    pub(super) async fn take_turn(&self, login: Login) -> Option<File> {
        let file = File::create(self.stem.as_ref()?.with_extension("lock")).ok()?;
        let (began, mut has_said_so) = (Instant::now(), false);
        let has_use = self.our_socket().is_some() || login == Login::Automatic;
        while has_use && self.master().is_none() && began.elapsed() < TURN_PATIENCE {
            if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Some(file);
            }
            if began.elapsed() > TURN_MENTIONED_AFTER && !std::mem::replace(&mut has_said_so, true) {
                (self.observer)(Event::Note("waiting for another proxyctl, which is logging in"));
            }
            tokio::time::sleep(TURN_TICK).await;
        }
        None
    }

    fn refusal_mark(&self) -> Option<PathBuf> {
        self.stem.as_ref().map(|stem| stem.with_extension("refused"))
    }

    /// The last login of any command failed, perhaps at its authentication.
    pub(super) fn was_refused(&self) -> bool {
        self.refusal_mark().is_some_and(|mark| mark.exists())
    }

    pub(super) fn note_refusal(&self) {
        self.refusal_mark().map(File::create);
    }

    pub(super) fn forget_refusal(&self) {
        self.refusal_mark().map(fs::remove_file);
    }
}

/// Whether the master, or the network behind it, gives no answer. `-O check` would ask only the master. It blocks.
pub(super) fn hangs(socket: &Path) -> bool {
    times_out(socket, &["-v", "-T", "shared", "true"])
}

/// Talks to a master without the user's configuration, and with no way to fall back on a login.
fn times_out(socket: &Path, arguments: &[&str]) -> bool {
    let mut command = Command::new("ssh");
    command.args(["-F", "/dev/null", "-o", "ProxyCommand=false", "-S"]).arg(socket).args(arguments);
    let Ok(mut ssh) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn() else {
        return false;
    };
    let (messages, (answered, answer)) = (ssh.stderr.take(), mpsc::channel());
    std::thread::spawn(move || {
        let mut lines =
            messages.into_iter().flat_map(|messages| BufReader::new(messages).lines().map_while(Result::ok));
        // The host has opened the session. Its start-up files may take as long as they like.
        answered.send(lines.any(|line| line.contains("master session id")))
    });
    let timed_out = answer.recv_timeout(MASTER_PATIENCE) == Err(RecvTimeoutError::Timeout);
    _ = ssh.kill().and_then(|()| ssh.wait());
    timed_out
}

#[cfg(unix)]
fn is_listening(socket: &Path) -> bool {
    std::os::unix::net::UnixStream::connect(socket).is_ok()
}

/// The daemon's runtime folder. Homes and macOS's TMPDIR are too long for a socket, or on NFS.
#[cfg(unix)]
fn private_folder(observer: Observer) -> Option<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    /// macOS allows a socket 103 bytes. Our name takes 24, and ssh adds 17 while it binds.
    const LONGEST: usize = 62;
    // ssh would split other paths at spaces, and expand their `%` and `$`.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    let suits = |path: &String| path.starts_with('/') && path.len() <= LONGEST && path.chars().all(is_plain);
    let uid = nix::unistd::getuid().as_raw();
    let folder = std::env::var("RMPROXY_RUNTIME_DIR").ok().filter(suits).unwrap_or(format!("/tmp/rmproxy-{uid}"));
    let found = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).and(fs::symlink_metadata(&folder));
    if found.is_ok_and(|found| found.is_dir() && found.uid() == uid && found.mode() & 0o077 == 0) {
        return Some(folder.into());
    }
    observer(Event::Warning(&format!(
        "the SSH connection is not shared: {folder} is not a folder that you own and only you can enter\n\
         remove it, or set RMPROXY_RUNTIME_DIR to a private folder with a short path"
    )));
    None
}

#[cfg(not(unix))]
fn is_listening(_: &Path) -> bool {
    false
}

/// OpenSSH for Windows has no ControlMaster.
#[cfg(not(unix))]
fn private_folder(_: Observer) -> Option<PathBuf> {
    None
}
