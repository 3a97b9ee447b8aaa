//! The jobs in `qstat -x`, and what Torque's exit statuses mean.

use super::xml;
use crate::{
    query::{Ending, Query},
    reason,
    scheduler::{
        ListedJob, Status,
        pbs_family::{
            client,
            id::{NativeId, Part, is_number},
            job_row::{self, ended, exited},
            record::Record,
        },
    },
};
use rmproxy_protocol::{ErrorKind, State};

/// 256 and TERM, which is what qdel sends.
const TERMINATED: i32 = 271;

/// What qstat says of a job and of an array that the server does not have.
const UNKNOWN: [&str; 2] = ["Unknown Job Id", "Unknown Array ID"];

/// One job, or everybody's: with `-u`, qstat prints a table.
pub(super) fn jobs(id: Option<&str>) -> Query<Vec<Record>> {
    let is_one = id.is_some();
    Query::read(client("qstat", ["-t", "-x"].into_iter().chain(id)), move |output| {
        let is_unknown = is_one && output.stderr_text().contains("Unknown Job Id");
        if is_unknown { Ok(Vec::new()) } else { xml::read(&output, "Job", "Job_Id") }
    })
}

/// Those of `ids` that the server still has. It must say of the others that it does not know them.
pub(super) fn jobs_among(ids: Vec<String>) -> Query<Vec<Record>> {
    if ids.is_empty() {
        return Query::ready(Vec::new());
    }
    // An array may be known and have no elements.
    let needs_answer = ids.iter().any(|id| is_number(id));
    Query::read(client("qstat", ["-t", "-x"].map(String::from).into_iter().chain(ids)), move |output| {
        let stderr = output.stderr_text();
        let some_are_gone = UNKNOWN.iter().any(|words| stderr.contains(words)) && !stderr.contains("cannot connect");
        if some_are_gone && matches!(output.ending, Ending::Exited(_)) {
            return Ok(xml::records(&output.stdout_text(), "Job", "Job_Id"));
        }
        let jobs = xml::read(&output, "Job", "Job_Id")?;
        if jobs.is_empty() && needs_answer {
            return Err(ErrorKind::SchedulerUnavailable.error("qstat neither lists a job nor says that it is unknown"));
        }
        Ok(jobs)
    })
}

/// `None` if the job ran, and the row does not say how it ended.
fn verdict(job: &Record) -> Option<Status> {
    let (used, limit) = (job.seconds("resources_used.walltime"), job.seconds("Resource_List.walltime"));
    let failed = |reason: &str, code| ended(State::Failed, format!("{reason} (exit_status {code})"));
    let timeout = || ended(State::Timeout, "it exceeded its walltime");
    let status = match job.number("exit_status") {
        Some(-11) => timeout(),
        // Moab and Maui enforce the limit by deleting the job.
        Some(257..) if limit.is_some() && used >= limit => timeout(),
        Some(TERMINATED) => Status { signal: Some(15), ..ended(State::Cancelled, "it was deleted") },
        Some(code @ 0..) => exited(code),
        Some(code @ -9) => failed(reason::TORQUE_OUTPUT_UNWRITABLE, code),
        Some(code @ -10) => failed(reason::OVER_MEMORY_LIMIT, code),
        Some(code @ -12) => failed("it exceeded its CPU time", code),
        Some(code) => failed(reason::TORQUE_NOT_STARTED, code),
        None if job.get("start_time").is_some() => return None,
        None if job.get("depend").is_some() => ended(State::Cancelled, "it was deleted, or a dependency failed"),
        None => ended(State::Cancelled, "it was deleted"),
    };
    Some(Status {
        native_state: job.text("job_state"),
        started_at: job_row::time(job, "start_time"),
        ended_at: job_row::time(job, "comp_time"),
        node_list: job_row::hosts(job),
        ..status
    })
}

fn row(job: &Record) -> Option<ListedJob> {
    let id = NativeId::parse(&job.name)?;
    let status = if job.get("job_state") == Some("C") { verdict(job)? } else { job_row::unfinished(job, "start_time") };
    let mut row = job_row::listed_job(id, job, status);
    if let Part::Element(index) = id.part {
        row.name = row.name.strip_suffix(&format!("-{index}")).unwrap_or(&row.name).into();
    }
    // An array stands for its elements only until the server has made them.
    (id.part != Part::Array || !row.status.state.is_some_and(State::is_final)).then_some(row)
}

pub(super) fn rows<'a>(jobs: impl Iterator<Item = &'a Record>) -> Vec<ListedJob> {
    job_row::merge_elements(&jobs.filter_map(row).collect::<Vec<_>>())
}
