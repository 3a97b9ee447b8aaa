//! The binary on schedulers that cannot be installed, whose commands a stand-in imitates. It needs Python.

mod explaining;
mod forgetting;
mod lsf;
mod many;
mod pbs;
#[path = "../support/mod.rs"]
mod support;

use support::user;
