//! The daemon as a client sees it on the wire, with real processes on `local`.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod channels;
mod clusters;
mod doctor;
mod files;
mod format_1;
mod framing;
mod later_releases;
mod lifetime;
mod local;
mod locks;
mod output;
mod pressure;
mod quota;
mod records;
mod removal;
mod watching;

/// Shell code that waits until the test writes the file `go`.
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.02; done";
