//! `job.show`, `job.diff` and `runs.clean`: what jobs ran, and the space that their frozen runs take.

mod clean;
mod diff;
mod files;
mod show;

pub(crate) use clean::clean;
pub(crate) use diff::diff;
pub(crate) use show::show;
