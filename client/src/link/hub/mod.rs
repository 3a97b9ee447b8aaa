//! Any number of commands in one SSH session.
//!
//! sshd allows a connection only so many sessions (`MaxSessions`, 10 by default), and the user needs some too. So the
//! commands that find no free slot connect to the hub, a process on this machine that stays while any of them does:
//!
//! ```text
//! commands ── socket ── proxyctl ssh-hub ── ssh ── proxyctl connect-many ── a `proxyctl connect` for each
//! ```

#[cfg(unix)]
mod near;
mod streams;

#[cfg(unix)]
pub(super) use near::join;

use super::block_on;
use std::{io, process::Stdio};
use streams::{Stream, Streams};
use tokio::{io::Stdout, process::Command};

/// OpenSSH for Windows shares no connection, so nothing comes here.
#[cfg(not(unix))]
pub(super) async fn join(_: &super::ssh::Ssh, _: &std::path::Path) -> Option<crate::connection::Client> {
    None
}

/// Runs one of the hub's ends to its finish, if that is what this process's arguments name. `output` is its own.
pub fn run_if_named(output: Stdout) -> Option<io::Result<()>> {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next()?.to_str()? {
        #[cfg(unix)]
        "ssh-hub" => Some(near::serve(arguments.next()?.as_ref(), &Vec::from_iter(arguments))),
        "connect-many" => Some(connect_many(output)),
        _ => None,
    }
}

/// `proxyctl connect-many`, the hub's end on the host. It blocks until its input ends.
fn connect_many(output: Stdout) -> io::Result<()> {
    // By its name and not `current_exe`, so that a command after a `deploy` gets the new binary.
    let program = std::env::args_os().next().unwrap_or_default();
    let connect = |stream: Stream| {
        let started = Command::new(&program).arg("connect").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        tokio::spawn(async move {
            let mut child = started.ok()?;
            stream.join(child.stdout.take()?, child.stdin.take()?).await;
            child.wait().await.ok()
        });
    };
    block_on(async {
        let (streams, outbox) = Streams::new();
        streams.run(outbox, tokio::io::stdin(), output, connect).await;
    })
}
