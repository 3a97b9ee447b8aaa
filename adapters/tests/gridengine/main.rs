//! The Grid Engine adapter, against written replies and against captures.

mod corpus;
mod linting;
mod listing;
mod replay;
mod submitting;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "these tests show jobs and requests in their own way")]
mod support;
