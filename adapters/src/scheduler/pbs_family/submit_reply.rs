//! Whether qsub queued the job.

use super::{Dialect, id::NativeId};
use crate::{
    query::{Ending, Output},
    scheduler::{Submitted, submission},
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind};

/// How qsub's own words start for a fault that can strike after the server has taken the job. In lower case, like
/// those below.
const OWN_FAULTS: [&str; 18] = [
    "end of file",
    "premature end",
    "batch protocol",
    "protocol failure",
    "dis based request",
    "sigpipe received",
    "broken pipe",
    "connection reset",
    "connection timed out",
    "connection to server timed out",
    "communication failure",
    "time out",
    "timeout",
    "system error",
    "internal server error",
    "pbs server internal error",
    "pbs_server system error",
    "error (",
];

/// Words that other such faults have, and that a site's refusal may have too.
const LOST_REPLY: [&str; 14] = [
    "timed out",
    "time out",
    "timeout",
    "end of file",
    "premature end",
    "protocol",
    "sigpipe",
    "broken pipe",
    "connection reset",
    "communication",
    "socket",
    "system error",
    "internal error",
    "submitting job",
];

/// PBS's exit code when a hook has rejected the job: 15136, in one byte.
const REJECTED_BY_HOOK: i32 = 32;

/// What Torque adds when the submit filter has failed. It has not asked the server by then.
const REJECTED_BY_FILTER: [&str; 2] = ["administratively rejected", "submit filter returned an error"];

const NOT_REACHED: [&str; 3] = ["cannot connect to server", "couldn't connect", "no default server"];

const HINTS: [(&str, &str); 9] = [
    ("unknown queue", "`proxyctl queues` lists the queues; choose one with `queue`"),
    ("no default queue", "set `queue` to one of those that `proxyctl queues` lists"),
    ("queue is not enabled", "`proxyctl queues` shows which queues are open"),
    ("resource limits", "compare the request with the limits that `proxyctl queues` and `qstat -Qf` show"),
    ("exceeds queue", "compare the request with the limits that `proxyctl queues` and `qstat -Qf` show"),
    ("unknown resource", "check `constraint`, `scheduler_args` and the resources that the profile names"),
    ("cannot send environment", "qsub cannot pass a variable with a quote, or one that is not set"),
    ("cr, lf", "convert the script's line ends with dos2unix"),
    ("dos/windows", "convert the script's line ends with dos2unix"),
];

/// Torque prints the id straight after a note that it tries again.
fn job_id(line: &str) -> Option<NativeId<'_>> {
    NativeId::parse(line.rsplit("Trying again").next()?.trim())
}

fn refusal(dialect: &Dialect, output: &Output, said: &str) -> Error {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    let before_usage = stdout.lines().chain(stderr.lines()).take_while(|line| !line.starts_with("usage:"));
    let lines = before_usage.map(without_prefix);
    let mut reasons: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with("There may be a more")).collect();
    if reasons.is_empty() {
        reasons.push("qsub does not know one of its options");
    }
    let hint = HINTS.iter().find(|(fault, _)| said.contains(fault)).map(|(_, hint)| *hint);
    submission::refusal(&format!("{} refused the job", dialect.title), &reasons, hint, output)
}

fn without_prefix(line: &str) -> &str {
    line.trim_start_matches('[').trim_start_matches("qsub:").trim()
}

/// Reads a qsub that failed with `code` and named no job. `None` if its reply may have been lost.
fn failed(dialect: &Dialect, output: &Output, code: i32) -> Option<Submitted> {
    let said = format!("{}\n{}", output.stdout_text(), output.stderr_text()).to_ascii_lowercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| said.contains(mark));
    let is_own_fault = |line: &str| {
        let words = without_prefix(line).trim_start_matches("submit error (");
        OWN_FAULTS.iter().any(|fault| words.starts_with(fault))
    };
    let is_from_qsub = said.contains("qsub");
    Some(if (code == REJECTED_BY_HOOK && is_from_qsub) || has(&REJECTED_BY_FILTER) {
        Submitted::Refused(refusal(dialect, output, &said))
    } else if has(&NOT_REACHED) {
        let hint = format!("no job was queued: try again when {} answers", dialect.title);
        Submitted::Refused(output.failure(ErrorKind::SchedulerUnavailable).hint(hint))
    } else if said.trim().is_empty() || said.lines().any(is_own_fault) {
        return None;
    } else if is_from_qsub && !has(&LOST_REPLY) {
        Submitted::Refused(refusal(dialect, output, &said))
    } else {
        Submitted::RefusedUnlessListed(refusal(dialect, output, &said))
    })
}

pub(crate) fn read(dialect: &Dialect, output: &Output) -> Submitted {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    let mut ids: Vec<_> = stdout.lines().filter_map(job_id).collect();
    // Torque can be set to leave the server out, but a banner may hold a number too.
    if ids.iter().any(|id| id.server.is_some()) {
        ids.retain(|id| id.server.is_some());
    }
    let unclear = || Submitted::Unclear(output.failure(ErrorKind::SchedulerUnavailable).message);
    match (&output.ending, &ids[..]) {
        (Ending::NotStarted(_), _) => Submitted::Refused(output.failure(ErrorKind::SchedulerUnavailable)),
        (Ending::Exited(0), [id]) => {
            let lines = stderr.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
            let diagnostics = lines.take(20).map(|line| Diagnostic::warning("scheduler_message", line)).collect();
            Submitted::Accepted { id: id.number.into(), diagnostics }
        }
        (Ending::Exited(0), _) => Submitted::Unclear("qsub succeeded, but its reply does not name one job".into()),
        // The other codes are those of a wrapper whose qsub was killed.
        (&Ending::Exited(code @ (..=123 | 125..=136 | 138..=142 | 144..)), []) => {
            failed(dialect, output, code).unwrap_or_else(unclear)
        }
        _ => unclear(),
    }
}
