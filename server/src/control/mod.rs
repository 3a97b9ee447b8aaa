//! The control verbs for one job. `job.control` and `job.update` are beside them.

mod batch;
mod many;
mod update;

pub(crate) use many::control_many;
pub(crate) use update::update;

use crate::{
    cluster::Cluster,
    daemon::{Daemon, Found, age, control_of_part, find, identify, send_cancel},
    jobs::JobCell,
    state::{Fact, Observation, Unit},
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::Status;
use rmproxy_protocol::{Error, ErrorKind, Indices, Job, JobRef, Result, Signal, State, Verb, messages::JobParams};
use std::{fmt::Display, sync::Arc};

pub(crate) async fn control(daemon: &Daemon, params: JobParams, verb: Verb, signal: Option<Signal>) -> Result<Job> {
    let mut found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let cluster = daemon.catalog.current().await?.of_job(&found.job).await?;
    refuse_piece(&cluster, &found, &params.job, verb)?;
    let (is_named_by_key, backend) = (is_key_of(&found, &params.job), cluster.open_backend());
    // The state decides what may be done, and an id may have passed to a newer job. Where the scheduler cannot be
    // asked about one id, only a recent poll rules that out.
    let is_identified = found.job.tracked().intent.host.is_some()
        || backend.is_some_and(|it| it.scheduler.holder_of(&found.name().name).is_some());
    let poll = cluster.poll_settings();
    let is_stale = age(&found.job.tracked()) > if is_identified { poll.interval } else { poll.min_interval };
    let state = found.job.tracked().state(found.index);
    let is_settled = state.is_final() && state != State::Lost && is_named_by_key;
    if !is_settled && state != State::Submitting && (is_stale || targets(&found, verb).is_empty()) {
        cluster.poll_anew(cluster.poll_settings().min_interval + crate::limits::PATIENCE).await;
        found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    }
    refuse_other_host(daemon, &found, verb)?;
    match verb {
        Verb::Cancel => cancel(daemon, &cluster, &found, Indices::new(found.index)).await?,
        _ => change(daemon, &cluster, &found, verb, signal).await?,
    }
    Ok(found.describe())
}

fn is_key_of(found: &Found, named: &JobRef) -> bool {
    found.job.key.as_ref().is_some_and(|key| key.as_str() == named.name)
}

/// A step's id finds its job, which is more than the user has named.
fn refuse_piece(cluster: &Cluster, found: &Found, named: &JobRef, verb: impl Display) -> Result<()> {
    if is_key_of(found, named) || !cluster.open_backend().is_some_and(|it| it.scheduler.names_a_piece(&named.name)) {
        return Ok(());
    }
    let whole = found.name();
    let error = ErrorKind::InvalidParams.error(format!("cannot {verb} {named}: it is only a piece of job {whole}"));
    Err(error.hint(format!("name all of it as {whole}; JOB[7] is one element of an array")))
}

fn refuse_other_host(daemon: &Daemon, found: &Found, verb: impl Display) -> Result<()> {
    let (state, host) = (found.job.tracked().state(found.index), found.job.tracked().intent.host.clone());
    let Some(host) = host.filter(|host| *host != daemon.places.host && !state.is_final()) else { return Ok(()) };
    let message = format!("job {} is a local job of the host {host}", found.name());
    Err(ErrorKind::InvalidState.error(message).hint(format!("{verb} it from there")))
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

/// While it lives, the poller leaves the job's cancel to this request. Some schedulers refuse a second one.
struct Cancelling(Arc<JobCell>);

impl Cancelling {
    fn begin(job: &Arc<JobCell>) -> Self {
        job.bookkeeping().cancelling += 1;
        Self(job.clone())
    }
}

impl Drop for Cancelling {
    fn drop(&mut self) {
        self.0.bookkeeping().cancelling -= 1;
    }
}

/// Saves the wish, so that it outlives this daemon, an unclear submit or a dead controller. False if the job has ended.
async fn request_cancel(daemon: &Daemon, found: &Found, elements: Option<Indices>) -> bool {
    let state = found.job.tracked().state(found.index);
    if state.is_final() && state != State::Lost {
        return false;
    }
    daemon.jobs.observe(&found.job, [Observation::now(elements, Fact::CancelRequested)]);
    // A disk that is full or hangs must not keep anyone from cancelling the job that is the cause.
    daemon.unless_state_hangs(daemon.jobs.save(&found.job)).await;
    true
}

/// Without `elements`, the whole job.
async fn cancel(daemon: &Daemon, cluster: &Cluster, found: &Found, elements: Option<Indices>) -> Result<()> {
    let _cancelling = Cancelling::begin(&found.job);
    if !request_cancel(daemon, found, elements.clone()).await {
        return Ok(());
    }
    // Also for elements to which a cancel was sent before: it may have been refused.
    let is_named = |unit: &Unit| is_among(unit, elements.as_ref());
    let sent = async { send_cancel(daemon, cluster, &*cluster.backend().await?, &found.job, is_named).await };
    let result = sent.await;
    daemon.replan_polls();
    result.map_err(as_recorded)
}

fn is_among(unit: &Unit, elements: Option<&Indices>) -> bool {
    elements.is_none_or(|all| unit.index.is_some_and(|index| all.as_slice().binary_search(&index).is_ok()))
}

/// The error for a cancel that was saved and could not be sent.
fn as_recorded(error: Error) -> Error {
    match error.kind {
        ErrorKind::SchedulerUnavailable => error.hint("the cancel is recorded, and is sent when the scheduler answers"),
        _ => error,
    }
}

async fn change(daemon: &Daemon, cluster: &Cluster, found: &Found, verb: Verb, signal: Option<Signal>) -> Result<()> {
    let backend = cluster.backend().await?;
    let queue = crate::daemon::allocations::queue_for(daemon, &backend, &found.job);
    let (backend, is_run) = queue.map_or((backend, false), |queue| (Arc::new(queue), true));
    if !backend.capabilities.verbs.contains(&verb) {
        let place = if is_run { "an allocation".into() } else { format!("the cluster {}", cluster.name) };
        let message = format!("{place} cannot {verb} jobs");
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
        let control = control_of_part(&found.job.tracked(), part, verb, signal, indices);
        let sending = async {
            identify(cluster, &backend, &found.job, part).await?;
            backend.ask(|scheduler| scheduler.control(control)).await
        };
        match sending.await {
            Ok(()) => has_changed = true,
            // The elements of this part have moved on since the last poll.
            Err(error) if matches!(error.kind, ErrorKind::InvalidState | ErrorKind::UnknownJob) => {
                refusal = Some(error);
                continue;
            }
            Err(error) => return Err(error),
        }
        note_change(daemon, cluster, found, verb, targets);
    }
    refusal.filter(|_| !has_changed).map_or(Ok(()), Err)
}

/// The scheduler said yes; the poll that follows corrects us if it did otherwise.
fn note_change(daemon: &Daemon, cluster: &Cluster, found: &Found, verb: Verb, targets: &[(Option<u32>, u32)]) {
    let next = effect(verb).1;
    let status = Arc::new(Status { state: next, ..Status::default() });
    let observations = targets.chunk_by(|a, b| a.1 == b.1).filter(|_| next.is_some()).map(|alike| {
        let attempt = alike[0].1.saturating_add((verb == Verb::Requeue).into());
        let indices = Indices::new(alike.iter().filter_map(|(index, _)| *index));
        Observation::now(indices, Fact::Seen { attempt, status: status.clone() })
    });
    daemon.jobs.observe(&found.job, observations);
    found.job.bookkeeping().last_activity = Timestamp::now();
    cluster.poll_soon();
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
