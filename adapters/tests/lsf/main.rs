//! The LSF adapter, against written replies and against captures.

mod corpus;
mod listing;
#[allow(dead_code, unreachable_pub)]
#[path = "../slurm/replay.rs"]
mod replay;
mod replies;
mod submitting;
