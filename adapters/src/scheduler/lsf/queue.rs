//! The poll: one bjobs, which also lists the jobs that ended within CLEAN_PERIOD.

use super::{
    clock,
    installation::command,
    records::{self, Record},
    verdict,
};
use crate::{
    query::Query,
    report::Token,
    scheduler::{ListedJob, Mark, Status},
};
use jiff::Timestamp;
use rmproxy_protocol::{Indices, State};

const FIELDS: &str = "jobid jobindex stat exit_code exit_reason pend_reason queue exec_host submit_time start_time \
    finish_time runtimelimit sub_cwd job_name job_description";

pub(super) fn poll() -> Query<Vec<ListedJob>> {
    Query::read(command("bjobs", ["-a", "-o", FIELDS, "-json"]), |output| {
        let now = Timestamp::now();
        Ok(records::read(&output)?.iter().filter_map(|record| listed_job(record, now)).collect())
    })
}

/// Splits `12` or `12[3]`.
pub(super) fn split_id(text: &str) -> Option<(String, Option<u32>)> {
    let (id, index) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((id, index)) => (id, Some(index.parse().ok()?)),
        None => (text, None),
    };
    Some((id.parse::<u64>().ok()?.to_string(), index))
}

/// An element's name ends in its index.
pub(super) fn array_name(name: &str, index: Option<u32>) -> String {
    index.and_then(|index| name.strip_suffix(&format!("[{index}]"))).unwrap_or(name).into()
}

pub(super) fn mark(description: &str) -> Mark {
    Token::find(description).map_or(Mark::Unmarked, Mark::Token)
}

/// From `4*a:4*b` or `a:a:b:b`.
fn hosts(slots: &str) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    slots.split(':').filter_map(|entry| entry.rsplit('*').next()).filter(|host| seen.insert(*host)).collect()
}

/// `None` for a record that holds only an ERROR.
fn listed_job(record: &Record, now: Timestamp) -> Option<ListedJob> {
    let (id, index) = split_id(record.get("JOBID")?)?;
    let index = index.or(record.number("JOBINDEX")).filter(|index| *index > 0);
    let word = record.get("STAT")?;
    let reason = match word {
        "EXIT" => record.get("EXIT_REASON"),
        "PEND" => record.get("PEND_REASON"),
        _ => None,
    };
    let status = verdict::status(word, record.number("EXIT_CODE"), reason);
    let time = |field| clock::past_time(record.get(field)?, now);
    let waits = matches!(status.state, Some(State::Queued | State::Held));
    let hosts = record.get("EXEC_HOST").filter(|_| !waits).map(hosts);
    let description = record.get("JOB_DESCRIPTION").unwrap_or_default();
    Some(ListedJob {
        id,
        indices: Indices::new(index),
        mark: if record.has("JOB_DESCRIPTION") { mark(description) } else { Mark::Hidden },
        name: array_name(record.get("JOB_NAME").unwrap_or_default(), index),
        submitted_at: time("SUBMIT_TIME"),
        queue: record.get("QUEUE").map(String::from),
        nodes: hosts.as_ref().and_then(|hosts| hosts.len().try_into().ok()),
        time_limit_seconds: record.get("RUNTIMELIMIT").and_then(clock::limit_seconds),
        // One below the home folder is shown as `$HOME/...`.
        cwd: record.get("SUB_CWD").filter(|cwd| cwd.starts_with('/')).map(String::from),
        status: Status {
            // Until they happen, both are forecasts.
            started_at: time("START_TIME").filter(|_| !waits),
            ended_at: time("FINISH_TIME").filter(|_| status.state.is_some_and(State::is_final)),
            node_list: hosts.map(|hosts| hosts.join(",")),
            ..status
        },
    })
}
