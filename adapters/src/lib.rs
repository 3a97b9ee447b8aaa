//! Schedulers, launchers, profiles and job scripts: text in, text out.
//!
//! Nothing here touches a file or a process, and the clock only gives a year to times that lack one.
//! This crate is internal to the workspace.
#![doc(hidden)]

pub mod allocation;
pub mod backtrace;
pub mod compilers;
pub mod directive;
pub mod elastic;
pub mod explain;
pub mod handover;
pub mod job;
mod labels;
mod launcher;
pub mod lint;
pub mod mpi;
mod node_list;
mod output_path;
pub mod plan;
pub mod profile;
mod query;
pub mod reason;
pub mod report;
pub mod scheduler;
mod script;
pub mod shell;
pub mod waste;

pub use labels::Labels;
pub use node_list::NodeFinder;
pub use output_path::{OutputFiles, OutputPath, PathPart, SharedFiles};
pub use query::{Command, Ending, Output, Query};
pub use script::{build_script, module_loader, setup_script};
