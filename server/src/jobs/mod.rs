//! The jobs in memory: every unfinished one, and those that finished lately.

mod cell;
mod description;
mod keys;
mod output;
mod parts;
mod restoring;
mod saving;
mod watching;

pub(crate) use cell::JobCell;
pub(crate) use description::Description;
pub(crate) use keys::BusyKeys;
pub(crate) use output::{OutputFile, Window};
pub(crate) use watching::{Topic, Watcher};

use crate::{
    limits,
    state::{Change, Fact, Observation, Tracked},
    store::{FolderWatch, Record, Store, is_from_later_release},
    sys::file_threads::blocking_on,
};
use cell::IndexEntry;
use jiff::Timestamp;
use parking_lot::Mutex;
use rmproxy_adapters::scheduler::Status;
use rmproxy_protocol::{Diagnostic, Error, Indices, JobKey, Result, State};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};
use tokio::sync::{broadcast, mpsc};

/// What subscribers are told. It names a thing and holds no copy, so a backlog costs little.
#[derive(Clone)]
pub(crate) enum Notice {
    Job(Arc<JobCell>),
    Health(String),
}

pub(crate) struct Jobs {
    store: Store,
    index: Mutex<Index>,
    pub notices: broadcast::Sender<Notice>,
    /// The notices of health alone, for subscribers to one job.
    pub health_notices: broadcast::Sender<Notice>,
    to_save: mpsc::UnboundedSender<Arc<JobCell>>,
    active_folder: tokio::sync::Mutex<FolderWatch>,
    /// Why a record cannot be read or written, by its key.
    problems: Mutex<BTreeMap<JobKey, Diagnostic>>,
}

#[derive(Default)]
struct Index {
    by_key: HashMap<JobKey, Arc<JobCell>>,
    /// By cluster and id: the newest job that has them.
    by_id: HashMap<(String, String), Arc<JobCell>>,
}

impl Jobs {
    pub(crate) fn start(store: Store) -> Arc<Self> {
        let (to_save, unsaved) = mpsc::unbounded_channel();
        let jobs = Arc::new(Self {
            store,
            index: Mutex::default(),
            notices: broadcast::Sender::new(limits::EVENT_BACKLOG),
            health_notices: broadcast::Sender::new(limits::HEALTH_BACKLOG),
            to_save,
            active_folder: tokio::sync::Mutex::default(),
            problems: Mutex::default(),
        });
        tokio::spawn(jobs.clone().keep_saving(unsaved));
        jobs
    }

    pub(crate) fn announce_health(&self, cluster: &str) {
        for channel in [&self.notices, &self.health_notices] {
            _ = channel.send(Notice::Health(cluster.into()));
        }
    }

    pub(crate) fn with_key(&self, key: &JobKey) -> Option<Arc<JobCell>> {
        self.index.lock().by_key.get(key).cloned()
    }

    pub(crate) fn with_id(&self, cluster: &str, id: &str) -> Option<Arc<JobCell>> {
        self.index.lock().by_id.get(&(cluster.into(), id.into())).cloned()
    }

    pub(crate) fn select(&self, wanted: impl Fn(&JobCell) -> bool) -> Vec<Arc<JobCell>> {
        let index = self.index.lock();
        let external = index.by_id.values().filter(|job| job.key.is_none());
        index.by_key.values().chain(external).filter(|job| wanted(job)).cloned().collect()
    }

    pub(crate) fn any(&self, wanted: impl Fn(&JobCell) -> bool) -> bool {
        let index = self.index.lock();
        index.by_key.values().chain(index.by_id.values()).any(|job| wanted(job))
    }

    pub(crate) fn problems(&self) -> Vec<Diagnostic> {
        self.problems.lock().values().cloned().collect()
    }

    fn note_problem(&self, key: &JobKey, code: &str, error: &Error) {
        let hint = error.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
        let problem = Diagnostic::warning(code, format!("{error}{hint}"));
        if self.problems.lock().insert(key.clone(), problem.clone()).as_ref() != Some(&problem) {
            tracing::warn!(%key, "{}", problem.message);
        }
    }

    /// Adds a job that was just claimed or first seen, unless its key has been loaded meanwhile.
    pub(crate) fn add(&self, tracked: Tracked) -> Arc<JobCell> {
        let index_entry = if tracked.intent.token.is_some() { IndexEntry::Active } else { IndexEntry::NotStored };
        self.insert(JobCell::new(tracked, index_entry))
    }

    fn insert(&self, job: JobCell) -> Arc<JobCell> {
        let mut job = Arc::new(job);
        if let Some(key) = job.key.clone() {
            job = self.index.lock().by_key.entry(key).or_insert(job).clone();
        }
        self.index_id(&job);
        self.tell_parent(&job);
        if !job.is_filed_away() {
            _ = self.notices.send(Notice::Job(job.clone()));
        }
        job
    }

    /// Another daemon may have submitted the companion, and recorded that in a journal of its own.
    fn tell_parent(&self, job: &JobCell) {
        let (Some(parent), Some(allocation)) = (job.tracked().intent.parent.clone(), job.key.clone()) else { return };
        if let Some(cell) = parent.name.parse().ok().and_then(|key| self.with_key(&key)) {
            self.observe(&cell, [Observation::now(Indices::new(parent.index), Fact::Grew { allocation })]);
        }
    }

    fn index_id(&self, job: &Arc<JobCell>) {
        let tracked = job.tracked();
        let mut index = self.index.lock();
        for id in tracked.ids() {
            let holder = index.by_id.entry((tracked.intent.cluster.clone(), id.clone())).or_insert_with(|| job.clone());
            // What a poll shows under an id is its newest job, whatever the clocks say.
            let is_newer = job.key.is_none() || holder.tracked().intent.created_at < tracked.intent.created_at;
            if is_newer || (holder.key.is_none() && !tracked.is_final()) {
                *holder = job.clone();
            }
        }
    }

    /// Folds observations into a job, tells its watchers, and has the lasting ones saved.
    pub(crate) fn observe(&self, job: &Arc<JobCell>, observations: impl IntoIterator<Item = Observation>) {
        self.fold(job, observations, true);
    }

    fn fold(&self, job: &Arc<JobCell>, observations: impl IntoIterator<Item = Observation>, are_new: bool) {
        let (known_ids, mut lasting) = (job.tracked().ids().count(), Vec::new());
        let greatest = job.apply(observations, |observation| lasting.extend(are_new.then_some(observation)));
        if job.tracked().ids().count() > known_ids {
            self.index_id(job);
        }
        if greatest != Change::None {
            _ = self.notices.send(Notice::Job(job.clone()));
        }
        if greatest == Change::Lasting {
            self.save_soon(job, lasting);
        }
    }

    /// Takes back a job that the scheduler refused, and whose record is gone.
    pub(crate) fn withdraw(&self, job: &Arc<JobCell>, reason: &str) {
        job.bookkeeping().index_entry = IndexEntry::NotStored;
        self.index.lock().by_key.retain(|_, other| !Arc::ptr_eq(job, other));
        let status = Status { state: Some(State::Failed), reason: Some(reason.into()), ..Status::default() };
        self.observe(job, [Observation::now(None, Fact::Seen { attempt: 1, status: status.into() })]);
    }

    /// The job with this key, from memory or from its record.
    pub(crate) async fn load(&self, key: &JobKey) -> Result<Option<Arc<JobCell>>> {
        if let Some(job) = self.with_key(key) {
            return Ok(Some(job));
        }
        let (store, wanted) = (self.store.clone(), key.clone());
        self.adopt(key, blocking_on(store.folder(key), move || store.load(&wanted)).await)
    }

    fn adopt(&self, key: &JobKey, record: Result<Option<Record>>) -> Result<Option<Arc<JobCell>>> {
        self.problems.lock().remove(key);
        let code = |error: &Error| if is_from_later_release(error) { "newer_record" } else { "damaged_record" };
        let Some(record) = record.inspect_err(|error| self.note_problem(key, code(error), error))? else {
            return Ok(None);
        };
        let mut tracked = Tracked::new(record.intent);
        record.observations.iter().for_each(|observation| _ = tracked.apply(observation));
        for path in record.damaged {
            let message = format!("part of {} is damaged, and was skipped", path.display());
            tracked.intent.diagnostics.push(Diagnostic::warning("damaged_record", message));
        }
        let index_entry = if record.is_active { IndexEntry::Active } else { IndexEntry::Archived(tracked.state(None)) };
        let job = self.insert(JobCell::new(tracked, index_entry));
        self.save_soon(&job, Vec::new());
        Ok(Some(job))
    }

    /// Learns what other daemons have observed of these jobs.
    pub(crate) async fn reload(&self, jobs: &[Arc<JobCell>]) {
        for job in jobs {
            let (store, Some(key)) = (self.store.clone(), job.key.clone()) else { continue };
            match blocking_on(store.folder(&key), move || store.load(&key)).await {
                Ok(Some(record)) if record.intent.token == job.tracked().intent.token => {
                    // Polls bring the rest of what another daemon has updated.
                    job.update(|tracked| {
                        if tracked.intent.name != record.intent.name {
                            tracked.intent.name = record.intent.name;
                            tracked.intent.native_name = record.intent.native_name;
                            tracked.intent.output = record.intent.output;
                        }
                        false
                    });
                    self.fold(job, record.observations, false);
                }
                Ok(_) if !restoring::was_submitted(job) && !job.bookkeeping().submitting => {
                    self.withdraw(job, "the scheduler refused the job when another daemon submitted it");
                }
                _ => {}
            }
        }
    }

    /// Loads the unfinished jobs that are not in memory: all at the start, then other daemons'. Restores those that
    /// are only in memory, and returns whether there were any.
    pub(crate) async fn adopt_active(&self) -> bool {
        let mut watch = self.active_folder.lock().await;
        let (store, mut folder) = (self.store.clone(), std::mem::take(&mut *watch));
        let (folder, keys) = blocking_on(store.active(), move || {
            let keys = folder.may_have_changed(&store.active()).then(|| store.active_keys());
            (folder, keys)
        })
        .await;
        *watch = folder;
        let Some(Ok(mut keys)) = keys.map(|keys| keys.inspect_err(|error| tracing::warn!("{error}"))) else {
            return false;
        };
        let has_restored = self.restore_unlisted(&keys).await;
        keys.retain(|key| self.with_key(key).is_none());
        for keys in keys.chunks(256).map(<[_]>::to_vec) {
            let store = self.store.clone();
            for (record, key) in
                blocking_on(store.records(), move || keys.into_iter().map(|k| (store.load(&k), k)).collect::<Vec<_>>())
                    .await
            {
                _ = self.adopt(&key, record);
            }
        }
        has_restored
    }

    /// For a cluster that cannot be polled any more. A poll would bring them all back.
    pub(crate) fn forget_external(&self, cluster: &str) {
        self.index.lock().by_id.retain(|(of, _), job| of != cluster || job.key.is_some() || job.is_watched());
    }

    /// Drops finished jobs from memory when they are many or old. Ours stay on disk.
    pub(crate) fn evict(&self) {
        let mut finished = self.select(|job| job.is_filed_away() && !job.is_watched());
        finished.sort_by_cached_key(|job| std::cmp::Reverse(job.bookkeeping().touched));
        let (now, mut index) = (Timestamp::now(), self.index.lock());
        let mut rank = 0;
        for job in finished {
            rank += job.tracked().units.len().div_ceil(limits::ELEMENTS_PER_JOB);
            let is_old = now.duration_since(job.bookkeeping().touched).unsigned_abs() > limits::FINISHED_IN_MEMORY_FOR;
            // An external job would come back with the next poll that lists it.
            if is_old || (rank > limits::FINISHED_IN_MEMORY && job.key.is_some()) {
                job.key.as_ref().map(|key| index.by_key.remove(key));
                let tracked = job.tracked();
                for id in tracked.ids().map(|id| (tracked.intent.cluster.clone(), id.clone())) {
                    if index.by_id.get(&id).is_some_and(|holder| Arc::ptr_eq(holder, &job)) {
                        index.by_id.remove(&id);
                    }
                }
            }
        }
    }
}
