//! What a client on the daemon's own host does: connect, describe itself, relay, stop.

use crate::sys::{daemon_choice, endpoint, places::Places};
use rmproxy_protocol::{
    ErrorKind, Result,
    messages::{DaemonInfo, Hello, SessionParams},
    methods::{DaemonStop, Method, SessionConfigure},
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::Mode,
};
use serde_json::json;
use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
};

/// Connects to this user's daemon, and starts it if none runs.
pub fn connect() -> Result<UnixStream> {
    let (usual, start) = (Places::find()?.daemon_socket()?, ["serve", "--on-demand"]);
    let daemon = endpoint::connect_or_start(&usual, &start)?;
    if daemon_choice::suffices(&daemon) {
        return Ok(daemon);
    }
    // The open connection keeps the usual daemon alive, by which the new one knows its socket.
    endpoint::connect_or_start(&daemon_choice::special_socket(&usual), &start)
}

/// What the jobs of this process inherit. The daemon reads the rest from /proc: see `sys::inheritance`.
pub fn session() -> SessionParams {
    let umask = rustix::process::umask(Mode::from_raw_mode(0o077));
    rustix::process::umask(umask);
    // A directory that is gone, or has no name in UTF-8, must fail a submit and not pass for the home.
    let cwd = env::current_dir().ok().or_else(|| env::var_os("PWD").map(Into::into)).filter(|cwd| cwd.is_absolute());
    let cwd = cwd.map(|cwd| cwd.to_string_lossy().into());
    SessionParams {
        env: Some(crate::sys::process::own_environment()),
        cwd,
        umask: Some(umask.as_raw_mode()),
        stall_notices: None,
    }
}

/// Relays standard input and output to the daemon until it has answered everything.
pub fn bridge() -> Result<()> {
    let daemon = connect()?;
    match relay(daemon) {
        Ok(true) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Ok(false) => Err(ErrorKind::Connection.error("the daemon has ended").hint("connect again; jobs go on")),
        Err(error) => Err(ErrorKind::Connection.error(format!("the connection to the daemon broke: {error}"))),
    }
}

/// False if the daemon left before the client did.
fn relay(mut daemon: UnixStream) -> io::Result<bool> {
    let configure = json!({"jsonrpc": "2.0", "method": SessionConfigure::NAME, "params": session()});
    daemon.write_all(format!("{configure}\n").as_bytes())?;
    // A file, because `Stdout` would search every chunk for its last newline and write twice.
    let mut client = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    client.write_all(format!("\n{}\n", Hello::own().line()).as_bytes())?;

    let mut requests = daemon.try_clone()?;
    let (input_ended, has_input_ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        // Not `io::copy`: its splice holds the pipe's lock while it waits.
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
            if requests.write_all(&buffer[..length]).is_err() {
                return;
            }
        }
        _ = input_ended.send(());
        _ = requests.shutdown(Shutdown::Write);
    });

    loop {
        // Watching the client too ends a `job.wait` whose caller is gone.
        let mut watched = [PollFd::new(&daemon, PollFlags::IN), PollFd::new(&client, PollFlags::empty())];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        if !watched[1].revents().is_empty() {
            return Ok(true);
        }
        // Only what has arrived, so that the copy never waits for the daemon. At the end there is nothing.
        let arrived = rustix::io::ioctl_fionread(&daemon)?;
        if io::copy(&mut (&daemon).take(arrived.max(1)), &mut client)? == 0 {
            return Ok(has_input_ended.try_recv().is_ok());
        }
    }
}

/// Ends this user's daemons on this host, whatever their build, and returns when they are gone.
pub fn stop() -> Result<Vec<DaemonInfo>> {
    #[derive(serde::Deserialize)]
    struct Reply {
        result: DaemonInfo,
    }
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": DaemonStop::NAME});
    let mut stopped = Vec::new();
    for socket in Places::find()?.daemon_sockets() {
        let Some(mut daemon) = endpoint::connect(&socket)? else { continue };
        let mut reply = Vec::new();
        // An error here means that the daemon went away by itself, which is as good.
        _ = daemon.write_all(format!("{request}\n").as_bytes()).and_then(|()| daemon.read_to_end(&mut reply));
        stopped.extend(serde_json::from_slice(&reply).map(|Reply { result }| result));
    }
    Ok(stopped)
}
