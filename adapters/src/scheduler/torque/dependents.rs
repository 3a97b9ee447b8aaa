//! What becomes of the jobs that wait for a deleted one.
//!
//! Torque takes a job that is deleted before it starts to have exited with 0, and runs those that needed its success.
//! So they are deleted first. It would delete those that needed its failure, so they are first unlinked, and run.

use super::listing;
use crate::{
    query::Query,
    scheduler::{
        Control,
        pbs_family::{
            client, control,
            id::{NativeId, Part, native},
            record::Record,
        },
    },
};
use rmproxy_protocol::ErrorKind;
use std::collections::BTreeSet;

/// One that has started ends as killed, which is right.
fn is_waiting(job: &Record) -> bool {
    matches!(job.get("job_state"), Some("Q" | "H" | "W" | "T"))
}

/// The job or the elements that a cancel names. No indices stand for all.
fn named<'a>(jobs: &'a [Record], number: &str, indices: &[u32]) -> impl Iterator<Item = &'a Record> {
    let is_named = move |id: NativeId| {
        id.number == number && (indices.is_empty() || indices.iter().any(|index| id.part == Part::Element(*index)))
    };
    jobs.iter().filter(move |job| NativeId::parse(&job.name).is_some_and(is_named))
}

/// The jobs in `beforeok:13.server:14[].server`, if `job` has not started.
fn needing_success(job: &Record) -> impl Iterator<Item = NativeId<'_>> {
    let lists = job.list("depend").filter_map(|item| item.strip_prefix("beforeok:")).filter(|_| is_waiting(job));
    let server = NativeId::parse(&job.name).and_then(|id| id.server);
    let is_here = move |id: &NativeId| id.server.and_then(|name| name.split('@').next()) == server;
    lists.flat_map(|ids| ids.split(':').filter_map(NativeId::parse)).filter(is_here)
}

/// The cancels of all that need the success of what `request` names, directly or through each other, the oldest first.
fn cancels(jobs: &[Record], request: &Control) -> Vec<Control> {
    let mut found = BTreeSet::new();
    let mut parents = vec![(request.id.as_str(), request.indices.as_slice())];
    while let Some((number, indices)) = parents.pop() {
        for child in named(jobs, number, indices).flat_map(needing_success).filter(|child| child.number != request.id) {
            if found.insert((child.number.len(), child.number, child.part != Part::Job)) {
                parents.push((child.number, &[]));
            }
        }
    }
    let cancel =
        |(_, id, is_array): (_, &str, _)| Control { id: id.into(), is_array, indices: vec![], ..request.clone() };
    found.into_iter().map(cancel).collect()
}

/// Deletes what `request` names, once the jobs that need its failure no longer wait for it.
fn delete(jobs: &[Record], request: Control) -> Query<()> {
    let has_such_jobs =
        |job: &&Record| is_waiting(job) && job.list("depend").any(|item| item.starts_with("beforenotok:"));
    let ids: Vec<_> = named(jobs, &request.id, &request.indices).filter(has_such_jobs).map(|job| &*job.name).collect();
    if ids.is_empty() {
        return control::apply(&request);
    }
    // A condition without a job clears both sides of its links. The job is to go even if the site refuses that.
    Query::run(client("qalter", ["-W", "depend=beforenotok"].into_iter().chain(ids)), move |_| control::apply(&request))
}

/// `others` go first, the last first: a job is younger than those that it waits for, and must be gone before they are.
fn delete_all(jobs: Vec<Record>, mut others: Vec<Control>, request: Control) -> Query<()> {
    let Some(youngest) = others.pop() else { return delete(&jobs, request) };
    delete(&jobs, youngest).then(move |result| match result {
        Err(error) if error.kind == ErrorKind::SchedulerUnavailable => Query::Done(Err(error)),
        // It may have ended, or be another user's.
        _ => delete_all(jobs, others, request),
    })
}

pub(super) fn cancel(request: Control) -> Query<()> {
    listing::jobs(Some(&native(&request.id, request.is_array, None))).and_then(move |own| {
        if own.iter().flat_map(needing_success).next().is_none() {
            return delete(&own, request);
        }
        listing::jobs(None).and_then(move |jobs| {
            let others = cancels(&jobs, &request);
            delete_all(jobs, others, request)
        })
    })
}
