//! The script of a command job: POSIX `sh` that reports its start, prepares the environment, starts
//! the ranks, passes signals on to them, and reports its exit.

mod build;
mod checkpoint;
mod element;
mod environment;
mod input;
mod interconnect;
mod job_script;
pub(crate) mod parts;
mod render;
mod rows;

pub use build::build_script;
pub(crate) use checkpoint::max_restarts;
pub use environment::{module_loader, setup_script};
pub(crate) use job_script::JobScript;

#[cfg(test)]
mod tests;
