//! The local queue's process: it answers requests, reaps children and keeps time.

use super::{Envelope, queue::Queue, socket, spool};
use crate::{
    limits,
    store::Store,
    sys::{
        endpoint::{self, Listener},
        files::cannot,
        places::Places,
    },
};
use rmproxy_adapters::scheduler::local::QueueReply;
use rmproxy_protocol::Result;
use std::{io, path::Path};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    signal::unix::{SignalKind, signal},
    time::Instant,
};

pub(crate) async fn run_queue(places: Places) -> Result<()> {
    let (socket, spool) = (socket(&places), spool(&places));
    let store = Store::open(&places.state, &places.host)?;
    std::fs::create_dir_all(&spool).map_err(cannot("create", &spool))?;
    crate::sys::process_tree::adopt_orphans().map_err(cannot("supervise the jobs of", &socket))?;
    let mut child_ended = signal(SignalKind::child()).map_err(cannot("supervise the jobs of", &socket))?;
    let mut listener = Listener::bind(&socket)?;
    let mut queue = Queue::new(store, spool, places.host.clone());
    endpoint::announce_ready();

    let mut last_needed = Instant::now();
    while last_needed.elapsed() < limits::LOCAL_QUEUE_IDLE_EXIT {
        tokio::select! {
            client = listener.accept() => drop(tokio::time::timeout(limits::PATIENCE, answer(&mut queue, client)).await),
            _ = child_ended.recv() => {}
            () = tokio::time::sleep(queue.next_deadline().min(limits::HOUSEKEEPING)) => {}
        }
        if !queue.is_empty() {
            last_needed = Instant::now();
        }
        queue.advance();
        if listener.is_reachable() {
            continue;
        } else if queue.is_empty() {
            // A daemon may be waiting to start the next queue.
            break;
        } else if places.runtime.parent().is_some_and(Path::exists) && places.repair_runtime().is_ok() {
            queue.note_all();
            listener = Listener::bind(&socket).unwrap_or(listener);
        }
    }
    Ok(())
}

async fn answer(queue: &mut Queue, mut client: UnixStream) -> io::Result<()> {
    let mut request = Vec::new();
    client.read_to_end(&mut request).await?;
    let reply = match serde_json::from_slice::<Envelope>(&request) {
        Ok(envelope) => queue.handle(envelope).unwrap_or_else(QueueReply::Refused),
        Err(error) => QueueReply::Refused(format!("the local queue cannot read the request: {error}")),
    };
    client.write_all(&serde_json::to_vec(&reply)?).await
}
