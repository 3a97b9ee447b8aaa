//! `job.resubmit` and `job.preview_resubmit`: a new job from the stored spec of an old one.

use super::{
    Code, dependents,
    elements::{choose_elements, moved_rows, throttle, with_way_round},
    lineage::Lineage,
    preview, shared_cwd, submission_of, submit_from,
    which_code::{self, Choice, First},
};
use crate::{
    daemon::{Daemon, Found, find, recorded_parent, stored_spec},
    project,
    runs::Run,
    status::status,
    sys::{file_threads::blocking_on, process::Caller},
};
use rmproxy_adapters::job::{changed, overrides::overrule};
use rmproxy_protocol::{
    ArraySpec, Dependency, Diagnostic, ErrorKind, Indices, Job, JobKey, JobRef, Result, Spec, State,
    explain::ResubmitParams,
    messages::{Preview, PreviewParams, StatusParams, SubmitParams},
};
use std::path::Path;

/// A job that is ready to be submitted again. Making one changes nothing.
struct Repeat {
    found: Found,
    caller: Caller,
    request: SubmitParams,
    code: Option<Code>,
    lineage: Lineage,
    notes: Vec<Diagnostic>,
    /// The elements, if they are not simply those of the spec.
    chosen: Option<Indices>,
    old_table: Option<String>,
}

pub(crate) async fn resubmit(daemon: &Daemon, caller: Caller, params: ResubmitParams) -> Result<Job> {
    let prepared = Box::pin(Repeat::prepare(daemon, caller.clone(), &params, params.changes.after.is_empty())).await;
    let repeat = prepared.inspect_err(|_| params.freeze.iter().for_each(|freeze| project::release(&freeze.project)))?;
    let first = repeat.found.job.clone();
    let mut job = repeat.submit(daemon).await?;
    if params.failed_only && job.id.is_some() {
        let notes = Box::pin(dependents::bring_back(daemon, &caller, &first, Some(&job))).await;
        job.diagnostics.extend(notes);
    }
    Ok(job)
}

pub(crate) async fn preview_resubmit(daemon: &Daemon, caller: Caller, params: ResubmitParams) -> Result<Preview> {
    let repeat = Box::pin(Repeat::prepare(daemon, caller, &params, params.changes.after.is_empty())).await?;
    let Repeat { found, caller, request: SubmitParams { cluster, spec, no_lint, within, .. }, lineage, notes, .. } =
        repeat;
    let mut shown = preview(daemon, caller.clone(), PreviewParams { cluster, spec, no_lint, within }).await?;
    shown.diagnostics.extend(notes);
    if lineage.resumed.last().is_some_and(|key| Some(key) == found.job.key.as_ref()) {
        let message = format!("it would start with a copy of what job {} wrote", found.name());
        shown.diagnostics.push(Diagnostic::note("files_taken", message));
    }
    if params.failed_only {
        shown.diagnostics.extend(Box::pin(dependents::bring_back(daemon, &caller, &found.job, None)).await);
    }
    Ok(shown)
}

/// Repeats a job that never ran, to wait for other jobs. It still gets the files of those that it waited for.
pub(super) async fn repeat_after(
    daemon: &Daemon,
    caller: Caller,
    job: &Job,
    key: Option<JobKey>,
    after: Vec<Dependency>,
) -> Result<Job> {
    let params = ResubmitParams {
        cluster: Some(job.cluster.clone()),
        job: job.reference(),
        key,
        changes: Spec { after, ..Spec::default() },
        failed_only: false,
        force: true,
        // It has passed the linter before, or was let through.
        no_lint: Some(true),
        code: None,
        freeze: None,
        spec: None,
        go_on: None,
        origin: None,
    };
    Box::pin(Repeat::prepare(daemon, caller, &params, true)).await?.submit(daemon).await
}

impl Repeat {
    async fn prepare(daemon: &Daemon, caller: Caller, params: &ResubmitParams, keeps_parents: bool) -> Result<Self> {
        let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
        let first = first_job(daemon, &found, params).await?;
        let (old, cluster) = (&first.job, Some(first.job.cluster.clone()));
        let caller = daemon.catalog.of_job(&found.job).await?.pointed_like(&found.job, caller);
        let (within, moved) = allocation_again(daemon, old).await;
        let base = match params.spec.as_deref().cloned() {
            Some(today) => {
                Spec { after: first.spec.after.clone(), cwd: today.cwd.clone().or(shared_cwd(old)), ..today }
            }
            None => anchored(first.spec.clone(), shared_cwd(old)),
        };
        let mut spec = changed(&Spec { hold: None, wait_for_debugger: None, ..base }, &params.changes)?;
        overrule(&mut spec, &params.changes);
        let Choice { code, mut origin, mut notes } = which_code::choose(daemon, &first, params, &mut spec).await?;
        let mut chosen = None;
        if let Some(earlier) = earlier_answer(daemon, params, &found, &spec).await? {
            spec = earlier;
        } else {
            if !old.is_final || old.state == State::Lost {
                let asked =
                    StatusParams { cluster: cluster.clone(), job: old.reference(), refresh: true, expand: false };
                status(daemon, asked).await?;
            }
            chosen = choose_elements(&found, params)?;
            check_run(old, code.as_ref()).await?;
            if let Some(indices) = chosen.clone() {
                let array = Some(ArraySpec { indices, throttle: throttle(daemon, &caller, old, &spec).await });
                overrule(&mut spec, &Spec { array: array.clone(), ..Spec::default() });
                origin.flags.iter_mut().for_each(|flags| flags.array.clone_from(&array));
                spec.array = array;
            }
            if params.changes.after.is_empty() {
                notes.extend(drop_ended_parents(daemon, old, &mut spec).await);
            }
            notes.extend(moved);
        }
        let is_partial = chosen.is_some() || (params.changes.array.is_some() && old.array.is_some());
        let lineage = which_code::lineage(&first, params, is_partial, keeps_parents).await;
        let request = SubmitParams {
            cluster,
            key: params.key.clone(),
            spec,
            no_lint: params.no_lint,
            built: Some(true),
            freeze: None,
            within,
            origin: Some(Box::new(origin)),
            // A job that did without its parents' files does so again.
            fresh: Some(
                keeps_parents && lineage.parents.is_empty() && !first.spec.after.is_empty() && old.frozen.is_some(),
            ),
        };
        Ok(Self { found, caller, request, code, lineage, notes, chosen, old_table: first.spec.parameters_text })
    }

    async fn submit(self, daemon: &Daemon) -> Result<Job> {
        let Self { found, caller, request, code, lineage, notes, chosen, old_table } = self;
        let submitted = Box::pin(submit_from(daemon, caller, request, code, lineage)).await;
        let mut job = submitted.map_err(|error| with_way_round(error, &found.name().name, chosen.clone()))?;
        job.diagnostics.extend(notes);
        if let (Some(old_table), Some(chosen), Some(key)) = (old_table, chosen, job.key.clone()) {
            let store = daemon.store.clone();
            let warning = blocking_on(store.folder(&key), move || {
                moved_rows(&old_table, &store.spec(&key).ok()??.parameters_text?, &chosen)
            });
            job.diagnostics.extend(warning.await);
        }
        Ok(job)
    }
}

/// It refuses a request that cannot be met, whatever the job's state.
async fn first_job(daemon: &Daemon, found: &Found, params: &ResubmitParams) -> Result<First> {
    let (job, name) = (found.describe(), found.name());
    let Some(spec) = stored_spec(daemon, &found.job).await? else {
        let why = if job.key.is_some() { "has lost its record" } else { "was not submitted through proxyctl" };
        let message = format!("job {name} {why}, so its request is not stored");
        return Err(ErrorKind::Unsupported.error(message).hint("submit its script with `proxyctl submit SCRIPT`"));
    };
    if params.key.is_some() && params.key == job.key {
        let message = format!("that key names job {name} itself");
        return Err(ErrorKind::KeyConflict.error(message).hint("choose a new key for the new job"));
    }
    if params.changes.array.is_some() && (params.failed_only || found.index.is_some()) {
        let message = "`array` cannot be changed when the elements are already chosen";
        return Err(ErrorKind::InvalidParams.error(message).hint("name the whole job, without --failed"));
    }
    let has_run = found.job.tracked().has_run() || job.started_at.is_some();
    let goes_on_from = found.job.tracked().intent.goes_on_from.clone();
    Ok(First { submission: submission_of(daemon, &job).await?, job, spec, has_run, goes_on_from })
}

async fn check_run(old: &Job, code: Option<&Code>) -> Result<()> {
    let Some(Code::Of(frozen)) = code else { return Ok(()) };
    let run = Run::of(frozen);
    if blocking_on(&frozen.folder, move || run.exists()).await {
        return Ok(());
    }
    let message = format!("job {} cannot be repeated exactly: its frozen run has been removed", old.label());
    Err(ErrorKind::NotFound.error(message).hint("--latest runs today's code"))
}

/// The allocation that a run is repeated in: its own, or a later one of that name. Without one, a warning.
async fn allocation_again(daemon: &Daemon, old: &Job) -> (Option<JobRef>, Option<Diagnostic>) {
    let Some(key) = &old.within else { return (None, None) };
    let holds = daemon.jobs.load(key).await.ok().flatten().and_then(|job| job.tracked().intent.holds.clone());
    let latest = holds.and_then(|holds| crate::daemon::allocations::named(daemon, holds.name.as_str()));
    match latest.map(|job| job.describe(None, false)).filter(|job| job.state == State::Running) {
        Some(allocation) => (Some(allocation.reference()), None),
        None => (
            None,
            Some(Diagnostic::warning("allocation_ended", "its allocation has ended, so it goes through the queue")),
        ),
    }
}

/// The stored spec, tied to the directory that it had.
fn anchored(mut spec: Spec, cwd: Option<String>) -> Spec {
    if let (Some(script), Some(cwd)) = (spec.script.as_mut().filter(|path| !path.starts_with('~')), &cwd) {
        *script = Path::new(cwd).join(&*script).to_string_lossy().into();
    }
    Spec { cwd: cwd.or(spec.cwd), ..spec }
}

/// The spec that this request gave before. Its parents and its failed elements may have changed since.
async fn earlier_answer(daemon: &Daemon, params: &ResubmitParams, found: &Found, spec: &Spec) -> Result<Option<Spec>> {
    let (store, Some(key)) = (daemon.store.clone(), params.key.clone()) else { return Ok(None) };
    let earlier = blocking_on(store.folder(&key), move || store.spec(&key)).await?;
    let spec = match earlier.is_some() && !spec.clusters.is_empty() {
        true => &daemon.catalog.target(&*daemon.catalog.of_job(&found.job).await?)?.apply_overrides(spec)?,
        false => spec,
    };
    Ok(earlier.filter(|earlier| {
        let indices = earlier.array.as_ref().map(|array| array.indices.as_slice());
        let is_chosen = found.index.map_or(params.failed_only, |index| indices == Some(&[index]));
        let array = if is_chosen { earlier.array.clone() } else { spec.array.clone() };
        let after = if params.changes.after.is_empty() { earlier.after.clone() } else { spec.after.clone() };
        (is_chosen || found.index.is_none()) && *earlier == Spec { array, after, ..spec.clone() }
    }))
}

/// Keeps the parents that have not ended, and warns of those that did not complete.
async fn drop_ended_parents(daemon: &Daemon, old: &Job, spec: &mut Spec) -> Vec<Diagnostic> {
    let mut notes = Vec::new();
    for dependency in std::mem::take(&mut spec.after) {
        match recorded_parent(daemon, old, &dependency.job).await.map(|parent| parent.state) {
            Some(state) if !state.is_final() => spec.after.push(dependency),
            Some(State::Completed) | None => {}
            Some(state) => {
                let message = format!("job {} ended as {state}; the new job does not wait for it", dependency.job);
                notes.push(Diagnostic::warning("dependency_dropped", message));
            }
        }
    }
    notes
}
