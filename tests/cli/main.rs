//! The binary as a person uses it, on the `local` scheduler. No test needs root or a scheduler.
#![cfg(feature = "server")]

mod explaining;
mod following;
mod linting;
mod listing;
mod remote;
mod submitting;
#[path = "../support/mod.rs"]
mod support;

use support::user;
