//! The binary on a real Slurm and behind a real sshd. Each test starts a testbed of its own, which needs root,
//! and works as the testbed's ordinary user.

mod faults;
mod launchers;
mod site;
mod ssh;
#[path = "../support/mod.rs"]
mod support;
