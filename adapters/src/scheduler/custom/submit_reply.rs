//! Whether the submit command queued the job. What the profile does not explain is unclear.

use super::{jobs::legal_id, pattern::says_any, section::CustomSubmit};
use crate::{
    query::{Ending, Output},
    scheduler::Submitted,
};
use rmproxy_protocol::{Diagnostic, ErrorKind};

impl CustomSubmit {
    pub(super) fn read_reply(&self, output: &Output) -> Submitted {
        let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
        let id_in = |line| legal_id(self.pattern.as_ref()?.read(line)?.text("id")?);
        let mut ids: Vec<_> = stdout.lines().filter_map(id_in).collect();
        ids.dedup();
        let unavailable = || output.failure(ErrorKind::SchedulerUnavailable);
        let is_certain = matches!(output.ending, Ending::Exited(_)) && !says_any(output, &self.unclear);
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
            (_, []) if is_certain && says_any(output, &self.refused) => {
                Submitted::Refused(output.failure(ErrorKind::SchedulerRefused))
            }
            (Ending::Exited(0), _) => Submitted::Unclear(format!(
                "{} succeeded, but `custom.submit.pattern` does not find one job in its reply",
                output.program
            )),
            _ => Submitted::Unclear(unavailable().message),
        }
    }
}
