//! `events.subscribe`: a snapshot, then each job that changes.

use crate::{
    cluster::{Cluster, is_named_by},
    daemon::{Daemon, Found, find},
    jobs::{JobCell, Notice, Topic},
    limits,
    stream::Feed,
};
use rmproxy_protocol::{
    Result,
    messages::{Event, EventsParams},
    methods::EventsSubscribe,
};
use std::{collections::HashSet, sync::Arc, time::Duration};
use tokio::sync::broadcast::error::TryRecvError;

struct Interest {
    daemon: Arc<Daemon>,
    clusters: Vec<Arc<Cluster>>,
    only_cluster: Option<String>,
    only_job: Option<Found>,
    expand: bool,
}

/// Checks the request, and returns the work of feeding its subscriber.
pub(crate) async fn events(
    daemon: Arc<Daemon>,
    params: EventsParams,
    feed: Feed<EventsSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let (clusters, only_job) = match &params.job {
        Some(job) => {
            let found = find(&daemon, params.cluster.as_deref(), job).await?;
            (vec![daemon.catalog.of_job(&found.job).await?], Some(found))
        }
        None => (daemon.catalog.recent().await?.select(params.cluster.as_deref()).await?, None),
    };
    Ok(Interest { daemon, clusters, only_cluster: params.cluster, only_job, expand: params.expand }.feed(feed))
}

impl Interest {
    async fn feed(self, feed: Feed<EventsSubscribe>) -> Option<()> {
        match &self.only_job {
            Some(found) => self.feed_one(found, &feed).await,
            None => self.feed_all(&feed).await,
        }
    }

    /// Other jobs, and other elements of the job's array, do not wake this subscriber.
    async fn feed_one(&self, found: &Found, feed: &Feed<EventsSubscribe>) -> Option<()> {
        let mut job = found.watch_for(&self.daemon, Topic::Change).await;
        let mut health = self.daemon.jobs.health_notices.subscribe();
        let mut notice = None;
        loop {
            let slot = feed.reserve().await?;
            if !matches!(notice, Some(Notice::Health(_))) {
                drop(job.look());
            }
            let event = notice.map_or_else(|| Some(self.snapshot()), |notice| self.event(notice));
            let pause = event.inspect(|event| slot.send(event)).map_or(Duration::ZERO, |event| pause_after(&event));
            let next = async {
                rest(pause).await;
                tokio::select! {
                    () = job.changed() => Some(Notice::Job(found.job.clone())),
                    notice = health.recv() => notice.ok(),
                }
            };
            notice = feed.input_ended().run_until_cancelled(next).await?;
        }
    }

    async fn feed_all(&self, feed: &Feed<EventsSubscribe>) -> Option<()> {
        let daemon = &self.daemon;
        let _polled: Vec<_> = self.clusters.iter().map(|cluster| cluster.subscribe()).collect();
        'snapshot: loop {
            let slot = feed.reserve().await?;
            let mut notices = daemon.jobs.notices.subscribe();
            let snapshot = self.snapshot();
            let mut pause = pause_after(&snapshot);
            slot.send(&snapshot);
            drop(snapshot);
            loop {
                rest(std::mem::take(&mut pause)).await;
                // A client that has closed its input has its answer, and would otherwise never see an end.
                let first = feed.input_ended().run_until_cancelled(notices.recv()).await?;
                let Ok(first) = first else { continue 'snapshot };
                // A job is described as it is when its turn comes, so once will do for a whole backlog.
                let (mut backlog, mut queued) = (Vec::new(), HashSet::new());
                let mut next = Ok(first);
                while let Ok(notice) = next {
                    if !matches!(&notice, Notice::Job(job) if !queued.insert(Arc::as_ptr(job).addr())) {
                        backlog.push(notice);
                    }
                    next = notices.try_recv();
                }
                if matches!(next, Err(TryRecvError::Lagged(_))) {
                    continue 'snapshot;
                }
                for notice in backlog {
                    let slot = feed.reserve().await?;
                    if let Some(event) = self.event(notice) {
                        slot.send(&event);
                        pause += pause_after(&event);
                    }
                }
            }
        }
    }

    fn covers(&self, job: &JobCell) -> bool {
        let is_in = |name: &String| is_named_by(&job.tracked().intent.cluster, name);
        self.only_job.is_some() || self.only_cluster.as_ref().is_none_or(is_in)
    }

    fn describe(&self, job: &JobCell) -> rmproxy_protocol::Job {
        job.describe(self.only_job.as_ref().and_then(|found| found.index), self.expand)
    }

    fn snapshot(&self) -> Event {
        let mut jobs = match &self.only_job {
            Some(found) => vec![found.job.clone()],
            None => self.daemon.jobs.select(|job| self.covers(job)),
        };
        jobs.sort_by_cached_key(|job| std::cmp::Reverse(job.position()));
        let health = self.clusters.iter().map(|cluster| (cluster.name.clone(), cluster.health())).collect();
        Event::Snapshot { jobs: jobs.iter().map(|job| self.describe(job)).collect(), health }
    }

    fn event(&self, notice: Notice) -> Option<Event> {
        match notice {
            Notice::Job(job) => self.covers(&job).then(|| match job.withdrawn_key() {
                // Who follows this one submission needs its end instead.
                Some(key) if self.only_job.is_none() => Event::Withdrawn { key },
                _ => Event::Job { job: self.describe(&job).into() },
            }),
            Notice::Health(name) => {
                let cluster = self.clusters.iter().find(|cluster| cluster.name == name)?;
                Some(Event::Health { health: cluster.health(), cluster: name })
            }
        }
    }
}

/// An event that lists the elements of arrays costs work for each, so the next one gathers the changes of a while.
fn pause_after(event: &Event) -> Duration {
    let jobs = match event {
        Event::Snapshot { jobs, .. } => jobs,
        Event::Job { job } => std::slice::from_ref(&**job),
        _ => &[],
    };
    let listed: usize = jobs.iter().filter_map(|job| Some(job.array.as_ref()?.elements.as_ref()?.len())).sum();
    limits::EVENT_PAUSE_PER_ELEMENT * listed as u32
}

/// Even a sleep of no length lasts until the timer's next tick.
async fn rest(pause: Duration) {
    if !pause.is_zero() {
        tokio::time::sleep(pause).await;
    }
}
