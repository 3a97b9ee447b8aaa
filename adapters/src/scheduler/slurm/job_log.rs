//! Why a job ended, from the lines that slurmstepd adds to its error file.

use super::job_row::status_for;
use crate::{reason, scheduler::Status};

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Ended(&'static str),
    /// Slurm found the job over its memory limit, and goes on to cancel it.
    OverMemoryLimit,
    /// The script may carry on after one of its steps is killed.
    StepOutOfMemory,
    Requeued,
}

/// The job that a line is about, and what happened to it.
fn event(line: &str) -> Option<(&str, Event)> {
    // The program's last line may lack its newline, and newer releases print a time, not their name.
    let message = line.rsplit_once("error: ")?.1.trim_end();
    if let Some(rest) = message.strip_prefix("*** JOB ") {
        let (job, rest) = rest.split_once(' ')?;
        let rest = rest.split_once("CANCELLED AT ")?.1.strip_suffix(" ***")?.to_ascii_uppercase();
        let event = match rest.split_once(" DUE TO ").map_or("SIGNAL", |(_, cause)| cause) {
            "TIME LIMIT" => Event::Ended("TIMEOUT"),
            "PREEMPTION" => Event::Ended("PREEMPTED"),
            "JOB REQUEUE" => Event::Requeued,
            cause if cause.starts_with("NODE FAILURE") => Event::Ended("NODE_FAIL"),
            cause if cause.starts_with("SIGNAL") => Event::Ended("CANCELLED"),
            _ => return None,
        };
        return Some((job, event));
    }
    let over_limit = message.contains(" exceeded memory limit") || message.contains(" exceeded virtual memory limit");
    if !over_limit && !message.contains("oom-kill event") && !message.contains("oom_kill event") {
        return None;
    }
    let subject =
        ["StepId=", "JobId=", " in step ", "Step ", "Job "].iter().find_map(|word| message.split_once(word))?.1;
    let mut parts = subject.split(' ').next()?.split('.');
    let job = parts.next()?;
    Some(match parts.next() {
        None | Some("batch" | "4294967294") if over_limit => (job, Event::OverMemoryLimit),
        None | Some("batch") => (job, Event::Ended("OUT_OF_MEMORY")),
        Some(_) => (job, Event::StepOutOfMemory),
    })
}

pub(super) fn verdict(id: &str, index: Option<u32>, tail: &str) -> Option<Status> {
    let id: u64 = id.parse().ok()?;
    // An element goes by an id of its own, which we don't know but which is not below its array's.
    let may_be_ours = |job: &str| match (job.parse::<u64>(), index) {
        (Ok(job), None) => job == id,
        (Ok(job), Some(_)) => job >= id,
        (Err(_), index) => index.is_some_and(|index| job == format!("{id}_{index}")),
    };
    let (mut subject, mut last) = (None, None);
    for line in tail.lines() {
        match event(line).filter(|(job, _)| may_be_ours(job)) {
            // Elements share this file, and nothing says which line is whose.
            Some((job, _)) if *subject.get_or_insert(job) != job => return None,
            Some((_, Event::Ended("CANCELLED"))) if last == Some(Event::OverMemoryLimit) => {}
            Some((_, event)) => last = Some(event),
            None if line.contains("srun: ") || line.contains("error: ") || line.trim().is_empty() => {}
            None => last = last.filter(|event| *event != Event::StepOutOfMemory),
        }
    }
    match last? {
        Event::Ended(word @ "CANCELLED") => {
            Some(Status { reason: Some(reason::CANCELLED_WHILE_RUNNING.into()), ..status_for(word) })
        }
        Event::Ended(word) => Some(status_for(word)),
        Event::OverMemoryLimit | Event::StepOutOfMemory => Some(status_for("OUT_OF_MEMORY")),
        Event::Requeued => None,
    }
}
