//! Whether qsub queued the job.

use super::{Dialect, id::NativeId};
use crate::{
    query::{Ending, Output},
    scheduler::Submitted,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind};

/// Faults that can strike after the server has taken the job. In lower case, like those below.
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
    if NOT_REACHED.iter().any(|fault| said.contains(fault)) {
        let hint = format!("no job was queued: try again when {} answers", dialect.title);
        return output.failure(ErrorKind::SchedulerUnavailable).hint(hint);
    }
    let stderr = output.stderr_text();
    let before_usage = stderr.lines().take_while(|line| !line.starts_with("usage:"));
    let lines = before_usage.map(|line| line.trim_start_matches('[').trim_start_matches("qsub:").trim());
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let cause: String = lines[lines.len().saturating_sub(4)..].join("; ").chars().take(1_000).collect();
    let cause = if cause.is_empty() { "qsub does not know one of its options" } else { &cause };
    Error {
        message: format!("{} refused the job: {cause}", dialect.title),
        hint: HINTS.iter().find(|(fault, _)| said.contains(fault)).map(|(_, hint)| (*hint).into()),
        ..output.failure(ErrorKind::SchedulerRefused)
    }
}

pub(crate) fn read(dialect: &Dialect, output: &Output) -> Submitted {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    let mut ids: Vec<_> = stdout.lines().filter_map(job_id).collect();
    // Torque can be set to leave the server out, but a banner may hold a number too.
    if ids.iter().any(|id| id.server.is_some()) {
        ids.retain(|id| id.server.is_some());
    }
    let said = format!("{stdout}\n{stderr}").to_ascii_lowercase();
    let is_refusal = stderr.contains("qsub") && !LOST_REPLY.iter().any(|fault| said.contains(fault));
    let was_not_reached = NOT_REACHED.iter().any(|fault| said.contains(fault));
    match (&output.ending, &ids[..]) {
        (Ending::NotStarted(_), _) => Submitted::Refused(output.failure(ErrorKind::SchedulerUnavailable)),
        (Ending::Exited(0), [id]) => {
            let lines = stderr.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
            let diagnostics = lines.take(20).map(|line| Diagnostic::warning("scheduler_message", line)).collect();
            Submitted::Accepted { id: id.number.into(), diagnostics }
        }
        (Ending::Exited(0), _) => Submitted::Unclear("qsub succeeded, but its reply does not name one job".into()),
        // The other codes are those of a wrapper whose qsub was killed.
        (Ending::Exited(..=123 | 125..=136 | 138..=142 | 144..), []) if is_refusal || was_not_reached => {
            Submitted::Refused(refusal(dialect, output, &said))
        }
        _ => Submitted::Unclear(output.failure(ErrorKind::SchedulerUnavailable).message),
    }
}
