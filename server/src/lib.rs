//! The daemon, and the client's side of its socket. This crate is internal to the workspace.
#![doc(hidden)]

mod bridge;
mod cluster;
mod daemon;
mod endpoint;
mod file_threads;
mod files;
mod jobs;
mod limits;
mod local;
mod log;
mod mpi;
mod places;
mod process;
mod profile_files;
mod programs;
mod project;
mod reports;
mod requests;
mod rpc;
mod serve;
mod state;
mod store;
mod transfer;

pub use bridge::{bridge, connect, session, stop};
pub use serve::{Role, serve};
