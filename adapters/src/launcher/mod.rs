//! What starts a job's ranks, once the scheduler has given it nodes.

pub(crate) mod bluegene;
mod choice;
mod defined;
mod dispatch;
mod fork;
pub(crate) mod hosts;
mod hydra;
mod launch;
mod mpirun;
mod native;
mod none;
mod openmpi;
mod pmi;
mod ranks;
mod shim;
mod srun;
mod variables;

pub(crate) use choice::names;
pub(crate) use dispatch::{count_ranks, launch};
pub(crate) use launch::Launch;
pub(crate) use pmi::check_own_srun;
pub(crate) use ranks::LaunchInput;

#[cfg(test)]
mod tests;
