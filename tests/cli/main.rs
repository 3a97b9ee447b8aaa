//! The binary as a person uses it, on the `local` scheduler. No test needs root or a scheduler.
#![cfg(feature = "server")]

mod allocations;
mod checkpoints;
mod copying;
mod deploying;
mod explaining;
mod following;
mod freezing;
mod help;
mod inside;
mod laptop;
mod linting;
mod listing;
mod many;
mod overruling;
mod racing;
mod records;
mod remote;
mod resubmitting;
mod slips;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
mod sweep_table;
mod sweeps;
mod sync_model;
mod syncing;
mod untidy_projects;
mod working;

use support::user;
