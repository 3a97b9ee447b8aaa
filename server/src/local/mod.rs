//! The `local` scheduler: a small queue in a process of its own, so that its jobs outlive the
//! daemon. It holds their environments in memory, reports through the inbox, and exits when empty.

mod queue;
mod run;
mod service;
pub(crate) mod tree;

pub(crate) use service::run_queue;

use crate::{
    endpoint,
    file_threads::blocking_on,
    places::Places,
    process::{Environment, Invocation},
};
use rmproxy_adapters::{
    Ending, Output,
    scheduler::local::{Reply, Request},
};
use serde::{Deserialize, Serialize};
use std::{
    io::{Read, Write},
    path::PathBuf,
    time::Duration,
};

/// A request, with what its job inherits.
#[derive(Serialize, Deserialize)]
struct Envelope {
    request: Request,
    env: Environment,
    umask: u32,
}

/// Not named after the build: an upgraded daemon must still reach the jobs that run.
/// The 1 is the version of the envelope and its reply.
fn socket(places: &Places) -> PathBuf {
    places.runtime.join(format!("{}-local-1.sock", places.runtime_prefix()))
}

/// For the scripts and notes of running jobs.
fn spool(places: &Places) -> PathBuf {
    socket(places).with_extension("spool")
}

/// Stands in for running a scheduler's command.
pub(crate) async fn ask_queue(places: &Places, invocation: Invocation, timeout: Duration) -> Output {
    let places = places.clone();
    let (ending, stdout) = match blocking_on(socket(&places), move || exchange(&places, invocation, timeout)).await {
        Ok(reply) => (Ending::Exited(0), reply),
        Err(ending) => (ending, Vec::new()),
    };
    Output { program: "the local queue".into(), ending, stdout, stderr: Vec::new() }
}

fn exchange(places: &Places, invocation: Invocation, timeout: Duration) -> Result<Vec<u8>, Ending> {
    fn not_started(error: impl ToString) -> Ending {
        Ending::NotStarted(error.to_string())
    }
    let request = serde_json::from_slice(&invocation.stdin.unwrap_or_default()).map_err(not_started)?;
    let socket = socket(places);
    let running = endpoint::connect(&socket).map_err(not_started)?;
    // A poll starts no process, unless a queue that was killed has left running jobs to take over.
    let has_orphans = || spool(places).read_dir().is_ok_and(|mut entries| entries.next().is_some());
    let mut queue = match running {
        Some(queue) => queue,
        None if matches!(request, Request::List) && !has_orphans() => {
            return serde_json::to_vec(&Reply::Jobs(Vec::new())).map_err(not_started);
        }
        None => endpoint::connect_or_start(&socket, &["local-queue"]).map_err(not_started)?,
    };
    let envelope = Envelope { request, env: invocation.env, umask: invocation.umask.unwrap_or(0o022) };
    let mut reply = Vec::new();
    let mut talk = || {
        queue.set_read_timeout(Some(timeout))?;
        queue.write_all(&serde_json::to_vec(&envelope)?)?;
        queue.shutdown(std::net::Shutdown::Write)?;
        if queue.read_to_end(&mut reply)? == 0 { Err(std::io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    };
    talk().map_err(|error: std::io::Error| Ending::Interrupted(format!("did not answer: {error}")))?;
    Ok(reply)
}
