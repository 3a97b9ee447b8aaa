//! Finds the job that a key or an id names.

use super::{Daemon, matching::apply_rows};
use crate::{
    cluster::Cluster,
    jobs::{JobCell, Topic, Watcher},
    limits,
    state::Tracked,
    sys::file_threads::blocking_on,
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::HistoryQuery;
use rmproxy_protocol::{Error, ErrorKind, HealthStatus, Indices, Job, JobKey, JobRef, Result, Spec};
use std::sync::Arc;
use tokio::sync::watch;

/// A job, or one element of it that exists.
#[derive(Clone)]
pub(crate) struct Found {
    pub job: Arc<JobCell>,
    pub index: Option<u32>,
}

impl Found {
    pub(crate) fn describe(&self) -> Job {
        self.job.describe(self.index, false)
    }

    /// How messages name it.
    pub(crate) fn name(&self) -> JobRef {
        let name = self.job.tracked().id.clone().or(self.job.key.as_ref().map(JobKey::to_string));
        JobRef { name: name.unwrap_or_default(), index: self.index }
    }

    /// While the receiver lives, the job is polled for someone who waits.
    pub(crate) async fn watch(&self, daemon: &Daemon) -> watch::Receiver<Tracked> {
        let receiver = self.job.watch();
        self.have_polled(daemon).await;
        receiver
    }

    /// Like `watch`, but the watcher is woken only for a topic about the element or job that was found.
    pub(crate) async fn watch_for(&self, daemon: &Daemon, topic: fn(Option<u32>) -> Topic) -> Watcher {
        let watcher = Watcher::new(&self.job, topic(self.index));
        self.have_polled(daemon).await;
        watcher
    }

    async fn have_polled(&self, daemon: &Daemon) {
        // Boxed, or each waiting call would keep room for rereading the profiles.
        _ = Box::pin(daemon.catalog.of_job(&self.job)).await;
        daemon.replan_polls();
    }
}

pub(crate) async fn find(daemon: &Daemon, cluster: Option<&str>, wanted: &JobRef) -> Result<Found> {
    match find_as_named(daemon, cluster, wanted).await {
        Err(error) if error.kind == ErrorKind::UnknownJob => {
            Box::pin(by_id_of_element(daemon, cluster, wanted)).await.ok_or(error)
        }
        found => found,
    }
}

/// Slurm gives each element an id of its own as well, which `%j` and `scontrol` show.
async fn by_id_of_element(daemon: &Daemon, named: Option<&str>, wanted: &JobRef) -> Option<Found> {
    let backend = daemon.catalog.recent().await.ok()?.resolve(named).await.ok()?.open_backend()?;
    let question = backend.scheduler.holder_of(&wanted.name).filter(|_| wanted.index.is_none())?;
    let [row] = &backend.ask(|_| question).await.ok()?[..] else { return None };
    let &[index] = row.indices.as_ref()?.as_slice() else { return None };
    find_as_named(daemon, named, &JobRef { name: format!("{}_{index}", row.id), index: None }).await.ok()
}

async fn find_as_named(daemon: &Daemon, cluster: Option<&str>, wanted: &JobRef) -> Result<Found> {
    // People copy an element's id from `squeue`, which writes 12[3] as 12_3.
    let (name, index) = match wanted.name.split_once('_').map(|(id, index)| (id, id.parse::<u64>(), index.parse())) {
        Some((id, Ok(_), Ok(index))) if wanted.index.is_none() => (id, Some(index)),
        _ => (wanted.name.as_str(), wanted.index),
    };
    let job = match name.parse().ok().and_then(|key| daemon.jobs.with_key(&key)) {
        Some(job) => job,
        None => match super::allocations::named(daemon, name) {
            Some(allocation) => allocation,
            None => Box::pin(search(daemon, cluster, name)).await?,
        },
    };
    // An allocation's name passes on to the next that is made with it.
    let is_allocation = job.tracked().intent.holds.is_some();
    let job = is_allocation.then(|| super::allocations::named(daemon, name)).flatten().unwrap_or(job);
    let (name, index) = match name.contains('.') && index.is_none() {
        true => Box::pin(element_in(daemon, &job, name)).await.unwrap_or((name, None)),
        false => (name, index),
    };
    let tracked = job.tracked();
    let copied = index.filter(|_| wanted.index.is_none()).zip(tracked.part_with_id(name));
    let index = copied.map_or(index, |(native, part)| tracked.own_index(part, native).or(Some(u32::MAX)));
    if tracked.units_of(index).is_empty() {
        let hint = match Indices::new(tracked.units.iter().filter_map(|unit| unit.index)) {
            Some(indices) => format!("its elements are {indices}"),
            None => "it is not an array".into(),
        };
        return Err(ErrorKind::UnknownJob.error(format!("there is no job {wanted}")).hint(hint));
    }
    drop(tracked);
    Ok(Found { job, index })
}

/// The id and the index in a name that the job's scheduler prints for an element, or for a piece of one.
async fn element_in<'a>(daemon: &Daemon, job: &JobCell, copied: &'a str) -> Option<(&'a str, Option<u32>)> {
    let backend = daemon.catalog.of_job(job).await.ok()?.open_backend()?;
    Some((backend.scheduler.plain_id(copied), Some(backend.scheduler.index_in(copied)?)))
}

/// While the state directory hangs, an id that only one job in memory has names that job.
async fn search(daemon: &Daemon, cluster: Option<&str>, name: &str) -> Result<Arc<JobCell>> {
    let mut searching = std::pin::pin!(async {
        match by_key(daemon, name).await? {
            Some(job) => Ok(job),
            None => by_id(daemon, cluster, name).await,
        }
    });
    if let Some(found) = daemon.unless_state_hangs(&mut searching).await {
        return found;
    }
    let is_named =
        |job: &JobCell| cluster.is_none_or(|cluster| job.is_in(cluster)) && job.tracked().id.as_deref() == Some(name);
    match &daemon.jobs.select(is_named)[..] {
        [only] => Ok(only.clone()),
        _ => searching.await,
    }
}

async fn by_key(daemon: &Daemon, name: &str) -> Result<Option<Arc<JobCell>>> {
    let Ok(key) = name.parse() else { return Ok(None) };
    // A client may name a job right behind its submit, without waiting for the reply.
    daemon.busy_keys.until_free_or(&key, || daemon.jobs.with_key(&key).is_some()).await;
    daemon.jobs.load(&key).await
}

/// Without a cluster's name the default one is searched first, since ids repeat between clusters.
async fn by_id(daemon: &Daemon, named: Option<&str>, id: &str) -> Result<Arc<JobCell>> {
    if let Some(job) = named.and_then(|cluster| daemon.jobs.with_id(cluster, id)) {
        return Ok(job);
    }
    let cluster = daemon.catalog.recent().await?.resolve(named).await;
    let mut trouble = None;
    match &cluster {
        Ok(cluster) => match in_cluster(daemon, cluster, id).await {
            Ok(Some(job)) => return Ok(job),
            Ok(None) => {}
            Err(error) => trouble = Some(error),
        },
        Err(error) if named.is_some() => return Err(error.clone()),
        Err(error) => trouble = Some(error.clone()),
    }
    if named.is_none() {
        let elsewhere = daemon.jobs.select(|job| job.tracked().id.as_deref() == Some(id));
        if let Some(newest) = elsewhere.into_iter().max_by_key(|job| job.position()) {
            return Ok(newest);
        }
        if let Some(job) = archived(daemon, None, id).await? {
            return Ok(job);
        }
    }
    Err(trouble.unwrap_or_else(|| unknown(id, cluster.ok().as_deref())))
}

async fn in_cluster(daemon: &Daemon, cluster: &Cluster, id: &str) -> Result<Option<Arc<JobCell>>> {
    // A plain number is looked up without the scheduler, which may be down.
    let backend = if id.contains(['.', '+', '[']) { cluster.backend().await.ok() } else { None };
    let id = backend.map_or(id, |backend| backend.scheduler.plain_id(id));
    let in_memory = || daemon.jobs.with_id(&cluster.name, id);
    if let Some(job) = in_memory() {
        return Ok(Some(job));
    }
    daemon.catch_up().await;
    if in_memory().is_none() {
        archived(daemon, Some(&cluster.name), id).await?;
    }
    // A name without a digit can only be a mistyped key.
    if in_memory().is_some() || !id.contains(|c: char| c.is_ascii_digit()) {
        return Ok(in_memory());
    }
    cluster.profile()?;
    let is_down = cluster.health().status == HealthStatus::Unreachable;
    let patience = cluster.poll_settings().min_interval + limits::PATIENCE * if is_down { 0 } else { 3 };
    if !cluster.poll_anew(patience).await {
        let why = cluster.health().message.unwrap_or_else(|| "it does not answer".into());
        let message = format!("job {id} is not in our records, and {} cannot be asked: {why}", cluster.name);
        return Err(ErrorKind::SchedulerUnavailable.error(message).hint("try again when the scheduler is back"));
    }
    let mut last_unknown = cluster.last_unknown.lock().await;
    let floor = cluster.poll_settings().min_interval;
    if in_memory().is_none() && last_unknown.as_ref().is_none_or(|(last, time)| last != id || time.elapsed() > floor) {
        let wanted = HistoryQuery { id: Some(id.into()), ..HistoryQuery::default() };
        let (backend, began) = (cluster.backend().await?, Timestamp::now());
        let mut rows = backend.ask(|scheduler| scheduler.history(vec![wanted])).await?;
        rows.sort_by_key(|row| row.submitted_at);
        apply_rows(daemon, cluster, rows, began, true).await;
        *last_unknown = Some((id.into(), tokio::time::Instant::now()));
    }
    Ok(in_memory())
}

async fn archived(daemon: &Daemon, cluster: Option<&str>, id: &str) -> Result<Option<Arc<JobCell>>> {
    let (store, cluster, id) = (daemon.store.clone(), cluster.map(String::from), id.to_owned());
    match blocking_on(store.history(), move || store.archived_key(cluster.as_deref(), &id)).await? {
        Some(key) => daemon.jobs.load(&key).await,
        None => Ok(None),
    }
}

pub(super) fn unknown(id: &str, cluster: Option<&Cluster>) -> Error {
    let place = cluster.map(|cluster| format!(" on {}", cluster.name)).unwrap_or_default();
    ErrorKind::UnknownJob.error(format!("you have no job {id}{place}")).hint("`proxyctl status` lists your jobs")
}

/// The job's spec, with its updates, and without what only a later release knows. It is never to be submitted.
pub(crate) async fn known_spec(daemon: &Daemon, job: &JobCell) -> Result<Option<Spec>> {
    let (store, Some(token)) = (daemon.store.clone(), job.tracked().intent.token.clone()) else { return Ok(None) };
    blocking_on(store.folder(&token.key), move || {
        store.known_spec(&token.key)?.map(|spec| store.updated(&token, spec)).transpose()
    })
    .await
}

/// The job's spec, with its updates.
pub(crate) async fn stored_spec(daemon: &Daemon, job: &JobCell) -> Result<Option<Spec>> {
    let (store, Some(token)) = (daemon.store.clone(), job.tracked().intent.token.clone()) else { return Ok(None) };
    blocking_on(store.folder(&token.key), move || {
        // A restored record has an empty spec.
        let stored = store.spec(&token.key)?.filter(|stored| *stored != Spec::default());
        stored.map(|spec| store.updated(&token, spec)).transpose()
    })
    .await
}

/// A job that `child` was told to wait for, from our records alone. A newer job with the same id is not it.
pub(crate) async fn recorded_parent(daemon: &Daemon, child: &Job, parent: &JobRef) -> Option<Job> {
    let cell = match parent.name.parse() {
        Ok(key) => daemon.jobs.load(&key).await.ok().flatten(),
        Err(_) => None,
    };
    let cell: Arc<JobCell> = match cell.or_else(|| daemon.jobs.with_id(&child.cluster, &parent.name)) {
        Some(cell) => cell,
        None => archived(daemon, Some(&child.cluster), &parent.name).await.ok()??,
    };
    let exists = !cell.tracked().units_of(parent.index).is_empty();
    Some(cell.describe(parent.index, false)).filter(|parent| exists && parent.submitted_at <= child.submitted_at)
}
