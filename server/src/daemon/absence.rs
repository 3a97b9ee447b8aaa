//! Finds out what became of the jobs that a poll left out. Absence alone is never an outcome.
//!
//! The evidence is tried in order: the state directory, the scheduler's history, the job's error
//! file. Only when all are silent for the grace period is the job gone.

use super::{
    Daemon,
    dependencies::{Standing, standing},
    error_files,
    matching::apply_rows,
};
use crate::{
    cluster::{Backend, Cluster},
    jobs::JobCell,
    limits,
    state::{Cancel, Fact, Observation, Tracked, Unit},
};
use futures_util::future::join_all;
use jiff::Timestamp;
use rmproxy_adapters::scheduler::Status;
use rmproxy_protocol::{Diagnostic, Indices, State};
use std::{sync::Arc, time::Duration};

pub(super) fn absent(job: &Tracked, poll: Timestamp) -> impl Iterator<Item = &Unit> {
    job.unfinished().filter(move |unit| unit.listed_at < Some(poll))
}

pub(super) async fn investigate(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    mut jobs: Vec<Arc<JobCell>>,
    poll: Timestamp,
) {
    let is_absent = |job: &Arc<JobCell>| absent(&job.tracked(), poll).next().is_some();
    jobs.retain(is_absent);
    if jobs.is_empty() {
        return;
    }
    daemon.inbox.read(daemon).await;
    jobs.retain(is_absent);
    daemon.jobs.reload(&jobs).await;
    jobs.retain(is_absent);
    if jobs.is_empty() {
        return;
    }
    let schedulers = jobs.iter().filter(|job| job.tracked().intent.within.is_none());
    let wanted = schedulers.flat_map(|job| job.tracked().wanted()).collect();
    let is_history_silent = match backend.ask(|scheduler| scheduler.history(wanted)).await {
        Ok(mut rows) => {
            // A history that lags says only that the end is yet to come.
            rows.iter_mut().for_each(|row| _ = row.status.state.take_if(|state| !state.is_final()));
            apply_rows(daemon, cluster, rows, poll, false).await;
            true
        }
        Err(error) => {
            tracing::warn!(cluster = cluster.name, "cannot read the history: {error}");
            false
        }
    };
    // Before the files: one that a job shares with its parent would show that it ran.
    for job in &jobs {
        read_parents(daemon, job, poll).await;
    }
    if backend.profile.may_list_elements_late() {
        jobs.iter().for_each(|job| keep_late_elements(job, poll));
    }
    // Each job's files are read in a task of their own, so that one whose folder hangs holds up no other.
    let readings: Vec<_> =
        jobs.iter().filter_map(|job| error_files::read(daemon, backend, job, poll, is_history_silent)).collect();
    _ = tokio::time::timeout(limits::HUNG_AFTER, join_all(readings)).await;
    for job in jobs {
        super::allocations::end_with_allocation(daemon, &job).await;
        judge(daemon, backend, &job, poll, is_history_silent).await;
    }
}

/// Counts as listed the elements that have not run, and come after the last one that is in the queue.
fn keep_late_elements(job: &JobCell, poll: Timestamp) {
    job.update(|tracked| {
        let listed = tracked.unfinished().filter(|unit| unit.listed_at >= Some(poll));
        let Some(last) = listed.filter_map(|unit| unit.index).max() else { return false };
        let is_late = |unit: &&Unit| {
            unit.index > Some(last) && !unit.progress.has_run() && unit.progress.cancel() != Cancel::Confirmed
        };
        let late: Vec<_> = absent(tracked, poll).filter(is_late).map(|unit| unit.index).collect();
        late.into_iter().for_each(|index| _ = tracked.units.note_listed(index, poll));
        false
    });
}

/// A job that never ran, and whose parent ended the wrong way, was cancelled at our own request.
async fn read_parents(daemon: &Daemon, job: &Arc<JobCell>, poll: Timestamp) {
    let after = job.tracked().intent.after.clone();
    for dependency in &after {
        let Standing::Unmet(end) = standing(daemon, dependency).await else { continue };
        if end != State::Lost && job.tracked().id.is_some() {
            let reason = Some(format!("the job that it depends on ended as {end}"));
            let status = Arc::new(Status { state: Some(State::Cancelled), reason, ..Status::default() });
            let cancel = |unit: &Unit| {
                let fact = Fact::Seen { attempt: unit.progress.attempt(), status: status.clone() };
                Observation::now(Indices::new(unit.index), fact)
            };
            let cancelled: Vec<_> =
                absent(&job.tracked(), poll).filter(|unit| !unit.progress.has_run()).map(cancel).collect();
            daemon.jobs.observe(job, cancelled);
        }
    }
}

/// An array that was submitted elsewhere may have had elements that left the queue before we looked.
pub(super) async fn complete_arrays(daemon: &Daemon, cluster: &Cluster, backend: &Backend, poll: Timestamp) {
    let is_new = |job: &JobCell| {
        job.key.is_none() && job.is_in(&cluster.name) && job.tracked().is_array() && !job.bookkeeping().is_completed
    };
    let arrays = daemon.jobs.select(is_new);
    if !backend.capabilities.accounting {
        let caveat = Diagnostic::note(
            "elements_unknown",
            "elements that had left the queue when this array was first seen are not counted",
        );
        for array in &arrays {
            array.update(|job| {
                job.intent.diagnostics.push(caveat.clone());
                false
            });
        }
    } else if !arrays.is_empty() {
        let wanted = arrays.iter().flat_map(|array| array.tracked().wanted()).collect();
        let Ok(mut rows) = backend.ask(|scheduler| scheduler.history(wanted)).await else { return };
        rows.retain(|row| row.indices.is_some() && row.status.state.is_some_and(State::is_final));
        apply_rows(daemon, cluster, rows, poll, false).await;
    }
    arrays.iter().for_each(|array| array.bookkeeping().is_completed = true);
}

async fn judge(daemon: &Daemon, backend: &Backend, job: &Arc<JobCell>, poll: Timestamp, is_history_silent: bool) {
    let (mut gone, mut is_news) = (Vec::new(), false);
    let is_submitting = job.bookkeeping().submitting;
    // The error file may say why the job ended. Of a job that we cancelled, that is known.
    let is_log_read = job.bookkeeping().unread_logs == 0;
    let is_explained = |unit: &Unit| is_log_read || unit.progress.cancel() == Cancel::Confirmed;
    job.update(|tracked| {
        let may_judge = is_history_silent && !is_submitting && !may_still_be_submitting(daemon, backend, tracked);
        let mut newly_absent = Vec::new();
        for unit in absent(tracked, poll) {
            match unit.absent_since {
                None => newly_absent.push(unit.index),
                Some(since)
                    if may_judge
                        && is_explained(unit)
                        && poll.duration_since(since).unsigned_abs() >= grace(backend, unit) =>
                {
                    gone.push(unit.index);
                }
                Some(_) => {}
            }
        }
        is_news = !newly_absent.is_empty();
        newly_absent.into_iter().for_each(|index| tracked.units.note_absent(index, poll));
        is_news
    });
    gone.sort_unstable();
    if is_news {
        job.bookkeeping().last_activity = Timestamp::now();
    }
    let unplaced: Vec<_> = job.tracked().unplaced_parts().collect();
    for part in unplaced {
        let is_gone = job.tracked().units_in(part).iter().any(|unit| gone.binary_search(&unit.index).is_ok());
        if is_gone && let Err(error) = daemon.jobs.give_up_part(job, part, "the submit was cut short").await {
            tracing::warn!(key = ?job.key, "{error}");
            return;
        }
    }
    if !gone.is_empty() {
        let observation =
            Observation { at: Timestamp::now(), indices: Indices::new(gone.into_iter().flatten()), fact: Fact::Gone };
        daemon.jobs.observe(job, [observation]);
    }
}

/// The grace is for a late history and a late report. A job that can have neither needs none.
fn grace(backend: &Backend, Unit { progress, .. }: &Unit) -> Duration {
    let was_cancelled_waiting = progress.cancel() == Cancel::Confirmed && !progress.has_run();
    let has_said_all =
        (progress.reported_exit().is_some() || progress.has_ended_unseen()) && !backend.capabilities.accounting;
    if was_cancelled_waiting || has_said_all { Duration::ZERO } else { backend.profile.poll.grace }
}

/// Another daemon may be waiting for this job's submit command.
fn may_still_be_submitting(daemon: &Daemon, backend: &Backend, job: &Tracked) -> bool {
    let is_dead = |(host, pid): &(String, u32)| {
        *host == daemon.places.host
            && (*pid == std::process::id() || !std::path::Path::new(&format!("/proc/{pid}")).exists())
    };
    let age = Timestamp::now().duration_since(job.intent.created_at).unsigned_abs();
    job.unplaced_parts().next().is_some()
        && job.unclear.is_none()
        && age < backend.profile.command_timeout.saturating_mul(job.part_count() as u32)
        && !job.intent.submitter.as_ref().is_some_and(is_dead)
}
