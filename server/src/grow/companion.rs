//! `job.grow`: submits a companion job, and waits for its hosts.

use super::{files, kept, main_job_of, shrink::release};
use crate::submit::{elastic_folder, login_environment, state_folder};
use crate::{
    daemon::{Daemon, Found},
    limits,
    state::{Fact, Observation},
    submit::{Companion, submit_as},
    sys::{file_threads::blocking_on, process::Caller},
};
use jiff::Timestamp;
use rmproxy_adapters::elastic::CompanionScript;
use rmproxy_protocol::{
    Error, ErrorKind, Indices, Interconnect, Job, JobKey, Result, Spec, State, Walltime,
    growing::{Grant, GrowParams},
    messages::SubmitParams,
};
use std::num::NonZeroU32;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) async fn grow(daemon: &Daemon, mut params: GrowParams, left: &CancellationToken) -> Result<Grant> {
    params.nodes = params.nodes.or(params.tasks.is_none().then_some(NonZeroU32::MIN));
    let began = Instant::now();
    let key = params.key.clone().unwrap_or_else(JobKey::generate);
    let main_job = main_job_of(daemon, params.cluster.as_deref(), &params.job).await?;
    let known = match repeated(daemon, &main_job, &key, &params).await? {
        None => kept::take(daemon, &main_job, &key, &params).await?,
        known => known,
    };
    let companion = match known {
        Some(companion) => companion,
        None => {
            let submitted = submit(daemon, &main_job, &key, &params).await;
            // The same request may have come twice at once, and its time limit differ by a second.
            let found = repeated(daemon, &main_job, &key, &params).await?;
            let refused = || ErrorKind::SchedulerRefused.error("the scheduler refused the allocation");
            found.ok_or_else(|| submitted.err().unwrap_or_else(refused))?
        }
    };
    let own_key = companion.job.key.clone().unwrap_or_else(|| key.clone());
    let grew = Fact::Grew { allocation: own_key.clone() };
    daemon.jobs.observe(&main_job.job, [Observation::now(Indices::new(main_job.index), grew)]);
    _ = daemon.jobs.save(&main_job.job).await;

    let _polled = (main_job.watch(daemon).await, companion.watch(daemon).await);
    let folder = elastic_folder(daemon, &own_key);
    let failure = loop {
        let holding = files::look(&folder).await?;
        let is_over = holding.is_over || holding.has_left(&key) || companion.describe().is_final;
        let late = params.timeout.filter(|timeout| began.elapsed() >= timeout.duration());
        if main_job.describe().is_final {
            break not_running(&main_job.describe());
        } else if let Some(hosts) = holding.hosts.filter(|hosts| !hosts.is_empty() && !is_over) {
            if let Some(owner) = &main_job.job.key {
                files::write(files::entry(daemon, owner, main_job.index, &own_key), hosts.join("\n") + "\n").await?;
            }
            daemon.catch_up().await;
            return Ok(Grant { allocation: key, hosts, job: companion.describe() });
        } else if let Some(timeout) = late {
            let why = companion.describe().reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            let message = format!("no hosts were granted within {timeout}{why}, so the request was withdrawn");
            break ErrorKind::TimedOut.error(message).hint("ask for fewer, or give a longer `timeout`");
        } else if is_over {
            let hint = format!(
                "`proxyctl status {own_key}` and `proxyctl logs {own_key}` say why; to grow again, use a new key"
            );
            return Err(ErrorKind::InvalidState.error(format!("the allocation {key} has ended")).hint(hint));
        } else if left.is_cancelled() {
            let error = ErrorKind::Connection.error("the client has left");
            // With a key, the client can come back for the answer.
            if params.key.is_some() {
                return Err(error);
            }
            break error;
        }
        tokio::time::sleep(limits::GRANT_TICK).await;
    };
    // A cancel that cannot be sent now is recorded, and a holder that starts late ends at once.
    _ = release(daemon, &companion, &key).await.inspect_err(|error| tracing::warn!(%key, "cannot withdraw: {error}"));
    Err(failure)
}

/// The companion that the key already names, if the request is the same.
async fn repeated(daemon: &Daemon, main_job: &Found, key: &JobKey, params: &GrowParams) -> Result<Option<Found>> {
    let job = match daemon.jobs.load(key).await? {
        None => kept::companion_of(daemon, key).await?.map(|companion| companion.job),
        own => own,
    };
    let Some(job) = job else { return Ok(None) };
    let spec = stored_spec(daemon, job.key.as_ref()).await?;
    let is_same = job.tracked().intent.parent == Some(main_job.describe().reference())
        && (spec.nodes, spec.tasks) == (params.nodes, params.tasks);
    if !is_same {
        let message = format!("the key {key} already names another job or allocation");
        return Err(ErrorKind::KeyConflict.error(message).hint("choose a new key for a new allocation"));
    }
    Ok(Some(Found { job, index: None }))
}

pub(super) async fn stored_spec(daemon: &Daemon, key: Option<&JobKey>) -> Result<Spec> {
    let (store, Some(key)) = (daemon.store.clone(), key.cloned()) else { return Ok(Spec::default()) };
    Ok(blocking_on(store.folder(&key), move || store.spec(&key)).await?.unwrap_or_default())
}

async fn submit(daemon: &Daemon, main_job: &Found, key: &JobKey, params: &GrowParams) -> Result<Job> {
    let start_by = params.timeout.map(|timeout| later(Timestamp::now(), timeout.seconds()).saturating_add(1));
    let cluster = daemon.catalog.of_job(&main_job.job).await?;
    daemon.catch_up().await;
    daemon.jobs.reload(std::slice::from_ref(&main_job.job)).await;
    // Only the scheduler knows the queue and the time limit that it gave the job.
    cluster.refresh(cluster.poll_settings().min_interval).await;
    let job = main_job.describe();
    if job.array.is_some() {
        let message = format!("job {} is an array, and only one element can grow", main_job.name());
        return Err(ErrorKind::InvalidState.error(message).hint("name it as JOB[INDEX]"));
    }
    if job.state != State::Running {
        return Err(not_running(&job));
    }
    let end = job.time_limit_seconds.map(|limit| later(job.started_at.unwrap_or_else(Timestamp::now), limit));
    let remaining = end.map(|end| end - Timestamp::now().as_second());
    if remaining.is_some_and(|seconds| seconds <= limits::COMPANION_MARGIN_SECONDS) {
        let message = format!("job {} cannot grow: its time is up", main_job.name());
        return Err(ErrorKind::InvalidState.error(message).hint("give the job a longer `time`"));
    }

    let backend = cluster.backend().await?;
    let environment = login_environment(&backend);
    let (state, reference) = (state_folder(daemon), job.reference());
    let script = CompanionScript {
        state: &state,
        key,
        main_job: &reference,
        main_key: job.key.as_ref(),
        cluster: &cluster.name,
        path: environment.get("PATH").map_or("/usr/bin:/bin", String::as_str),
        start_by,
        end_by: end.map(|end| end - limits::COMPANION_MARGIN_SECONDS),
    };
    let like = stored_spec(daemon, job.key.as_ref()).await?;
    let wants_whole_nodes = params.nodes.is_some() && backend.scheduler.job_shell().has_whole_nodes;
    let spec = script.command(Spec {
        name: Some(format!("grow-{}", job.id.as_deref().unwrap_or_default().replace(['[', ']'], "_"))),
        cwd: Some(state.clone()),
        nodes: params.nodes,
        tasks: params.tasks,
        tasks_per_node: like.tasks_per_node.filter(|_| params.tasks.is_none()),
        time: remaining.map(|seconds| Walltime::from_seconds(seconds.unsigned_abs())),
        exclusive: wants_whole_nodes.then_some(true).or(like.exclusive),
        queue: like.queue.or(job.queue.clone()),
        interconnect: job.interconnect.clone().map(Interconnect::One),
        account: like.account,
        qos: like.qos,
        reservation: like.reservation,
        constraint: like.constraint,
        cpus_per_task: like.cpus_per_task,
        gpus_per_node: like.gpus_per_node,
        gpus_per_task: like.gpus_per_task,
        gpu_type: like.gpu_type,
        memory: like.memory,
        memory_per_cpu: like.memory_per_cpu,
        ..Spec::default()
    });
    let companion = Companion {
        script: script.text(&backend.scheduler.job_shell()),
        entry: job.key.as_ref().map(|owner| files::entry(daemon, owner, job.index, key)),
        main_job: reference.clone(),
    };
    let caller = Caller { env: environment.into(), cwd: state, umask: 0o077, origin: Default::default() };
    let request = SubmitParams {
        cluster: Some(cluster.name.clone()),
        key: Some(key.clone()),
        spec,
        no_lint: None,
        built: Some(true),
        freeze: None,
        fresh: None,
        origin: None,
        within: None,
    };
    submit_as(daemon, caller, request, Some(&companion)).await
}

fn later(time: Timestamp, seconds: u64) -> i64 {
    time.as_second().saturating_add_unsigned(seconds)
}

fn not_running(job: &Job) -> Error {
    let name = job.label();
    let message = format!("job {name} cannot grow: its state is {}, not running", job.state);
    ErrorKind::InvalidState.error(message).hint("only a running job can grow")
}
