//! This build together with each earlier release. `.ci/run mixed` builds those, and names their folder in
//! `RMPROXY_RELEASES`.

#[path = "../release/command_lines.rs"]
mod command_lines;
#[path = "../release/releases.rs"]
#[allow(dead_code, reason = "each test program uses its own part")]
mod releases;
#[path = "../support/mod.rs"]
mod support;

mod builds;
mod clients;
mod fixtures;
mod shared_state;
