//! qdel, qhold, qrls and qsig.

use super::{client, id::native, record::Record};
use crate::{
    query::{Ending, Query},
    scheduler::Control,
};
use rmproxy_protocol::{ErrorKind, Signal, Verb};

/// To suspend and to run again are for operators.
pub(crate) const VERBS: [Verb; 4] = [Verb::Cancel, Verb::Hold, Verb::Release, Verb::Signal];

/// People send these to a program that is to go on. They also reach the login shell above the job's
/// script, which dies of them and takes the job along.
const ENDING_BY_ACCIDENT: [&str; 8] = ["USR1", "USR2", "ALRM", "XCPU", "VTALRM", "PROF", "IO", "PWR"];

pub(super) const TOO_LATE: [&str; 4] = ["Job has finished", "Unknown Job Id", "invalid for state", "nonexistent job"];

pub(crate) fn apply(control: &Control) -> Query<()> {
    let ids = match control.indices[..] {
        [] => vec![native(&control.id, control.is_array, None)],
        _ => control.indices.iter().map(|index| native(&control.id, true, Some(*index))).collect(),
    };
    send(control.verb, control.signal, ids)
}

/// Jobs that others depend on are not deleted together: each needs its links repaired. `list` shows the named jobs.
pub(crate) fn together(
    verb: Verb,
    jobs: &[Control],
    list: impl FnOnce(Vec<String>) -> Query<Vec<Record>>,
) -> Query<bool> {
    let ids: Vec<_> = jobs.iter().map(|job| native(&job.id, job.is_array, None)).collect();
    let listed = if verb == Verb::Cancel { list(ids.clone()) } else { Query::ready(Vec::new()) };
    listed.and_then(move |listed| {
        let is_parent = |job: &&Record| job.list("depend").any(|link| link.starts_with("before"));
        let number = |id: &str| id.split(['.', '[']).next().map(String::from);
        let parents: Vec<_> = listed.iter().filter(is_parent).map(|job| number(&job.name)).collect();
        if ids.iter().any(|id| parents.contains(&number(id))) {
            return Query::ready(false);
        }
        send(verb, None, ids).map(|()| true)
    })
}

fn send(verb: Verb, signal: Option<Signal>, ids: Vec<String>) -> Query<()> {
    let (program, mut args) = match (verb, signal) {
        (Verb::Cancel, _) => ("qdel", Vec::new()),
        (Verb::Hold, _) => ("qhold", Vec::new()),
        (Verb::Release, _) => ("qrls", Vec::new()),
        (Verb::Signal, Some(signal)) if ENDING_BY_ACCIDENT.contains(&signal.to_string().as_str()) => {
            let message = format!("{signal} would end the job: qsig also sends it to the login shell above the script");
            let hint = format!("if your shell's start-up file traps it, run qsig -s SIG{signal} yourself");
            return Query::Done(Err(ErrorKind::Unsupported.error(message).hint(hint)));
        }
        (Verb::Signal, Some(signal)) => ("qsig", vec!["-s".into(), format!("SIG{signal}")]),
        (verb, _) => return Query::Done(Err(ErrorKind::Unsupported.error(format!("only operators can {verb} jobs")))),
    };
    let jobs = ids.len();
    args.extend(ids);
    Query::read(client(program, args), move |output| {
        let stderr = output.stderr_text();
        let errors: Vec<_> = stderr.lines().filter(|line| line.starts_with(program)).collect();
        let is_late = |line: &&str| TOO_LATE.iter().any(|words| line.contains(words));
        let is_refusal = |line: &&str| line.contains("Unauthorized") || line.contains("Invalid request");
        match output.ending {
            Ending::Exited(0) => Ok(()),
            // The commands go on after an element that has ended.
            Ending::Exited(_) if !errors.is_empty() && errors.iter().all(is_late) => {
                if errors.len() < jobs {
                    Ok(())
                } else {
                    Err(output.failure(ErrorKind::InvalidState))
                }
            }
            Ending::Exited(_) if errors.iter().any(is_refusal) => Err(output.failure(ErrorKind::SchedulerRefused)),
            _ => Err(output.failure(ErrorKind::SchedulerUnavailable)),
        }
    })
}
