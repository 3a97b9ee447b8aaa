//! The control verbs.

use super::lookup::{Found, find};
use crate::{
    cluster::{Backend, Cluster},
    daemon::Daemon,
    jobs::JobCell,
    state::{Cancel, Fact, Observation, Tracked, Unit},
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::{Control, Status};
use rmproxy_protocol::{Error, ErrorKind, Indices, Job, JobKind, Result, Signal, State, Verb, messages::JobParams};
use std::sync::Arc;

pub(crate) async fn control(daemon: &Daemon, params: JobParams, verb: Verb, signal: Option<Signal>) -> Result<Job> {
    let mut found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let cluster = daemon.catalog.current().await?.of_job(&found.job).await?;
    // The state decides what may be done, and an id may have passed to a newer job.
    let is_stale = age(&found.job.tracked()) > cluster.poll_settings().interval;
    let is_named_by_key = found.job.key.as_ref().is_some_and(|key| key.as_str() == params.job.name);
    let state = found.job.tracked().state(found.index);
    let is_settled = state.is_final() && state != State::Lost && is_named_by_key;
    if !is_settled && state != State::Submitting && (is_stale || targets(&found, verb).is_empty()) {
        cluster.poll_anew(daemon, cluster.poll_settings().min_interval + crate::limits::PATIENCE).await;
        found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    }
    let (state, host) = (found.job.tracked().state(found.index), found.job.tracked().intent.host.clone());
    if let Some(host) = host.filter(|host| *host != daemon.places.host && !state.is_final()) {
        let message = format!("job {} is a local job of the host {host}", found.name());
        return Err(ErrorKind::InvalidState.error(message).hint(format!("{verb} it from there")));
    }
    match verb {
        Verb::Cancel => cancel(daemon, &cluster, &found).await?,
        _ => change(daemon, &cluster, &found, verb, signal).await?,
    }
    Ok(found.describe())
}

fn age(job: &Tracked) -> std::time::Duration {
    Timestamp::now().duration_since(job.observed_at).unsigned_abs()
}

/// The states in which a verb does something, and the state to which it leads.
fn effect(verb: Verb) -> (&'static [State], Option<State>) {
    use State::*;
    match verb {
        Verb::Cancel => (&[Queued, Held, Running, Suspended], None),
        Verb::Hold => (&[Queued], Some(Held)),
        Verb::Release => (&[Held], Some(Queued)),
        Verb::Suspend => (&[Running], Some(Suspended)),
        Verb::Resume => (&[Suspended], Some(Running)),
        Verb::Requeue => (&[Running, Suspended], Some(Queued)),
        Verb::Signal => (&[Running, Suspended], None),
    }
}

/// The elements that `verb` would act on, with their attempts.
fn targets(found: &Found, verb: Verb) -> Vec<(Option<u32>, u32)> {
    let job = found.job.tracked();
    let applies = |unit: &&Unit| job.native(unit.index).is_some() && effect(verb).0.contains(&unit.progress.state());
    job.units_of(found.index).iter().filter(applies).map(|unit| (unit.index, unit.progress.attempt())).collect()
}

/// For elements that are all in one part. None stands for the whole of it.
fn request(job: &Tracked, part: usize, verb: Verb, signal: Option<Signal>, indices: Vec<u32>) -> Control {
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

/// The wish is saved first, so that it outlives this daemon, an unclear submit or a dead controller.
async fn cancel(daemon: &Daemon, cluster: &Cluster, found: &Found) -> Result<()> {
    let state = found.job.tracked().state(found.index);
    if state.is_final() && state != State::Lost {
        return Ok(());
    }
    daemon.jobs.observe(&found.job, [Observation::now(Indices::new(found.index), Fact::CancelRequested)]);
    // A disk that is full or hangs must not keep anyone from cancelling the job that is the cause.
    daemon.unless_state_hangs(daemon.jobs.save(&found.job)).await;
    // Also for elements to which a cancel was sent before: it may have been refused.
    let is_named = |unit: &Unit| found.index.is_none_or(|index| unit.index == Some(index));
    let sent = async { send_cancel(daemon, cluster, &*cluster.backend(daemon).await?, &found.job, is_named).await };
    let result = sent.await;
    daemon.attend();
    result.map_err(|error| match error.kind {
        ErrorKind::SchedulerUnavailable => error.hint("the cancel is recorded, and is sent when the scheduler answers"),
        _ => error,
    })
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

async fn send_cancel(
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
        let control = request(&tracked, part, Verb::Cancel, None, if is_whole { Vec::new() } else { indices.clone() });
        // Schedulers say nothing when the job is already over, so only a job just seen counts as cancelled.
        let is_listed = units.iter().all(|unit| unit.absent_since.is_none());
        (control, Indices::new(indices), is_listed && age(&tracked) <= backend.profile.poll.interval)
    };
    let result = backend.ask(|scheduler| scheduler.control(control)).await;
    if !result.as_ref().is_err_and(|error| error.kind == ErrorKind::SchedulerUnavailable) {
        daemon
            .jobs
            .observe(job, [Observation::now(indices, Fact::CancelSent { confirmed: confirmed && result.is_ok() })]);
        job.care().stirred = Timestamp::now();
        cluster.hurry(daemon);
    }
    result
}

async fn change(daemon: &Daemon, cluster: &Cluster, found: &Found, verb: Verb, signal: Option<Signal>) -> Result<()> {
    let backend = cluster.backend(daemon).await?;
    if !backend.capabilities.verbs.contains(&verb) {
        let message = format!("the cluster {} cannot {verb} jobs", cluster.name);
        return Err(ErrorKind::Unsupported.error(message).hint("`proxyctl clusters --json` lists what it can do"));
    }
    let (targets, state, next) = (targets(found, verb), found.job.tracked().state(found.index), effect(verb).1);
    if targets.is_empty() {
        return if next == Some(state) && verb != Verb::Requeue {
            Ok(())
        } else {
            Err(wrong_state(found, verb, state))
        };
    }
    let part_of = |(index, _): &(Option<u32>, u32)| found.job.tracked().place_of(*index).0;
    let parts: Vec<_> = targets.chunk_by(|a, b| part_of(a) == part_of(b)).map(|all| (part_of(&all[0]), all)).collect();
    let (mut has_changed, mut refusal) = (false, None);
    for (part, targets) in parts {
        let indices = targets.iter().filter_map(|(index, _)| *index).collect();
        let control = request(&found.job.tracked(), part, verb, signal, indices);
        match backend.ask(|scheduler| scheduler.control(control)).await {
            Ok(()) => has_changed = true,
            // The elements of this part have moved on since the last poll.
            Err(error) if matches!(error.kind, ErrorKind::InvalidState | ErrorKind::UnknownJob) => {
                refusal = Some(error);
                continue;
            }
            Err(error) => return Err(error),
        }
        // The scheduler said yes; the poll that follows corrects us if it did otherwise.
        let status = Arc::new(Status { state: next, ..Status::default() });
        let observations = targets.chunk_by(|a, b| a.1 == b.1).filter(|_| next.is_some()).map(|alike| {
            let attempt = alike[0].1.saturating_add((verb == Verb::Requeue).into());
            let indices = Indices::new(alike.iter().filter_map(|(index, _)| *index));
            Observation::now(indices, Fact::Seen { attempt, status: status.clone() })
        });
        daemon.jobs.observe(&found.job, observations);
        found.job.care().stirred = Timestamp::now();
        cluster.hurry(daemon);
    }
    refusal.filter(|_| !has_changed).map_or(Ok(()), Err)
}

fn wrong_state(found: &Found, verb: Verb, state: State) -> Error {
    let states: Vec<_> = effect(verb).0.iter().map(State::to_string).collect();
    let message = format!("cannot {verb} job {}: its state is {state}, not {}", found.name(), states.join(" or "));
    let hint = match (verb, state) {
        _ if state.is_final() => "the job has ended; submit it again to run it again",
        (Verb::Hold, State::Running) => "`suspend` pauses a running job",
        (Verb::Release, State::Suspended) => "`resume` continues a suspended job",
        (Verb::Suspend, State::Queued) => "`hold` keeps a job from starting",
        (Verb::Resume, State::Held) => "`release` lets a held job start",
        _ => "`proxyctl status` shows when that changes",
    };
    ErrorKind::InvalidState.error(message).hint(hint)
}
