//! Diagnostics, completion and hover text for scripts, specs and profiles. Each scheduler brings its [`Dialect`].

mod asks;
mod characters;
pub mod cluster;
pub mod complete;
mod dialects;
mod documents;
pub mod foreign_options;
mod options;
mod placement;
mod refusals;
mod script;
pub(crate) mod script_arguments;
pub mod slips;
mod subject;

pub use crate::directive::{
    Asked, Dialect, DirectiveWord, MOST_DIAGNOSTICS, OptionInfo, Requested, ValueKind, source::apply_fixes,
};
pub use dialects::dialect;
pub use documents::kind_of;
pub use refusals::as_diagnostic;
pub use script::{Context, Linted, fixed, script};
pub use subject::{LintContext, Subject, check_encoding, without_cluster};
