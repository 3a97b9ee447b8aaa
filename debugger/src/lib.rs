//! The parallel debugger: a gdb for each rank, merged into one session.
//!
//! It knows neither jobs nor how a gdb gets to its node. This crate is internal to the workspace.
#![doc(hidden)]

pub mod dap;
pub mod gdb;
pub mod job;
pub mod mi;
pub mod session;
pub mod values;

mod board;
mod rank;
