//! Why a job waits and what it used, from its attributes.

use super::{
    job_row::time,
    record::{Record, mebibytes},
};
use crate::scheduler::insight::{Awaited, Insight, may_be_record_of};
use rmproxy_protocol::{
    Job, Memory,
    explain::{
        Cause::{self, *},
        MemoryMeasure, Usage,
    },
};

/// Phrases in a job's comment. The first that matches counts.
pub(crate) const REASONS: &[(&str, Cause, &str)] = &[
    ("Can Never Run", NeverStarts, "no set of nodes has what it asks for"),
    ("Dependency", Dependency, "it depends on another job"),
    ("too many failed attempts", Held, "it failed to start too often"),
    ("array's limit", Limit, "as many elements run as the array allows at once"),
    ("limit", Limit, "a limit on you, your group or its queue is reached"),
    ("Queue not started", Unavailable, "its queue is stopped"),
    ("dedicated time", Unavailable, "it would run into a time that is set aside"),
    ("top job", Priority, "it would delay a job with a higher priority, or a reservation"),
    ("starving", Priority, "nodes are being freed for a job that has waited longer"),
    ("confirmed reservation", Priority, "it would delay a reservation"),
    ("strict sorted order", Priority, "other jobs are ahead of it"),
    ("Insufficient amount", Resources, "too little of what it needs is free"),
    ("No available resources", Resources, "too little of what it needs is free"),
    ("too few free", Resources, "too little of what it needs is free"),
    ("Not enough", Resources, "too little of what it needs is free"),
];

pub(crate) fn read(job: &Job, records: &[Record]) -> Insight {
    let Some(record) = records.first().filter(|record| may_be_record_of(job, time(record, "ctime"))) else {
        return Insight::default();
    };
    // As in `afterok:12.server@server:13[].server@server,beforeok:15.server`.
    let conditions = record.list("depend").filter_map(|item| item.split_once(':'));
    let parents = conditions.filter(|(kind, _)| kind.starts_with("after")).flat_map(|(kind, ids)| {
        let ids = ids.split(':').filter_map(|id| Some(id.split_once('.')?.0.trim_end_matches("[]")));
        ids.map(move |id| Awaited::after(kind, id))
    });
    let size = |attribute| record.get(attribute).and_then(mebibytes).map(Memory::from_mebibytes);
    // Both sizes are sums over all nodes, and a spec's `memory` is for one.
    let is_on_one_node = record.number("Resource_List.nodect") == Some(1u32);
    Insight {
        estimated_start: time(record, "estimated.start_time"),
        parents: parents.collect(),
        usage: Usage {
            cpu_seconds: record.seconds("resources_used.cput").map(|seconds| seconds as f64),
            cpus: record.number("resources_used.ncpus"),
            peak_memory: size("resources_used.mem"),
            memory_measure: Some(MemoryMeasure::Resident),
            requested_memory: size("Resource_List.mem").filter(|_| is_on_one_node),
            ..Usage::default()
        },
        ..Insight::default()
    }
}
