//! From a spec to the job that it means on one cluster.
//!
//! A `Spec` is the wire form. With the cluster's overrides it becomes a [`CheckedSpec`], which is what gets stored. With
//! the profile's defaults and the files that it names, that becomes a [`ResolvedJob`], which all later stages take.

mod attributes;
mod changes;
mod check;
mod checked;
mod error;
mod fields;
pub(crate) mod gaps;
mod odd_rows;
pub mod overrides;
mod paths;
mod programs;
mod resolved;
mod setup;
pub(crate) mod sweep;
pub mod table;

pub use attributes::Attributes;
pub use changes::changed;
pub(crate) use check::{check, check_values};
pub use checked::{CheckedSpec, ResolvedBuild};
pub(crate) use error::invalid;
pub(crate) use fields::{fields_of, overlay, with_defaults, without_rivals};
pub(crate) use programs::is_torchrun;
pub use programs::{PROGRAM_HINT, interpreter_of};
pub use resolved::{CommandJob, JobFiles, ResolvedJob, ScriptJob, UserScript, Work};
pub use setup::Setup;

/// The subcommand of `proxyctl` that is the program of an allocation.
pub(crate) const ALLOCATION_ROLE: &str = "allocation-queue";
