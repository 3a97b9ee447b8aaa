//! `job.update`: changes a job that waits, in the scheduler and then in its record.

use super::{batch::poll, refuse_other_host, refuse_piece};
use crate::{
    cluster::{Backend, Cluster},
    daemon::{Daemon, Found, allocations::queue_for, find, identify, known_spec},
    state::{Fact, Observation},
    store::Changes,
    sys::file_threads::blocking_on,
};
use jiff::Timestamp;
use rmproxy_adapters::{
    Query,
    job::CheckedSpec,
    scheduler::{Setting, Update},
};
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Job, JobKind, Result, Spec, State, Walltime, control::UpdateParams, reading::quoted,
};
use std::sync::Arc;

pub(crate) async fn update(daemon: &Daemon, params: UpdateParams) -> Result<Job> {
    let mut settings = settings(params.changes)?;
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let cluster = daemon.catalog.current().await?.of_job(&found.job).await?;
    refuse_piece(&cluster, &found, &params.job, "update")?;
    poll(&cluster).await;
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    refuse_other_host(daemon, &found, "update")?;
    refuse_unless_waiting(&found)?;
    if let Some(time) = settings.iter().find(|setting| matches!(setting, Setting::Time(_))) {
        refuse_fixed_time(daemon, &cluster, &found, time).await?;
    }
    let backend = cluster.backend().await?;
    let backend = queue_for(daemon, &backend, &found.job).map_or(backend, Arc::new);
    // What is refused without a command is refused before anything has changed.
    for setting in &settings {
        if let Query::Done(Err(error)) = backend.scheduler.update(of_part(&found, 0, setting)) {
            return Err(error);
        }
    }
    // The job must fit its queue at each step: a longer time may need the new queue, and that a shorter time.
    let limit = found.job.tracked().intent.time_limit_seconds;
    if matches!(settings[0], Setting::Time(time) if limit.is_some_and(|limit| time.seconds() > limit)) {
        settings.rotate_left(1);
    }
    if settings.iter().any(|setting| matches!(setting, Setting::Name(_))) {
        remember_output(daemon, &backend, &found).await;
    }
    let mut warnings = Vec::new();
    for (done, setting) in settings.iter().enumerate() {
        let taken = send(&cluster, &backend, &found, setting).await.map_err(|error| after(&settings[..done], error))?;
        warnings.extend(record(daemon, &backend, &found, setting, taken).await.err().map(unrecorded));
        cluster.poll_soon();
    }
    let mut job = found.describe();
    warnings.extend(past_queue_limit(&backend, &job).await);
    job.diagnostics.extend(warnings);
    Ok(job)
}

/// At least one, and the time first.
fn settings(changes: Spec) -> Result<Vec<Setting>> {
    let others = serde_json::json!(Spec { time: None, queue: None, name: None, ..changes.clone() });
    if let Some(field) = others.as_object().and_then(|fields| fields.keys().next()) {
        let error = ErrorKind::Unsupported.in_field(field, "only a job's time, queue and name can be changed");
        return Err(error.hint("cancel the job, and `proxyctl resubmit` it with that option; it then queues anew"));
    }
    CheckedSpec::new(&Arc::new(Spec { command: Some(vec!["true".into()]), ..changes.clone() }), None)?;
    let Spec { time, queue, name, .. } = changes;
    let given = [time.map(Setting::Time), queue.map(Setting::Queue), name.map(Setting::Name)];
    let settings: Vec<_> = given.into_iter().flatten().collect();
    if settings.is_empty() {
        return Err(ErrorKind::InvalidParams
            .error("there is nothing to change")
            .hint("give --time, --queue or --name"));
    }
    Ok(settings)
}

fn refuse_unless_waiting(found: &Found) -> Result<()> {
    let (name, job) = (found.name(), found.job.tracked());
    let mut states = job.units.iter().map(|unit| job.state(unit.index));
    let (why, hint) = match states.find(|state| !matches!(state, State::Queued | State::Held)) {
        _ if found.index.is_some() => {
            ("it is one element of an array".into(), format!("name the array, {}", name.name))
        }
        _ if job.intent.parent.is_some() => ("it holds hosts for another job".into(), "`shrink` withdraws it".into()),
        None => return Ok(()),
        Some(State::Submitting) => ("the scheduler has not confirmed it".into(), "try again when it has".into()),
        Some(state) => {
            let whose = if job.is_array() { "an element's" } else { "its" };
            let way = if job.is_final() { "" } else { "cancel it, and " };
            let hint = format!("{way}`proxyctl resubmit {name}` takes the same options");
            (format!("{whose} state is {state}, not queued or held"), hint)
        }
    };
    Err(ErrorKind::InvalidState.error(format!("cannot update job {name}: {why}")).hint(hint))
}

/// The scheduler has its own copy of the script, with the moment at which these act.
async fn refuse_fixed_time(daemon: &Daemon, cluster: &Cluster, found: &Found, time: &Setting) -> Result<()> {
    let intent = found.job.tracked().intent.clone();
    let by_default = cluster.profile()?.defaults.backtrace.filter(|_| intent.kind == JobKind::Command);
    let has_backtrace = known_spec(daemon, &found.job).await?.and_then(|spec| spec.backtrace).or(by_default);
    let action = match intent.max_restarts {
        Some(_) => "save its checkpoint",
        None if has_backtrace == Some(true) => "record its backtrace",
        None => return Ok(()),
    };
    Err(time
        .unchangeable(format!("job {} would still {action} by the old limit, which is in its script", found.name())))
}

fn of_part(found: &Found, part: usize, setting: &Setting) -> Update {
    let job = found.job.tracked();
    Update { id: job.part_id(part).cloned().unwrap_or_default(), is_array: job.is_array(), setting: setting.clone() }
}

/// Gives the setting as the scheduler has taken it.
async fn send(cluster: &Cluster, backend: &Backend, found: &Found, setting: &Setting) -> Result<Setting> {
    let (parts, mut taken) = (found.job.tracked().part_count(), setting.clone());
    for part in 0..parts {
        let sending = async {
            identify(cluster, backend, &found.job, part).await?;
            backend.ask(|scheduler| scheduler.update(of_part(found, part, setting))).await
        };
        taken = sending.await.map_err(|error| match part {
            0 => error,
            _ => error.hint(format!("{part} of the array's {parts} parts were changed; repeat the command")),
        })?;
    }
    Ok(taken)
}

/// Adds to an error that the settings `done` were changed before it.
fn after(done: &[Setting], error: Error) -> Error {
    if done.is_empty() {
        return error;
    }
    let fields: Vec<_> = done.iter().map(Setting::field).collect();
    Error { message: format!("only the {} could be changed: {}", fields.join(" and "), error.message), ..error }
}

async fn record(daemon: &Daemon, backend: &Backend, found: &Found, asked: &Setting, taken: Setting) -> Result<()> {
    let (mut changes, field) = (Changes::default(), asked.field());
    let value = match (asked, taken) {
        (_, Setting::Time(time)) => changes.time.insert(time).to_string(),
        (_, Setting::Queue(queue)) => quoted(changes.queue.insert(queue)),
        (asked, Setting::Name(native)) => {
            let name = if let Setting::Name(name) = asked { name.clone() } else { native.clone() };
            if backend.scheduler.renames_output() && found.job.tracked().intent.kind != JobKind::Command {
                let id = found.name().name;
                changes.output = backend.ask(|scheduler| scheduler.locate_output(&id, None)).await.ok();
                changes.moves_output = true;
            }
            changes.native_name = Some(native);
            quoted(changes.name.insert(name))
        }
    };
    found.job.update(|job| {
        changes.apply_to(&mut job.intent);
        true
    });
    // It also tells the job's subscribers.
    let message = format!("its {field} was changed to {value} at {}", Timestamp::now().strftime("%F %T UTC"));
    daemon.jobs.observe(&found.job, [Observation::now(None, Fact::Noted(Diagnostic::note("updated", message)))]);
    let (store, Some(token)) = (daemon.store.clone(), found.job.tracked().intent.token.clone()) else { return Ok(()) };
    blocking_on(store.folder(&token.key), move || store.add_changes(&token, &changes)).await
}

/// Once a script is renamed, its paths could only be worked out with the wrong name.
async fn remember_output(daemon: &Daemon, backend: &Backend, found: &Found) {
    if backend.scheduler.renames_output() || found.job.tracked().intent.output.is_some() {
        return;
    }
    let id = found.name().name;
    if let Ok(output) = backend.ask(|scheduler| scheduler.locate_output(&id, None)).await {
        daemon.jobs.observe(&found.job, [Observation::now(None, Fact::Located(output))]);
    }
}

fn unrecorded(error: Error) -> Diagnostic {
    Diagnostic::warning("unsaved_record", format!("the job was changed, but `resubmit` will not know: {error}"))
}

/// Some schedulers take such a change, and then never start the job.
async fn past_queue_limit(backend: &Backend, job: &Job) -> Option<Diagnostic> {
    let (name, time) = (job.queue.as_ref()?, job.time_limit_seconds?);
    let queue = backend.queues().await.ok()?.into_iter().find(|queue| queue.name == *name)?;
    let most = Walltime::from_seconds(queue.max_time_seconds.filter(|most| *most < time)?);
    let message =
        format!("the job may never start: its time is {}, and {name} allows {most}", Walltime::from_seconds(time));
    let hint = Some("update it again, with a shorter --time or another --queue".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("past_queue_limit", message) })
}
