//! What `doctor` finds about the way to the host, which the daemon cannot see.

use super::{Link, Route, ssh::Ssh};
use rmproxy_protocol::doctor::{Check, CheckStatus};

impl Link {
    /// None without a host.
    pub fn checks(&self) -> Vec<Check> {
        let Route::Ssh(ssh) = &self.route else { return Vec::new() };
        let check = |name: &str, (status, message, hint): Finding| Check {
            name: name.into(),
            status,
            message: message.into(),
            hint: hint.map(String::from),
            scheduler_output: None,
        };
        let reconnecting = reconnecting(ssh).map(|finding| check("ssh_reconnecting", finding));
        [check("ssh_sharing", sharing(ssh))].into_iter().chain(reconnecting).collect()
    }
}

/// A check's status, message and hint.
type Finding = (CheckStatus, &'static str, Option<&'static str>);

fn warning(message: &'static str, hint: &'static str) -> Finding {
    (CheckStatus::Warning, message, Some(hint))
}

/// Settings that hide the words by which a dead network is told from a refused login.
fn reconnecting(ssh: &Ssh) -> Option<Finding> {
    ssh.sharing.settings.is_quiet.then(|| {
        warning(
            "your LogLevel hides why ssh fails, so a command gives up at its first failed attempt to reconnect",
            "set `LogLevel ERROR` for this host in ~/.ssh/config, which still hides banners",
        )
    })
}

fn sharing(ssh: &Ssh) -> Finding {
    let settings = &ssh.sharing.settings;
    if ssh.sharing.master().is_some() && ssh.sharing.is_crowded() {
        warning(
            "the host has lately refused a session on the shared connection, so commands that run at once may log in again",
            "close other sessions on it, or ask the site whether sshd's MaxSessions can be 2 or more",
        )
    } else if ssh.sharing.master().is_some() {
        (CheckStatus::Ok, "commands share one login", None)
    } else if settings.opts_out {
        (CheckStatus::Skipped, "each command logs in, as --ssh asks", None)
    } else if cfg!(not(unix)) || settings.account.is_none() {
        (CheckStatus::Skipped, "each command logs in, since this ssh cannot share a connection", None)
    } else if settings.asks {
        warning(
            "your ControlMaster asks before each use, so commands that start together log in one by one",
            "set `ControlMaster auto` for this host in ~/.ssh/config",
        )
    } else if settings.shares && !settings.makes_master() {
        warning(
            "each command logs in, since your SSH configuration has only one of ControlMaster and ControlPath",
            "set both `ControlMaster auto` and `ControlPath ~/.ssh/%C` for this host in ~/.ssh/config, or neither",
        )
    } else {
        warning(
            "each command logs in, since no shared connection stays open",
            "see any message above; the socket's folder must be yours, on a local disk, with a short path",
        )
    }
}
