//! The binary on a real Slurm and behind a real sshd. Each test starts a testbed of its own, which needs root,
//! and works as the testbed's ordinary user.

mod arrays;
mod bluegene;
mod checkpoints;
mod commands;
mod conformance;
mod control;
mod custom;
mod debugging;
mod dependencies;
mod environment;
mod explaining;
mod faults;
mod freezing;
mod gridengine;
mod growing;
mod inside;
mod installations;
mod interconnects;
mod launchers;
mod lint_agreement;
mod linting;
mod login;
mod login_shell;
mod many;
mod mpi;
mod overrides;
mod profiles;
mod projects;
mod ranks;
mod records;
mod rigs;
mod scripts;
mod site;
mod ssh;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;
mod text;
