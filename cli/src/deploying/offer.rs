//! Asks a person at a terminal whether to install the daemon on a host that has none, or an older one.

use super::{Daemon, has_place, install};
use crate::{
    arguments::Options,
    terminal::{self, question, spinner},
};
use rmproxy_client::link::{
    Link,
    ssh::{DEPLOYED, Ssh},
};
use rmproxy_protocol::{Result, VERSION, messages::Hello};
use std::{
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

/// A command's later connections may be made while something else reads the terminal.
static HAS_CONNECTED: AtomicBool = AtomicBool::new(false);

/// True if a daemon was installed, so that the caller has to connect again. `opened` is its first attempt.
pub(crate) async fn make(options: &Options, opened: &Result<Link>) -> Result<bool> {
    if HAS_CONNECTED.swap(true, Relaxed) || options.json || !has_place(options) || !question::can_ask() {
        return Ok(false);
    }
    // A command whose output is captured may be part of a script, which works with the old daemon and must not stop.
    let is_wanted = |link: &Link| is_older(&link.client().hello, &Hello::own()) && io::stdout().is_terminal();
    if opened.as_ref().is_ok_and(|link| !is_wanted(link)) {
        return Ok(false);
    }
    let (Some(ssh), Ok(daemons)) = (options.through_ssh()?, Daemon::packaged()) else { return Ok(false) };
    let (host, path) = (&ssh.host, options.remote_path().map_or(DEPLOYED.replace("$HOME", "~"), String::from));
    match opened {
        Err(error) if *error == ssh.not_installed() => {
            let is_agreed = question::confirm(&format!("proxyctl is not on {host} yet. Install it as {path}?")).await;
            if is_agreed {
                install_visibly(&ssh, &daemons).await?;
            }
            Ok(is_agreed)
        }
        Ok(link) if !ssh.upgrade_was_declined() => {
            let old = &link.client().hello.version;
            let old = if old == VERSION { "an earlier build of proxyctl".into() } else { format!("proxyctl {old}") };
            if !question::confirm(&format!("{host} has {old}. Upgrade to {VERSION}, as {path}? Jobs go on.")).await {
                ssh.note_declined_upgrade();
                terminal::note(&format!("not asking again for a day; `proxyctl --host {host} deploy` upgrades it"));
                return Ok(false);
            }
            // The old daemon may well do for this command.
            let installed = install_visibly(&ssh, &daemons).await;
            Ok(installed.inspect_err(|error| terminal::warn(&format!("{error}; going on with {old}"))).is_ok())
        }
        _ => Ok(false),
    }
}

async fn install_visibly(ssh: &Ssh, daemons: &[Daemon]) -> Result<()> {
    // Without a shared connection ssh may prompt, and the spinner would overwrite that.
    if ssh.is_logged_in() {
        spinner::show(&format!("copying proxyctl to {}", ssh.host));
    }
    let installed = install(ssh, daemons).await;
    spinner::hide();
    installed.map(|installed| terminal::note(&installed.to_string()))
}

/// Builds between two releases share a version, and differ in features. A version that is not numbers is not older.
fn is_older(theirs: &Hello, ours: &Hello) -> bool {
    let numbers = |hello: &Hello| hello.version.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>();
    let lacks_features =
        || theirs.features.len() < ours.features.len() && theirs.features.iter().all(|it| ours.features.contains(it));
    numbers(theirs).zip(numbers(ours)).is_some_and(|(theirs, ours)| theirs < ours || theirs == ours && lacks_features())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_earlier_daemon_is_older() {
        let hello = |version: &str, missing: usize| Hello {
            version: version.into(),
            features: Hello::own().features.split_off(missing),
            ..Hello::own()
        };
        let older = [("0.9.9", 0), ("0.1.0", 5), ("0.10.0", 2)];
        let not_older = [("0.10.0", 1), ("0.10.0", 0), ("0.10.1", 5), ("1.0.0", 0), ("0.1-site", 5), ("", 0)];
        let ours = hello("0.10.0", 1);
        assert_eq!(older.map(|(version, missing)| is_older(&hello(version, missing), &ours)), [true; 3]);
        assert_eq!(not_older.map(|(version, missing)| is_older(&hello(version, missing), &ours)), [false; 6]);
    }
}
