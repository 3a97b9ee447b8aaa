//! Why a job waits and what it used, from bjobs.

use super::{
    clock,
    installation::command,
    records::{self, Record},
};
use crate::{
    query::Query,
    scheduler::insight::{Awaited, Insight, may_be_record_of},
};
use jiff::{SignedDuration, Timestamp};
use rmproxy_protocol::{
    Job,
    explain::{
        Cause::{self, *},
        MemoryMeasure, Usage,
    },
};

const FIELDS: &str = "jobid submit_time estimated_start_time dependency cpu_used max_mem slots";
const HALF_A_YEAR: SignedDuration = SignedDuration::from_hours(24 * 183);
const OVER_A_LIMIT: &str = "a limit on you, your group or its queue is reached";

/// Phrases in a pending reason. The first that matches counts.
pub(super) const REASONS: &[(&str, Cause, &str)] = &[
    ("never satisfied", DependencyFailed, "a job that it waits for did not end as required"),
    ("dependency condition", Dependency, "it depends on another job"),
    ("specified start time", BeginTime, "its earliest start has not come yet"),
    ("New job is waiting", Queued, "LSF has not looked at it yet"),
    ("job array has reached", Limit, "as many elements run as the array allows at once"),
    ("no longer satisfies queue", NeverStarts, "its queue does not allow that number of slots"),
    ("per-user job slot", Limit, OVER_A_LIMIT),
    ("per-CPU job slot", Limit, OVER_A_LIMIT),
    ("per-host job slot", Limit, OVER_A_LIMIT),
    ("has not enough job slots", Limit, OVER_A_LIMIT),
    ("Job slot limit reached", Resources, "the hosts' slots are in use"),
    ("limit", Limit, OVER_A_LIMIT),
    ("inactivated", Unavailable, "its queue is inactive"),
    ("Closed by", Unavailable, "hosts are closed"),
    ("no suitable hosts", Resources, "no host suits it at present"),
    ("Not enough", Resources, "too little of what it needs is free"),
    ("not satisfied", Resources, "no host meets its requirements at present"),
];

pub(super) fn inspect(job: &Job) -> Query<Insight> {
    let job = job.clone();
    Query::read(command("bjobs", ["-a", "-o", FIELDS, "-json", job.id.as_deref().unwrap_or_default()]), move |output| {
        let now = Timestamp::now();
        let submitted = |record: &Record| clock::past_time(record.get("SUBMIT_TIME")?, now);
        let record = records::read(&output)?.into_iter().find(|record| may_be_record_of(&job, submitted(record)));
        Ok(record.map(|record| read(&record, now)).unwrap_or_default())
    })
}

/// `12.5 second(s)`, or `00:00:12` where the site has chosen that form.
fn seconds(text: &str) -> Option<f64> {
    text.split(' ').next()?.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
}

fn read(record: &Record, now: Timestamp) -> Insight {
    // As in `done(12) && ended(13[2])`.
    let parents = record.get("DEPENDENCY").unwrap_or_default().split(')').filter_map(|term| {
        let (kind, name) = term.rsplit_once('(')?;
        let kind = kind.rsplit(|c: char| !c.is_ascii_alphabetic()).next()?;
        (!kind.starts_with("num")).then(|| Awaited::after(kind, name.trim_matches(['"', '\'', ' '])))
    });
    let forecast = |text: &str| clock::past_time(text.trim_end_matches([' ', 'E']), now.checked_add(HALF_A_YEAR).ok()?);
    Insight {
        estimated_start: record.get("ESTIMATED_START_TIME").and_then(forecast),
        parents: parents.collect(),
        usage: Usage {
            cpu_seconds: record.get("CPU_USED").and_then(seconds),
            cpus: record.number("SLOTS"),
            peak_memory: record.get("MAX_MEM").and_then(|size| size.trim().trim_end_matches("ytes").parse().ok()),
            memory_measure: Some(MemoryMeasure::Resident),
            ..Usage::default()
        },
        ..Insight::default()
    }
}
