//! The PBS and Torque adapters, against captures and written replies.

mod corpus;
mod gpus;
mod linting;
mod listing;
mod odd_input;
mod replay;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
mod torque;
