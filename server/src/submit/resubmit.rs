//! `job.resubmit`: a new job from the stored spec of an old one.

use super::{preview, submit};
use crate::{
    daemon::{Daemon, Found, find, recorded_parent, stored_spec},
    state::Unit,
    status::status,
    sys::{file_threads::blocking_on, process::Caller},
};
use rmproxy_adapters::{
    directive::throttle_in,
    job::{changed, table::Table},
};
use rmproxy_protocol::{
    ArraySpec, Diagnostic, Error, ErrorKind, Indices, Job, JobRef, Result, Spec, State,
    explain::ResubmitParams,
    messages::{PreviewParams, StatusParams, SubmitParams},
};
use std::path::Path;

pub(crate) async fn resubmit(daemon: &Daemon, caller: Caller, params: ResubmitParams) -> Result<Job> {
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let (old, name) = (found.describe(), found.name());
    let cluster = Some(old.cluster.clone());
    let caller = daemon.catalog.of_job(&found.job).await?.pointed_like(&found.job, caller);
    let Some(stored) = stored_spec(daemon, &found.job).await? else {
        let why = if old.key.is_some() { "has lost its record" } else { "was not submitted through proxyctl" };
        let message = format!("job {name} {why}, so its request is not stored");
        return Err(ErrorKind::Unsupported.error(message).hint("submit its script with `proxyctl submit SCRIPT`"));
    };
    if params.key.is_some() && params.key == old.key {
        let message = format!("that key names job {name} itself");
        return Err(ErrorKind::KeyConflict.error(message).hint("choose a new key for the new job"));
    }
    if params.changes.array.is_some() && (params.failed_only || found.index.is_some()) {
        let message = "`array` cannot be changed when the elements are already chosen";
        return Err(ErrorKind::InvalidParams.error(message).hint("name the whole job, without --failed"));
    }
    let (within, moved) = allocation_again(daemon, &old).await;
    let old_table = stored.parameters_text.clone();
    let mut spec = changed(&anchored(stored, &old), &params.changes)?;
    if let Some(spec) = earlier_answer(daemon, &params, &found, &spec).await? {
        return submit(daemon, caller, order(cluster, &params, spec, within)).await;
    }
    if !old.is_final || old.state == State::Lost {
        let asked = StatusParams { cluster: cluster.clone(), job: old.reference(), refresh: true, expand: false };
        status(daemon, asked).await?;
    }
    let chosen = choose_elements(&found, &params)?;
    if let Some(indices) = chosen.clone() {
        let mut throttle = spec.array.as_ref().and_then(|array| array.throttle);
        if spec.array.is_none() && spec.command.is_none() {
            let shown = preview(
                daemon,
                caller.clone(),
                PreviewParams { no_lint: params.no_lint, cluster: cluster.clone(), spec: spec.clone(), within: None },
            );
            throttle = shown.await.ok().and_then(|shown| throttle_in(&shown.script));
        }
        spec.array = Some(ArraySpec { indices, throttle });
    }
    let notes =
        if params.changes.after.is_empty() { drop_ended_parents(daemon, &old, &mut spec).await } else { vec![] };
    let submitted = submit(daemon, caller, order(cluster, &params, spec, within)).await;
    let mut job = submitted.map_err(|error| with_way_round(error, &name.name, chosen.clone()))?;
    job.diagnostics.extend(notes.into_iter().chain(moved));
    if let (Some(old_table), Some(chosen), Some(key)) = (old_table, chosen, job.key.clone()) {
        let store = daemon.store.clone();
        let warning = blocking_on(store.folder(&key), move || {
            moved_rows(&old_table, &store.spec(&key).ok()??.parameters_text?, &chosen)
        });
        job.diagnostics.extend(warning.await);
    }
    Ok(job)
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

/// Elements are chosen by their number, which is wrong for a table whose rows have moved.
fn moved_rows(old: &str, new: &str, chosen: &Indices) -> Option<Diagnostic> {
    let (old, new) = (Table::parse(old, "").ok()?, Table::parse(new, "").ok()?);
    let mut others = (1..=old.rows.len() as u32).filter(|row| chosen.as_slice().binary_search(row).is_err());
    let row = others.find(|row| old.columns == new.columns && old.row(*row) != new.row(*row))?;
    let message = format!("rows are chosen by their number, and row {row}, which is not run again, has changed too");
    let hint = Some("if rows have moved, cancel this job and name the right ones with --array".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("rows_moved", message) })
}

fn order(cluster: Option<String>, params: &ResubmitParams, spec: Spec, within: Option<JobRef>) -> SubmitParams {
    SubmitParams {
        cluster,
        key: params.key.clone(),
        spec,
        no_lint: params.no_lint,
        built: Some(true),
        freeze: None,
        within,
    }
}

/// The stored spec, tied to the directory that it had, and held neither in the queue nor for a debugger.
fn anchored(mut spec: Spec, old: &Job) -> Spec {
    if let (Some(script), Some(cwd)) = (spec.script.as_mut().filter(|path| !path.starts_with('~')), &old.cwd) {
        *script = Path::new(cwd).join(&*script).to_string_lossy().into();
    }
    Spec { cwd: old.cwd.clone().or(spec.cwd), hold: None, wait_for_debugger: None, ..spec }
}

/// The spec that this request gave before. Its parents and its failed elements may have changed since.
async fn earlier_answer(daemon: &Daemon, params: &ResubmitParams, found: &Found, spec: &Spec) -> Result<Option<Spec>> {
    let (store, Some(key)) = (daemon.store.clone(), params.key.clone()) else { return Ok(None) };
    let earlier = blocking_on(store.folder(&key), move || store.spec(&key)).await?;
    Ok(earlier.filter(|earlier| {
        let indices = earlier.array.as_ref().map(|array| array.indices.as_slice());
        let is_chosen = found.index.map_or(params.failed_only, |index| indices == Some(&[index]));
        let array = if is_chosen { earlier.array.clone() } else { spec.array.clone() };
        let after = if params.changes.after.is_empty() { earlier.after.clone() } else { spec.after.clone() };
        (is_chosen || found.index.is_none()) && *earlier == Spec { array, after, ..spec.clone() }
    }))
}

/// `None` for the job as it was. It refuses what may still run.
fn choose_elements(found: &Found, params: &ResubmitParams) -> Result<Option<Indices>> {
    let (name, tracked) = (found.name(), found.job.tracked());
    let is_named = |unit: &&Unit| match (&params.changes.array, unit.index) {
        (Some(array), Some(index)) => array.indices.as_slice().binary_search(&index).is_ok(),
        _ => true,
    };
    let units: Vec<_> = tracked.units_of(found.index).iter().filter(is_named).collect();
    let refuse = |why: &str, hint: String| Err(ErrorKind::InvalidState.error(format!("job {name} {why}")).hint(hint));
    if !params.force && units.iter().any(|unit| !unit.progress.state().is_final()) {
        return refuse("has not ended", "wait for it or cancel it first; --force submits it beside the first".into());
    }
    let may_run = |unit: &&Unit| unit.progress.state() == State::Lost && unit.progress.reported_exit().is_none();
    if !params.force && units.iter().any(may_run) {
        let hint = "make sure that the scheduler no longer has it, then add --force".into();
        return refuse("is lost, in whole or part: nobody saw it end, so it may still run", hint);
    }
    if !params.failed_only {
        return Ok(Indices::new(found.index));
    }
    let went_wrong = |unit: &&Unit| unit.progress.state().is_final() && unit.progress.state() != State::Completed;
    let failed: Vec<_> = units.into_iter().filter(went_wrong).collect();
    if failed.is_empty() {
        return refuse("has nothing that failed", "leave out --failed to run all of it again".into());
    }
    Ok(Indices::new(failed.iter().filter_map(|unit| unit.index)))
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

/// Some schedulers take one evenly spaced range only.
fn with_way_round(error: Error, name: &str, chosen: Option<Indices>) -> Error {
    let Some(indices) = chosen.filter(|indices| indices.runs().len() > 1 && error.field.as_deref() == Some("array"))
    else {
        return error;
    };
    let ranges = indices.to_string().replace(',', " ");
    error.hint(format!("repeat them range by range: for r in {ranges}; do proxyctl resubmit {name} --array $r; done"))
}
