//! Outcomes from the server's log, for a PBS without job history. `tracejob` finds the log only on the server's own
//! host, which on a small cluster is often the login node.

use super::outcome::by_exit_status;
use crate::{
    query::{Command, Query},
    reason,
    scheduler::{
        HistoryQuery, ListedJob, Status,
        pbs_family::{
            id::{NativeId, Part, is_number},
            job_row::ended,
            record::Record,
        },
    },
};
use jiff::Timestamp;
use rmproxy_protocol::State;

/// tracejob reads each day's log once for each id. These keep it short.
const MOST_JOBS: usize = 100;
const MOST_DAYS: i64 = 14;

/// It finds nothing where tracejob is missing or has no log.
pub(super) fn search(wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
    // Only jobs that are known to be the user's, and no arrays: each element would need a search of its own.
    let known = wanted.into_iter().filter(|job| !job.is_array);
    let known = known.filter_map(|job| Some((job.id.filter(|id| is_number(id))?, job.since?)));
    let (ids, times): (Vec<_>, Vec<_>) = known.take(MOST_JOBS).unzip();
    let Some(since) = times.into_iter().min() else { return Query::ready(Vec::new()) };
    let days = (Timestamp::now().duration_since(since).as_hours() / 24 + 2).clamp(2, MOST_DAYS);
    // Only the server's log, with no line dropped or wrapped. It names its files by local time, so TZ stays.
    let options = ["-a", "-l", "-m", "-c", "1000000", "-w", "0", "-n", &days.to_string()].map(String::from);
    Query::read(Command::new("tracejob", options.into_iter().chain(ids)), |output| {
        Ok(output.stdout_text().split("\nJob: ").skip(1).filter_map(row).collect())
    })
}

/// Reads one job's id and events. `None` unless the last of them have ended it.
fn row(trace: &str) -> Option<ListedJob> {
    let mut lines = trace.lines();
    let id = NativeId::parse(lines.next()?.trim()).filter(|id| id.part == Part::Job)?;
    let (mut status, mut was_deleted, mut has_left) = (None::<Status>, false, false);
    for event in lines.filter_map(|line| Some(line.split_once(" S ")?.1.trim())) {
        let code = event.strip_prefix("Exit_status=").and_then(|rest| rest.split(' ').next()?.parse().ok());
        if let Some(code) = code {
            status = status.filter(|_| was_deleted).or(Some(by_exit_status(&Record::default(), code)));
        } else if event.starts_with("Job to be deleted at request of") && status.is_none() {
            (status, was_deleted) = (Some(ended(State::Cancelled, "it was deleted")), true);
        } else if event.starts_with("Job deleted as result of dependency") {
            status = Some(ended(State::Cancelled, reason::PBS_PARENT_FAILED));
        } else if event.starts_with("Job Run at") && !was_deleted {
            status = None;
        } else if event.starts_with("enqueuing into") {
            // It was routed to another queue, the server was restarted, or this is a newer job with the same id.
            (status, was_deleted, has_left) = (None, false, false);
        }
        has_left |= event.starts_with("dequeuing from");
    }
    Some(ListedJob { id: id.number.into(), status: status.filter(|_| has_left)?, ..ListedJob::default() })
}
