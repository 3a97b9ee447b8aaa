//! One command's way to `proxyctl connect` on the host: an SSH session of its own, or a place in the hub's.

use super::{
    Refusal,
    complaints::Verdict,
    greeting::HELLO,
    hub,
    process::{AtInterrupt, LAST_WORDS, Process},
    sharing::Login,
    ssh::{OWN_FAILURE, SSH_FAILED, Ssh},
};
use crate::connection::Client;
use rmproxy_protocol::{Error, ErrorKind, PROTOCOL};
use std::{fs::File, io::Cursor, path::Path, time::SystemTime};
use tokio::{io::AsyncReadExt, time::timeout};

const NOT_RETRIED: &str = "it is not tried again, since that can lock your account; jobs go on";

/// An SSH session of the command's own. Dropping it ends the `ssh`.
pub(super) struct Session {
    _ssh: Process,
    _slot: Option<File>,
}

/// There is no session through the hub.
type Started = Result<(Client, Option<Session>), Refusal>;

impl Session {
    pub(super) async fn start(ssh: &Ssh, login: Login) -> Started {
        let began = SystemTime::now();
        let attempts = async {
            loop {
                let started = match ssh.sharing.master() {
                    None => log_in(ssh, login, began).await,
                    Some(master) => tokio::select! {
                        started = share(ssh, login, &master) => started,
                        () = ssh.sharing.found_hanging(&master) => None,
                    },
                };
                if let Some(started) = started {
                    return started;
                }
            }
        };
        ssh.mentioning_silence(login, attempts).await
    }
}

/// `None` if another command has logged in meanwhile.
async fn log_in(ssh: &Ssh, login: Login, began: SystemTime) -> Option<Started> {
    let _turn = ssh.sharing.take_turn(login).await;
    if ssh.sharing.master().is_some() {
        return None;
    }
    // Whoever types a command may try again, but not with each of the commands that waited for one login.
    if ssh.sharing.last_refusal().is_some_and(|refused| login == Login::Automatic || refused > began) {
        return Some(Err(another_was_refused(ssh)));
    }
    open(ssh, login, ssh.sharing.take_slot()).await
}

/// Uses the login of `master`. `None` if that has ended, or has no room.
async fn share(ssh: &Ssh, login: Login, master: &Path) -> Option<Started> {
    if !ssh.keeps_session
        && let Some(slot) = ssh.sharing.take_slot()
        && let Some(started) = open(ssh, login, Some(slot)).await
    {
        return Some(started);
    }
    if let Some(client) = hub::join(ssh, master).await {
        return Some(check_protocol(ssh, client).map(|client| (client, None)).map_err(for_good));
    }
    ssh.sharing.master().filter(|current| current == master)?;
    // The host's proxyctl may be too old for a hub. Any other cause shows itself here.
    let started = open(ssh, login, None).await;
    if started.is_none() {
        ssh.sharing.leave_full_master(master);
    }
    started
}

/// Runs `ssh HOST proxyctl connect`. `None` if the shared connection has no room for it.
async fn open(ssh: &Ssh, login: Login, slot: Option<File>) -> Option<Started> {
    let (process, mut pipes) = match Process::start(ssh.connect(login), AtInterrupt::Stays, ssh.sharing.observer) {
        Ok(started) => started,
        Err(error) => return Some(Err(for_good(ssh.cannot_start(error)))),
    };
    let hello = tokio::select! {
        hello = pipes.skip_to(HELLO) => hello.unwrap_or_default(),
        () = process.found_no_room() => {
            ssh.sharing.note_crowding();
            return None;
        }
    };
    Some(match Client::greeted(Cursor::new(hello).chain(pipes.output), pipes.input).await {
        Ok(client) => {
            // From here on, ssh only complains of breaks that we repair.
            process.mute();
            ssh.sharing.forget_refusal();
            check_protocol(ssh, client)
                .map(|client| (client, Some(Session { _ssh: process, _slot: slot })))
                .map_err(for_good)
        }
        Err(error) => Err(diagnose(ssh, login, process).await.unwrap_or(for_good(error))),
    })
}

fn check_protocol(ssh: &Ssh, client: Client) -> Result<Client, Error> {
    if client.hello.protocol == PROTOCOL {
        return Ok(client);
    }
    let message = format!("proxyctl {} on {} speaks another protocol", client.hello.version, ssh.host);
    let hint = format!("run `proxyctl --host {} deploy`", ssh.host);
    Err(ErrorKind::Unsupported.error(message).hint(hint))
}

/// Why there was no hello. `None` if ssh has not even ended.
pub(super) async fn diagnose(ssh: &Ssh, login: Login, process: Process) -> Option<Refusal> {
    let (status, complaints) = timeout(2 * LAST_WORDS, process.end()).await.ok()?.ok()?;
    let error = ssh.failure(status);
    Some(match (complaints.verdict(ssh.sharing.is_direct()), status.code()) {
        (Verdict::OtherShell, _) => for_good(ssh.other_shell()),
        // The login worked, and the daemon may have been killed as it started.
        (_, Some(code)) if code != SSH_FAILED => Refusal { error, transient: code == i32::from(OWN_FAILURE) },
        (Verdict::Retry, _) => Refusal { error, transient: true },
        (Verdict::Stop, _) => {
            ssh.sharing.note_refusal();
            for_good(if login == Login::Automatic { error.hint(NOT_RETRIED) } else { error })
        }
    })
}

pub(super) fn another_was_refused(ssh: &Ssh) -> Refusal {
    let message = format!("another command has failed to log in to {}", ssh.host);
    for_good(ErrorKind::Connection.error(message).hint(NOT_RETRIED))
}

pub(super) fn for_good(error: Error) -> Refusal {
    Refusal { error, transient: false }
}
