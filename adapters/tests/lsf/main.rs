//! The LSF adapter, against written replies and against captures.

mod corpus;
mod linting;
mod listing;
mod replies;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
