//! What LSF's states and reasons for an end mean.

use crate::scheduler::Status;
use rmproxy_protocol::State;

/// Each reason by its name and by its wording, in lower case. The first that matches counts.
const REASONS: [(&str, Option<State>); 12] = [
    // The job is on its way back to the queue.
    ("requeue", None),
    ("term_runlimit", Some(State::Timeout)),
    ("run time limit", Some(State::Timeout)),
    ("deadline", Some(State::Timeout)),
    ("term_owner", Some(State::Cancelled)),
    ("term_admin", Some(State::Cancelled)),
    ("term_force_", Some(State::Cancelled)),
    ("term_bucket_kill", Some(State::Cancelled)),
    ("killed by owner", Some(State::Cancelled)),
    ("lsf administrator", Some(State::Cancelled)),
    ("orphan", Some(State::Cancelled)),
    ("term_", Some(State::Failed)),
];

/// `reason` is why the job waits or ended.
pub(super) fn status(word: &str, exit_code: Option<i32>, reason: Option<&str>) -> Status {
    let said = reason.unwrap_or_default().to_ascii_lowercase();
    let known = REASONS.iter().find(|(mark, _)| said.contains(mark) && !said.starts_with("term_unknown"));
    let (state, exit_code) = match (word, known) {
        ("PEND" | "WAIT" | "PROV", _) => (Some(State::Queued), None),
        ("PSUSP", _) => (Some(State::Held), None),
        ("RUN", _) => (Some(State::Running), None),
        ("USUSP" | "SSUSP", _) => (Some(State::Suspended), None),
        ("DONE", _) => (Some(State::Completed), Some(0)),
        // The code of a job that LSF ended, such as 140, only tells which signal it used.
        ("EXIT", Some((_, state))) => (*state, None),
        ("EXIT", None) => (Some(State::Failed), exit_code.filter(|code| *code != 0)),
        // UNKWN and ZOMBI: the job's host does not answer.
        _ => (None, None),
    };
    let reason = reason.map(|reason| reason.trim().trim_end_matches([';', '.']).to_owned());
    Status { state, native_state: Some(word.into()), reason, exit_code, ..Status::default() }
}
