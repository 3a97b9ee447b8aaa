//! Command lines for the user's `ssh`, and what its failures mean.

use super::{
    settings::Settings,
    sharing::{self, Ended, Login, Sharing},
};
use crate::event::Observer;
use rmproxy_protocol::{Error, ErrorKind, Result, reading::quoted};
use std::{
    io,
    process::{Command, ExitStatus, Stdio},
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
/// The user's forwarded ports belong to their own sessions, which could not open them while we hold them.
const OPTIONS: [&str; 5] = ["-T", "-o", "ServerAliveInterval=15", "-o", "ClearAllForwardings=yes"];
/// ssh refuses a command beside a configured one. Before OpenSSH 7.6 it refuses this option instead.
const NO_REMOTE_COMMAND: [&str; 2] = ["-o", "RemoteCommand=none"];

pub struct Ssh {
    program: String,
    arguments: Vec<String>,
    pub host: String,
    /// Quoted for the login shell.
    remote_path: Option<String>,
    has_remote_command: bool,
    pub(super) sharing: Sharing,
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
        let sharing = Sharing::new(plain.or(overridden).unwrap_or_default(), observer);
        Ok(Self { program, arguments, host: host.into(), remote_path, has_remote_command, sharing })
    }

    /// Runs `script` with `sh`, whatever the login shell is. `$1` is `--remote-path`, if given. It blocks
    /// while it makes sure that a shared connection answers.
    ///
    /// To mean the same in the quotes of csh and fish, the script has no `'`, `\`, `!` or line end.
    pub fn script(&self, script: &str) -> Command {
        if let Some(socket) = self.sharing.master().filter(|socket| sharing::hangs(socket)) {
            self.sharing.abandon_master(&socket);
        }
        self.command(script, Login::Requested)
    }

    /// Like `script`, for the host's `proxyctl` with `arguments`, which are plain words.
    pub fn proxyctl(&self, arguments: &str) -> Command {
        self.script(&proxyctl_script(arguments))
    }

    /// The caller watches for a shared connection that hangs, which spares each command a round trip.
    pub(super) fn connect(&self, login: Login) -> Command {
        self.command(&proxyctl_script("connect"), login)
    }

    fn command(&self, script: &str, login: Login) -> Command {
        debug_assert!(!script.contains(['\'', '\\', '!', '\n']));
        let path = self.remote_path.as_ref().map(|path| format!(" {path}")).unwrap_or_default();
        let remote = format!("exec sh -c '{script}' sh{path}");
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).args(OPTIONS).args(NO_REMOTE_COMMAND.iter().filter(|_| self.has_remote_command));
        command.args(self.sharing.options(login)).args(["--", &self.host, &remote]);
        command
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
            Some(NOT_FOUND) if self.remote_path.is_some() => (
                format!("there is no proxyctl at the --remote-path on {host}"),
                format!("correct the path, or {deploy}"),
            ),
            Some(NOT_FOUND) => {
                (format!("proxyctl is not installed on {host}"), format!("{deploy}, or give its --remote-path"))
            }
            Some(CANNOT_RUN) => (format!("the proxyctl on {host} does not run there"), deploy),
            Some(code) if code == i32::from(OWN_FAILURE) => {
                (format!("proxyctl on {host} cannot start"), "see its message above".into())
            }
            _ => {
                let hint = format!("see any message above; to install it again, {deploy}");
                (format!("proxyctl on {host} ended without answering ({status})"), hint)
            }
        };
        ErrorKind::Connection.error(message).hint(hint)
    }

    fn login_command(&self) -> String {
        let words = [&self.program].into_iter().chain(&self.arguments).chain([&self.host]);
        shlex::try_join(words.map(String::as_str)).unwrap_or_default()
    }
}

fn proxyctl_script(arguments: &str) -> String {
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
