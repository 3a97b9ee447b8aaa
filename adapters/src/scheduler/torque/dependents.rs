//! What becomes of the jobs that wait for a deleted one.
//!
//! Torque takes a job that is deleted before it starts to have exited with 0, and runs those that needed its success.
//! So they are deleted first. Those that needed its failure cannot be saved: qalter only adds conditions.

use super::listing;
use crate::{
    query::Query,
    scheduler::{
        Control,
        pbs_family::{
            control,
            id::{NativeId, Part, native},
            record::Record,
        },
    },
};
use rmproxy_protocol::ErrorKind;
use std::collections::BTreeSet;

/// The jobs in `beforeok:13.server:14[].server`, if `job` has not started. One that has ends as killed, which is right.
fn needing_success(job: &Record) -> impl Iterator<Item = NativeId<'_>> {
    let is_waiting = matches!(job.get("job_state"), Some("Q" | "H" | "W" | "T"));
    let lists = job.list("depend").filter_map(|item| item.strip_prefix("beforeok:")).filter(move |_| is_waiting);
    let server = NativeId::parse(&job.name).and_then(|id| id.server);
    let is_here = move |id: &NativeId| id.server.and_then(|name| name.split('@').next()) == server;
    lists.flat_map(|ids| ids.split(':').filter_map(NativeId::parse)).filter(is_here)
}

/// The cancels of all that need the success of what `request` names, directly or through each other, the oldest first.
fn cancels(jobs: &[Record], request: &Control) -> Vec<Control> {
    let mut found = BTreeSet::new();
    let mut parents = vec![(request.id.as_str(), request.indices.as_slice())];
    while let Some((number, indices)) = parents.pop() {
        let is_named = |id: NativeId| {
            id.number == number && (indices.is_empty() || indices.iter().any(|index| id.part == Part::Element(*index)))
        };
        let named = jobs.iter().filter(|job| NativeId::parse(&job.name).is_some_and(is_named));
        for child in named.flat_map(needing_success).filter(|child| child.number != request.id) {
            if found.insert((child.number.len(), child.number, child.part != Part::Job)) {
                parents.push((child.number, &[]));
            }
        }
    }
    let cancel =
        |(_, id, is_array): (_, &str, _)| Control { id: id.into(), is_array, indices: vec![], ..request.clone() };
    found.into_iter().map(cancel).collect()
}

/// The last first: a job is younger than those that it waits for, and must be gone before they are.
fn delete_all(mut cancels: Vec<Control>) -> Query<()> {
    let Some(youngest) = cancels.pop() else { return Query::ready(()) };
    control::apply(&youngest).then(move |result| match result {
        Err(error) if error.kind == ErrorKind::SchedulerUnavailable => Query::Done(Err(error)),
        // It may have ended, or be another user's.
        _ => delete_all(cancels),
    })
}

pub(super) fn cancel(request: Control) -> Query<()> {
    listing::jobs(Some(&native(&request.id, request.is_array, None))).and_then(move |own| {
        if own.iter().flat_map(needing_success).next().is_none() {
            return control::apply(&request);
        }
        listing::jobs(None)
            .and_then(move |jobs| delete_all(cancels(&jobs, &request)).and_then(move |()| control::apply(&request)))
    })
}
