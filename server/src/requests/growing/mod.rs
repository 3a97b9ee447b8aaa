//! `job.grow` and `job.shrink`. An allocation is a job of its own, with a `parent`.

mod files;
mod grow;
mod kept;
mod shrink;

pub(super) use files::{Companion, furnish};
pub(crate) use grow::grow;
pub(crate) use shrink::{shrink, withdraw_orphans};

use super::lookup::{Found, find};
use crate::daemon::Daemon;
use rmproxy_protocol::{JobRef, Result};

/// The job, or its parent if it is a companion: one launcher serves a whole tree, so all allocations are the root's.
async fn root_of(daemon: &Daemon, cluster: Option<&str>, job: &JobRef) -> Result<Found> {
    let found = find(daemon, cluster, job).await?;
    match found.describe() {
        rmproxy_protocol::Job { parent: Some(parent), cluster, .. } => find(daemon, Some(&cluster), &parent).await,
        _ => Ok(found),
    }
}
