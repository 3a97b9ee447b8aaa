//! The attributes of a job that both schedulers name alike.

use super::{
    deferral,
    id::{NativeId, Part},
    record::Record,
    request::TOKEN_VARIABLE,
};
use crate::{
    reason,
    report::Token,
    scheduler::{ListedJob, Mark, Status},
};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use rmproxy_protocol::{Indices, State};
use std::collections::HashSet;

/// JSON has an attribute for each variable, and the other formats have one list.
pub(super) fn variable<'a>(job: &'a Record, name: &str) -> Option<&'a str> {
    let listed = || job.list("Variable_List").find_map(|item| item.strip_prefix(name)?.strip_prefix('='));
    job.get(&format!("Variable_List.{name}")).or_else(listed)
}

/// qsub's arguments come first, because a job that runs `qsub -V` hands its variables down.
pub(crate) fn mark(job: &Record) -> Mark {
    let arguments = job.get("Submit_arguments").or(job.get("submit_args"));
    let text = match arguments {
        Some(arguments) => arguments.rsplit_once(&format!("-v {TOKEN_VARIABLE}=")).map(|(_, rest)| rest),
        None => variable(job, TOKEN_VARIABLE),
    };
    match text.and_then(|text| Token::find(text.split([',', ' ']).next()?)) {
        Some(token) => Mark::Token(token),
        None if arguments.or(variable(job, "PBS_O_HOST")).is_some() => Mark::Unmarked,
        None => Mark::Hidden,
    }
}

/// Seconds since 1970, or a date in the zone that `client` sets.
pub(crate) fn time(job: &Record, attribute: &str) -> Option<Timestamp> {
    let text = job.get(attribute)?;
    match text.parse() {
        Ok(seconds) => Timestamp::from_second(seconds).ok(),
        Err(_) => TimeZone::UTC.to_timestamp(DateTime::strptime("%b %e %T %Y", text.get(4..)?).ok()?).ok(),
    }
}

/// The hosts in `a/0*2+a/1+b/0`.
pub(crate) fn hosts(job: &Record) -> Option<String> {
    let mut seen = HashSet::new();
    let hosts = job.get("exec_host")?.split('+').filter_map(|slot| slot.split('/').next());
    Some(hosts.filter(|host| seen.insert(*host)).collect::<Vec<_>>().join(","))
}

/// The status of a job that has not ended. `start` is the attribute with the time of its start.
pub(crate) fn unfinished(job: &Record, start: &str) -> Status {
    let letter = job.get("job_state").unwrap_or_default();
    let holds = job.attributes.get("Hold_Types").map_or("u", |holds| holds.trim());
    let has_parent = job.get("depend").is_some_and(|list| list.contains("after"));
    let (state, reason) = match letter {
        // The scheduler itself holds a job that waits for another.
        "H" if matches!(holds, "s" | "sl")
            && has_parent
            && job.get("substate").is_none_or(|substate| substate == "22") =>
        {
            (Some(State::Queued), Some("Dependency".into()))
        }
        // Torque's hold on an element that waits for its turn is `l`, and before 6.0.4 had no letter.
        "H" if matches!(holds, "" | "l") => (Some(State::Queued), Some("the array's limit on running elements".into())),
        "H" => (Some(State::Held), job.text("comment").filter(|_| holds != "u")),
        "W" if deferral::is_deferred(job) => (Some(State::Queued), Some(reason::DEFERRED.into())),
        "Q" | "W" | "T" => (Some(State::Queued), job.text("comment")),
        "R" => (Some(State::Running), None),
        "S" | "U" => (Some(State::Suspended), None),
        _ => (None, None),
    };
    let runs = matches!(state, Some(State::Running | State::Suspended));
    Status {
        state,
        native_state: job.text("job_state"),
        reason,
        started_at: time(job, start).filter(|_| runs),
        node_list: hosts(job).filter(|_| runs),
        ..Status::default()
    }
}

/// Reads an exit status that is not negative. Both add 256 to the number of a fatal signal.
pub(crate) fn exited(code: i32) -> Status {
    Status {
        state: Some(if code == 0 { State::Completed } else { State::Failed }),
        exit_code: (code < 256).then_some(code),
        signal: (code > 256).then_some((code - 256) % 128),
        // qdel sends TERM, then KILL. PBS marks such a job as deleted, but not always after an outage of its server.
        may_be_cancelled: matches!(code, 137 | 143 | 265 | 271).then_some(true),
        ..Status::default()
    }
}

/// An outcome that the scheduler decided.
pub(crate) fn ended(state: State, reason: impl Into<String>) -> Status {
    Status { state: Some(state), reason: Some(reason.into()), ..Status::default() }
}

pub(crate) fn listed_job(id: NativeId, job: &Record, status: Status) -> ListedJob {
    ListedJob {
        id: id.number.into(),
        indices: if let Part::Element(index) = id.part { Indices::new([index]) } else { None },
        mark: mark(job),
        name: job.text("Job_Name").unwrap_or_default(),
        status,
        submitted_at: time(job, "ctime"),
        queue: job.text("queue"),
        nodes: job.number("Resource_List.nodect"),
        time_limit_seconds: job.seconds("Resource_List.walltime"),
        cwd: job.get("init_work_dir").or(variable(job, "PBS_O_WORKDIR")).map(String::from),
    }
}

/// Makes one row of neighbouring elements that are in the same state.
pub(crate) fn merge_elements(rows: &[ListedJob]) -> Vec<ListedJob> {
    let runs = rows.chunk_by(|a, b| a.id == b.id && a.indices.is_some() && b.indices.is_some() && a.status == b.status);
    let merge = |run: &[ListedJob]| {
        let indices = run.iter().flat_map(|row| &row.indices).flat_map(|indices| indices.as_slice().iter().copied());
        ListedJob { indices: Indices::new(indices), ..run[0].clone() }
    };
    runs.map(merge).collect()
}
