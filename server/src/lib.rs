//! The daemon, and the client's side of its socket. This crate is internal to the workspace.
//!
//! Imports point one way: `docs/architecture.md` has the layers.
#![doc(hidden)]

mod limits;
mod sys;

// What the daemon knows and keeps up to date.
mod agents;
mod cluster;
mod daemon;
mod jobs;
mod local;
mod mpi;
mod state;
mod store;
mod stream;

// One for each feature, with its methods.
mod build;
mod control;
mod debug;
mod doctor;
mod explain;
mod files;
mod grow;
mod inside;
mod inventory;
mod lint;
mod output;
mod project;
mod runs;
mod status;
mod submit;
mod sweep;
mod upload;

mod bridge;
mod records;
mod rpc;
mod serve;

pub use bridge::{bridge, connect, session, stop};
pub use serve::{Role, hold_allocation, serve};
