//! `job.submit` and `job.preview`.
//!
//! A key runs at most once: the intent is on disk before the submit command starts, and only the
//! daemon whose claim created it runs that command.

mod allocations;
mod dependents;
mod drafting;
mod elastic_files;
mod elements;
mod freezing;
mod later_parts;
mod lineage;
mod lint_job;
mod parents;
mod placement;
mod recording;
mod resolving;
mod resubmit;
mod slips;
mod which_code;

pub(crate) use allocations::allocate;
pub(crate) use elastic_files::{Companion, elastic_folder, login_environment, state_folder};
pub(crate) use freezing::Code;
pub(crate) use recording::{Sources, changed_since, shared_cwd, submission_of};
pub(crate) use resolving::{read_script, target};
pub(crate) use resubmit::{preview_resubmit, resubmit};

use crate::{
    cluster::{Backend, Cluster, is_named_by},
    daemon::{Daemon, send_waiting_cancel},
    jobs::JobCell,
    limits, project,
    state::{Fact, Intent, Observation, Tracked},
    store::Claim,
    sys::{file_threads::blocking_on, process::Caller},
};
use drafting::{Draft, DraftInput, Purpose};
use elastic_files::write_elastic_files;
use freezing::NewRun;
use jiff::Timestamp;
use lineage::Lineage;
use recording::Recording;
use rmproxy_adapters::{
    Command, Ending,
    job::{CheckedSpec, overrides::Target},
    report::Token,
    scheduler::{Status, Submitted},
};
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Indices, Job, JobKey, Result, Spec, State,
    messages::{Preview, PreviewParams, SubmitParams},
};
use std::sync::Arc;

pub(crate) async fn preview(daemon: &Daemon, caller: Caller, params: PreviewParams) -> Result<Preview> {
    let (catalog, named) = (daemon.catalog.current().await?, params.cluster.as_deref());
    let allocation = allocations::running(daemon, named, params.within.as_ref()).await?;
    let cluster = match &allocation {
        Some(allocation) => allocation.cluster.clone(),
        None => catalog.resolve(named).await?,
    };
    let token = Token { key: JobKey::generate(), nonce: 0 };
    let spec = Arc::new(params.spec);
    let target = target(daemon, &cluster, &spec)?;
    let checked = CheckedSpec::new(&spec, target.as_ref())?;
    let input = DraftInput {
        spec: checked,
        token,
        allocation,
        purpose: Purpose::Preview,
        first_call: None,
        lints: params.no_lint != Some(true),
    };
    let mut draft = Draft::new(daemon, &cluster, caller, input).await?;
    placement::check(daemon, params.cluster.as_deref(), &cluster, &mut draft)?;
    let mut plan = draft.plan;
    plan.diagnostics.extend(misspelt_clusters(target.as_ref(), &spec));
    plan.diagnostics.extend(target.and_then(|target| target.summary(&spec)));
    Ok(Preview {
        submit_command: plan.command.argv(),
        script: plan.script,
        launch_command: plan.launch_command,
        diagnostics: plan.diagnostics,
    })
}

pub(crate) async fn submit(daemon: &Daemon, caller: Caller, mut params: SubmitParams) -> Result<Job> {
    let code = params.freeze.take().map(Code::Today);
    submit_from(daemon, caller, params, code, Lineage::default()).await
}

/// With `code`, the job is a frozen run of it.
async fn submit_from(
    daemon: &Daemon,
    caller: Caller,
    params: SubmitParams,
    code: Option<Code>,
    lineage: Lineage,
) -> Result<Job> {
    let submitted = submit_with(daemon, caller, params, code.as_ref(), &lineage, None).await;
    // A repeated or refused submit has not come as far as its freeze.
    if let Some(Code::Today(freeze)) = &code {
        project::release(&freeze.project);
    }
    submitted
}

pub(crate) async fn submit_as(
    daemon: &Daemon,
    caller: Caller,
    params: SubmitParams,
    companion: Option<&Companion>,
) -> Result<Job> {
    submit_with(daemon, caller, params, None, &Lineage::default(), companion).await
}

async fn submit_with(
    daemon: &Daemon,
    caller: Caller,
    params: SubmitParams,
    code: Option<&Code>,
    lineage: &Lineage,
    companion: Option<&Companion>,
) -> Result<Job> {
    let (spec, named) = (Arc::new(params.spec), params.cluster.as_deref());
    let key = params.key.clone().unwrap_or_else(JobKey::generate);
    let _only_one = daemon.busy_keys.lock(&key).await;
    let mut may_exist = params.key.is_some();
    loop {
        if may_exist && let Some(job) = repeated(daemon, &key, named, &spec).await? {
            return Ok(Box::pin(later_parts::complete(daemon, &job, caller)).await);
        }
        let catalog = daemon.catalog.current().await?;
        let allocation = allocations::running(daemon, named, params.within.as_ref()).await?;
        // A companion joins its main job, and a run its allocation, wherever the user's shell would send a new job.
        let joined = allocation.as_ref().map(|it| it.cluster.clone());
        let cluster = match joined.or_else(|| catalog.get(named.filter(|_| companion.is_some())?)) {
            Some(cluster) => cluster,
            None => catalog.resolve_for_submit(named, &caller).await?,
        };
        let target = target(daemon, &cluster, &spec)?;
        let mut checked = CheckedSpec::new(&spec, target.as_ref())?;
        if checked.build.is_some() && params.built != Some(true) {
            let hint = "run it with `build.subscribe`, then submit with `built: true`; `proxyctl` does both";
            return Err(ErrorKind::InvalidSpec.in_field("build", "`job.submit` does not build").hint(hint));
        }
        let token = Token { key: key.clone(), nonce: fastrand::u32(..) };
        let mut lineage = lineage.clone();
        if code.is_some() && params.fresh != Some(true) {
            Box::pin(lineage.add_parents(daemon, &cluster.name, &checked.after)).await?;
        }
        let mut recording =
            Box::pin(Recording::begin(daemon, params.origin.as_deref().cloned(), code, lineage)).await?;
        let (mut jobs_caller, mut run) = (caller.clone(), None);
        if let Some(code) = code.cloned() {
            run = Some(Box::pin(NewRun::make(daemon, &cluster, code, &token, &mut checked, &mut jobs_caller)).await?);
        }
        let mut input = DraftInput {
            first_call: None,
            spec: checked,
            token,
            allocation,
            purpose: Purpose::Submit,
            lints: params.no_lint != Some(true),
        };
        let submitting = async {
            if let Some(run) = &run {
                input.first_call = Box::pin(recording.plan_handover(daemon, &run.frozen)).await?;
            }
            let mut draft = Draft::new(daemon, &cluster, jobs_caller, input).await?;
            placement::check(daemon, named, &cluster, &mut draft)?;
            draft.plan.diagnostics.extend(misspelt_clusters(target.as_ref(), &spec));
            if let Some(run) = &run {
                Box::pin(run.attach(&mut draft)).await;
            }
            Box::pin(recording.finish(&mut draft)).await?;
            // Before the slot, which a folder that hangs would keep from other submits.
            draft.prepare_output().await?;
            // Taken before the claim: an intent that waits its turn would be lost with the daemon.
            let _slot = cluster.submit_slots.acquire().await;
            if daemon.stopping.is_cancelled() {
                return Ok(None);
            }
            daemon.submits.track_future(claim_and_run(daemon, &cluster, draft, companion)).await
        };
        let mut submitted = submitting.await;
        if let Some(run) = run.filter(|_| !matches!(submitted, Ok(Some(_)))) {
            run.discard().await;
            submitted = submitted.map_err(|error| run.reword(error));
        }
        let submitted = submitted?;
        if let Some(job) = submitted {
            if job.tracked().id.is_none() {
                cluster.poll_anew(cluster.poll_settings().min_interval + limits::PATIENCE).await;
            }
            return Ok(Box::pin(later_parts::complete(daemon, &job, caller)).await);
        }
        if daemon.stopping.is_cancelled() {
            // The connection is about to close, and the client will ask the next daemon.
            return std::future::pending().await;
        }
        may_exist = true;
    }
}

fn misspelt_clusters(target: Option<&Target>, spec: &Spec) -> Vec<Diagnostic> {
    target.iter().flat_map(|target| target.misspelt(spec)).map(|(_, warning)| warning).collect()
}

/// The job that the key already names, if the request is the same.
async fn repeated(daemon: &Daemon, key: &JobKey, cluster: Option<&str>, spec: &Spec) -> Result<Option<Arc<JobCell>>> {
    let Some(job) = daemon.jobs.load(key).await? else { return Ok(None) };
    let overridden = match spec.clusters.is_empty() {
        true => None,
        false => Some(daemon.catalog.target(&*daemon.catalog.of_job(&job).await?)?.apply_overrides(spec)?),
    };
    let spec = overridden.as_ref().unwrap_or(spec);
    let (store, wanted) = (daemon.store.clone(), key.clone());
    let stored = blocking_on(store.folder(key), move || store.spec(&wanted)).await?;
    // A restored record has an empty spec.
    let mut stored = stored.filter(|stored| *stored != Spec::default());
    // The table of a request that only names one was read for it.
    if let Some(stored) = stored.as_mut().filter(|_| spec.parameters.is_some() && spec.parameters_text.is_none()) {
        stored.parameters_text = None;
    }
    let is_elsewhere = cluster.is_some_and(|name| !is_named_by(&job.tracked().intent.cluster, name));
    if stored.as_ref().is_some_and(|stored| stored != spec) || is_elsewhere {
        let what = if stored.as_ref() == Some(spec) { "on another cluster" } else { "with another spec" };
        let message = format!("the key {key} already names a job {what}");
        return Err(ErrorKind::KeyConflict.error(message).hint("choose a new key for a new job"));
    }
    // Another daemon may be in the middle of submitting it, or have died there.
    let deadline = tokio::time::Instant::now() + limits::PATIENCE;
    while job.tracked().id.is_none() && !job.tracked().is_final() && tokio::time::Instant::now() < deadline {
        daemon.jobs.reload(std::slice::from_ref(&job)).await;
        if job.tracked().id.is_none() {
            daemon.catalog.of_job(&job).await?.poll_soon();
            tokio::time::sleep(limits::FOLLOW_SHORTEST * 5).await;
        }
    }
    let was_withdrawn = daemon.jobs.with_key(key).is_none() && job.tracked().id.is_none();
    Ok((!was_withdrawn).then_some(job))
}

/// `None` if another daemon has the key.
async fn claim_and_run(
    daemon: &Daemon,
    cluster: &Cluster,
    draft: Draft,
    companion: Option<&Companion>,
) -> Result<Option<Arc<JobCell>>> {
    let (store, jobs) = (daemon.store.clone(), daemon.jobs.clone());
    let intent =
        Intent { parent: companion.map(|companion| companion.main_job.clone()), ..draft.intent(daemon, cluster) };
    let (claim, draft, intent) = blocking_on(store.folder(&draft.token.key), move || {
        (jobs.repair_store(&intent).and_then(|()| draft.claim(&store, &intent)), draft, intent)
    })
    .await;
    if claim? == Claim::Taken {
        return Ok(None);
    }
    if let Err(error) = write_elastic_files(daemon, &draft.backend, &draft.token.key, &draft.job, companion).await {
        let store = daemon.store.clone();
        _ = blocking_on(store.folder(&draft.token.key), move || store.remove(&draft.token.key)).await;
        return Err(error);
    }
    let job = daemon.jobs.add(Tracked::new(intent));
    job.bookkeeping().submitting = true;
    daemon.busy_keys.took_a_step();

    let spec = draft.job.spec.clone();
    let Draft { backend, caller, token, plan, .. } = draft;
    let mut observations = Vec::new();
    let submitted = match run_command(&backend, plan.command, &caller).await {
        Submitted::RefusedUnlessListed(error) => look_up(cluster, &job, 0, error).await,
        submitted => submitted,
    };
    match submitted {
        Submitted::Accepted { id, diagnostics } => {
            tracing::info!(key = %token.key, cluster = cluster.name, id, "submitted");
            cluster.forget_failures();
            observations.push(Fact::Accepted { id, diagnostics });
        }
        Submitted::Unclear(reason) | Submitted::RefusedUnlessListed(Error { message: reason, .. }) => {
            tracing::warn!(key = %token.key, cluster = cluster.name, reason, "the submit's outcome is unclear");
            observations.push(Fact::Unclear { reason });
        }
        Submitted::Refused(error) => {
            let store = daemon.store.clone();
            _ = blocking_on(store.folder(&token.key), move || {
                store.remove(&token.key).inspect_err(|error| tracing::warn!("{error}"))
            })
            .await;
            daemon.jobs.withdraw(&job, &error.message);
            return Err(error);
        }
    }
    daemon.jobs.observe(&job, observations.into_iter().map(|fact| Observation::now(None, fact)));
    note_hold(daemon, &job, &spec, 0);
    later_parts::submit(daemon, cluster, &backend, &caller, &job, &spec, plan.later_parts).await;
    finish(daemon, cluster, &backend, &job).await;
    Ok(Some(job))
}

async fn run_command(backend: &Backend, command: Command, caller: &Caller) -> Submitted {
    let output = backend.runner.run(command, Some(caller)).await;
    match output.ending {
        Ending::NotStarted(_) => Submitted::Refused(output.failure(ErrorKind::SchedulerUnavailable)),
        _ => backend.scheduler.read_submit(&output),
    }
}

/// Settles a doubtful refusal by a poll that begins after the submit command has ended.
async fn look_up(cluster: &Cluster, job: &JobCell, part: usize, refusal: Error) -> Submitted {
    let was_polled = cluster.poll_anew(cluster.poll_settings().min_interval + limits::PATIENCE).await;
    match job.tracked().part_id(part).cloned() {
        Some(id) => Submitted::Accepted { id, diagnostics: Vec::new() },
        None if was_polled => Submitted::Refused(refusal),
        None => Submitted::Unclear(refusal.scheduler_output.unwrap_or(refusal.message)),
    }
}

/// What the scheduler has accepted with a hold is held.
fn note_hold(daemon: &Daemon, job: &Arc<JobCell>, spec: &Spec, part: usize) {
    if spec.hold == Some(true) && job.tracked().part_id(part).is_some() {
        let indices = Indices::new(job.tracked().units_in(part).iter().filter_map(|unit| unit.index));
        let status = Status { state: Some(State::Held), ..Status::default() }.into();
        daemon.jobs.observe(job, [Observation::now(indices, Fact::Seen { attempt: 1, status })]);
    }
}

async fn finish(daemon: &Daemon, cluster: &Cluster, backend: &Backend, job: &Arc<JobCell>) {
    job.bookkeeping().submitting = false;
    job.bookkeeping().last_activity = Timestamp::now();
    // Should either fail, the poller finds the job by its token, and sends the cancel.
    _ = daemon.jobs.save(job).await;
    _ = send_waiting_cancel(daemon, cluster, backend, job).await;
    daemon.replan_polls();
}
