//! The Slurm adapter, against written replies and against captures.

mod bluegene;
mod corpus;
mod linting;
mod listing;
mod replay;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
