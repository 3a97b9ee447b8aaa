//! Getting inside a job or onto the login node: `job.enter`, `job.url`, `job.ports`, `job.stacks`,
//! `job.usage`, `usage.*` and `channel.*`.

mod attending;
mod channels;
mod programs;
mod stacks;
mod url;
mod usage;

pub(crate) use channels::{acknowledge, close, enter, resize, signal, subscribe, write};
pub(crate) use programs::in_job as program_in_job;
pub(crate) use stacks::stacks;
pub(crate) use url::{ports, url};
pub(crate) use usage::{subscribe as subscribe_to_usage, usage};
