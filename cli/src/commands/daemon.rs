//! `connect`, `serve`, `stop` and `disconnect`. They block, and need no runtime of ours.

use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    local_daemon,
    terminal::{self, text},
};
use rmproxy_client::link::{sharing::Ended, ssh::Ssh};
use rmproxy_protocol::{ErrorKind, messages::DaemonInfo};
use serde::Deserialize;
use std::process::ExitStatus;

pub(super) fn connect(options: &Options, reconnect: bool) -> Outcome {
    match options.through_ssh()? {
        Some(ssh) if reconnect => check(&ssh, ssh.block_on(ssh.resume(tokio::io::stdin(), tokio::io::stdout()))?),
        Some(ssh) => check(&ssh, ssh.proxyctl("connect").status().map_err(|error| ssh.cannot_start(error))?),
        None => Ok(local_daemon::bridge()?),
    }
}

#[cfg(feature = "server")]
pub(super) fn serve(options: &Options, on_demand: bool) -> Outcome {
    use rmproxy_server::Role;
    let role = match on_demand {
        true => Role::OnDemand,
        _ if options.host().is_some() => {
            let hint = "run it on the host, or leave it to the other commands to start a daemon there";
            return Err(ErrorKind::InvalidParams.error("`serve` does not work through --host").hint(hint).into());
        }
        _ => Role::Foreground,
    };
    Ok(rmproxy_server::serve(role)?)
}

pub(super) fn stop(options: &Options) -> Outcome {
    let stopped = match options.through_ssh()? {
        Some(ssh) => stop_remotely(&ssh)?,
        None => local_daemon::stop()?,
    };
    if options.json {
        return terminal::print_json(&stopped);
    }
    if stopped.is_empty() {
        return terminal::print("no daemon is running");
    }
    stopped.iter().try_for_each(|DaemonInfo { pid, host, .. }| {
        terminal::print(&text::line(&format!("stopped the daemon on {host} (pid {pid}); its jobs go on")))
    })
}

pub(super) fn disconnect(options: &Options) -> Outcome {
    let no_host =
        || ErrorKind::InvalidParams.error("`disconnect` needs a host").hint("name the login node with --host");
    let ssh = options.through_ssh()?.ok_or_else(no_host)?;
    let (host, ended) = (&ssh.host, ssh.disconnect());
    if options.json {
        return terminal::print_json(&serde_json::json!({"host": host, "closed": matches!(ended, Ended::Ours)}));
    }
    terminal::print(&text::line(&match ended {
        Ended::Ours => format!("the shared connection to {host} closes as soon as no running command uses it"),
        Ended::Nothing => format!("there is no shared connection to {host}"),
        Ended::NotOurs => format!("your own SSH configuration shares connections: `ssh -O exit {host}` ends them"),
    }))
}

fn stop_remotely(ssh: &Ssh) -> Outcome<Vec<DaemonInfo>> {
    let ran = ssh.run_proxyctl("stop --json")?;
    check(ssh, ran.status)?;
    let message = format!("the answer of proxyctl on {} cannot be read", ssh.host);
    let unreadable = |_| ErrorKind::ParseError.error(message).hint("run `proxyctl deploy`");
    // An exit trap of the start-up files may print more after it.
    Ok(Vec::deserialize(&mut serde_json::Deserializer::from_slice(&ran.stdout)).map_err(unreadable)?)
}

fn check(ssh: &Ssh, status: ExitStatus) -> Outcome {
    match status.code() {
        Some(0) => Ok(()),
        // The other end has said why.
        Some(code) if code == i32::from(exit::OWN_FAILURE) => Err(Exit::Code(exit::OWN_FAILURE)),
        _ => Err(ssh.failure(status).into()),
    }
}
