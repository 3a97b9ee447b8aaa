//! What PBS's states, substates and exit statuses mean.

use crate::{
    reason,
    scheduler::{
        ListedJob, Status,
        pbs_family::{
            id::{NativeId, Part},
            job_row::{self, ended, exited},
            record::Record,
        },
    },
};
use rmproxy_protocol::State;
use std::collections::HashMap;

const DELETED: &str = "91";
const FINISHED: &str = "92";

pub(super) fn by_exit_status(job: &Record, code: i32) -> Status {
    let reason = match code {
        0.. => return exited(code),
        -29 => return ended(State::Timeout, "it exceeded its walltime"),
        -24 | -25 => "it used more CPUs than it asked for",
        -26 | -27 => reason::OVER_MEMORY_LIMIT,
        -28 => "it exceeded its CPU time",
        -3..=-1 | -10 => reason::PBS_NOT_STARTED,
        _ => job.get("comment").unwrap_or("PBS ended it"),
    };
    ended(State::Failed, format!("{reason} (Exit_status {code})"))
}

/// `None` if the row says that the job has ended, but not how.
fn verdict(job: &Record, part: Part) -> Option<Status> {
    let has_started = job.get("stime").is_some();
    let (comment, code) = (job.get("comment").unwrap_or_default(), job.number("Exit_status"));
    // PBS makes up the row of an element that it has no record of, with the status of the array.
    if part != Part::Job && has_started && job.get("run_count").or(job.get("exec_host")).is_none() {
        return match comment {
            "Subjob terminated" => Some(ended(State::Cancelled, "it was deleted")),
            "Subjob failed" => Some(ended(State::Failed, comment)),
            _ => None,
        };
    }
    let status = match (job.get("substate"), code.filter(|_| has_started || part == Part::Job)) {
        (Some(DELETED), code) => Status {
            signal: code.and_then(|code| exited(code).signal),
            ..ended(State::Cancelled, comment.find("terminated by").map_or("it was deleted", |at| &comment[at..]))
        },
        (_, Some(code)) => by_exit_status(job, code),
        (_, None) if has_started || job.get("job_state") == Some("M") => return None,
        (_, None) if job.get("depend").is_some() => ended(State::Cancelled, reason::PBS_PARENT_FAILED),
        (_, None) => ended(State::Cancelled, "PBS removed it before it started"),
    };
    Some(Status {
        native_state: job.text("job_state"),
        started_at: job_row::time(job, "stime"),
        ended_at: job_row::time(job, "obittime").or(job_row::time(job, "history_timestamp")),
        node_list: job_row::hosts(job),
        ..status
    })
}

fn status(job: &Record, part: Part, array: Option<&Record>) -> Option<Status> {
    let kept_back = array.filter(|array| matches!(array.get("job_state"), Some("H" | "W")));
    match (job.get("job_state"), kept_back) {
        (Some("F" | "X"), _) => verdict(job, part),
        // It has moved to another server, and ended there.
        (Some("M"), _) if job.get("substate") == Some(FINISHED) => verdict(job, part),
        (Some("Q" | "H"), Some(array)) => Some(job_row::unfinished(array, "stime")),
        // The comment is the array's, and says that it has begun.
        (Some("Q"), _) if array.is_some_and(|array| array.get("job_state") == Some("B")) => {
            Some(Status { reason: None, ..job_row::unfinished(job, "stime") })
        }
        _ => Some(job_row::unfinished(job, "stime")),
    }
}

/// An array's own exit status is unreliable, so only its elements give outcomes.
pub(super) fn rows(jobs: &[Record]) -> Vec<ListedJob> {
    let mut jobs: Vec<_> = jobs.iter().filter_map(|job| Some((NativeId::parse(&job.name)?, job))).collect();
    jobs.sort_by_key(|(id, _)| (id.number.len(), id.number, id.part));
    let arrays: HashMap<_, _> =
        jobs.iter().filter(|(id, _)| id.part == Part::Array).map(|(id, job)| (id.number, *job)).collect();
    let row = |(place, (id, job)): (usize, &(NativeId, &Record))| {
        let array = arrays.get(id.number).copied();
        if id.part != Part::Array {
            // Only the array shows qsub's arguments and the time of the submit.
            return Some(job_row::listed_job(*id, array.unwrap_or(job), status(job, id.part, array)?));
        }
        let has_elements = jobs.get(place + 1).is_some_and(|(next, _)| next.number == id.number);
        let indices = job.number("array_indices_submitted").filter(|_| !has_elements)?;
        let status = status(job, id.part, None)?;
        Some(ListedJob { indices: Some(indices), ..job_row::listed_job(*id, job, status) })
    };
    job_row::merge_elements(&jobs.iter().enumerate().filter_map(row).collect::<Vec<_>>())
}
