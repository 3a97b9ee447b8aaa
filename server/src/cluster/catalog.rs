//! Which clusters there are: one for each profile, `local`, and the schedulers that are detected.

use super::{Cluster, Source, Surroundings, detection::Detection, installations::SEPARATOR, login::LoginShell};
use crate::{
    jobs::{JobCell, Jobs},
    limits,
    sys::{
        file_threads::{blocking_on, unless_hung},
        places::Places,
        profile_files::{Files, read_locks, read_profiles},
    },
};
use parking_lot::Mutex;
use rmproxy_adapters::{
    job::overrides::Target,
    profile::{Locks, Profile},
    scheduler::SchedulerKind,
};
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::{OnceCell, mpsc, watch},
    time::Instant,
};

pub(crate) struct Catalog {
    pub(super) shared: Arc<Surroundings>,
    /// Gets each new cluster, which needs a poller.
    added: mpsc::UnboundedSender<Arc<Cluster>>,
    /// A cluster stays when its profile is removed, since jobs may name it.
    clusters: Mutex<BTreeMap<String, Arc<Cluster>>>,
    /// The names that have a file, and when that was read.
    described: Mutex<(BTreeSet<String>, Option<Instant>)>,
    locks: Mutex<Arc<Locks>>,
    pub(super) detection: Detection,
}

impl Catalog {
    pub(crate) fn new(
        places: Places,
        jobs: Arc<Jobs>,
        demand_changed: watch::Sender<()>,
        added: mpsc::UnboundedSender<Arc<Cluster>>,
    ) -> Self {
        Self {
            locks: Mutex::new(places.locks.clone()),
            shared: Arc::new(Surroundings {
                login_shell: LoginShell::new(places.clone()),
                places,
                jobs,
                demand_changed,
                login_environment: OnceCell::new(),
            }),
            added,
            clusters: Mutex::default(),
            described: Mutex::default(),
            detection: Detection::default(),
        }
    }

    /// Reads the profiles again, unless that was done less than `max_age` ago. While they hang, the last reading holds.
    pub(crate) async fn reread(&self, max_age: Duration) -> Result<&Self> {
        if self.described.lock().1.is_some_and(|read| read.elapsed() < max_age) {
            return Ok(self);
        }
        let places = &self.shared.places;
        let (folders, site) = (places.profiles.clone(), places.site.clone());
        let (folder, was_read) = (places.own_profiles(), self.described.lock().1.is_some());
        let reading = blocking_on(folder, move || (read_profiles(&folders), read_locks(&site)));
        let read = if was_read { unless_hung(folder, reading).await } else { Some(reading.await) };
        let Some((mut found, locks)) = read else { return Ok(self) };
        // While the site's file is broken, its earlier locks hold.
        if let Ok(locks) = locks {
            *self.locks.lock() = Arc::new(locks);
        }
        *self.described.lock() = (found.keys().cloned().collect(), Some(Instant::now()));
        for cluster in self.clusters.lock().values() {
            found.entry(cluster.profile_name.clone()).or_insert(Ok(Vec::new()));
        }
        for (name, files) in found {
            self.describe(&name, files);
        }
        Ok(self)
    }

    fn describe(&self, name: &str, files: Files) -> Arc<Cluster> {
        let (known, locks) = (self.get(name), self.locks());
        let is_unchanged = |cluster: &&Arc<Cluster>| {
            let source = cluster.source.lock();
            source.locks == locks && files.as_ref().is_ok_and(|files| source.files == *files)
        };
        if let Some(cluster) = known.as_ref().filter(is_unchanged) {
            return cluster.clone();
        }
        let profile = match (&files, name.parse::<SchedulerKind>()) {
            (Err(error), _) => Err(error.clone()),
            (Ok(files), _) if !files.is_empty() => Profile::load(files),
            (Ok(_), Ok(scheduler)) => Ok(Profile::detected(scheduler)),
            (Ok(_), Err(_)) => Err(ErrorKind::InvalidProfile
                .error(format!("the cluster {} has no profile any more", quoted(name)))
                .hint("put its file back to follow its jobs")),
        };
        // An unreadable file matches no later reading.
        let files = files.unwrap_or_else(|error| vec![(name.into(), error.message.into())]);
        let profile = profile.map(|profile| Arc::new(locks.enforce(profile, &files)));
        let source = Source { files, locks, profile };
        let Some(cluster) = known else {
            return self.add(Cluster::new(name, name, Arc::new(Mutex::new(source)), self.shared.clone()));
        };
        let before = std::mem::replace(&mut *cluster.source.lock(), source);
        if before.profile != cluster.profile() {
            cluster.forget_failures();
            if cluster.profile().is_err() {
                self.shared.jobs.forget_external(name);
            }
            self.shared.demand_changed.send_replace(());
            self.shared.jobs.announce_health(name);
        }
        cluster
    }

    pub(crate) fn locks(&self) -> Arc<Locks> {
        self.locks.lock().clone()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Cluster>> {
        self.clusters.lock().get(name).cloned()
    }

    /// Every cluster that has been described or used.
    pub(crate) fn known(&self) -> Vec<Arc<Cluster>> {
        self.clusters.lock().values().cloned().collect()
    }

    /// What a spec's `clusters` are matched against.
    pub(crate) fn target(&self, cluster: &Cluster) -> Result<Target> {
        let neighbours = self.described.lock().0.iter().cloned().collect();
        Ok(cluster.profile()?.scheduler.target(cluster.profile_name.clone(), neighbours))
    }

    pub(super) fn is_described(&self, name: &str) -> bool {
        self.described.lock().0.contains(name)
    }

    pub(super) fn described_names(&self) -> BTreeSet<String> {
        self.described.lock().0.clone()
    }

    pub(super) fn obtain(&self, name: &str) -> Arc<Cluster> {
        match (self.get(name), name.rsplit_once(SEPARATOR)) {
            (Some(cluster), _) => cluster,
            (None, Some((profile, _))) => self.add(self.obtain(profile).sibling(name)),
            (None, None) => self.describe(name, Ok(Vec::new())),
        }
    }

    fn add(&self, cluster: Cluster) -> Arc<Cluster> {
        let cluster = Arc::new(cluster);
        self.clusters.lock().insert(cluster.name.clone(), cluster.clone());
        _ = self.added.send(cluster.clone());
        cluster
    }

    /// Makes sure that the clusters of these jobs have their pollers.
    pub(crate) async fn cover(&self, jobs: Vec<Arc<JobCell>>) {
        for job in jobs {
            _ = self.of_job(&job).await;
        }
    }

    /// The scheduler has news of this job: poll as soon as allowed, if anyone is watching.
    pub(crate) fn poll_soon(&self, job: &JobCell) {
        let name = job.tracked().intent.cluster.clone();
        if let Some(cluster) = self.get(&name) {
            cluster.poll_soon_if_watched(job);
        }
    }

    pub(super) fn with_files(&self) -> Vec<Arc<Cluster>> {
        self.described.lock().0.iter().filter_map(|name| self.get(name)).collect()
    }

    /// The clusters with a file that may mean a real scheduler. A broken file may.
    pub(super) fn remote(&self) -> Vec<Arc<Cluster>> {
        let local = SchedulerKind::LOCAL;
        let is_local =
            |cluster: &Cluster| cluster.profile().map_or(cluster.name == local.name(), |p| p.scheduler == local);
        self.with_files().into_iter().filter(|cluster| !is_local(cluster)).collect()
    }

    /// For requests that are answered from memory.
    pub(crate) async fn recent(&self) -> Result<&Self> {
        self.reread(limits::CATALOG_AGE).await
    }

    /// For requests that run a command: an edit that was just saved applies.
    pub(crate) async fn current(&self) -> Result<&Self> {
        self.reread(Duration::ZERO).await
    }
}
