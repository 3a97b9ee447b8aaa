//! Polls a cluster whenever it is due, and acts on what the scheduler lists.

use super::{Daemon, absence, allocations, cancels::send_waiting_cancel, deferrals, matching::apply_rows, spare_inbox};
use crate::{
    cluster::{Backend, Cluster, is_unsettled},
    limits,
    state::Tracked,
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::{ListedJob, Mark, Status};
use rmproxy_protocol::{Result, State};
use std::{sync::Arc, time::Duration};
use tokio::{sync::mpsc, time::Instant};

pub(super) async fn poll_each(daemon: Arc<Daemon>, mut new_clusters: mpsc::UnboundedReceiver<Arc<Cluster>>) {
    while let Some(cluster) = new_clusters.recv().await {
        tokio::spawn(keep_polling(daemon.clone(), cluster));
    }
}

async fn keep_polling(daemon: Arc<Daemon>, cluster: Arc<Cluster>) {
    let mut demand_changed = daemon.demand_changed.subscribe();
    loop {
        demand_changed.mark_unchanged();
        let planning = Instant::now();
        let wait = cluster.next_poll();
        if wait == Some(Duration::ZERO) {
            cluster.note_poll(poll(&daemon, &cluster)).await;
            continue;
        }
        // Planning looks at every job, so a burst of requests must not cause a plan each.
        let (rest, planned) = (planning.elapsed() * 50, Instant::now());
        tokio::select! {
            _ = demand_changed.changed() => tokio::time::sleep_until(planned + rest.min(limits::BUSY_TICK)).await,
            // Jobs also change without anyone's asking: another daemon's arrive, a lost one is back.
            () = tokio::time::sleep(wait.unwrap_or(Duration::MAX).min(limits::QUIET_TICK)) => {}
        }
    }
}

async fn poll(daemon: &Arc<Daemon>, cluster: &Arc<Cluster>) -> Result<()> {
    daemon.catalog.recent().await?;
    daemon.catch_up().await;
    let jobs = daemon.jobs.select(|job| cluster.may_judge(job) && !job.tracked().is_final());
    jobs.iter().for_each(|job| job.bookkeeping().asked = false);
    let backend = cluster.backend().await?;
    // A job whose submit overlaps this poll may rightly be missing from it.
    let expected: Vec<_> = jobs.iter().filter(|job| !job.bookkeeping().submitting).cloned().collect();
    let began = Timestamp::now();
    let schedulers = jobs.iter().filter(|job| job.tracked().intent.within.is_none());
    let unfinished = schedulers.flat_map(|job| Vec::from_iter(job.tracked().ids().cloned())).collect();
    let rows = list(daemon, cluster, &backend, unfinished).await?;
    // First, since a job's reports can change what its row means, and an outcome is final.
    spare_inbox::collect(daemon, &expected, &rows).await;
    let deferred = deferrals::listed(daemon, &rows);
    apply_rows(daemon, cluster, rows, began, true).await;
    let expected = allocations::poll(daemon, cluster, &backend, expected, began).await;
    // The history is often another server's. If that hangs, polls go on, and ask it nothing more.
    if let Ok(turn) = cluster.investigation.clone().try_lock_owned() {
        let (daemon, cluster, backend) = (daemon.clone(), cluster.clone(), backend.clone());
        let investigating = tokio::spawn(async move {
            absence::complete_arrays(&daemon, &cluster, &backend, began).await;
            absence::investigate(&daemon, &cluster, &backend, expected, began).await;
            drop(turn);
        });
        _ = tokio::time::timeout(limits::PATIENCE, investigating).await;
    }
    send_waiting_cancels(daemon, cluster, &backend).await;
    deferrals::settle(daemon, cluster, &backend, deferred).await;
    Ok(())
}

/// Some schedulers give exit codes only on request. A job that has failed by the time that we first
/// see it was not in that request, and costs a second one.
async fn list(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    mut unfinished: Vec<String>,
) -> Result<Vec<ListedJob>> {
    let rows = backend.ask(|scheduler| scheduler.poll(unfinished.clone())).await?;
    let is_new = |row: &ListedJob| match &row.mark {
        Mark::Token(token) => daemon.jobs.with_key(&token.key).is_some_and(|job| job.tracked().id.is_none()),
        Mark::Unmarked => daemon.jobs.with_id(&cluster.name, &row.id).is_none(),
        Mark::Hidden => false,
    };
    let lacks_code =
        |status: &Status| status.state == Some(State::Failed) && status.exit_code.or(status.signal).is_none();
    let asked = unfinished.len();
    unfinished.extend(rows.iter().filter(|row| lacks_code(&row.status) && is_new(row)).map(|row| row.id.clone()));
    if unfinished.len() == asked { Ok(rows) } else { backend.ask(|scheduler| scheduler.poll(unfinished)).await }
}

/// Cancels that were asked for while the job had no id, or the scheduler did not answer.
async fn send_waiting_cancels(daemon: &Daemon, cluster: &Cluster, backend: &Backend) {
    let is_waiting = |job: &Tracked| job.id.is_some() && is_unsettled(job);
    for job in daemon.jobs.select(|job| cluster.may_judge(job) && is_waiting(&job.tracked())) {
        if job.bookkeeping().cancelling > 0 {
            continue;
        }
        if let Err(error) = send_waiting_cancel(daemon, cluster, backend, &job).await {
            tracing::warn!(key = ?job.key, "cannot cancel: {error}");
            break;
        }
    }
}
