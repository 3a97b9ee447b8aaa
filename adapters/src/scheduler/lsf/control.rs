//! Changes to a job.

use super::{installation::command, request::legal_name};
use crate::{
    query::{Ending, Output, Query},
    scheduler::{Control, Setting, Update, update::in_whole_minutes},
};
use rmproxy_protocol::{ErrorKind, Indices, Result, Signal, Verb};

const GONE: [&str; 3] = ["already finished", "No matching job found", "is not found"];
const OUTAGE: [&str; 3] = ["Failed in an LSF", "not responding", "is down"];

/// To these commands, the id 0 means all of the user's jobs.
fn check_id(id: &str) -> Result<()> {
    if id.parse::<u64>().is_ok_and(|id| id > 0) {
        return Ok(());
    }
    Err(ErrorKind::UnknownJob.error("that is not the id of a job of LSF"))
}

pub(super) fn apply(control: Control) -> Query<()> {
    send(control.verb, control.signal, vec![control])
}

pub(super) fn together(verb: Verb, jobs: Vec<Control>) -> Query<bool> {
    send(verb, None, jobs).map(|()| true)
}

fn send(verb: Verb, signal: Option<Signal>, jobs: Vec<Control>) -> Query<()> {
    let (program, mut args) = match (verb, signal) {
        (Verb::Cancel, _) => ("bkill", Vec::new()),
        // What these do depends on whether the job has started.
        (Verb::Hold | Verb::Suspend, _) => ("bstop", Vec::new()),
        (Verb::Release | Verb::Resume, _) => ("bresume", Vec::new()),
        (Verb::Signal, Some(signal)) => ("bkill", vec!["-s".into(), signal.to_string()]),
        (verb, _) => return Query::Done(Err(ErrorKind::Unsupported.error(format!("cannot {verb} a job of LSF")))),
    };
    if let Err(error) = jobs.iter().try_for_each(|job| check_id(&job.id)) {
        return Query::Done(Err(error));
    }
    args.extend(jobs.into_iter().map(|job| match Indices::new(job.indices) {
        Some(indices) => format!("{}[{indices}]", job.id),
        None => job.id,
    }));
    Query::read(command(program, args), move |output| read(&output, verb))
}

pub(super) fn update(Update { id, is_array, setting }: Update) -> Query<Setting> {
    if let Err(error) = check_id(&id) {
        return Query::Done(Err(error));
    }
    let (option, value, setting) = match setting {
        Setting::Time(time) => {
            let minutes = in_whole_minutes(time).seconds() / 60;
            ("-W", format!("{}:{:02}", minutes / 60, minutes % 60), Setting::Time(in_whole_minutes(time)))
        }
        Setting::Queue(queue) => ("-q", queue.clone(), Setting::Queue(queue)),
        // -J also holds an array's indices.
        Setting::Name(_) if is_array => return Query::Done(Err(setting.unchangeable("LSF cannot rename an array"))),
        Setting::Name(name) => ("-J", legal_name(&name), Setting::Name(legal_name(&name))),
    };
    Query::read(command("bmod", [option.into(), value, id]), move |output| {
        let said = format!("{}\n{}", output.stdout_text(), output.stderr_text());
        let kind = match output.ending {
            Ending::Exited(0) => return Ok(setting),
            Ending::Exited(_) if GONE.iter().any(|mark| said.contains(mark)) => ErrorKind::InvalidState,
            Ending::Exited(_) if !OUTAGE.iter().any(|mark| said.contains(mark)) => ErrorKind::SchedulerRefused,
            _ => ErrorKind::SchedulerUnavailable,
        };
        Err(output.failure(kind))
    })
}

/// Each job gets a line: `Job <1> is being stopped`, or `Job <1>: ` and what is wrong.
fn read(output: &Output, verb: Verb) -> Result<()> {
    let said = format!("{}\n{}", output.stdout_text(), output.stderr_text());
    let is_gone = |line: &str| GONE.iter().any(|mark| line.contains(mark));
    let is_done = |line: &str| line.contains("is being") || line.contains("Operation is in progress");
    let answers: Vec<_> = said.lines().filter(|line| line.starts_with("Job <") || is_gone(line)).collect();
    let is_outage = |line: &&str| OUTAGE.iter().any(|m| line.contains(m));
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
