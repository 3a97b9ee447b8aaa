//! Whether a job's parent has ended as the job needs, by our own records.

use super::Daemon;
use rmproxy_protocol::{Condition, Dependency, JobKind, State};

pub(super) enum Standing {
    /// The parent has not ended, or its record cannot be read now.
    Open,
    Met,
    /// With the parent's end. `Lost` means that nobody saw it.
    Unmet(State),
}

pub(super) async fn standing(daemon: &Daemon, Dependency { job, on }: &Dependency) -> Standing {
    let Ok(key) = job.name.parse() else { return Standing::Open };
    let Ok(parent) = daemon.jobs.load(&key).await else { return Standing::Open };
    // Only the record of a job that has ended is removed.
    let end = parent.as_ref().map_or(State::Lost, |parent| parent.tracked().state(job.index));
    // A command job that had succeeded would have said so.
    let is_command = parent.is_some_and(|parent| parent.tracked().intent.kind == JobKind::Command);
    let has_failed_unseen = end == State::Lost && is_command && *on == Condition::Failure;
    if !end.is_final() {
        Standing::Open
    } else if on.is_met_by(end) || has_failed_unseen {
        Standing::Met
    } else {
        Standing::Unmet(end)
    }
}
