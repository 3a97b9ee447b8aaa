//! Decides when a cluster is polled: once for all clients, never faster than the profile's floor,
//! ever more rarely while there is no job, and not at all while nobody is watching.

use super::Cluster;
use crate::{
    jobs::JobCell,
    limits,
    state::{Cancel, Tracked},
};
use jiff::Timestamp;
use rmproxy_adapters::{
    profile::{Poll, Profile},
    scheduler::SchedulerKind,
};
use rmproxy_protocol::{HealthStatus, Indices, JobKind, Result};
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Demand {
    /// A poll is wanted as soon as the floor allows.
    urgent: bool,
    subscribers: usize,
    last_poll: Option<Instant>,
    failures: u32,
    backoff: Duration,
    /// Polls in a row that nobody asked for, and that had no unfinished job to ask about.
    idle_polls: u32,
}

/// Keeps a whole cluster watched while it lives.
pub(crate) struct Subscriber(Arc<Cluster>);

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.0.demand.lock().subscribers -= 1;
    }
}

impl Cluster {
    pub(crate) fn subscribe(self: &Arc<Self>) -> Subscriber {
        let mut demand = self.demand.lock();
        (demand.subscribers, demand.idle_polls) = (demand.subscribers + 1, 0);
        drop(demand);
        self.shared.demand_changed.send_replace(());
        Subscriber(self.clone())
    }

    pub(super) fn has_subscribers(&self) -> bool {
        self.demand.lock().subscribers > 0
    }

    pub(crate) fn poll_soon(&self) {
        self.demand.lock().urgent = true;
        self.shared.demand_changed.send_replace(());
    }

    pub(super) fn poll_soon_if_watched(&self, job: &JobCell) {
        if pause_for_size(&job.tracked()) > self.poll_settings().min_interval {
            // Each of its elements may have such news, and the poller knows how often it can afford to ask.
            self.shared.demand_changed.send_replace(());
        } else if job.is_watched() || self.demand.lock().subscribers > 0 {
            self.poll_soon();
        }
    }

    pub(crate) fn forget_failures(&self) {
        let mut demand = self.demand.lock();
        (demand.failures, demand.backoff, demand.idle_polls) = (0, Duration::ZERO, 0);
    }

    pub(crate) fn poll_settings(&self) -> Poll {
        self.profile().map_or(Profile::detected(SchedulerKind::LOCAL).poll, |profile| profile.poll)
    }

    /// Makes what is known at most `max_age` old, as far as a few seconds of waiting can. A cluster
    /// that is known to be down is not waited for.
    pub(crate) async fn refresh(&self, max_age: Duration) {
        let now = Timestamp::now();
        let is_fresh = self.polled.borrow().is_some_and(|began| now.duration_since(began).unsigned_abs() <= max_age);
        if is_fresh && !self.demand.lock().urgent {
            return;
        }
        match self.health().status {
            HealthStatus::Ok | HealthStatus::Unknown => _ = self.poll_anew(limits::PATIENCE).await,
            _ => self.poll_soon(),
        }
    }

    /// Waits for a poll that begins from now on, and returns whether one succeeded in time.
    pub(crate) async fn poll_anew(&self, patience: Duration) -> bool {
        let (asked, mut polled) = (Some(Timestamp::now()), self.polled.subscribe());
        self.poll_soon();
        _ = tokio::time::timeout(patience, polled.wait_for(|began| *began >= asked)).await.map(drop);
        self.health.lock().observed_at >= asked
    }

    pub(crate) fn has_duties(&self) -> bool {
        let accounting = self.has_accounting();
        self.profile().is_ok() && self.shared.jobs.any(|job| self.may_judge(job) && is_duty(&job.tracked(), accounting))
    }

    /// Until the scheduler has said, it is taken to have none.
    fn has_accounting(&self) -> bool {
        self.open_backend().is_some_and(|backend| backend.capabilities.accounting)
    }

    /// The job is this cluster's, and neither another host's `local` job nor in another installation.
    pub(crate) fn may_judge(&self, job: &JobCell) -> bool {
        job.is_in(&self.name)
            && self.may_reach(job)
            && job.tracked().intent.host.as_ref().is_none_or(|host| *host == self.shared.places.host)
    }

    /// Runs `poll`, and takes its result into the next plan.
    pub(crate) async fn note_poll(&self, poll: impl Future<Output = Result<()>>) {
        let has_jobs = || self.shared.jobs.any(|job| self.may_judge(job) && !job.tracked().is_final());
        let was_asked_for = std::mem::take(&mut self.demand.lock().urgent);
        let (began, had_jobs) = (Timestamp::now(), has_jobs());
        let result = poll.await;
        // After a failure, subscribers are waiting to hear that the scheduler is back.
        let is_idle = result.is_ok() && !was_asked_for && !had_jobs && !has_jobs();
        let settings = self.poll_settings();
        let mut demand = self.demand.lock();
        demand.last_poll = Some(Instant::now());
        demand.idle_polls = if is_idle { demand.idle_polls.saturating_add(1) } else { 0 };
        demand.failures = if result.is_ok() { 0 } else { demand.failures + 1 };
        // With jitter, so that a controller that comes back is not hit by every user at once.
        let doubled = settings.min_interval.saturating_mul(1 << demand.failures.min(16));
        let backoff = doubled.min(settings.interval * limits::BACKOFF_INTERVALS).mul_f64(0.75 + fastrand::f64() / 2.0);
        demand.backoff = if result.is_ok() { Duration::ZERO } else { backoff };
        drop(demand);
        if result.is_ok() {
            self.health.lock().observed_at = Some(began);
        }
        self.note_contact(result.as_ref().err());
        self.polled.send_replace(Some(began));
    }

    /// How long until the next poll, or `None` while nobody is watching.
    pub(crate) fn next_poll(&self) -> Option<Duration> {
        let (poll, accounting, now) = (self.poll_settings(), self.has_accounting(), Timestamp::now());
        let demand = self.demand.lock();
        let since_poll = demand.last_poll.map_or(Duration::MAX, |time| time.elapsed());
        let earliest = poll.min_interval.max(demand.backoff).saturating_sub(since_poll);
        if demand.urgent {
            return Some(earliest);
        }
        let for_job = |job: &Arc<JobCell>| {
            let (tracked, is_waited_for) = (job.tracked(), job.is_watched() || demand.subscribers > 0);
            let bookkeeping = job.bookkeeping();
            let is_waited_for = is_waited_for || bookkeeping.asked;
            let age = Duration::try_from(now.duration_since(bookkeeping.last_activity)).unwrap_or_default();
            let is_eager = is_unsettled(&tracked) || (is_waited_for && !reports_by_itself(&tracked));
            let interval = if is_eager { (age / limits::AGE_PER_POLL).max(poll.min_interval) } else { poll.interval };
            let is_wanted = !bookkeeping.submitting && (is_waited_for || is_duty(&tracked, accounting));
            let wait = interval.min(poll.interval).saturating_sub(since_poll.min(age));
            is_wanted.then(|| wait.max(pause_for_size(&tracked).saturating_sub(since_poll)))
        };
        let jobs = self.shared.jobs.select(|job| self.may_judge(job) && !job.tracked().is_final());
        let idle_interval = poll.interval.saturating_mul(1 << demand.idle_polls.min(limits::IDLE_DOUBLINGS));
        let idle_interval = jobs.iter().map(|job| pause_for_size(&job.tracked())).fold(idle_interval, Duration::max);
        let for_subscribers = (demand.subscribers > 0).then(|| idle_interval.saturating_sub(since_poll));
        jobs.iter().filter_map(for_job).chain(for_subscribers).min().map(|wait| wait.max(earliest))
    }
}

/// The least time between the polls that are made for an array. A poll costs work for each element that it lists, so
/// a larger array gets fewer of them, unless it has yet to be found or cancelled.
fn pause_for_size(job: &Tracked) -> Duration {
    let elements = if is_unsettled(job) { 0 } else { job.unfinished_elements() };
    limits::POLL_PAUSE_PER_ELEMENT * elements.min(Indices::MAX_ELEMENTS as u32)
}

/// We have yet to find the job, or to cancel it.
pub(crate) fn is_unsettled(job: &Tracked) -> bool {
    job.unplaced_parts().next().is_some() || job.units.has_unsent_cancel()
}

/// The job is polled although nobody watches.
fn is_duty(job: &Tracked, accounting: bool) -> bool {
    let would_be_forgotten = job.intent.kind == JobKind::Script && !accounting;
    let may_be_deferred = !job.intent.deferred.is_empty() && !job.has_run();
    is_unsettled(job) || ((would_be_forgotten || may_be_deferred) && !job.is_final())
}

/// The job runs, and will say when it ends. A poll only guards against its silent death.
fn reports_by_itself(job: &Tracked) -> bool {
    job.unfinished().all(|unit| {
        let progress = &unit.progress;
        let is_in_doubt =
            unit.absent_since.is_some() || progress.reported_exit().is_some() || progress.cancel() != Cancel::None;
        progress.reported_start().is_some() && !is_in_doubt
    })
}
