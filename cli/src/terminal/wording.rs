//! Jobs, times and health in words.

use super::{BAD, BUSY, GOOD, WAITING};
use anstyle::Style;
use jiff::Timestamp;
use rmproxy_protocol::{ArraySummary, Health, HealthStatus, Job, Signal, State, Walltime};

pub(crate) fn style(state: State) -> Style {
    match state {
        State::Completed => GOOD,
        State::Running => BUSY,
        state if state.is_final() => BAD,
        _ => WAITING,
    }
}

/// A line such as `job 4711 is queued (Resources)` or `job 4711 failed (exit code 3)`.
pub(crate) fn summary(job: &Job) -> String {
    let state = match job.state {
        State::Submitting => "is being submitted".into(),
        State::Completed | State::Failed => job.state.to_string(),
        State::Cancelled | State::Lost => format!("was {}", job.state),
        State::Timeout => "ran out of time".into(),
        _ if job.cancel_requested => "is being cancelled".into(),
        state => format!("is {state}"),
    };
    match detail(job) {
        Some(detail) => format!("job {} {state} ({detail})", job.label()),
        None => format!("job {} {state}", job.label()),
    }
}

/// What the state alone does not say.
pub(crate) fn detail(job: &Job) -> Option<String> {
    let ending = ending(job).filter(|_| job.state == State::Failed);
    let parts = [job.array.as_ref().map(counts), with_reason(ending, job.reason.as_deref())];
    parts.into_iter().flatten().reduce(|counts, rest| format!("{counts}; {rest}"))
}

/// Both, unless the reason says it all.
pub(crate) fn with_reason(ending: Option<String>, reason: Option<&str>) -> Option<String> {
    match (ending, reason.filter(|reason| !reason.is_empty())) {
        (Some(ending), Some(reason)) if !reason.contains(&ending) => Some(format!("{ending}; {reason}")),
        (ending, reason) => reason.map(String::from).or(ending),
    }
}

pub(crate) fn ending(job: &Job) -> Option<String> {
    ending_of(job.exit_code, job.signal)
}

pub(crate) fn ending_of(exit_code: Option<i32>, signal: Option<i32>) -> Option<String> {
    match signal.map(|number| (number, Signal::from_number(number))) {
        Some((_, Some(signal))) => Some(format!("SIG{signal}")),
        Some((number, None)) => Some(format!("signal {number}")),
        None => exit_code.map(|code| format!("exit code {code}")),
    }
}

pub(crate) fn counts(array: &ArraySummary) -> String {
    array.counts.iter().map(|(state, count)| format!("{count} {state}")).collect::<Vec<_>>().join(", ")
}

/// How long the job has run.
pub(crate) fn elapsed(job: &Job) -> Option<String> {
    let end = if job.is_final { job.ended_at? } else { Timestamp::now() };
    Some(duration(end.duration_since(job.started_at?).as_secs_f64()))
}

/// In its two largest units.
pub(crate) fn duration(seconds: f64) -> String {
    let seconds = seconds as u64;
    let finest = match seconds {
        0..3_600 => 1,
        3_600..86_400 => 60,
        _ => 3_600,
    };
    Walltime::from_seconds(seconds - seconds % finest).to_string()
}

/// What is wrong with a cluster, if anything, and how old that leaves its jobs' states.
pub(crate) fn trouble(cluster: &str, health: &Health) -> Option<String> {
    if matches!(health.status, HealthStatus::Ok | HealthStatus::Unknown) {
        return None;
    }
    let age = match health.age_seconds {
        Some(seconds) => format!("its jobs are shown as of {} ago", duration(seconds)),
        None => "its jobs are shown as last recorded".into(),
    };
    let cause = health.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    Some(format!("the cluster {cluster} is {}, so {age}{cause}", health.status))
}
