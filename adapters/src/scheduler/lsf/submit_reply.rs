//! Whether bsub queued the job. Its exit code does not say: a site's filter can refuse with 0.

use crate::{
    query::{Ending, Output},
    scheduler::Submitted,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind};

/// bsub adds "Job not submitted" to any failure, also to these, which can strike after the controller
/// has taken the job. In lower case, like those below.
const LOST_REPLY: [&str; 10] = [
    "time out",
    "timed out",
    "timeout",
    "not responding",
    "library call",
    "system call",
    "xdr",
    "protocol",
    "internal",
    "connection",
];

const NOT_REACHED: [&str; 3] = ["lsf is down", "lim is down", "cannot connect"];

const HINTS: [(&str, &str); 9] = [
    ("no such queue", "`proxyctl queues` lists the queues; choose one with `queue`"),
    ("cannot use the queue", "choose another `queue`; `bqueues -u $USER` lists yours"),
    ("runlimit", "set `time` within the limit that `proxyctl queues` shows"),
    ("memlimit", "ask for less `memory`; `bqueues -l` shows the limit"),
    ("index too large", "use indices up to the MAX_JOB_ARRAY_SIZE that `bparams -a` shows"),
    ("resource requirement", "`lsinfo -r` lists the resources that `constraint` can name"),
    ("pending job threshold", "you have as many jobs in the queue as the site allows: wait for some to end"),
    ("dependency", "LSF no longer knows a job that this one waits for"),
    ("project", "set `account` to one of your projects"),
];

fn job_id(line: &str) -> Option<&str> {
    let (id, _) = line.split_once("Job <")?.1.split_once("> is submitted")?;
    id.parse::<u64>().is_ok().then_some(id)
}

/// What a command prints while it tries again.
fn is_banner(line: &str) -> bool {
    line.contains("Please wait") || line.contains("still trying")
}

fn refusal(output: &Output, lines: &[&str]) -> Option<Error> {
    let has = |text: &str, marks: &[&str]| marks.iter().any(|mark| text.to_ascii_lowercase().contains(mark));
    let last = lines.iter().rposition(|line| has(line, &["job not submitted", "usage: bsub", "illegal option"]))?;
    if has(lines[last], &NOT_REACHED) {
        // An earlier try may have got through.
        let error = output.failure(ErrorKind::SchedulerUnavailable);
        let is_certain = !lines[..last].iter().any(|line| has(line, &LOST_REPLY));
        return is_certain.then(|| error.hint("no job was queued: try again when LSF answers"));
    }
    // A filter gives its reasons in the lines before.
    let causes: Vec<_> = lines[last.saturating_sub(3)..=last].iter().copied().filter(|line| !is_banner(line)).collect();
    let cause: String = causes.join("; ").chars().take(1_000).collect();
    (!has(lines[last], &LOST_REPLY)).then(|| Error {
        message: format!("LSF refused the job: {cause}"),
        hint: HINTS.iter().find(|(fault, _)| has(&cause, &[fault])).map(|(_, hint)| (*hint).into()),
        ..output.failure(ErrorKind::SchedulerRefused)
    })
}

pub(super) fn read(output: &Output) -> Submitted {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    let lines: Vec<_> = stdout.lines().chain(stderr.lines()).map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut ids: Vec<_> = lines.iter().copied().filter_map(job_id).collect();
    ids.dedup();
    let unclear = || Submitted::Unclear(output.failure(ErrorKind::SchedulerUnavailable).message);
    match (&output.ending, &ids[..]) {
        (Ending::NotStarted(_), _) => Submitted::Refused(output.failure(ErrorKind::SchedulerUnavailable)),
        (_, [id]) => {
            let notes = lines.iter().filter(|line| job_id(line).is_none() && !is_banner(line)).take(20);
            let diagnostics = notes.map(|line| Diagnostic::warning("scheduler_message", *line)).collect();
            Submitted::Accepted { id: (*id).into(), diagnostics }
        }
        (Ending::Exited(_), []) => refusal(output, &lines).map_or_else(unclear, Submitted::Refused),
        _ => unclear(),
    }
}
