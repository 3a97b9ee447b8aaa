//! The binary as a person uses it, on the `local` scheduler. No test needs root or a scheduler.
#![cfg(feature = "server")]

mod checkpoints;
mod copying;
mod explaining;
mod following;
mod laptop;
mod linting;
mod listing;
mod remote;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;
mod syncing;
mod working;

use support::user;
