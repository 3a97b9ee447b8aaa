//! Waits for the parents that a scheduler cannot be trusted with, and then lets their child start or cancels it.
//!
//! The scheduler keeps such a job waiting and lists it as deferred, so any daemon can take over at any time.

use super::{
    Daemon, control_of_part,
    dependencies::{Standing, standing},
};
use crate::{
    cluster::{Backend, Cluster},
    jobs::JobCell,
    state::{Cancel, Fact, Observation},
};
use rmproxy_adapters::{
    reason,
    scheduler::{ListedJob, Mark, Status},
};
use rmproxy_protocol::{Dependency, Diagnostic, Result, State, Verb};
use std::{collections::BTreeSet, sync::Arc};

enum Verdict {
    Wait,
    Start,
    /// With the reason.
    Cancel(String),
}

/// Our jobs that wait for nothing but the daemon.
pub(super) fn listed(daemon: &Daemon, rows: &[ListedJob]) -> Vec<Arc<JobCell>> {
    let deferred = rows.iter().filter(|row| row.status.reason.as_deref() == Some(reason::DEFERRED));
    let keys: BTreeSet<_> =
        deferred.filter_map(|row| if let Mark::Token(token) = &row.mark { Some(&token.key) } else { None }).collect();
    keys.into_iter().filter_map(|key| daemon.jobs.with_key(key)).collect()
}

pub(super) async fn settle(daemon: &Daemon, cluster: &Cluster, backend: &Backend, jobs: Vec<Arc<JobCell>>) {
    for job in jobs.iter().filter(|job| cluster.may_judge(job)) {
        if let Err(error) = settle_one(daemon, cluster, backend, job).await {
            let message = format!("its parents have ended, but it could not be released or cancelled: {error}");
            let hint = Some("the daemon tries again at each poll".into());
            let note = Diagnostic { hint, ..Diagnostic::warning("still_deferred", message) };
            daemon.jobs.observe(job, [Observation::now(None, Fact::Noted(note))]);
        }
    }
}

async fn settle_one(daemon: &Daemon, cluster: &Cluster, backend: &Backend, job: &Arc<JobCell>) -> Result<()> {
    let parents = job.tracked().intent.deferred.clone();
    // Without any, the start time is the user's own.
    let verdict = if parents.is_empty() { Verdict::Wait } else { judge(daemon, &parents).await };
    let is_wanted = job.tracked().unfinished().any(|unit| unit.progress.cancel() == Cancel::None);
    let cancel = control_of_part(&job.tracked(), 0, Verb::Cancel, None, Vec::new());
    match verdict {
        Verdict::Wait => return Ok(()),
        _ if !is_wanted || cancel.id.is_empty() => return Ok(()),
        Verdict::Start => backend.ask(|scheduler| scheduler.end_deferral(&cancel.id, cancel.is_array)).await?,
        Verdict::Cancel(reason) => {
            backend.ask(|scheduler| scheduler.control(cancel)).await?;
            let status = Arc::new(Status { state: Some(State::Cancelled), reason: Some(reason), ..Status::default() });
            daemon.jobs.observe(job, [Observation::now(None, Fact::Seen { attempt: 1, status })]);
        }
    }
    cluster.poll_soon();
    Ok(())
}

async fn judge(daemon: &Daemon, parents: &[Dependency]) -> Verdict {
    let mut verdict = Verdict::Start;
    for parent in parents {
        match standing(daemon, parent).await {
            Standing::Open => verdict = Verdict::Wait,
            Standing::Met => {}
            Standing::Unmet(end) => {
                return Verdict::Cancel(format!("{}: {} ended as {end}", reason::PARENT_FAILED, parent.job));
            }
        }
    }
    verdict
}
