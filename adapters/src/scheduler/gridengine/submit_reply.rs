//! Whether qsub queued the job.

use super::client::{everything_said, is_number, is_unreachable};
use crate::{
    query::{Ending, Output},
    scheduler::{Submitted, submission},
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind};

/// Faults that can strike after the qmaster has taken the job.
const LOST_REPLY: [&str; 4] = ["gdi request", "answer list", "got read error", "got select error"];

/// Words that other such faults have, and that a site's verifier (JSV) may use too.
const DOUBTFUL: [&str; 4] = ["timeout", "read error", "connection reset", "commlib"];

/// How qsub starts a refusal, its own or the qmaster's.
const REFUSALS: [&str; 5] = ["Unable to run job", "Unable to read script file", "qsub: ", "denied", "rejected"];

const HINTS: [(&str, &str); 6] = [
    ("unknown queue", "`proxyctl queues` lists the queues; choose one with `queue`"),
    ("parallel environment", "`qconf -spl` lists them; the profile's `gridengine.mpi_pe` and `smp_pe` choose"),
    ("unknown resource", "`qconf -sc` lists the resources; see also the profile's `gridengine` section"),
    ("project", "set `account` to a project that `qconf -sprjl` lists"),
    ("no suitable queues", "no queue fits the request: compare it with `proxyctl queues` and `proxyctl nodes`"),
    ("jobs are allowed", "you have as many jobs in the queue as the site allows: wait for some to end"),
];

/// `123`, `123.1-9:2`, or the sentence that comes if a site's wrapper drops `-terse`.
fn job_id(line: &str) -> Option<&str> {
    let line = line.trim();
    let sentence = line.strip_prefix("Your job ").or(line.strip_prefix("Your job-array "));
    let word = sentence.and_then(|rest| rest.split(' ').next()).unwrap_or(line);
    let (id, range) = word.split_once('.').unwrap_or((word, "1-1:1"));
    (is_number(id) && range.contains('-') && range.split(['-', ':']).all(is_number)).then_some(id)
}

fn without_prefix(line: &str) -> &str {
    line.trim_start_matches("Unable to run job: ").trim_start_matches("qsub: ")
}

pub(super) fn read(output: &Output) -> Submitted {
    let (stdout, said) = (output.stdout_text(), everything_said(output));
    let lines = || said.lines().map(str::trim).filter(|line| !line.is_empty() && *line != "Exiting.");
    // A line that was cut short could hold half an id.
    let whole_lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n') || output.succeeded());
    if let Some(id) = whole_lines.filter_map(job_id).next_back() {
        let remarks = lines().filter(|line| job_id(line).is_none()).take(10);
        let diagnostics = remarks.map(|line| Diagnostic::warning("scheduler_message", line)).collect();
        return Submitted::Accepted { id: id.into(), diagnostics };
    }
    let failure = |kind| output.failure(kind);
    let refusal = lines().find(|line| REFUSALS.iter().any(|words| line.contains(words)));
    let explained = |kind| {
        let line = refusal.or(lines().next_back()).unwrap_or_default();
        Error { message: format!("qsub: {}", without_prefix(line)), ..failure(kind) }
    };
    let refused = || {
        let hint = HINTS.iter().find(|(words, _)| said.contains(words)).map(|(_, hint)| *hint);
        // A usage text lists every option.
        let reasons = lines().filter(|line| !line.starts_with("[-")).map(without_prefix);
        submission::refusal("qsub", &reasons.collect::<Vec<_>>(), hint, output)
    };
    match output.ending {
        Ending::NotStarted(_) => Submitted::Refused(failure(ErrorKind::SchedulerUnavailable)),
        Ending::Exited(1..) if LOST_REPLY.iter().any(|fault| said.contains(fault)) => {
            Submitted::Unclear(explained(ErrorKind::SchedulerUnavailable).message)
        }
        Ending::Exited(1..) if is_unreachable(&said) => Submitted::Refused(explained(ErrorKind::SchedulerUnavailable)),
        Ending::Exited(1..) if refusal.is_some() && !DOUBTFUL.iter().any(|words| said.contains(words)) => {
            Submitted::Refused(refused())
        }
        // The other codes are those of a wrapper whose qsub was killed.
        Ending::Exited(1..=123 | 255) if lines().next().is_some() => Submitted::RefusedUnlessListed(refused()),
        _ => Submitted::Unclear(failure(ErrorKind::SchedulerUnavailable).message),
    }
}
