//! Finds the jobs of a sweep: the first array, and all that `job.resubmit` has made from it.

use crate::{daemon::Daemon, jobs::JobCell, limits, sys::file_threads::blocking_on};
use rmproxy_protocol::{ErrorKind, JobKey, Result};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// A key is free again when its record is removed, so only a later array can be a retry. That also rules out circles.
fn follows(retry: &JobCell, earlier: &JobCell) -> bool {
    let (retry, earlier) = (retry.tracked(), earlier.tracked());
    retry.is_array() && earlier.is_array() && retry.intent.created_at > earlier.intent.created_at
}

/// `job` and its relatives, oldest first.
pub(super) async fn family(daemon: &Daemon, job: Arc<JobCell>) -> Result<Vec<Arc<JobCell>>> {
    let mut first = job;
    while let Some(earlier) = repeated_by(daemon, &first).await? {
        first = earlier;
    }
    // Memory first: a job that ends meanwhile is then in the archive.
    let link = |job: &Arc<JobCell>| job.key.clone().zip(job.tracked().intent.retry_of.clone());
    let mut links: Vec<_> = daemon.jobs.select(|job| job.tracked().is_array()).iter().filter_map(link).collect();
    let (store, since) = (daemon.store.clone(), first.tracked().intent.created_at);
    links.extend(blocking_on(store.history(), move || store.archived_retries(since)).await?);
    let mut retries = BTreeMap::<JobKey, BTreeSet<JobKey>>::new();
    for (retry, earlier) in links {
        retries.entry(earlier).or_default().insert(retry);
    }
    let (mut family, mut unvisited) = (Vec::new(), vec![first]);
    while let Some(job) = unvisited.pop() {
        for key in job.key.as_ref().and_then(|key| retries.remove(key)).unwrap_or_default() {
            unvisited.extend(daemon.jobs.load(&key).await?.filter(|retry| follows(retry, &job)));
        }
        family.push(job);
        if family.len() > limits::SWEEP_JOBS {
            let message = format!("the sweep has more than {} retries", limits::SWEEP_JOBS);
            return Err(ErrorKind::LimitExceeded
                .error(message)
                .hint("`proxyctl status --json JOB` lists one's elements"));
        }
    }
    family.sort_by_cached_key(|job| job.position());
    Ok(family)
}

async fn repeated_by(daemon: &Daemon, retry: &JobCell) -> Result<Option<Arc<JobCell>>> {
    let Some(key) = retry.tracked().intent.retry_of.clone() else { return Ok(None) };
    Ok(daemon.jobs.load(&key).await?.filter(|earlier| follows(retry, earlier)))
}
