//! Whether the submit command queued the job. A failure that the profile does not explain is settled by looking.

use super::{jobs::legal_id, pattern::says_any, section::CustomSubmit};
use crate::{
    query::{Ending, Output},
    scheduler::Submitted,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind};

/// Words of a crash or a broken link. The request may still be on its way, so one look for the job proves nothing.
const LOST_REPLY: [&str; 14] = [
    "timed out",
    "timeout",
    "time out",
    "connection",
    "socket",
    "communicat",
    "broken pipe",
    "end of file",
    "no reply",
    "no response",
    "not respond",
    "interrupted",
    "segmentation fault",
    "traceback",
];

impl CustomSubmit {
    pub(super) fn read_reply(&self, output: &Output) -> Submitted {
        let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
        let id_in = |line| legal_id(self.pattern.as_ref()?.read(line)?.text("id")?);
        let mut ids: Vec<_> = stdout.lines().filter_map(id_in).collect();
        ids.dedup();
        let unavailable = || output.failure(ErrorKind::SchedulerUnavailable);
        let is_certain = matches!(output.ending, Ending::Exited(_)) && !says_any(output, &self.unclear);
        let said = format!("{}\n{}", stdout.trim(), stderr.trim());
        let (said, lower) = (said.trim(), said.to_lowercase());
        let gives_reason = !said.is_empty() && !LOST_REPLY.iter().any(|words| lower.contains(words));
        match (&output.ending, &ids[..]) {
            (Ending::NotStarted(_), _) => Submitted::Refused(unavailable()),
            (Ending::Exited(0), [id]) => {
                let lines = stderr.lines().map(str::trim).filter(|line| !line.is_empty());
                let diagnostics = lines.take(20).map(|line| Diagnostic::warning("scheduler_message", line)).collect();
                Submitted::Accepted { id: (*id).into(), diagnostics }
            }
            (_, []) if is_certain && says_any(output, &self.unreachable) => {
                Submitted::Refused(unavailable().hint("no job was queued: try again when the scheduler answers"))
            }
            (_, []) if is_certain && says_any(output, &self.refused) => Submitted::Refused(refusal(output, said)),
            (Ending::Exited(0), _) => Submitted::Unclear(format!(
                "{} succeeded, but `custom.submit.pattern` does not find one job in its reply",
                output.program
            )),
            // The codes in between are those of a wrapper whose command was killed.
            (Ending::Exited(1..=123 | 255), []) if is_certain && gives_reason => {
                Submitted::RefusedUnlessListed(refusal(output, said))
            }
            _ => Submitted::Unclear(unavailable().message),
        }
    }
}

/// With what was `said` on both streams: a site's wrapper may explain on one, and the scheduler fail on the other.
fn refusal(output: &Output, said: &str) -> Error {
    output.failure(ErrorKind::SchedulerRefused).scheduler_output(said.chars().take(2_000).collect::<String>())
}
