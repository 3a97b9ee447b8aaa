//! The program of an allocation: the local queue, on the job's first node, with the job's nodes in the place of cores.
//!
//! It listens on an abstract Unix socket, which is no file and cannot be reached from another machine. The daemon gets
//! there through the job's agent.

use super::{Envelope, queue::Queue};
use crate::{
    limits,
    store::Store,
    sys::{files::cannot, process::own_environment, process_tree},
};
use rmproxy_adapters::{
    allocation::{Nodes, Settings},
    scheduler::local::{QueueReply, QueueRequest},
};
use rmproxy_protocol::{ErrorKind, Result};
use std::{
    hash::{Hash, Hasher},
    io,
    path::Path,
    process::{Command, Stdio},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep, timeout},
};

/// What a shell gives for a program that TERM has ended.
const TERMINATED: u8 = 143;

/// The socket of the allocation with this key and state directory. A leading NUL makes it abstract.
pub(crate) fn socket(state: &str, key: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    (state, key).hash(&mut hasher);
    format!("\0rmproxy-allocation-{:016x}", hasher.finish())
}

/// Serves until it has been idle for long enough or is told to end, and returns the exit code.
pub(crate) async fn hold(settings: &str) -> Result<u8> {
    let (env, misuse) = (own_environment(), || ErrorKind::InvalidParams.error("only `proxyctl alloc` can start this"));
    let settings: Settings = serde_json::from_str(settings).map_err(|_| misuse())?;
    let [key, id, attempt] =
        ["RMPROXY_KEY", "RMPROXY_JOB_ID", "RMPROXY_ATTEMPT"].map(|name| env.get(name).ok_or_else(misuse));
    let (key, prefix) =
        (key?, if attempt.clone()? == "1" { format!("{}-", id?) } else { format!("{}-{}-", id?, attempt?) });
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "_");
    let nodes = find_nodes(&settings, &host)?;
    let failed = |error| cannot("start the queue of", Path::new(key))(error);
    let spool = tempfile::Builder::new().prefix("rmproxy-").tempdir().map_err(failed)?;
    process_tree::adopt_orphans().map_err(failed)?;
    let (mut child_ended, mut terminate) =
        (signal(SignalKind::child()).map_err(failed)?, signal(SignalKind::terminate()).map_err(failed)?);
    // A signal for the whole job is meant for its runs.
    let _ignored = [SignalKind::user_defined1(), SignalKind::user_defined2(), SignalKind::hangup()].map(signal);
    let listener = UnixListener::bind(socket(&settings.state, key)).map_err(failed)?;
    println!("holding {}", nodes.size());
    let store = Store::for_reports(Path::new(&settings.state), &host);
    let mut queue = Queue::new(store, spool.path().into(), host).in_allocation(nodes, settings.clone(), prefix);

    let (idle, mut last_used) = (settings.holding.idle, Instant::now());
    while !queue.is_empty() || last_used.elapsed() < idle.duration() {
        let was_busy = !queue.is_empty();
        let pause = if was_busy { queue.next_deadline() } else { idle.duration().saturating_sub(last_used.elapsed()) };
        tokio::select! {
            // First, so that runs which die of the same signal are not taken to have failed by themselves.
            biased;
            _ = terminate.recv() => {
                queue.abandon().await;
                return Ok(TERMINATED);
            }
            Ok((client, _)) = listener.accept() => if matches!(timeout(limits::PATIENCE, answer(&mut queue, client)).await, Ok(Ok(true))) {
                last_used = Instant::now();
            },
            _ = child_ended.recv() => {}
            () = sleep(pause.min(limits::QUIET_TICK)) => {}
        }
        if was_busy {
            last_used = Instant::now();
        }
        queue.advance();
    }
    println!("ended: nothing has run for {idle}");
    Ok(0)
}

fn find_nodes(settings: &Settings, host: &str) -> Result<Nodes> {
    let listed = Command::new("/bin/sh").args(["-c", &settings.list_hosts]).stderr(Stdio::inherit()).output();
    let listed = listed.map(|listed| listed.stdout).unwrap_or_default();
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    Nodes::new(settings, &String::from_utf8_lossy(&listed), &own_environment(), host, cores)
        .ok_or_else(|| ErrorKind::SchedulerUnavailable.error(format!("`{}` lists no hosts", settings.list_hosts)))
}

/// Returns whether the request counts as a use of the allocation.
async fn answer(queue: &mut Queue, mut client: UnixStream) -> io::Result<bool> {
    if client.peer_cred()?.uid() != rustix::process::getuid().as_raw() {
        return Ok(false);
    }
    let mut request = Vec::new();
    client.read_to_end(&mut request).await?;
    let envelope = serde_json::from_slice::<Envelope>(&request);
    let is_use = matches!(envelope, Ok(Envelope { request: QueueRequest::Submit(_) | QueueRequest::KeepBusy, .. }));
    let reply = match envelope {
        Ok(envelope) => {
            let env = own_environment().into_iter().chain(envelope.env).collect();
            queue.handle(Envelope { env, ..envelope }).unwrap_or_else(QueueReply::Refused)
        }
        Err(error) => {
            QueueReply::Refused(format!("the allocation is from another release, and cannot read this: {error}"))
        }
    };
    client.write_all(&serde_json::to_vec(&reply)?).await.map(|()| is_use)
}
