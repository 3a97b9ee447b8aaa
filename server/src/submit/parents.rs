//! Resolves a spec's `after`. A finished parent is judged from our records, because Slurm starts
//! a job at once whose parent it has forgotten.

use crate::{
    cluster::Cluster,
    daemon::{Daemon, find, known_spec},
    jobs::JobCell,
    limits,
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::Parent;
use rmproxy_protocol::{Condition, Dependency, Error, ErrorKind, JobKey, JobKind, JobRef, Result, State};

/// The parents that the scheduler, or the allocation that the job is `within`, must still wait for.
pub(super) async fn resolve(
    daemon: &Daemon,
    cluster: &Cluster,
    within: Option<&JobKey>,
    after: &[Dependency],
) -> Result<Vec<Parent>> {
    let mut parents = Vec::new();
    for dependency in after {
        let in_after = |error: Error| Error { message: format!("`after`: {error}"), ..error };
        parents.extend(unfinished_parent(daemon, cluster, within, dependency).await.map_err(in_after)?);
    }
    Ok(parents)
}

/// Those parents that are ours, under the names that are never reused.
pub(super) fn by_key(daemon: &Daemon, cluster: &Cluster, after: &[Dependency]) -> Vec<Dependency> {
    let keyed = |Dependency { job, on }: &Dependency| {
        let parent = job.name.parse().ok().and_then(|key| daemon.jobs.with_key(&key));
        let key = parent.or_else(|| daemon.jobs.with_id(&cluster.name, &job.name))?.key.clone()?;
        Some(Dependency { job: JobRef { index: job.index, ..JobRef::from(&key) }, on: *on })
    };
    after.iter().filter_map(keyed).collect()
}

/// The same for the parents that the scheduler leaves to the daemon.
pub(super) fn deferred(daemon: &Daemon, cluster: &Cluster, parents: &[Parent]) -> Vec<Dependency> {
    let by_id = |it: &Parent| Dependency { job: JobRef { name: it.id.clone(), index: it.index }, on: it.on };
    by_key(daemon, cluster, &parents.iter().map(by_id).collect::<Vec<_>>())
}

/// Whether `job` is ours, and waits for a success or a failure that has not come.
async fn is_conditional(daemon: &Daemon, cluster: &Cluster, job: &JobCell) -> bool {
    if job.tracked().has_run() {
        return false;
    }
    let is_open = |Dependency { job, on }: &Dependency| {
        let parent = job.name.parse().ok().and_then(|key| daemon.jobs.with_key(&key));
        let state =
            parent.or_else(|| daemon.jobs.with_id(&cluster.name, &job.name)).map(|it| it.tracked().state(job.index));
        *on != Condition::Any && !state.is_some_and(|state| state.is_final() && on.is_met_by(state))
    };
    // The intent's `after` lacks the jobs that are not ours.
    known_spec(daemon, job).await.ok().flatten().is_some_and(|spec| spec.after.iter().any(is_open))
}

async fn unfinished_parent(
    daemon: &Daemon,
    cluster: &Cluster,
    within: Option<&JobKey>,
    Dependency { job, on }: &Dependency,
) -> Result<Vec<Parent>> {
    if let Ok(key) = job.name.parse() {
        // Its submit may be just ahead of ours; or behind ours, if the two wait for each other.
        let is_placed =
            || daemon.jobs.with_key(&key).is_some_and(|parent| parent.tracked().unplaced_parts().next().is_none());
        let placed =
            tokio::time::timeout(cluster.profile()?.command_timeout, daemon.busy_keys.until_free_or(&key, is_placed));
        placed.await.map_err(|_| ErrorKind::InvalidState.error(format!("job {job} is still being submitted")))?;
    }
    let found = find(daemon, Some(&cluster.name), job).await?;
    daemon.inbox.read(daemon).await;
    let (floor, age) =
        (cluster.poll_settings().min_interval, Timestamp::now().duration_since(found.job.tracked().observed_at));
    let is_here = found.job.is_in(&cluster.name);
    if is_here
        && !found.describe().is_final
        && age.unsigned_abs() > floor
        && !cluster.poll_anew(floor + limits::PATIENCE * 3).await
    {
        let message = format!("the scheduler does not say whether job {job} has ended");
        return Err(ErrorKind::SchedulerUnavailable.error(message).hint("try again when it answers"));
    }
    let is_conditional = is_conditional(daemon, cluster, &found.job).await;
    let tracked = found.job.tracked();
    let refuse = |why: String, hint| Err(ErrorKind::InvalidSpec.error(format!("job {job} {why}")).hint(hint));
    let state = tracked.state(found.index);
    if state.is_final() {
        let why = format!("has already ended as {state}, so this job could never start");
        return if on.is_met_by(state) { Ok(Vec::new()) } else { refuse(why, "drop the dependency, or use `on: any`") };
    }
    if !is_here || tracked.intent.host.as_ref().is_some_and(|host| *host != daemon.places.host) {
        return refuse("is on another cluster or host".into(), "wait for it first, with `proxyctl wait`");
    }
    if tracked.intent.within.as_ref() != within {
        let why = if within.is_some() { "is outside this allocation" } else { "runs in an allocation" };
        return refuse(why.into(), "wait for it first, with `proxyctl wait`");
    }
    let is_in_doubt = tracked
        .units_of(found.index)
        .iter()
        .any(|unit| unit.absent_since.is_some() && !unit.progress.state().is_final());
    if is_in_doubt || tracked.units_of(found.index).iter().any(|it| tracked.state(it.index) == State::Submitting) {
        let message = format!("job {job} is not in the scheduler's list, and its outcome is not yet known");
        return Err(ErrorKind::InvalidState.error(message).hint("try again in a minute"));
    }
    let (is_array, is_command) = (tracked.is_array(), tracked.intent.kind == JobKind::Command);
    let parent = |id: &String, index, on| Parent { id: id.clone(), is_array, index, on, is_command, is_conditional };
    if found.index.is_some() || tracked.part_count() == 1 {
        return Ok(tracked.native(found.index).map(|(id, index)| parent(id, index, *on)).into_iter().collect());
    }
    // The scheduler may have forgotten the parts that have ended.
    let open: Vec<_> = (0..tracked.part_count()).filter(|part| tracked.is_open(*part)).collect();
    let ends = || tracked.units.iter().map(|unit| unit.progress.state()).filter(|state| state.is_final());
    let on = match on {
        Condition::Success if ends().any(|end| !on.is_met_by(end)) => {
            let why = "has an element that did not complete, so this job could never start";
            return refuse(why.into(), "drop the dependency, or use `on: any`");
        }
        Condition::Failure if ends().any(|end| on.is_met_by(end)) => Condition::Any,
        Condition::Failure if open.len() > 1 => {
            let why = "is an array in parts, and the scheduler cannot wait for a failure in any one of them";
            return refuse(why.into(), "use `on: any`, or name one element");
        }
        on => *on,
    };
    Ok(open.into_iter().filter_map(|part| Some(parent(tracked.part_id(part)?, None, on))).collect())
}
