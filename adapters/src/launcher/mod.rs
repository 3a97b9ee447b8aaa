//! What starts a job's ranks, once the scheduler has given it nodes.

pub(crate) mod bluegene;
mod choice;
mod defined;
mod dispatch;
mod fork;
pub(crate) mod hosts;
mod hydra;
mod identity;
mod launch;
mod mpirun;
mod native;
mod none;
mod openmpi;
mod own_line;
mod pmi;
mod ranks;
mod script_shim;
mod shim;
mod srun;
pub(crate) mod torch;
mod variables;

pub(crate) use choice::names;
pub(crate) use dispatch::{count_ranks, launch};
pub(crate) use launch::Launch;
pub(crate) use pmi::check_own_srun;
pub(crate) use ranks::{LaunchInput, is_container};
pub(crate) use script_shim::Route;

#[cfg(test)]
mod tests;
