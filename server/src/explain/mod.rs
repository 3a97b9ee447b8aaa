//! `job.explain`: gathers what is known about a job. The words are the adapters'.

mod backtrace;
mod frozen;
mod running;

use crate::{
    cluster::Cluster,
    daemon::{Daemon, Found, allocations, find, known_spec, recorded_parent},
    jobs::OutputFile,
    limits,
    output::locate,
    state::{Tracked, Unit},
    status::status,
    sys::file_threads::blocking_on,
};
use jiff::Timestamp;
use rmproxy_adapters::{
    explain::{self, Facts},
    scheduler::{Awaited, Insight},
};
use rmproxy_protocol::{
    HealthStatus, Job, JobKind, Result, Spec, State,
    explain::{ExplainParams, Explanation, LogTail},
    messages::{StatusParams, Stream},
};
use std::path::Path;
use tokio::time::{Instant, timeout, timeout_at};

pub(crate) async fn explain(daemon: &Daemon, params: ExplainParams) -> Result<Explanation> {
    let (deadline, refresh) = (Instant::now() + limits::EXPLAIN_PATIENCE, params.refresh.unwrap_or(true));
    let whole = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let known = whole.describe();
    if refresh && (!known.is_final || known.state == State::Lost) {
        let asked =
            StatusParams { cluster: Some(known.cluster.clone()), job: known.reference(), refresh, expand: false };
        _ = timeout_at(deadline, status(daemon, asked)).await;
    }
    let index = whole.index.or_else(|| representative_element(&whole.job.tracked()));
    let found = Found { job: whole.job.clone(), index };
    let (mut job, array) = (found.describe(), (index != whole.index).then(|| whole.describe()));
    let cluster = daemon.catalog.of_job(&found.job).await;

    let asked = match &cluster {
        _ if !refresh || job.id.is_none() || job.within.is_some() => Ok(Insight::default()),
        Ok(cluster) => timeout_at(deadline, inspect(daemon, cluster, &found, &mut job))
            .await
            .unwrap_or_else(|_| Err("the scheduler does not answer".into())),
        Err(error) => Err(error.message.clone()),
    };
    let (mut insight, silence) = asked.map_or_else(|why| (Insight::default(), Some(why)), |insight| (insight, None));
    let spec = daemon.unless_state_hangs(known_spec(daemon, &found.job)).await.and_then(Result::ok).flatten();
    daemon.unless_state_hangs(add_parents(daemon, &job, spec.as_ref(), &mut insight.parents)).await;
    let backend = cluster.ok().and_then(|cluster| cluster.open_backend());
    let queue = backend.as_ref().and_then(|backend| allocations::queue_for(daemon, backend, &found.job));
    let backend = queue.map(Into::into).or(backend);
    let reason = insight.reason.as_ref().or(job.reason.as_ref());
    let meaning = backend.as_ref().zip(reason).and_then(|(backend, reason)| backend.scheduler.decode_reason(reason));

    let has_begun = found.job.tracked().unit(index).is_some_and(|unit| unit.progress.reported_start().is_some());
    let never_began = !has_begun && (job.kind == JobKind::Command || job.host.is_some());
    let may_have_written = job.started_at.is_some()
        || matches!(job.state, State::Failed | State::Lost)
        || (job.kind == JobKind::Script && job.state == State::Cancelled);
    // The one step of a command job has the job's own outcome.
    let may_hide_steps = job.kind != JobKind::Command || job.state == State::Completed;
    // Without `refresh` the answer is for a notice, which a job that completed does not get.
    let is_telling = job.state != State::Completed || refresh;
    let (mut log, mut output_obstacle) = (None, None);
    if job.is_final && is_telling && may_have_written && !is_overwritten(daemon, &job) {
        let (ended, errors) = (job.clone(), OutputFile::errors_of(&found.job, index));
        let reading = move || (end_of_errors(&ended, errors), unwritable(&ended));
        let looked = timeout(limits::PATIENCE, blocking_on(job.stderr.clone().unwrap_or_default(), reading)).await;
        let (tail, obstacle) = looked.unwrap_or_default();
        // The file also holds the steps of earlier attempts.
        let is_needed = insight.failed_steps.is_empty() && job.attempt == 1;
        if let Some((backend, tail)) = backend.zip(tail.as_ref()).filter(|_| is_needed) {
            insight.failed_steps = backend.scheduler.failed_steps_in_log(tail);
        }
        if job.state != State::Completed || !insight.failed_steps.is_empty() {
            (log, output_obstacle) = (tail.and_then(|tail| last_lines(&job, &tail)), obstacle);
        }
    }
    if !may_hide_steps {
        insight.failed_steps.clear();
    }
    let mut live = None;
    if job.state == State::Running && refresh {
        let (seen, tail) = Box::pin(running::look(daemon, &found, &job, deadline)).await;
        (live, log) = (Some(seen), tail);
    }
    let records = daemon.unless_state_hangs(backtrace::records(daemon, &found, &job)).await.flatten();
    let now = Timestamp::now();
    Ok(frozen::with_advice(explain::explain(Facts {
        job,
        array,
        spec,
        insight,
        meaning,
        log,
        output_obstacle,
        never_began,
        silence,
        live,
        records,
        now,
    })))
}

/// The element that an array is explained by: the first that went wrong, else that waits, else the longest.
fn representative_element(job: &Tracked) -> Option<u32> {
    let rank = |unit: &&Unit| {
        let view = unit.progress.view();
        match view.state {
            State::Failed | State::Timeout => (0, None),
            State::Lost => (1, None),
            State::Submitting | State::Queued => (2, None),
            State::Held | State::Suspended => (3, None),
            State::Running => (4, None),
            State::Cancelled => (5, None),
            State::Completed => (6, view.started_at.zip(view.ended_at).map(|(start, end)| start.duration_since(end))),
        }
    };
    job.units.iter().min_by_key(rank)?.index
}

/// Also fills in the job's files, if only the scheduler knows them.
async fn inspect(daemon: &Daemon, cluster: &Cluster, found: &Found, job: &mut Job) -> Result<Insight, String> {
    let health = cluster.health();
    if health.status == HealthStatus::Unreachable && !job.is_final {
        return Err(health.message.unwrap_or_else(|| "the scheduler does not answer".into()));
    }
    let backend = cluster.backend().await.map_err(|error| error.message)?;
    let id = found.name().name;
    if (job.is_final || job.state == State::Running)
        && job.stderr.is_none()
        && let Ok(files) = locate(daemon, found, &id).await
    {
        job.stdout = Some(files.stdout.resolve(Some(&id), job.index));
        job.stderr = Some(files.stderr.resolve(Some(&id), job.index));
    }
    let Some((id, index)) = found.job.tracked().native(job.index).map(|(id, index)| (id.clone(), index)) else {
        return Ok(Insight::default());
    };
    let id = index.map_or_else(|| id.clone(), |index| format!("{id}[{index}]"));
    let native = Job { id: Some(id), index, ..job.clone() };
    backend.ask(|scheduler| scheduler.inspect(&native)).await.map_err(|error| error.message)
}

/// Adds their states to the parents that the scheduler names, or else takes those of the spec.
async fn add_parents(daemon: &Daemon, job: &Job, spec: Option<&Spec>, parents: &mut Vec<Awaited>) {
    parents.truncate(limits::EXPLAINED_PARENTS);
    for parent in parents.iter_mut() {
        let Ok(name) = parent.name.parse() else { continue };
        parent.state = recorded_parent(daemon, job, &name).await.map(|parent| parent.state);
    }
    for dependency in spec.iter().flat_map(|spec| &spec.after).take(limits::EXPLAINED_PARENTS) {
        let Some(Job { id: Some(name), state, .. }) = recorded_parent(daemon, job, &dependency.job).await else {
            continue;
        };
        parents.retain(|parent| parent.name != name);
        parents.push(Awaited { name, on: Some(dependency.on), state: Some(state) });
    }
}

/// Whether a later job, such as this one submitted again, has written to the same error file.
fn is_overwritten(daemon: &Daemon, job: &Job) -> bool {
    let shares_file = |other: &Tracked| {
        let file = other.intent.output.as_ref().map(|files| files.stderr.resolve(other.id.as_deref(), job.index));
        Some(other.intent.created_at) > job.submitted_at
            && file == job.stderr
            && other.units_of(job.index).iter().any(|unit| unit.progress.has_run())
    };
    !daemon.jobs.select(|other| shares_file(&other.tracked())).is_empty()
}

fn end_of_errors(job: &Job, errors: Option<OutputFile>) -> Option<String> {
    errors.or_else(|| job.stderr.as_ref().map(OutputFile::at))?.tail(job.submitted_at?)
}

fn last_lines(job: &Job, text: &str) -> Option<LogTail> {
    let path = job.stderr.clone()?;
    let newest = text.trim_end().lines().rev().take(limits::EXPLAINED_LINES);
    let mut lines: Vec<String> = newest.map(|line| line.chars().take(limits::EXPLAINED_LINE_CHARS).collect()).collect();
    lines.reverse();
    let stream = if job.stdout == job.stderr { Stream::Stdout } else { Stream::Stderr };
    (!lines.is_empty()).then_some(LogTail { stream, path, lines })
}

fn unwritable(job: &Job) -> Option<String> {
    [&job.stdout, &job.stderr].into_iter().flatten().map(Path::new).find_map(|file| {
        let target = if file.exists() { file } else { file.parent()? };
        match rustix::fs::access(target, rustix::fs::Access::WRITE_OK) {
            Ok(()) => file.is_dir().then(|| format!("{} is a folder", file.display())),
            Err(rustix::io::Errno::NOENT) => Some(format!("the folder {} does not exist", target.display())),
            Err(_) => Some(format!("you cannot write to {}", target.display())),
        }
    })
}
