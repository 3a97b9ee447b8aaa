//! One login for many commands, through OpenSSH's ControlMaster.

use super::{locks, settings::Settings};
use crate::event::{Event, Observer};
use std::{
    fs::{self, File},
    future::pending,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant, SystemTime},
};

/// How long our connection stays after its last command.
const PERSISTENCE: &str = "1h";
/// How long a master has to answer, the round trip to the host included.
const MASTER_PATIENCE: Duration = Duration::from_secs(8);
/// How long a command waits for another's login. By default sshd gives up on that one by then.
const TURN_PATIENCE: Duration = Duration::from_secs(120);
const TURN_MENTIONED_AFTER: Duration = Duration::from_secs(3);
/// After so long without a hello, a shared connection is checked.
const SUSPICIOUS: Duration = Duration::from_secs(2);
/// How many commands get an SSH session of their own. The others share the hub's, which leaves the user half of the
/// 10 that sshd allows by default.
const SLOTS: u32 = 4;
/// How long the slots stay unused after a refused session. Its cause may have been the user's other sessions.
const CROWDING_REMEMBERED: Duration = Duration::from_secs(12 * 3600);

/// Tells a master to take no new sessions, and to end after its last.
const STOP: [&str; 3] = ["-O", "stop", "shared"];

#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    /// Somebody typed the command.
    Requested,
    /// The link has dropped.
    Automatic,
}

pub(super) struct Sharing {
    pub observer: Observer,
    pub settings: Settings,
    /// With an extension, it names our socket and the other files about this account.
    stem: Option<PathBuf>,
    /// The user's own master hangs or is full, and is not ours to remove.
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

    fn file(&self, extension: &str) -> Option<PathBuf> {
        self.stem.as_ref().map(|stem| stem.with_extension(extension))
    }

    #[cfg(unix)]
    pub(super) fn folder(&self) -> Option<&Path> {
        self.stem.as_ref()?.parent()
    }

    /// How many of our masters were abandoned. It is a file's length, which changes in one step.
    fn generation(&self) -> u64 {
        self.file("abandoned").and_then(|counter| counter.metadata().ok()).map_or(0, |counter| counter.len())
    }

    fn socket_of(&self, generation: u64) -> Option<PathBuf> {
        self.file(&format!("{:02x}", generation % 256)).filter(|_| !self.settings.shares && !self.settings.opts_out)
    }

    fn our_socket(&self) -> Option<PathBuf> {
        self.socket_of(self.generation())
    }

    /// The socket of the master that the next command would go through.
    pub(super) fn master(&self) -> Option<PathBuf> {
        let own = self.settings.control_path.clone().filter(|_| !self.bypasses_own.load(Relaxed));
        self.our_socket().or(own).filter(|socket| is_listening(socket))
    }

    /// A login leaves a master for later commands.
    pub(super) fn makes_master(&self) -> bool {
        self.our_socket().is_some() || self.settings.makes_master()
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
        options.extend(self.settings.always_logs_in.then(|| "ControlMaster=auto".into()));
        options.into_iter().flat_map(|option| ["-o".into(), option]).collect()
    }

    /// The right to an SSH session of one's own, while the file is open.
    pub(super) fn take_slot(&self) -> Option<File> {
        let slots = if self.is_crowded() { 0 } else { SLOTS };
        (0..slots).find_map(|slot| locks::open(&self.file(&format!("slot{slot}"))?).filter(locks::take))
    }

    /// The host has lately refused a session, so it allows fewer than the slots count on.
    pub(super) fn is_crowded(&self) -> bool {
        self.has_mark("crowded", CROWDING_REMEMBERED)
    }

    pub(super) fn note_crowding(&self) {
        self.leave_mark("crowded");
    }

    /// Notes something about this account for later commands.
    pub(super) fn leave_mark(&self, name: &str) {
        self.file(name).map(File::create);
    }

    pub(super) fn has_mark(&self, name: &str, lifetime: Duration) -> bool {
        self.file(name).and_then(changed).is_some_and(|noted| noted.elapsed().unwrap_or_default() < lifetime)
    }

    /// Makes way for a new login, beside a master that has no room even for the hub. Its sessions go on.
    pub(super) fn leave_full_master(&self, socket: &Path) {
        (self.observer)(Event::Note("the host allows no more sessions on the shared SSH connection; logging in again"));
        if self.settings.shares {
            return self.bypasses_own.store(true, Relaxed);
        }
        self.pass_over(socket);
        times_out(socket, &STOP);
    }

    /// Returns only if the master hangs, and has abandoned it by then.
    ///
    /// The check takes a session, so one command makes it for all that wait. It marks a success in the lock's file.
    pub(super) async fn found_hanging(&self, socket: &Path) {
        let began = SystemTime::now();
        tokio::time::sleep(SUSPICIOUS).await;
        let lock = match self.file("check") {
            Some(path) => locks::wait_for(&path, MASTER_PATIENCE + SUSPICIOUS).await,
            None => None,
        };
        let mark = lock.as_ref().and_then(|lock| lock.metadata().ok()).filter(|mark| mark.len() > 0);
        if mark.and_then(|mark| mark.modified().ok()).is_none_or(|answered| answered < began) {
            let suspect = socket.to_owned();
            let was_abandoned = self.master().as_deref() != Some(socket) && self.abandoned_since(began);
            if was_abandoned || tokio::task::spawn_blocking(move || hangs(&suspect)).await.unwrap_or(false) {
                return self.abandon_master(socket);
            }
            lock.as_ref().map(|mut lock| lock.set_len(0).and_then(|()| lock.write_all(b"answered")));
        }
        drop(lock);
        pending().await
    }

    fn abandoned_since(&self, time: SystemTime) -> bool {
        self.file("abandoned").and_then(changed).is_some_and(|abandoned| abandoned > time)
    }

    /// Keeps later commands away from a master that hangs. It ends by itself once its keep-alives fail.
    pub(super) fn abandon_master(&self, socket: &Path) {
        (self.observer)(Event::Note("the shared SSH connection does not answer; logging in again"));
        if self.settings.shares { self.bypasses_own.store(true, Relaxed) } else { self.retire(socket) }
    }

    fn retire(&self, socket: &Path) {
        self.pass_over(socket);
        _ = fs::remove_file(socket);
    }

    /// Gives the next master another name: this one removes its socket's path whenever it ends.
    fn pass_over(&self, socket: &Path) {
        let generation = self.generation();
        if self.socket_of(generation).as_deref() == Some(socket) {
            let counter = File::options().create(true).append(true).open(socket.with_extension("abandoned"));
            _ = counter.and_then(|counter| counter.set_len(generation + 1));
        }
    }

    /// Commands that still use the connection keep it until they end: cut off, they would log in again.
    pub(super) fn end(&self) -> Ended {
        if self.settings.shares {
            return Ended::NotOurs;
        }
        let Some(socket) = self.master() else { return Ended::Nothing };
        if times_out(&socket, &STOP) {
            self.retire(&socket);
        }
        Ended::Ours
    }

    /// Commands that start together log in one at a time, so that the later ones find the first one's
    /// connection, or its refusal. The turn lasts while the file is open.
    pub(super) async fn take_turn(&self, login: Login) -> Option<File> {
        let file = locks::open(&self.file("lock")?)?;
        let (began, mut has_said_so) = (Instant::now(), false);
        let has_use = self.makes_master() || login == Login::Automatic;
        while has_use && self.master().is_none() && began.elapsed() < TURN_PATIENCE {
            if locks::take(&file) {
                return Some(file);
            }
            if began.elapsed() > TURN_MENTIONED_AFTER && !std::mem::replace(&mut has_said_so, true) {
                (self.observer)(Event::Note("waiting for another proxyctl, which is logging in"));
            }
            tokio::time::sleep(locks::TICK).await;
        }
        None
    }

    /// When the last login of any command failed, perhaps at its authentication. `None` if it worked.
    pub(super) fn last_refusal(&self) -> Option<SystemTime> {
        self.file("refused").and_then(changed)
    }

    pub(super) fn note_refusal(&self) {
        self.file("refused").map(|mark| File::create(mark)?.set_modified(SystemTime::now()));
    }

    pub(super) fn forget_refusal(&self) {
        self.file("refused").map(fs::remove_file);
    }
}

fn changed(file: PathBuf) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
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
