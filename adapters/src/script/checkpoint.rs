//! The part of a script that signals the program before its time limit, and has the job run again.
//!
//! The script keeps the time itself: Slurm's own `--signal` comes up to a minute early, and looks like a user's.

use super::job_script::JobScript;
use crate::{
    job::invalid,
    report::UNFINISHED_CODE,
    shell::{ShellFile, quote},
};
use rmproxy_protocol::{Checkpoint, Result, Walltime};

const CHECKPOINT: ShellFile = ShellFile(include_str!("checkpoint.sh"));
/// Those that the script passes on.
const SIGNALS: &str = "USR1 USR2 HUP INT QUIT ABRT ALRM TERM URG XCPU VTALRM PROF WINCH";
const USUAL_BEFORE: u64 = 300;
const USUAL_RESTARTS: u32 = 3;
/// Of `before`, a fifth and at most so many seconds are kept for requeueing a program that has not stopped.
const LONGEST_MARGIN: u64 = 30;

pub(crate) fn max_restarts(checkpoint: &Checkpoint) -> u32 {
    checkpoint.max_restarts.unwrap_or(USUAL_RESTARTS)
}

impl JobScript<'_> {
    pub(super) fn checkpoint(&self) -> Result<Vec<String>> {
        let Some(checkpoint) = &self.work.checkpoint else { return Ok(Vec::new()) };
        let Some(time) = self.attributes.time else {
            return Err(invalid("checkpoint", "the job has no time limit to save before", "add `time`, as in 4h"));
        };
        let before = checkpoint.before.map_or((time.seconds() / 4).clamp(2, USUAL_BEFORE), Walltime::seconds);
        if before < 2 || before >= time.seconds() {
            let problem = format!("it must be at least 2s, and shorter than the time limit of {time}");
            return Err(invalid("checkpoint.before", problem, "give the time that the program needs to save"));
        }
        let signal = checkpoint.signal.map_or("USR1".into(), |signal| signal.to_string());
        let passed_on = self.launch.signals.unwrap_or(SIGNALS);
        if !passed_on.split(' ').any(|name| name == signal) {
            let problem = format!("{signal} cannot be passed on to the ranks under this launcher");
            let other = match self.profile.scheduler.name() {
                _ if !SIGNALS.split(' ').any(|name| name == signal) => String::new(),
                "slurm" => format!("give --launcher srun, which passes {signal} on, or "),
                _ => format!("for a program without MPI give --launcher fork, which passes {signal} on, or "),
            };
            return Err(invalid("checkpoint.signal", problem, format!("{other}use one of: {passed_on}")));
        }
        let requeue = self.shell.requeue.as_deref().unwrap_or("false");
        let end_processes = self.shell.end_processes.as_deref().unwrap_or(":");
        let margin = (before / 5).clamp(1, LONGEST_MARGIN);
        // A program that stops by itself may not survive a signal that nobody named.
        let signal = if checkpoint.until.is_some() && checkpoint.signal.is_none() { "" } else { &signal };
        let mut lines = vec![
            format!("rmproxy_until={}", quote(checkpoint.until.as_deref().unwrap_or_default())),
            format!(
                "rmproxy_save_signal={signal} rmproxy_due={} rmproxy_saving={} rmproxy_max_restarts={}",
                time.seconds() - before,
                before - margin,
                max_restarts(checkpoint),
            ),
            format!(
                "rmproxy_saved_code={} rmproxy_unfinished={UNFINISHED_CODE} rmproxy_dying={}",
                checkpoint.saved_exit_code.unwrap_or(0),
                margin.div_ceil(3),
            ),
            format!("rmproxy_requeue() {{\n{requeue}\n}}"),
            format!("rmproxy_end_processes() {{\n{end_processes}\n}}"),
        ];
        lines.push(CHECKPOINT.code());
        Ok(lines)
    }
}
