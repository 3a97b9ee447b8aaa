//! Which elements of an array a resubmit runs.

use super::preview;
use crate::{
    daemon::{Daemon, Found},
    state::Unit,
    sys::process::Caller,
};
use rmproxy_adapters::{directive::throttle_in, job::table::Table};
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Indices, Job, Result, Spec, State, explain::ResubmitParams, messages::PreviewParams,
};

/// `None` for the job as it was. It refuses what may still run.
pub(super) fn choose_elements(found: &Found, params: &ResubmitParams) -> Result<Option<Indices>> {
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

/// How many elements may run at once, by the spec or else by its script.
pub(super) async fn throttle(daemon: &Daemon, caller: &Caller, old: &Job, spec: &Spec) -> Option<u32> {
    if spec.array.is_some() || spec.command.is_some() {
        return spec.array.as_ref()?.throttle;
    }
    let params =
        PreviewParams { no_lint: Some(true), cluster: Some(old.cluster.clone()), spec: spec.clone(), within: None };
    throttle_in(&preview(daemon, caller.clone(), params).await.ok()?.script)
}

/// Elements are chosen by their number, which is wrong for a table whose rows have moved.
pub(super) fn moved_rows(old: &str, new: &str, chosen: &Indices) -> Option<Diagnostic> {
    let (old, new) = (Table::parse(old, "").ok()?, Table::parse(new, "").ok()?);
    let mut others = (1..=old.rows.len() as u32).filter(|row| chosen.as_slice().binary_search(row).is_err());
    let row = others.find(|row| old.columns == new.columns && old.row(*row) != new.row(*row))?;
    let message = format!("rows are chosen by their number, and row {row}, which is not run again, has changed too");
    let hint = Some("if rows have moved, cancel this job and name the right ones with --array".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("rows_moved", message) })
}

/// Some schedulers take one evenly spaced range only.
pub(super) fn with_way_round(error: Error, name: &str, chosen: Option<Indices>) -> Error {
    let Some(indices) = chosen.filter(|indices| indices.runs().len() > 1 && error.field.as_deref() == Some("array"))
    else {
        return error;
    };
    let ranges = indices.to_string().replace(',', " ");
    error.hint(format!("repeat them range by range: for r in {ranges}; do proxyctl resubmit {name} --array $r; done"))
}
