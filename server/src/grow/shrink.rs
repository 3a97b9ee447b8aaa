//! `job.shrink`, and the end of companions that nobody needs any more.

use super::{files, kept, main_job_of};
use crate::submit::elastic_folder;
use crate::{
    control::control,
    daemon::{Daemon, Found, find},
    limits,
};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Job, JobKey, Result, State, Verb, growing::ShrinkParams, messages::JobParams,
};
use std::sync::Arc;

pub(crate) async fn shrink(daemon: &Daemon, params: ShrinkParams) -> Result<Job> {
    let taken = match params.allocation.name.parse::<JobKey>() {
        Ok(key) => kept::companion_of(daemon, &key).await?.map(|companion| (companion, key)),
        Err(_) => None,
    };
    let (companion, key) = match taken {
        Some((companion, key)) => (companion, Some(key)),
        None => (find(daemon, params.cluster.as_deref(), &params.allocation).await?, None),
    };
    let (Some(main_job), Some(key)) = (companion.describe().parent, key.or(companion.job.key.clone())) else {
        let message = format!("job {} is not an allocation", params.allocation);
        return Err(ErrorKind::InvalidParams.error(message).hint("give the id that `grow` printed"));
    };
    if let Some(named) = &params.job
        && main_job_of(daemon, params.cluster.as_deref(), named).await?.describe().reference() != main_job
    {
        let message = format!("the allocation {key} belongs to job {main_job}, not to {named}");
        return Err(ErrorKind::InvalidParams.error(message).hint("leave `job` out, or name that one"));
    }
    let is_kept = release(daemon, &companion, &key).await?;
    let mut job = companion.describe();
    job.diagnostics.extend(is_kept.then(|| {
        let message =
            "Open MPI would abort the job without these hosts, so they stay for the next `grow` until mpirun ends";
        Diagnostic::warning("release_deferred", message)
    }));
    Ok(job)
}

/// Tells a holder to end, or takes a companion out of the queue. True if the holder has to stay for now.
pub(super) async fn release(daemon: &Daemon, companion: &Found, key: &JobKey) -> Result<bool> {
    if companion.describe().is_final {
        return Ok(false);
    }
    let own_key = companion.job.key.as_ref().unwrap_or(key);
    let folder = elastic_folder(daemon, own_key);
    // A repeated shrink must not take the hosts from a later grant.
    if files::look(&folder).await?.has_left(key) {
        return Ok(true);
    }
    kept::give_back(&folder, key).await?;
    let told = files::write(folder.join("released"), String::new()).await;
    let holding = files::look(&folder).await?;
    if told.is_err() || holding.hosts.is_none() || companion.describe().state == State::Suspended {
        control(daemon, JobParams { cluster: None, job: own_key.into() }, Verb::Cancel, None).await?;
    } else if holding.is_vital {
        return Ok(true);
    }
    let mut watched = companion.watch(daemon).await;
    _ = tokio::time::timeout(limits::RELEASE_PATIENCE, watched.wait_for(|job| job.is_final())).await.map(drop);
    Ok(false)
}

/// Takes out of the queue the companions whose main job has ended. Running ones notice by themselves.
fn withdraw_orphans(daemon: &Arc<Daemon>) {
    let waiting = daemon.jobs.select(|job| {
        let tracked = job.tracked();
        tracked.intent.parent.is_some() && matches!(tracked.state(None), State::Queued | State::Held)
    });
    for job in waiting {
        let (daemon, companion) = (daemon.clone(), Found { job, index: None });
        let Job { parent: Some(main_job), key: Some(key), cluster, cancel_requested: false, .. } = companion.describe()
        else {
            continue;
        };
        tokio::spawn(async move {
            if find(&daemon, Some(&cluster), &main_job).await.is_ok_and(|main_job| main_job.describe().is_final) {
                _ = release(&daemon, &companion, &key).await;
            }
        });
    }
}

pub(crate) async fn keep_withdrawing_orphans(daemon: Arc<Daemon>) {
    loop {
        withdraw_orphans(&daemon);
        tokio::time::sleep(limits::QUIET_TICK).await;
    }
}
