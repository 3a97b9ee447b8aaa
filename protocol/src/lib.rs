//! What travels between a client and the daemon: types, methods and framing.
//!
//! The wire format is the stable interface. This crate is internal to the workspace.
#![doc(hidden)]

pub mod allocation;
pub mod backtrace;
pub mod build;
pub mod channel;
mod cluster;
pub mod codec;
pub mod control;
pub mod dap;
pub mod debug;
pub mod debug_text;
mod diagnostic;
pub mod doctor;
mod error;
pub mod explain;
pub mod files;
pub mod growing;
pub mod hashing;
mod job;
pub mod lint;
pub mod messages;
pub mod methods;
pub mod outline;
mod overrides;
pub mod project;
pub mod reading;
pub mod record;
pub mod runs;
pub mod schema;
pub mod shim;
mod spec;
pub mod stacks;
pub mod sweep;
pub mod sync;
pub mod usage;
mod values;

pub use cluster::{BlueGeneChoices, Capabilities, Cluster, Health, HealthStatus, MpiKind, Node, NodeState, Queue};
pub use diagnostic::{Diagnostic, Edit, Fix, Position, Range, Severity};
pub use error::{Error, ErrorKind, Result};
pub use job::{ArraySummary, Job, JobKind, State, Verb};
pub use overrides::Overrides;
pub use spec::{
    Binding, BlueGeneImages, BlueGeneMode, BlueGeneOptions, Checkpoint, Condition, Dependency, Interconnect, Spec,
};
pub use values::{ArraySpec, Indices, JobKey, JobRef, Memory, Ranks, Signal, Walltime};

/// The number in the hello line. It rises only if a client could no longer talk to the daemon.
pub const PROTOCOL: u32 = 1;
/// The release of the product.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
