//! A client's side of rmproxy. It prints nothing: results are returned, and what happens on the way goes to an
//! `Observer`. This crate is internal to the workspace.
#![doc(hidden)]

pub mod channel;
pub mod connection;
pub mod copying;
mod event;
pub mod link;
pub mod project;
mod transfer;

pub use event::{Event, Observer, Progress};
