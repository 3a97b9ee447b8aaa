//! What a scheduler contributes to the explanation of a job.

use jiff::{SignedDuration, Timestamp};
use rmproxy_protocol::{
    Condition, Job, State,
    explain::{Cause, Usage},
};

/// What a scheduler tells about one job beyond its state.
#[derive(Clone, Debug, Default)]
pub struct Insight {
    /// A reason for waiting that the poll does not show.
    pub reason: Option<String>,
    /// The scheduler's own remarks.
    pub remarks: Vec<String>,
    pub estimated_start: Option<Timestamp>,
    pub parents: Vec<Awaited>,
    pub usage: Usage,
    /// A clause for each launch inside the job that failed, such as "step 0 (solver) exited with code 3".
    pub failed_steps: Vec<String>,
}

/// A job that another waits for.
#[derive(Clone, Debug)]
pub struct Awaited {
    /// Its id or key.
    pub name: String,
    pub on: Option<Condition>,
    /// From our records.
    pub state: Option<State>,
}

impl Awaited {
    /// `kind` is a word such as `afterok`, which most schedulers share.
    pub(crate) fn after(kind: &str, name: impl Into<String>) -> Self {
        let on = match kind.trim_end_matches("array") {
            "afterok" | "done" => Some(Condition::Success),
            "afternotok" | "exit" => Some(Condition::Failure),
            "afterany" | "ended" => Some(Condition::Any),
            _ => None,
        };
        Self { name: name.into(), on, state: None }
    }

    pub(crate) fn has_disappointed(&self) -> bool {
        use {Condition::*, State::*};
        matches!(
            (self.on, self.state),
            (Some(Success), Some(Failed | Timeout | Cancelled)) | (Some(Failure), Some(Completed))
        )
    }

    pub(crate) fn blocks(&self) -> bool {
        self.has_disappointed() || self.state.is_none_or(|state| !state.is_final())
    }
}

/// A scheduler's reason for waiting, as a cause and a clause such as "other jobs are ahead of it".
pub type Meaning = (Cause, &'static str);

/// The meaning of the first pattern in `table` that `reason` contains, in any letter case.
pub(crate) fn look_up(table: &[(&str, Cause, &'static str)], reason: &str) -> Option<Meaning> {
    let reason = reason.to_ascii_lowercase();
    table.iter().find(|row| reason.contains(&row.0.to_ascii_lowercase())).map(|row| (row.1, row.2))
}

/// The scheduler's id of a job, or of the array of an element.
pub(crate) fn plain_id(job: &Job) -> &str {
    job.id.as_deref().and_then(|id| id.split('[').next()).unwrap_or_default()
}

/// Whether a record with that time of submission can be this job's. Ids are reused, and a requeue moves the time.
pub(crate) fn may_be_record_of(job: &Job, submitted: Option<Timestamp>) -> bool {
    let in_order = |earlier: Option<Timestamp>, later: Option<Timestamp>| {
        earlier.zip(later).is_none_or(|(earlier, later)| earlier.duration_since(later) <= SignedDuration::from_mins(5))
    };
    in_order(job.submitted_at, submitted) && in_order(submitted, job.ended_at)
}
