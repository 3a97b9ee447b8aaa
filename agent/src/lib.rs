//! The agent: a role of `proxyctl` on a node, which the daemon starts on demand and talks to over its standard input
//! and output. It listens on no port, keeps no file, and ends with its input. This crate is internal to the workspace.
#![doc(hidden)]

pub mod framing;
pub mod messages;
pub mod proc;
pub mod shim;
pub mod stacks;

mod channel;
mod debugging;
mod environment;
mod gpus;
mod keeper;
mod limits;
mod outbox;
mod processes;
mod program;
mod ptrace;
mod questions;
mod ranks;
mod sampling;
mod serve;
mod tunnel;

pub use serve::run_if_named;
