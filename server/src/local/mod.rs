//! The `local` scheduler: a small queue in a process of its own, so that its jobs outlive the
//! daemon. It holds their environments in memory, reports through the inbox, and exits when empty.

mod allocation;
mod client;
mod fork;
mod placing;
mod queue;
mod run;
mod service;

pub(crate) use allocation::{hold, socket as allocation_socket};
pub(crate) use client::{ask_allocation, ask_queue};
pub(crate) use service::run_queue;

use crate::sys::{inheritance::Inheritance, places::Places, process::Environment};
use rmproxy_adapters::scheduler::local::QueueRequest;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A request, with what its job inherits.
#[derive(Serialize, Deserialize)]
struct Envelope {
    request: QueueRequest,
    env: Environment,
    umask: u32,
    #[serde(default)]
    inheritance: Inheritance,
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
