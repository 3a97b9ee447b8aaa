//! Whether bsub queued the job. Its exit code does not say: a site's filter can refuse with 0.

use crate::{
    query::{Ending, Output},
    scheduler::{Submitted, submission},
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

fn has(text: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| text.to_ascii_lowercase().contains(mark))
}

/// A filter gives its reasons in the lines before bsub's verdict.
fn refusal(output: &Output, lines: &[&str]) -> Error {
    let reasons: Vec<_> = lines.iter().copied().filter(|line| !is_banner(line)).collect();
    let hint = HINTS.iter().find(|(fault, _)| reasons.iter().any(|line| has(line, &[fault]))).map(|(_, hint)| *hint);
    submission::refusal("LSF refused the job", &reasons, hint, output)
}

/// Reads a bsub that exited with `code` and named no job. `None` if its reply may have been lost.
fn failed(output: &Output, code: i32, lines: &[&str]) -> Option<Submitted> {
    let is_verdict = |line: &&str| has(line, &["job not submitted", "usage: bsub", "illegal option"]);
    let Some(last) = lines.iter().rposition(is_verdict) else {
        // A site's wrapper, or an esub that ends bsub by itself. The other codes are those of a bsub that was killed.
        let has_spoken = matches!(code, 1..=123 | 255) && !lines.is_empty() && !lines.iter().any(|it| is_banner(it));
        return has_spoken.then(|| Submitted::RefusedUnlessListed(refusal(output, lines)));
    };
    if has(lines[last], &["aborted by esub"]) {
        Some(Submitted::Refused(refusal(output, &lines[..=last])))
    } else if has(lines[last], &NOT_REACHED) {
        // An earlier try may have got through.
        let error = output.failure(ErrorKind::SchedulerUnavailable);
        let is_certain = !lines[..last].iter().any(|line| has(line, &LOST_REPLY));
        is_certain.then(|| Submitted::Refused(error.hint("no job was queued: try again when LSF answers")))
    } else {
        (!has(lines[last], &LOST_REPLY)).then(|| Submitted::Refused(refusal(output, &lines[..=last])))
    }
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
        (Ending::Exited(code), []) => failed(output, *code, &lines).unwrap_or_else(unclear),
        _ => unclear(),
    }
}
