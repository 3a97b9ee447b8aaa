//! Changes to a job.

use super::installation::command;
use crate::{
    query::{Ending, Output, Query},
    scheduler::Control,
};
use rmproxy_protocol::{ErrorKind, Indices, Result, Verb};

const GONE: [&str; 3] = ["already finished", "No matching job found", "is not found"];

pub(super) fn apply(control: Control) -> Query<()> {
    let (program, mut args) = match (control.verb, control.signal) {
        (Verb::Cancel, _) => ("bkill", Vec::new()),
        // What these do depends on whether the job has started.
        (Verb::Hold | Verb::Suspend, _) => ("bstop", Vec::new()),
        (Verb::Release | Verb::Resume, _) => ("bresume", Vec::new()),
        (Verb::Signal, Some(signal)) => ("bkill", vec!["-s".into(), signal.to_string()]),
        (verb, _) => return Query::Done(Err(ErrorKind::Unsupported.error(format!("cannot {verb} a job of LSF")))),
    };
    // To these commands, the id 0 means all of the user's jobs.
    if !control.id.parse::<u64>().is_ok_and(|id| id > 0) {
        return Query::Done(Err(ErrorKind::UnknownJob.error("that is not the id of a job of LSF")));
    }
    args.push(match Indices::new(control.indices) {
        Some(indices) => format!("{}[{indices}]", control.id),
        None => control.id,
    });
    Query::read(command(program, args), move |output| read(&output, control.verb))
}

/// Each job gets a line: `Job <1> is being stopped`, or `Job <1>: ` and what is wrong.
fn read(output: &Output, verb: Verb) -> Result<()> {
    let said = format!("{}\n{}", output.stdout_text(), output.stderr_text());
    let is_gone = |line: &str| GONE.iter().any(|mark| line.contains(mark));
    let is_done = |line: &str| line.contains("is being") || line.contains("Operation is in progress");
    let answers: Vec<_> = said.lines().filter(|line| line.starts_with("Job <") || is_gone(line)).collect();
    let is_outage = |line: &&str| ["Failed in an LSF", "not responding", "is down"].iter().any(|m| line.contains(m));
    let is_fine = |line: &str| is_done(line) || (verb == Verb::Cancel && is_gone(line));
    let kind = match answers.iter().find(|line| !is_fine(line)) {
        _ if !matches!(output.ending, Ending::Exited(_)) || answers.iter().any(is_outage) => {
            ErrorKind::SchedulerUnavailable
        }
        Some(line) if is_gone(line) => ErrorKind::InvalidState,
        Some(_) => ErrorKind::SchedulerRefused,
        None if !answers.is_empty() => return Ok(()),
        None if said.contains("Illegal") || said.contains("permission denied") => ErrorKind::SchedulerRefused,
        None => ErrorKind::SchedulerUnavailable,
    };
    Err(output.failure(kind))
}
