//! `job.show`, `job.diff`, `job.source`, `job.latest_spec` and `runs.clean`: what jobs ran, and the space that it takes.

mod clean;
mod diff;
mod files;
mod latest;
mod show;
mod source;

pub(crate) use clean::clean;
pub(crate) use diff::diff;
pub(crate) use latest::latest_spec;
pub(crate) use show::show;
pub(crate) use source::source;
