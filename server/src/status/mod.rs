//! What is known of jobs, from memory: `job.status` and `job.wait` here, `job.list` and `events.subscribe` beside it.

mod events;
mod list;

pub(crate) use events::events;
pub(crate) use list::list;

use crate::{
    daemon::{Daemon, find},
    jobs::{Description, Topic},
};
use rmproxy_protocol::{
    Result, State,
    messages::{JobParams, StatusParams},
};

pub(crate) async fn status(daemon: &Daemon, params: StatusParams) -> Result<Description> {
    let look = || find(daemon, params.cluster.as_deref(), &params.job);
    let mut found = look().await?;
    let state = found.job.tracked().state(found.index);
    // A lost job may have turned up, and a finished job's id may name a newer one.
    let is_settled = state.is_final()
        && state != State::Lost
        && found.job.key.as_ref().is_some_and(|key| key.as_str() == params.job.name);
    if params.refresh && !is_settled {
        daemon.catch_up().await;
        let cluster = daemon.catalog.of_job(&found.job).await?;
        daemon.unless_state_hangs(daemon.jobs.reload(std::slice::from_ref(&found.job))).await;
        cluster.refresh(cluster.poll_settings().min_interval).await;
        found = look().await?;
    } else if params.refresh {
        // A daemon inside the job may have recorded allocations.
        daemon.unless_state_hangs(daemon.jobs.reload(std::slice::from_ref(&found.job))).await;
    } else if !state.is_final() && !std::mem::replace(&mut found.job.bookkeeping().asked, true) {
        daemon.replan_polls();
    }
    Ok(Description {
        job: found.job,
        index: found.index,
        expand: params.expand,
        remarks: Vec::from_iter(daemon.unread_folders()),
    })
}

pub(crate) async fn wait(daemon: &Daemon, params: JobParams) -> Result<Description> {
    // Boxed, or each waiting call would keep room for all that a search may have to ask of a scheduler.
    let found = Box::pin(find(daemon, params.cluster.as_deref(), &params.job)).await?;
    found.watch_for(daemon, Topic::End).await.until(|job| job.state(found.index).is_final()).await;
    Ok(Description { job: found.job, index: found.index, expand: false, remarks: Vec::new() })
}
