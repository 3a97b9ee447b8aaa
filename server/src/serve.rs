//! The life of the daemon's process: start, accept, drain and exit.

use crate::{
    daemon::Daemon,
    limits, local, rpc,
    store::Store,
    sys::{
        daemon_choice,
        endpoint::{self, Listener},
        file_threads::{blocking_on, set_own_folders, unless_hung},
        files::{cannot, no_answer},
        log,
        places::{self, Places},
    },
};

use rmproxy_protocol::{ErrorKind, Result};
use std::{sync::Arc, time::Duration};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::Instant,
};
use tracing::info;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A daemon that runs until it is stopped.
    Foreground,
    /// A daemon that a client started, and that exits when idle.
    OnDemand,
    /// The process that runs the jobs of the `local` scheduler.
    LocalQueue,
}

pub fn serve(role: Role) -> Result<()> {
    // Jobs get their client's umask; our own files are private.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| ErrorKind::Internal.error(format!("cannot start the daemon: {error}")))?;
    let result = Places::find().and_then(|places| match role {
        Role::LocalQueue => runtime.block_on(local::run_queue(places)),
        _ => runtime.block_on(run_daemon(places, role)),
    });
    // A read that hangs on a dead file server must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result.inspect_err(|error| {
        if role != Role::Foreground {
            endpoint::announce_failure(error);
        }
    })
}

/// Runs the queue of an allocation, and returns its exit code. The process has one thread, since it forks.
pub fn hold_allocation(settings: &str) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|error| ErrorKind::Internal.error(format!("cannot start the allocation: {error}")))?;
    runtime.block_on(local::hold(settings))
}

async fn run_daemon(places: Places, role: Role) -> Result<()> {
    let usual = places.daemon_socket()?;
    let socket = if role == Role::OnDemand { daemon_choice::socket_on_demand(usual) } else { usual };
    set_own_folders(vec![places.state.clone(), places.own_profiles().into(), places.runtime.clone()]);
    let (state, host) = (places.state.clone(), places.host.clone());
    let opening =
        blocking_on(&places.state, move || Store::open(&state, &host).map(|store| (log::start(&store.log()), store)));
    let (_log, store) =
        tokio::time::timeout(limits::OPEN_TIMEOUT, opening).await.map_err(|_| no_answer(&places.state))??;
    let listen_for = |kind| signal(kind).map_err(cannot("watch signals for", &socket));
    let (mut terminate, mut interrupt) = (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);
    let listener = if role == Role::Foreground {
        let _lock = endpoint::lock_start(&socket)?;
        let listener = Listener::bind(&socket)?;
        eprintln!("listening on {}; the log is {}", socket.display(), store.log().display());
        listener
    } else {
        Listener::bind(&socket).inspect(|_| endpoint::announce_ready())?
    };
    info!(version = rmproxy_protocol::VERSION, pid = std::process::id(), "started");
    let daemon = Daemon::start(places, store, socket.clone()).await;
    tokio::spawn(crate::grow::keep_withdrawing_orphans(daemon.clone()));

    let why = tokio::select! {
        why = serve_clients(&daemon, listener, role) => why,
        () = daemon.stopping.cancelled() => "asked to stop",
        _ = terminate.recv() => "terminated",
        _ = interrupt.recv() => "interrupted",
    };
    info!("exiting: {why}");
    daemon.finish().await;
    Ok(())
}

/// Serves clients until there is no reason to stay, and returns why.
async fn serve_clients(daemon: &Arc<Daemon>, listener: Listener, role: Role) -> &'static str {
    let methods = rpc::methods(daemon.clone());
    let why = tokio::select! {
        why = reason_to_leave(daemon, &listener, role) => why,
        never = async {
            loop {
                daemon.connections.spawn(rpc::serve_connection(methods.clone(), listener.accept().await));
            }
        } => never,
    };
    drop(listener);
    daemon.connections.close();
    daemon.connections.wait().await;
    why
}

async fn reason_to_leave(daemon: &Arc<Daemon>, listener: &Listener, role: Role) -> &'static str {
    let configured = std::env::var("RMPROXY_IDLE_TIMEOUT").ok().and_then(|text| text.parse().ok());
    let idle_exit = configured.map_or(limits::IDLE_EXIT, rmproxy_protocol::Walltime::duration);
    let (mut last_needed, binary) = (Instant::now(), std::env::current_exe().unwrap_or(places::OWN_BINARY.into()));
    loop {
        tokio::time::sleep(limits::HOUSEKEEPING).await;
        if !listener.is_reachable() {
            return "the socket was removed";
        }
        let has_duties = daemon.has_duties();
        if has_duties
            || !daemon.connections.is_empty()
            || daemon.channels.has_running()
            || daemon.debug_sessions.has_open()
        {
            last_needed = Instant::now();
        }
        if role == Role::OnDemand && last_needed.elapsed() >= idle_exit {
            return "idle";
        }
        let this = daemon.clone();
        // Jobs that only a running daemon can see end are left to a successor, not to nobody.
        let is_replaced = move || places::installed_binary().is_none() && (!has_duties || has_successor(&this));
        if unless_hung(&binary, blocking_on(&binary, is_replaced)).await == Some(true) {
            return "upgraded";
        }
    }
}

fn has_successor(daemon: &Daemon) -> bool {
    let others = daemon.places.daemon_sockets().into_iter().filter(|socket| *socket != daemon.socket);
    others.into_iter().any(|socket| std::os::unix::net::UnixStream::connect(socket).is_ok())
}
