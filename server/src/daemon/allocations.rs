//! Keeps the runs in allocations current. Their scheduler is the allocation's own queue, reached through its agent.

use super::{Daemon, entering::enter_job, matching::apply_rows};
use crate::{
    cluster::{Backend, Cluster},
    jobs::JobCell,
    limits, local,
    state::{Fact, Observation, Unit},
};
use futures_util::{FutureExt, future::join_all};
use jiff::Timestamp;
use rmproxy_adapters::{Ending, allocation::InAllocation, reason, scheduler::Status};
use rmproxy_agent::messages::Question;
use rmproxy_protocol::{Diagnostic, Indices, Job, JobKey, State, Walltime, allocation::ENDING_SOON};
use std::{collections::BTreeSet, sync::Arc, time::Duration};

/// The queue of an allocation, which is a job of `outer`.
pub(crate) fn queue_of(daemon: &Daemon, outer: &Backend, allocation: &JobKey) -> Backend {
    let has_one_node = daemon.jobs.with_key(allocation).is_some_and(|job| {
        let nodes = job.tracked().intent.nodes;
        nodes == Some(1)
    });
    let (daemon, allocation) = (daemon.weak(), allocation.clone());
    outer.of_allocation(InAllocation::new(outer.scheduler.clone(), has_one_node), move |request| {
        let (daemon, allocation) = (daemon.clone(), allocation.clone());
        async move {
            let daemon = daemon.upgrade().ok_or(Ending::NotStarted("the daemon is ending".into()))?;
            ask_queue(&daemon, &allocation, request).await
        }
        .boxed()
    })
}

/// For a job that runs in an allocation, that allocation's queue.
pub(crate) fn queue_for(daemon: &Daemon, outer: &Backend, job: &JobCell) -> Option<Backend> {
    let allocation = job.tracked().intent.within.clone()?;
    Some(queue_of(daemon, outer, &allocation))
}

async fn ask_queue(daemon: &Daemon, allocation: &JobKey, request: String) -> Result<String, Ending> {
    let reached = async {
        let job =
            daemon.jobs.load(allocation).await?.ok_or_else(|| super::lookup::unknown(allocation.as_str(), None))?;
        enter_job(daemon, super::Found { job, index: None }).await?.team.agent(None).await
    };
    let agent = reached.await.map_err(|error| Ending::NotStarted(error.message))?;
    let socket = local::allocation_socket(&daemon.places.state.to_string_lossy(), allocation.as_str());
    let reply: Option<String> =
        agent.ask(Question::Queue { socket, request }).await.map_err(|error| Ending::Interrupted(error.message))?;
    reply.ok_or(Ending::NotStarted(format!("nothing answers in the allocation {allocation}")))
}

/// Asks each running allocation about its unfinished runs. Returns the jobs that can be judged if they were not
/// listed: all but the runs of an allocation that is still there and has not answered.
pub(super) async fn poll(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    mut jobs: Vec<Arc<JobCell>>,
    began: Timestamp,
) -> Vec<Arc<JobCell>> {
    let within = |job: &Arc<JobCell>| job.tracked().intent.within.clone();
    let allocations: BTreeSet<_> = jobs.iter().filter(|job| !job.tracked().is_final()).filter_map(within).collect();
    let asking = allocations.into_iter().map(async |key| {
        let allocation = daemon.jobs.load(&key).await.ok().flatten().map(|job| job.describe(None, false));
        if allocation.as_ref().is_none_or(|allocation| allocation.is_final) {
            return None;
        } else if allocation.is_some_and(|allocation| allocation.state == State::Running) {
            let queue = queue_of(daemon, backend, &key);
            if let Ok(Ok(rows)) =
                tokio::time::timeout(limits::PATIENCE, queue.ask(|queue| queue.poll(Vec::new()))).await
            {
                apply_rows(daemon, cluster, rows, began, false).await;
                return None;
            }
        }
        Some(key)
    });
    let silent: Vec<_> = join_all(asking).await.into_iter().flatten().collect();
    jobs.retain(|job| within(job).is_none_or(|allocation| !silent.contains(&allocation)));
    jobs
}

/// The runs of an allocation that was cut short have ended as it did.
pub(super) async fn end_with_allocation(daemon: &Daemon, job: &Arc<JobCell>) {
    let Some(key) = job.tracked().intent.within.clone() else { return };
    let Ok(Some(allocation)) = daemon.jobs.load(&key).await else { return };
    let Job { state, ended_at, .. } = allocation.describe(None, false);
    let how = match state {
        State::Timeout => "reached its time limit",
        State::Cancelled => "was cancelled",
        State::Failed => "failed",
        _ => return,
    };
    let end = |unit: &Unit| {
        let state = Some(if unit.progress.has_run() { state } else { State::Cancelled });
        let reason = Some(format!("{} {how}", reason::ALLOCATION_ENDED));
        let status = Status { state, reason, ended_at, ..Status::default() }.into();
        Observation::now(Indices::new(unit.index), Fact::Seen { attempt: unit.progress.attempt(), status })
    };
    let ends: Vec<_> = job.tracked().unfinished().map(end).collect();
    daemon.jobs.observe(job, ends);
}

/// The newest allocation in memory that was asked for with this key.
pub(crate) fn named(daemon: &Daemon, name: &str) -> Option<Arc<JobCell>> {
    let is_named = |job: &JobCell| job.tracked().intent.holds.as_ref().is_some_and(|holds| holds.name.as_str() == name);
    daemon.jobs.select(is_named).into_iter().max_by_key(|job| job.tracked().intent.created_at)
}

/// How long a running job has until its time limit.
pub(crate) fn time_left(job: &Job) -> Option<Duration> {
    let ran = Duration::try_from(Timestamp::now().duration_since(job.started_at?)).unwrap_or_default();
    Some(Duration::from_secs(job.time_limit_seconds?).saturating_sub(ran)).filter(|_| job.state == State::Running)
}

/// The warning that a job's time is nearly up, and how long it is until that is due.
pub(crate) fn last_call(job: &Job) -> Option<(Duration, String)> {
    let notice = limits::TIME_WARNING.min(Duration::from_secs(job.time_limit_seconds? / 4));
    let name = job.holds.as_ref().map(|holds| format!("the allocation {}", holds.name));
    let name = name.unwrap_or_else(|| format!("job {}", job.id.as_deref().unwrap_or_default()));
    let message = format!("{name} reaches its time limit within {}", Walltime::from_seconds(notice.as_secs()));
    Some((time_left(job)?.saturating_sub(notice), message))
}

/// Warns the allocations whose time is nearly up, and their runs. Returns how long it is until the next is.
pub(super) fn warn_of_ends(daemon: &Daemon) -> Duration {
    let mut next = Duration::MAX;
    for allocation in daemon.jobs.select(|job| job.tracked().intent.holds.is_some()) {
        let Some((wait, message)) = last_call(&allocation.describe(None, false)) else { continue };
        if !wait.is_zero() {
            next = next.min(wait);
            continue;
        }
        let is_run = |job: &JobCell| {
            let job = job.tracked();
            job.intent.within == allocation.key && !job.is_final()
        };
        for job in daemon.jobs.select(is_run).iter().chain([&allocation]) {
            daemon.jobs.observe(job, [Observation::now(None, Fact::Noted(Diagnostic::warning(ENDING_SOON, &message)))]);
        }
    }
    next
}
