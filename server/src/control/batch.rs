//! Applies a verb to many jobs of one cluster, with as few of the scheduler's commands as it can.

use super::{Cancelling, as_recorded, cancel, change, note_change, request_cancel, targets};
use crate::{
    cluster::Cluster,
    daemon::{Daemon, Found, control_of_part},
    limits,
    state::{Fact, Observation},
};
use jiff::Timestamp;
use rmproxy_protocol::{Error, ErrorKind, HealthStatus, Indices, Result, State, Verb};
use std::{cmp::Reverse, sync::Arc};

pub(super) struct Target {
    pub found: Found,
    /// Set if only these elements of the array are meant.
    pub elements: Option<Indices>,
    pub cluster: Arc<Cluster>,
    /// `None` until the job has been dealt with.
    pub outcome: Option<Result<()>>,
}

impl Target {
    fn chosen(&self) -> Option<Indices> {
        self.elements.clone().or(Indices::new(self.found.index))
    }

    /// One id names all that is meant, and a poll that began after `since` has shown that the id is still this job's.
    fn is_batchable(&self, verb: Verb, since: Timestamp) -> bool {
        let changes = targets(&self.found, verb).len();
        let job = self.found.job.tracked();
        let meant = if verb == Verb::Cancel { job.unfinished().count() } else { job.units.len() };
        self.chosen().is_none()
            && job.part_count() == 1
            && job.intent.within.is_none()
            && (changes > 0 && changes == meant)
            && job.unfinished().all(|unit| unit.listed_at >= Some(since))
    }
}

/// One poll stands in for asking about each job. A cluster that is known to be down is hardly waited for.
/// False if the scheduler did not answer in time.
pub(super) async fn poll(cluster: &Cluster) -> bool {
    let patience = match cluster.health().status {
        HealthStatus::Ok | HealthStatus::Unknown => cluster.poll_settings().min_interval + limits::PATIENCE * 3,
        _ => limits::PATIENCE,
    };
    cluster.poll_anew(patience).await
}

/// Gives each target its outcome. Their cluster has been polled `since` that time, if it answers.
pub(super) async fn apply(daemon: &Daemon, verb: Verb, mut all: Vec<&mut Target>, since: Timestamp) {
    // A job's end must not start another that is to be cancelled: those that wait go first, and the newest first.
    if verb == Verb::Cancel {
        all.sort_by_cached_key(|target| {
            let state = target.found.job.tracked().state(target.found.index);
            (matches!(state, State::Running | State::Suspended), Reverse(target.found.job.position()))
        });
    }
    // Held to the end: `together` saves the cancels, and may then leave them to be sent one by one.
    let _cancelling: Vec<_> =
        all.iter().filter(|_| verb == Verb::Cancel).map(|target| Cancelling::begin(&target.found.job)).collect();
    let mut outage = None;
    let mut rest = &mut all[..];
    // In runs, which keeps that order.
    while !rest.is_empty() {
        let batchable =
            rest.iter().take(limits::JOBS_PER_COMMAND).take_while(|it| it.is_batchable(verb, since)).count();
        let (run, later) = rest.split_at_mut(batchable.max(1));
        if batchable > 1 && outage.is_none() {
            outage = together(daemon, verb, run).await.err();
        }
        for target in run.iter_mut().filter(|target| target.outcome.is_none()) {
            let outcome = alone(daemon, verb, target, outage.as_ref()).await;
            // An allocation that does not answer says nothing of the scheduler.
            let is_run = target.found.job.tracked().intent.within.is_some();
            outage =
                outage.or(outcome.clone().err().filter(|it| it.kind == ErrorKind::SchedulerUnavailable && !is_run));
            target.outcome = Some(outcome);
        }
        rest = later;
    }
}

/// After an `outage`, no further job waits for the scheduler.
async fn alone(daemon: &Daemon, verb: Verb, target: &Target, outage: Option<&Error>) -> Result<()> {
    let Target { found, cluster, .. } = target;
    match (verb, outage) {
        (Verb::Cancel, None) => cancel(daemon, cluster, found, target.chosen()).await,
        (Verb::Cancel, Some(error)) => {
            let is_recorded = request_cancel(daemon, found, target.chosen()).await;
            daemon.replan_polls();
            if is_recorded { Err(as_recorded(error.clone())) } else { Ok(()) }
        }
        (_, None) => change(daemon, cluster, found, verb, None).await,
        (_, Some(error)) => Err(error.clone()),
    }
}

/// Leaves the outcomes open if one command does not settle them. It fails only if the scheduler does not answer.
async fn together(daemon: &Daemon, verb: Verb, run: &mut [&mut Target]) -> Result<()> {
    let cluster = run[0].cluster.clone();
    let backend = cluster.backend().await?;
    if !backend.capabilities.verbs.contains(&verb) {
        return Ok(());
    }
    let (mut controls, mut changes) = (Vec::new(), Vec::new());
    for target in run.iter() {
        changes.push(targets(&target.found, verb));
        controls.push(control_of_part(&target.found.job.tracked(), 0, verb, None, Vec::new()));
        if verb == Verb::Cancel {
            request_cancel(daemon, &target.found, None).await;
        }
    }
    let sent = backend.ask(|scheduler| scheduler.control_together(verb, controls)).await;
    match sent {
        Ok(true) => {}
        Ok(false) => return Ok(()),
        Err(error) => match error.kind {
            ErrorKind::SchedulerUnavailable => return Err(error),
            // Some had just ended, and the command went on to the others.
            ErrorKind::InvalidState | ErrorKind::UnknownJob if verb == Verb::Cancel => {}
            // The poll shows which ones it did change. Each of the others is tried again, for its own error.
            _ => {
                poll(&cluster).await;
                return Ok(());
            }
        },
    }
    for (target, changes) in run.iter_mut().zip(changes) {
        if verb == Verb::Cancel {
            let elements = Indices::new(changes.iter().filter_map(|(index, _)| *index));
            daemon.jobs.observe(&target.found.job, [Observation::now(elements, Fact::CancelSent { confirmed: true })]);
        }
        note_change(daemon, &cluster, &target.found, verb, &changes);
        target.outcome = Some(Ok(()));
    }
    Ok(())
}
