//! Whether sbatch queued the job.

use super::job_row::is_number;
use crate::{
    query::{Ending, Output},
    scheduler::{Submitted, submission},
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind};

/// Faults that can strike after the controller has taken the job. In lower case, like those below.
const LOST_REPLY: [&str; 16] = [
    "timed out",
    "zero bytes",
    "send failure",
    "receive failure",
    "shutdown failure",
    "connection reset",
    "broken pipe",
    "transport endpoint",
    "unexpected message",
    "unexpected missing socket",
    "insane message length",
    "header lengths",
    "incomplete packet",
    "protocol authentication error",
    "protocol version",
    "interrupted system call",
];

/// The verdict of a site's filter that gives no code, and also of faults that have none.
const UNSPECIFIED: &str = "unspecified error";
const VERDICT: &str = "batch job submission failed: ";

/// What sbatch says when the controller has no room for the job. It would go on trying for two minutes.
pub(super) const NO_ROOM: &[&str] = &["sleeping and retrying"];

const NOT_REACHED: [&str; 6] = [
    "(connect failure)",
    "communication connection failure",
    "standby mode",
    "configuration source",
    "unable to process configuration file",
    "resource temporarily unavailable",
];

const HINTS: [(&str, &str); 15] = [
    (
        "sleeping and retrying",
        "the queue is full (MaxJobCount, in which each element counts): try later, or fewer elements",
    ),
    ("invalid partition", "`proxyctl queues` lists the partitions; choose one with `queue`"),
    ("no partition specified", "set `queue` to one of the partitions that `proxyctl queues` lists"),
    ("invalid account", "set `account` to one that `sacctmgr show associations user=$USER` lists for this partition"),
    ("invalid qos", "set `qos` to one that `sacctmgr show associations user=$USER` lists"),
    ("maxsubmit", "you have as many jobs in the queue as the site allows: wait for some to end"),
    ("time limit is invalid", "set `time` within the limit that `proxyctl queues` shows"),
    ("accounting/qos policy", "ask for less time or fewer nodes; `sacctmgr show qos` lists the limits"),
    ("invalid feature", "`proxyctl nodes` lists the features that `constraint` can name"),
    ("generic resource", "`proxyctl nodes` shows which nodes have GPUs"),
    ("memory specification", "ask for no more `memory` than `proxyctl nodes` shows for a node"),
    ("node configuration is not available", "no set of nodes fits the request: compare it with `proxyctl nodes`"),
    ("more processors requested", "ask for fewer tasks or more nodes; `proxyctl nodes` shows their CPUs"),
    ("node count specification", "ask for no more `nodes` than `proxyctl queues` shows"),
    ("dependency problem", "Slurm no longer knows a job that this one waits for"),
];

/// `123`, `123;cluster`, or the sentence that comes if a site's wrapper drops `--parsable`.
fn job_id(line: &str) -> Option<&str> {
    let line = line.trim();
    let id = match line.strip_prefix("Submitted batch job ") {
        Some(rest) => rest.split(' ').next()?,
        None => line.split(';').next().filter(|_| !line.contains(' '))?,
    };
    is_number(id).then_some(id)
}

fn without_prefix(line: &str) -> &str {
    let prefixes = ["sbatch: ", "error: ", "fatal: ", "warning: ", "Warning: ", "Batch job submission failed: "];
    prefixes.iter().fold(line.trim(), |line, prefix| line.strip_prefix(prefix).unwrap_or(line))
}

fn is_error(line: &str) -> bool {
    line.contains("sbatch: ") && ["error", "fatal", "option"].iter().any(|word| line.contains(word))
}

/// Whether sbatch itself says that it did not reach the controller. What comes before its verdict may be a filter's.
fn is_outage(said: &str) -> bool {
    let names_fault = |line: &str| NOT_REACHED.iter().any(|fault| line.contains(fault));
    match said.rsplit_once(VERDICT) {
        Some((_, verdict)) => verdict.lines().take(1).any(names_fault),
        None => said.lines().any(|line| is_error(line) && names_fault(line)),
    }
}

fn refusal(output: &Output, said: &str) -> Error {
    let is_full = NO_ROOM.iter().any(|words| said.contains(words));
    if !is_full && is_outage(said) {
        return output.failure(ErrorKind::SchedulerUnavailable).hint("no job was queued: try again when Slurm answers");
    }
    let text = format!("{}\n{}", output.stdout_text(), output.stderr_text()).replace(", sleeping and retrying", "");
    // Where sbatch gives no error, the words are those of a site's wrapper.
    let is_from_sbatch = said.lines().any(is_error);
    let lines = text.lines().filter(|line| !is_from_sbatch || line.contains("sbatch: "));
    let (warnings, lines): (Vec<_>, Vec<_>) = lines.partition(|line| line.to_ascii_lowercase().contains("warning: "));
    let lines = if lines.is_empty() { warnings } else { lines };
    let mut reasons: Vec<_> =
        lines.into_iter().map(without_prefix).filter(|line| line.contains(char::is_alphanumeric)).collect();
    reasons.dedup();
    if reasons.len() > 1 {
        reasons.retain(|line| !line.eq_ignore_ascii_case(UNSPECIFIED));
    }
    // A long refusal starts with its reason, and ends with the verdict.
    if reasons.len() > 5 {
        reasons.drain(4..reasons.len() - 1);
    }
    let hint = HINTS.iter().find(|(fault, _)| said.contains(fault)).map(|(_, hint)| *hint);
    submission::refusal("Slurm refused the job", &reasons, hint, output)
}

pub(super) fn read(output: &Output) -> Submitted {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    let mut ids: Vec<_> = stdout.lines().filter_map(job_id).collect();
    ids.dedup();
    let said = stderr.to_ascii_lowercase();
    let is_lost = |text: &str| LOST_REPLY.iter().any(|fault| text.contains(fault));
    let is_refusal = said.lines().any(is_error) && !is_lost(&said) && !said.contains(UNSPECIFIED);
    // A filter's own words come before sbatch's verdict, and can be any.
    let may_be_refusal = said.rsplit_once(VERDICT).is_some_and(|(before, verdict)| {
        !is_lost(verdict) && !before.lines().any(|line| line.contains("slurm_") && is_lost(line))
    });
    let all = format!("{}\n{said}", stdout.to_ascii_lowercase());
    let may_be_wrappers_refusal = all.contains(char::is_alphanumeric) && !is_lost(&all);
    match (&output.ending, &ids[..]) {
        (Ending::NotStarted(_), _) => Submitted::Refused(output.failure(ErrorKind::SchedulerUnavailable)),
        (Ending::Exited(0), [id]) => {
            let lines = stderr.lines().map(without_prefix).filter(|line| line.contains(char::is_alphanumeric));
            let diagnostics = lines.take(20).map(|line| Diagnostic::warning("scheduler_message", line)).collect();
            Submitted::Accepted { id: (*id).into(), diagnostics }
        }
        (Ending::Exited(0), _) => Submitted::Unclear("sbatch succeeded, but its reply does not name one job".into()),
        // The codes in between are those of a wrapper whose sbatch was killed.
        (Ending::Exited(1..=123 | 255), []) if is_refusal => Submitted::Refused(refusal(output, &said)),
        (Ending::Exited(1..=123 | 255), []) if may_be_refusal || may_be_wrappers_refusal => {
            Submitted::RefusedUnlessListed(refusal(output, &said))
        }
        // It was stopped in its first sleep, unless this machine was too busy for that.
        (ending, []) if *ending == Ending::retrying() => Submitted::RefusedUnlessListed(refusal(output, &said)),
        (Ending::Interrupted(why), _) if stderr.lines().any(is_error) => {
            let last = stderr.lines().rfind(|line| is_error(line)).unwrap_or_default();
            let last: String = without_prefix(last).chars().take(1_000).collect();
            Submitted::Unclear(format!("{} {why}, after it said: {last}", output.program))
        }
        _ => Submitted::Unclear(output.failure(ErrorKind::SchedulerUnavailable).message),
    }
}
