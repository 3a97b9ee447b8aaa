//! Why a job waits, from qstat and qalter, and what it used, from qacct. Grid Engine forecasts no start.

use super::{
    client::{client, everything_said, is_number, is_unreachable, time, unavailable, value_of},
    installation::GridEngine,
};
use crate::{
    query::Query,
    scheduler::insight::{Awaited, Insight, may_be_record_of, plain_id},
};
use rmproxy_protocol::{
    Job, Memory, State,
    explain::{
        Cause::{self, *},
        MemoryMeasure, Usage,
    },
};

const NO_QUEUE: &str = "no suitable queues";
const MOST_REMARKS: usize = 5;

/// The first that matches counts.
pub(super) const REASONS: &[(&str, Cause, &str)] = &[
    ("it waits for job", Dependency, "it depends on another job"),
    (NO_QUEUE, NeverStarts, "no queue could run it, even on an empty cluster"),
    ("execution time not reached", BeginTime, "its earliest start has not come yet"),
    ("task concurrency", Limit, "as many elements run as the array allows at once"),
    ("exceeds limit", Limit, "a resource quota is reached"),
    ("user limit", Limit, "you have as many running jobs as are allowed"),
    ("because it is full", Resources, "the slots that it needs are in use"),
    ("only offers", Resources, "too little of what it needs is free"),
    ("offers only", Resources, "too little of what it needs is free"),
    ("overloaded", Resources, "the queues are overloaded or full"),
    ("is disabled", Unavailable, "queues are disabled"),
    ("not available", Unavailable, "queues are out of service"),
];

pub(super) fn inspect(engine: &GridEngine, job: &Job) -> Query<Insight> {
    match job.state {
        State::Queued => obstacles(plain_id(job).into()),
        _ if job.is_final && engine.has_accounting => usage(job.clone()),
        _ => Query::ready(Insight::default()),
    }
}

fn obstacles(id: String) -> Query<Insight> {
    Query::run(client("qstat", ["-j", &id]), move |output| {
        if is_unreachable(&output.stderr_text()) {
            return Query::Done(Err(unavailable(&output)));
        }
        let text = output.stdout_text();
        let ids = value_of(&text, "jid_predecessor_list:").unwrap_or_default().split(',').map(str::trim);
        let parents: Vec<_> = ids.filter(|id| is_number(id)).map(|id| Awaited::after("", id)).collect();
        if !parents.is_empty() {
            return Query::ready(Insight { parents, ..Insight::default() });
        }
        let info = text.rsplit_once("\nscheduling info:").map_or("", |(_, info)| info);
        let remarks = lines(info);
        let reason = Some(remarks.join("; ")).filter(|reason| !reason.is_empty());
        // `-w v` changes nothing: it tries the request against an empty cluster.
        Query::read(client("qalter", ["-w", "v", &id]), move |output| {
            let said = everything_said(&output);
            let (reason, mut remarks) =
                if said.contains(NO_QUEUE) { (Some(NO_QUEUE.into()), lines(&said)) } else { (reason, remarks) };
            remarks.truncate(MOST_REMARKS);
            Ok(Insight { reason, remarks, ..Insight::default() })
        })
    })
}

fn lines(text: &str) -> Vec<String> {
    let says_something = |line: &&str| !line.is_empty() && !line.contains("job information is turned off");
    text.lines().map(str::trim).filter(says_something).take(1_000).map(String::from).collect()
}

fn usage(job: Job) -> Query<Insight> {
    let mut command = client("qacct", ["-j", plain_id(&job)]);
    command.args.extend(job.index.into_iter().flat_map(|index| ["-t".into(), index.to_string()]));
    Query::read(command, move |output| {
        let text = output.stdout_text();
        let is_ours = |record: &&str| {
            value_of(record, "qsub_time").is_some_and(|submitted| may_be_record_of(&job, time(submitted)))
        };
        // The tasks of a parallel job have records of their own, and so do earlier attempts.
        let records: Vec<_> = text.split("\n=====").filter(is_ours).collect();
        let [record] = records[..] else { return Ok(Insight::default()) };
        let get = |key| value_of(record, key);
        let cpus = get("slots").and_then(|slots| slots.parse().ok());
        let limit = get("category").and_then(|all| all.split([' ', ',']).find_map(|word| word.strip_prefix("h_vmem=")));
        let usage = Usage {
            cpu_seconds: get("cpu").and_then(|cpu| cpu.trim_end_matches('s').parse().ok()),
            cpus,
            // The unit of ru_maxrss differs between releases.
            peak_memory: get("maxvmem").and_then(|size| size.parse::<Memory>().ok()),
            memory_measure: Some(MemoryMeasure::Virtual),
            requested_memory: limit.and_then(|size| size.parse().ok()).filter(|_| cpus == Some(1)),
            ..Usage::default()
        };
        Ok(Insight { usage, ..Insight::default() })
    })
}
