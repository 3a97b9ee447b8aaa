//! Sends the cancels that were recorded, at once or as soon as the job has an id and the scheduler answers.

use super::{Daemon, identify};
use crate::{
    cluster::{Backend, Cluster},
    jobs::JobCell,
    state::{Cancel, Fact, Observation, Tracked, Unit},
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::Control;
use rmproxy_protocol::{ErrorKind, Indices, JobKind, Result, Signal, Verb};
use std::sync::Arc;

/// How long ago the scheduler last confirmed the job's state.
pub(crate) fn age(job: &Tracked) -> std::time::Duration {
    Timestamp::now().duration_since(job.observed_at).unsigned_abs()
}

/// For elements that are all in one part. None stands for the whole of it.
pub(crate) fn control_of_part(
    job: &Tracked,
    part: usize,
    verb: Verb,
    signal: Option<Signal>,
    indices: Vec<u32>,
) -> Control {
    let is_whole = indices.len() == job.units_in(part).len();
    Control {
        verb,
        signal,
        id: job.part_id(part).cloned().unwrap_or_default(),
        is_array: job.is_array(),
        indices: indices.into_iter().filter(|_| !is_whole).filter_map(|index| job.place_of(Some(index)).1).collect(),
        forwards_signals: job.intent.kind == JobKind::Command,
    }
}

/// Sends the cancels that are requested for a job and not yet sent.
pub(crate) async fn send_waiting_cancel(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    job: &Arc<JobCell>,
) -> Result<()> {
    send_cancel(daemon, cluster, backend, job, |unit| unit.progress.cancel() == Cancel::Requested).await
}

pub(crate) async fn send_cancel(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    job: &Arc<JobCell>,
    is_chosen: impl Fn(&Unit) -> bool + Copy,
) -> Result<()> {
    let (parts, mut result) = (job.tracked().part_count(), Ok(()));
    // The last first: the end of a part may let the next one start.
    for part in (0..parts).rev() {
        match cancel_part(daemon, cluster, backend, job, part, is_chosen).await {
            Err(error) if error.kind == ErrorKind::SchedulerUnavailable => return Err(error),
            Err(error) if error.kind == ErrorKind::UnknownJob && parts > 1 => {}
            other => result = result.and(other),
        }
    }
    result
}

async fn cancel_part(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    job: &Arc<JobCell>,
    part: usize,
    is_chosen: impl Fn(&Unit) -> bool,
) -> Result<()> {
    if job.tracked().part_id(part).is_none() {
        let is_unwanted = job.tracked().units_in(part).iter().all(|unit| unit.progress.cancel() != Cancel::None);
        return if is_unwanted { daemon.jobs.give_up_part(job, part, "it was cancelled").await } else { Ok(()) };
    }
    let (control, indices, confirmed) = {
        let tracked = job.tracked();
        let unfinished = || tracked.units_in(part).iter().filter(|unit| !unit.progress.state().is_final());
        let units: Vec<_> = unfinished().filter(|unit| is_chosen(unit)).collect();
        if units.iter().all(|unit| unit.absent_since.is_some()) {
            // Its id may be another job's by now.
            return Ok(());
        }
        let indices: Vec<_> = units.iter().filter_map(|unit| unit.index).collect();
        let is_whole = units.len() == unfinished().count();
        let control =
            control_of_part(&tracked, part, Verb::Cancel, None, if is_whole { Vec::new() } else { indices.clone() });
        // Most schedulers say nothing when the job is already over, so only a job just seen counts as cancelled.
        let is_listed = units.iter().all(|unit| unit.absent_since.is_none());
        let would_be_refused = !tracked.is_array() && backend.scheduler.refuses_late_cancel();
        // The request has seen to that, but saving it takes time too.
        let is_fresh = age(&tracked) <= backend.profile.poll.interval + crate::limits::PATIENCE;
        (control, Indices::new(indices), is_listed && (is_fresh || would_be_refused))
    };
    let queue = super::allocations::queue_for(daemon, backend, job);
    let backend = queue.as_ref().unwrap_or(backend);
    let sending = async {
        identify(cluster, backend, job, part).await?;
        backend.ask(|scheduler| scheduler.control(control)).await
    };
    let result = sending.await;
    if !result.as_ref().is_err_and(|error| error.kind == ErrorKind::SchedulerUnavailable) {
        daemon
            .jobs
            .observe(job, [Observation::now(indices, Fact::CancelSent { confirmed: confirmed && result.is_ok() })]);
        job.bookkeeping().last_activity = Timestamp::now();
        cluster.poll_soon();
    }
    result
}
