//! `job.grow` and `job.shrink`. More hosts are held by a companion: a job of its own, tied to its main job.

mod companion;
mod files;
mod kept;
mod shrink;

pub(crate) use companion::grow;
pub(crate) use shrink::{keep_withdrawing_orphans, shrink};

use crate::daemon::{Daemon, Found, find};
use rmproxy_protocol::{JobRef, Result};

/// The job, or its main job if it is a companion: one launcher serves a whole tree, so all companions are the root's.
async fn main_job_of(daemon: &Daemon, cluster: Option<&str>, job: &JobRef) -> Result<Found> {
    let found = find(daemon, cluster, job).await?;
    match found.describe() {
        rmproxy_protocol::Job { parent: Some(main_job), cluster, .. } => find(daemon, Some(&cluster), &main_job).await,
        _ => Ok(found),
    }
}
