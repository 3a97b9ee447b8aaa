//! What a row of squeue or sacct means.

use super::table::{count, present, seconds, time};
use crate::{
    reason,
    report::Token,
    scheduler::{ListedJob, Mark, Status},
};
use rmproxy_protocol::{Indices, State};

/// What slurmstepd reports, in the place of a signal, when it cannot open a job's files.
const IO_FAILURE: i32 = 53;

/// `12`, `12_3`, `12_[4-9%2]`, or `12+1` for a part of a heterogeneous job.
pub(super) struct JobId<'a> {
    pub number: &'a str,
    pub indices: Option<Indices>,
    /// The first part of a heterogeneous job stands for all of it.
    pub is_later_part: bool,
}

impl<'a> JobId<'a> {
    pub(super) fn parse(field: &'a str) -> Option<Self> {
        let (number, rest) = field.split_at(field.find(['_', '+']).unwrap_or(field.len()));
        let ranges = rest.strip_prefix('_').and_then(|ranges| ranges.trim_matches(['[', ']']).split('%').next());
        is_number(number).then(|| Self {
            number,
            indices: ranges.and_then(|ranges| ranges.parse().ok()),
            is_later_part: rest.starts_with('+') && rest != "+0",
        })
    }
}

/// Splits a component `12+1`, a step `12.batch` or `12_3.0`, or waiting elements `12_[4-9%2]` into the job's id and the rest.
pub(super) fn split_piece(printed: &str) -> Option<(&str, &str)> {
    let (job, piece) = printed.split_at(printed.find(['_', '+', '.'])?);
    let is_step = |step: &str| is_number(step) || ["batch", "extern", "interactive"].contains(&step);
    let is_piece = match piece.split_at(1) {
        ("+", rest) => rest.split_once('.').map_or(is_number(rest), |(part, step)| is_number(part) && is_step(step)),
        (".", step) => is_step(step),
        (_, rest) => {
            rest.split_once('.').map_or(rest.starts_with('['), |(index, step)| is_number(index) && is_step(step))
        }
    };
    (is_number(job) && is_piece).then_some((job, piece))
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The fields as printed. Those that were not asked for are empty.
#[derive(Default)]
pub(super) struct JobRow<'a> {
    pub state: &'a str,
    pub reason: &'a str,
    pub exit: &'a str,
    pub restarts: &'a str,
    pub submit: &'a str,
    pub start: &'a str,
    pub end: &'a str,
    pub limit: &'a str,
    pub nodes: &'a str,
    pub node_list: &'a str,
    pub partition: &'a str,
    pub cwd: &'a str,
    pub name: &'a str,
    pub comment: Option<&'a str>,
}

pub(super) fn state(word: &str, reason: &str) -> Option<State> {
    Some(match word {
        // Also "launch failed requeued held" and "job requeued in held state".
        "PENDING" if ["JobHeld", "JobHold", " held", "_held"].iter().any(|hold| reason.contains(hold)) => State::Held,
        "PENDING" | "CONFIGURING" | "POWER_UP_NODE" | "REQUEUED" | "REQUEUE_FED" | "EXPEDITING" => State::Queued,
        "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => State::Held,
        "RUNNING" | "RESIZING" | "SIGNALING" => State::Running,
        "SUSPENDED" | "STOPPED" => State::Suspended,
        "COMPLETED" => State::Completed,
        "FAILED" | "NODE_FAIL" | "BOOT_FAIL" | "OUT_OF_MEMORY" | "PREEMPTED" => State::Failed,
        "CANCELLED" => State::Cancelled,
        "TIMEOUT" | "DEADLINE" => State::Timeout,
        // COMPLETING hides the outcome, and a REVOKED job lives on in another cluster.
        _ => return None,
    })
}

/// The status that a state word implies by itself.
pub(super) fn status_for(word: &str) -> Status {
    let reason = match word {
        "TIMEOUT" => Some("the job reached its time limit"),
        "DEADLINE" => Some(reason::MISSED_DEADLINE),

        "OUT_OF_MEMORY" => Some(reason::OUT_OF_MEMORY),
        "NODE_FAIL" => Some(reason::NODE_FAILED),
        "BOOT_FAIL" => Some(reason::BOOT_FAILED),
        "PREEMPTED" => Some(reason::PREEMPTED),
        "STOPPED" => Some("the job keeps its nodes, and its time runs on"),
        _ => None,
    };
    Status {
        state: state(word, ""),
        native_state: Some(word.into()),
        reason: reason.map(Into::into),
        ..Status::default()
    }
}

/// `CODE:SIGNAL`, or the raw wait status that squeue prints in older releases.
fn code_and_signal(field: &str) -> Option<(i32, i32)> {
    match field.split_once(':') {
        Some((code, signal)) => Some((code.parse().ok()?, signal.parse().ok()?)),
        None => field.parse::<u16>().ok().map(|status| (i32::from(status >> 8), i32::from(status & 0x7f))),
    }
}

/// Adds the exit code and the restarts. Slurm also has codes for jobs that it ended or never started.
pub(super) fn add_outcome(status: &mut Status, exit: &str, restarts: &str) {
    status.attempt = restarts.parse::<u16>().ok().map(|restarts| u32::from(restarts) + 1);
    if !status.state.is_some_and(State::is_final) || status.started_at.is_none() {
        return;
    }
    let is_plain_failure = status.native_state.as_deref() == Some("FAILED");
    match code_and_signal(exit) {
        // The code that Slurm gives a job whose node failed only looks like a signal.
        _ if status.native_state.as_deref() == Some("NODE_FAIL") => {}
        // Release 16.05 calls a script that was killed completed.
        Some((_, signal @ 1..=64)) if status.state == Some(State::Completed) => {
            (status.state, status.exit_code, status.signal) = (Some(State::Failed), None, Some(signal));
        }
        Some((_, IO_FAILURE)) if is_plain_failure => status.reason = Some(reason::SLURM_NOT_STARTED.into()),
        Some((_, signal @ 1..=64)) => {
            status.signal = Some(signal);
            // Before 23.02, the reason for any fatal signal is JobLaunchFailure.
            status.reason.take_if(|_| is_plain_failure);
        }
        Some((code @ 1.., 0)) if is_plain_failure && status.reason.as_deref() != Some(reason::SLURM_NOT_STARTED) => {
            status.exit_code = Some(code);
        }
        _ => {}
    }
}

impl JobRow<'_> {
    fn status(&self) -> Status {
        let (word, by) = self.state.split_once(" by ").unwrap_or((self.state, ""));
        let mut status = Status { state: state(word, self.reason), ..status_for(word) };
        let is_waiting = matches!(status.state, Some(State::Queued | State::Held));
        match (word, present(self.reason)) {
            (_, reason) if is_waiting => status.reason = reason.map(Into::into),
            ("CANCELLED", Some("DependencyNeverSatisfied")) => {
                status.native_state = Some("CANCELLED (DependencyNeverSatisfied)".into());
                status.reason = Some(reason::PARENT_FAILED.into());
            }
            ("CANCELLED", _) if !by.is_empty() => status.reason = Some(format!("the job was cancelled by uid {by}")),
            ("FAILED", Some("JobLaunchFailure")) => status.reason = Some(reason::SLURM_NOT_STARTED.into()),
            ("FAILED", Some(reason)) if reason != "NonZeroExitCode" => status.reason = Some(reason.into()),
            ("COMPLETED", _) => status.exit_code = Some(0),
            _ => {}
        }
        if !is_waiting {
            status.node_list = present(self.node_list).map(Into::into);
            // A job that was cancelled while it waited has a start time too, but no nodes.
            status.started_at = time(self.start).filter(|_| status.node_list.is_some());
        }
        status.ended_at = time(self.end).filter(|_| status.state.is_some_and(State::is_final));
        add_outcome(&mut status, self.exit, self.restarts);
        status
    }

    pub(super) fn listed_job(&self, id: JobId) -> ListedJob {
        ListedJob {
            id: id.number.into(),
            indices: id.indices,
            mark: self.comment.map_or(Mark::Hidden, |text| Token::find(text).map_or(Mark::Unmarked, Mark::Token)),
            name: self.name.into(),
            status: self.status(),
            submitted_at: time(self.submit),
            queue: present(self.partition).map(Into::into),
            // A range such as 2-4 is a request, of which the first number is certain.
            nodes: self.nodes.split('-').next().and_then(count),
            time_limit_seconds: seconds(self.limit),
            cwd: present(self.cwd).map(Into::into),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_reported_if_and_only_if_one_was_sent() {
        for (state, exit, expected) in [
            ("COMPLETED", "0:0", (State::Completed, Some(0), None)),
            ("COMPLETED", "0:9", (State::Failed, None, Some(9))),
            ("NODE_FAIL", "1", (State::Failed, None, None)),
            ("NODE_FAIL", "0:1", (State::Failed, None, None)),
        ] {
            let status = JobRow { state, exit, node_list: "n1", start: "1700000000", ..JobRow::default() }.status();
            assert_eq!((status.state.unwrap(), status.exit_code, status.signal), expected, "{state} {exit}");
        }
    }
}
