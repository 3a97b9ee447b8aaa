//! This build accepts all that an earlier release did. Each folder here, such as `0.1.0`, holds a release's interface.

#[path = "../support/mod.rs"]
mod support;

mod command_lines;
mod commands;
mod comparison;
mod documents;
mod mutations;
mod releases;
mod shape;
