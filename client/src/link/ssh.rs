//! Command lines for the user's `ssh`, and what its failures mean.

use super::{
    settings::Settings,
    sharing::{self, Ended, Login, Sharing},
};
use crate::event::{Event, Observer};
use rmproxy_protocol::{Error, ErrorKind, Result, reading::quoted};
use std::{
    future::pending,
    io,
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

/// Where `deploy` puts the binary, for `sh` to expand.
pub const DEPLOYED: &str = "$HOME/.local/share/rmproxy/bin/proxyctl";
/// The exit codes of `sh` for a program that it cannot run or find, and of `ssh` for its own failures.
pub const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;
pub const SSH_FAILED: i32 = 255;
/// The exit code of a `proxyctl` that failed by itself.
pub const OWN_FAILURE: u8 = 125;

/// They follow the user's own options, because ssh keeps the first value that it is given.
/// As with `scp`, forwarded ports and a LocalCommand are left to the user's own sessions. Unlike `scp`, we leave the
/// forwarding of X11 and of the agent alone: a master without them denies them to every session on it.
const OPTIONS: [&str; 7] =
    ["-T", "-o", "ServerAliveInterval=15", "-o", "ClearAllForwardings=yes", "-o", "PermitLocalCommand=no"];
/// ssh refuses a command beside a configured one. Before OpenSSH 7.6 it refuses this option instead.
const NO_REMOTE_COMMAND: [&str; 2] = ["-o", "RemoteCommand=none"];
/// After so long without an answer, a login that has worked is said to be stuck. One that may be prompting gets twice that.
const LONG_SILENCE: Duration = Duration::from_secs(15);
const DECLINE_REMEMBERED: Duration = Duration::from_secs(24 * 3600);
const STARTUP_FILES: &str = "~/.bashrc there (or ~/.zshenv, ~/.cshrc)";

pub struct Ssh {
    program: String,
    arguments: Vec<String>,
    pub host: String,
    /// Quoted for the login shell.
    remote_path: Option<String>,
    has_remote_command: bool,
    pub(super) sharing: Sharing,
    pub(super) keeps_session: bool,
}

impl Ssh {
    /// `command` is ssh with its options, as a shell would split it. `remote_path` is that of the host's `proxyctl`.
    pub fn new(host: &str, command: &str, remote_path: Option<&str>, observer: Observer) -> Result<Self> {
        let refuse = |flag: &str, value: &str, hint: &str| {
            ErrorKind::InvalidParams.error(format!("{flag} cannot be {}", quoted(value))).hint(hint)
        };
        if host.starts_with('-') || host.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(refuse("--host", host, "give [USER@]HOST, and put options in --ssh, as in --ssh 'ssh -p 22'"));
        }
        let mut words = shlex::split(command).unwrap_or_default().into_iter();
        let hint = "give a command and its options with balanced quotes, as in --ssh 'ssh -F FILE'";
        let program = words.next().ok_or_else(|| refuse("--ssh", command, hint))?;
        if let Some(path) = remote_path.filter(|path| path.starts_with('-') || path.contains(char::is_control)) {
            return Err(refuse("--remote-path", path, "give the path of proxyctl on the host"));
        }
        let remote_path = remote_path.map(quote_path);
        let arguments: Vec<_> = words.collect();
        // It connects to nothing. What keeps it from answering is reported by the login.
        let ask = |options: &[&str]| {
            let mut ssh = Command::new(&program);
            let asked =
                ssh.args(&arguments).arg("-G").args(options).args(["--", host, "true"]).stdin(Stdio::null()).output();
            asked
                .ok()
                .filter(|asked| asked.status.success())
                .map(|asked| Settings::read(&String::from_utf8_lossy(&asked.stdout)))
        };
        let plain = ask(&[]);
        let overridden = plain.is_none().then(|| ask(&NO_REMOTE_COMMAND)).flatten();
        let has_remote_command = overridden.is_some();
        let sharing = Sharing::new(plain.or(overridden).unwrap_or_default().with_arguments(&arguments), observer);
        Ok(Self {
            program,
            arguments,
            host: host.into(),
            remote_path,
            has_remote_command,
            sharing,
            keeps_session: false,
        })
    }

    /// Connects through the hub, which then stays a moment for the next command. That spares it a new SSH session and
    /// the start-up files, but gives it the environment of an earlier login.
    pub fn keeping_session(self) -> Self {
        Self { keeps_session: true, ..self }
    }

    /// The command that runs the host's `proxyctl` with `arguments`, which are plain words. It blocks while it makes
    /// sure that a shared connection answers.
    pub fn proxyctl(&self, arguments: &str) -> Command {
        self.avoid_hanging_master();
        self.command(&proxyctl_script(arguments), Login::Requested, &[])
    }

    pub(super) fn avoid_hanging_master(&self) {
        if let Some(socket) = self.sharing.master().filter(|socket| sharing::hangs(socket)) {
            self.sharing.abandon_master(&socket);
        }
    }

    /// The caller watches for a shared connection that hangs, which spares each command a round trip.
    pub(super) fn connect(&self, login: Login) -> Command {
        self.command(&proxyctl_script("connect"), login, &[])
    }

    /// The hub's session. It has no terminal to prompt on.
    #[cfg(unix)]
    pub(super) fn connect_many(&self) -> Command {
        let script = format!("{}; {}", super::greeting::HANDSHAKE, proxyctl_script("connect-many"));
        self.command(&script, Login::Automatic, &["BatchMode=yes", "ControlMaster=no"])
    }

    /// Commands share a hub only if each would have opened the same session on the same `master`.
    #[cfg(unix)]
    pub(super) fn hub_socket(&self, master: &std::path::Path) -> Option<std::path::PathBuf> {
        use std::{
            hash::{DefaultHasher, Hash, Hasher},
            os::unix::fs::MetadataExt,
        };
        let is_sent = |name: &str| self.sharing.settings.sent_prefixes.iter().any(|prefix| name.starts_with(prefix));
        let sent = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_sent));
        let born = master.metadata().ok().map(|socket| (socket.ino(), socket.mtime(), socket.mtime_nsec()))?;
        let mut session = DefaultHasher::new();
        (&self.program, &self.arguments, &self.host, &self.remote_path, master, born).hash(&mut session);
        std::collections::BTreeMap::from_iter(sent).hash(&mut session);
        Some(self.sharing.folder()?.join(format!("hub-{:016x}", session.finish())))
    }

    /// `first` are options that outrank those of the sharing.
    pub(super) fn command(&self, script: &str, login: Login, first: &[&str]) -> Command {
        debug_assert!(!script.contains(['\'', '\\', '!', '\n']));
        let path = self.remote_path.as_ref().map(|path| format!(" {path}")).unwrap_or_default();
        let remote = format!("exec sh -c '{script}' sh{path}");
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).args(OPTIONS).args(NO_REMOTE_COMMAND.iter().filter(|_| self.has_remote_command));
        let overrides = self.sharing.settings.overrides.iter().map(String::as_str);
        command.args(overrides.chain(first.iter().copied()).flat_map(|option| ["-o", option]));
        command.args(self.sharing.options(login)).args(["--", &self.host, &remote]);
        command
    }

    /// Awaits the host's first answer, and names the likely cause if that takes long. Some shells, such as fish, and
    /// a `read` in a start-up file take the probe without a sign.
    pub(super) async fn mentioning_silence<T>(&self, login: Login, answer: impl Future<Output = T>) -> T {
        let mention = async {
            loop {
                let master = self.sharing.master();
                tokio::time::sleep(LONG_SILENCE).await;
                if master.is_some() && master == self.sharing.master() {
                    break;
                }
                if login == Login::Requested && !self.sharing.makes_master() {
                    break tokio::time::sleep(LONG_SILENCE).await;
                }
            }
            (self.sharing.observer)(Event::Warning(&format!(
                "no answer from {} yet\nif the login has worked, {STARTUP_FILES} may be waiting for input, or starting another shell",
                self.host
            )));
            pending().await
        };
        tokio::select! {
            answer = answer => answer,
            never = mention => never,
        }
    }

    pub(super) fn other_shell(&self) -> Error {
        let message = format!("a start-up file on {} starts another shell, so proxyctl never runs", self.host);
        ErrorKind::Connection.error(message).hint(format!(
            "look in {STARTUP_FILES} for a line such as `exec zsh -l`, and keep it for terminals:\n\
             if [ -t 0 ]; then exec zsh -l; fi"
        ))
    }

    /// Whether the next command would share a connection, and so ask for no password.
    pub fn is_logged_in(&self) -> bool {
        self.sharing.master().is_some()
    }

    /// Whether the user has lately said no to upgrading the host's `proxyctl`.
    pub fn upgrade_was_declined(&self) -> bool {
        self.sharing.has_mark("declined", DECLINE_REMEMBERED)
    }

    pub fn note_declined_upgrade(&self) {
        self.sharing.leave_mark("declined");
    }

    pub fn disconnect(&self) -> Ended {
        self.sharing.end()
    }

    pub fn cannot_start(&self, error: io::Error) -> Error {
        let message = format!("cannot start {}: {error}", quoted(&self.program));
        ErrorKind::Connection.error(message).hint("install OpenSSH's client, or name another with --ssh")
    }

    /// Why the host's `proxyctl` did not answer.
    pub fn failure(&self, status: ExitStatus) -> Error {
        let host = &self.host;
        let deploy = format!("run `proxyctl --host {host} deploy`");
        let (message, hint) = match status.code() {
            Some(SSH_FAILED) => {
                let hint = format!("check that `{}` logs you in; --ssh passes options to it", self.login_command());
                (format!("cannot log in to {host}"), hint)
            }
            Some(NOT_FOUND) => return self.not_installed(),
            Some(CANNOT_RUN) => (format!("the proxyctl on {host} does not run there"), deploy),
            Some(code) if code == i32::from(OWN_FAILURE) => {
                (format!("proxyctl on {host} cannot start"), "see its message above".into())
            }
            _ => {
                let hint = format!(
                    "see any message above, and whether {STARTUP_FILES} ends the shell; to install it again, {deploy}"
                );
                (format!("proxyctl on {host} ended without answering ({status})"), hint)
            }
        };
        ErrorKind::Connection.error(message).hint(hint)
    }

    /// The failure of a host that has no `proxyctl`.
    pub fn not_installed(&self) -> Error {
        let host = &self.host;
        let deploy = format!("run `proxyctl --host {host} deploy`");
        let (message, hint) = if self.remote_path.is_some() {
            (format!("there is no proxyctl at the --remote-path on {host}"), format!("correct the path, or {deploy}"))
        } else {
            (format!("proxyctl is not installed on {host}"), format!("{deploy}, or give its --remote-path"))
        };
        ErrorKind::Connection.error(message).hint(hint)
    }

    fn login_command(&self) -> String {
        let words = [&self.program].into_iter().chain(&self.arguments).chain([&self.host]);
        shlex::try_join(words.map(String::as_str)).unwrap_or_default()
    }
}

pub(super) fn proxyctl_script(arguments: &str) -> String {
    // Start-up files that are shared with the laptop would send it on to yet another host.
    format!(r#"unset RMPROXY_HOST; p={DEPLOYED}; test -x "$p" || p=proxyctl; exec "${{1:-$p}}" {arguments}"#)
}

/// Backslashes are the one kind of quoting that sh, csh and fish share. A leading `~/` is left to expand.
fn quote_path(path: &str) -> String {
    let (mut safe, rest) = path.strip_prefix("~/").map_or((String::new(), path), |rest| ("~/".into(), rest));
    for c in rest.chars() {
        if c.is_ascii() && !c.is_ascii_alphanumeric() && !"/._-".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}
