//! Reading the directives of a batch script: words and their places, tables of options, and findings about them.
//!
//! Each scheduler fills in a [`Dialect`], which serves both its submits and the linter.

mod context;
mod dialect;
mod findings;
mod nesting;
pub(crate) mod reading;
pub(crate) mod repeats;
mod requested;
pub(crate) mod source;
mod throttle;

pub(crate) use context::Context;
pub use dialect::{Dialect, DirectiveWord, OptionInfo, ValueKind};
pub(crate) use dialect::{Release, option, release};
pub(crate) use findings::Findings;
pub use findings::MOST_DIAGNOSTICS;
pub(crate) use nesting::own_lines;
pub use requested::{Asked, Requested};
pub use throttle::throttle_in;
