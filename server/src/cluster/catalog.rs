//! Which clusters there are: one for each profile, `local`, and the schedulers that are detected.

use super::{Cluster, Source, Surroundings, backend::Runner, environment::SiteEnvironment};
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
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    reading::{near_match, quoted},
};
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
    shared: Arc<Surroundings>,
    /// Gets each new cluster, which needs a poller.
    added: mpsc::UnboundedSender<Arc<Cluster>>,
    /// A cluster stays when its profile is removed, since jobs may name it.
    clusters: Mutex<BTreeMap<String, Arc<Cluster>>>,
    /// The names that have a file, and when that was read.
    described: Mutex<(BTreeSet<String>, Option<Instant>)>,
    locks: Mutex<Arc<Locks>>,
    detected: OnceCell<Vec<SchedulerKind>>,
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
            shared: Arc::new(Surroundings { places, jobs, demand_changed, login_environment: OnceCell::new() }),
            added,
            clusters: Mutex::default(),
            described: Mutex::default(),
            detected: OnceCell::new(),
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
        for name in self.clusters.lock().keys() {
            found.entry(name.clone()).or_insert(Ok(Vec::new()));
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
            let cluster = Arc::new(Cluster::new(name, source, self.shared.clone()));
            self.clusters.lock().insert(name.into(), cluster.clone());
            _ = self.added.send(cluster.clone());
            return cluster;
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

    /// The environment that the commands of a profile's scheduler run in.
    pub(crate) async fn environment_for(&self, profile: &Profile) -> Result<SiteEnvironment> {
        SiteEnvironment::for_profile(&self.shared, profile).await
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
        Ok(cluster.profile()?.scheduler.target(cluster.name.clone(), neighbours))
    }

    fn obtain(&self, name: &str) -> Result<Arc<Cluster>> {
        self.get(name).map_or_else(|| Ok(self.describe(name, Ok(Vec::new()))), Ok)
    }

    pub(crate) async fn of_job(&self, job: &JobCell) -> Result<Arc<Cluster>> {
        let name = job.tracked().intent.cluster.clone();
        match self.get(&name) {
            Some(cluster) => Ok(cluster),
            None => self.reread(Duration::ZERO).await?.obtain(&name),
        }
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

    /// The named cluster, or the default one.
    pub(crate) async fn resolve(&self, name: Option<&str>) -> Result<Arc<Cluster>> {
        let Some(name) = name else { return self.default().await };
        let is_described = self.described.lock().0.contains(name);
        if is_described || name == SchedulerKind::LOCAL.name() {
            return self.obtain(name);
        }
        // Jobs from before the first profile keep their cluster.
        if self.detected().await?.iter().any(|scheduler| scheduler.name() == name) {
            return self.obtain(name);
        }
        if let Ok(scheduler) = name.parse::<SchedulerKind>() {
            return Err(ErrorKind::UnknownCluster
                .error(format!("there is no cluster {}: it has no profile, and was not detected", quoted(name)))
                .hint(format!(
                    "write a profile with `scheduler: {scheduler}`; `proxyctl doctor` then says what is missing"
                )));
        }
        let names: Vec<_> = self.listed().await?.iter().map(|cluster| cluster.name.clone()).collect();
        let meant =
            near_match(name, names.iter().map(String::as_str)).map(|meant| format!("; did you mean `{meant}`?"));
        Err(ErrorKind::UnknownCluster
            .error(format!("there is no cluster {}{}", quoted(name), meant.unwrap_or_default()))
            .hint(format!("the clusters here are: {}", names.join(", "))))
    }

    /// The named cluster, or all.
    pub(crate) async fn select(&self, name: Option<&str>) -> Result<Vec<Arc<Cluster>>> {
        if name.is_some() {
            return Ok(vec![self.resolve(name).await?]);
        }
        // Detection searches the PATH and runs a login shell, and both hang with the home.
        unless_hung(&self.shared.places.state, self.listed()).await.unwrap_or_else(|| Ok(self.known()))
    }

    async fn listed(&self) -> Result<Vec<Arc<Cluster>>> {
        let mut names = self.described.lock().0.clone();
        if self.remote().is_empty() {
            names.extend(self.detected().await?.iter().map(|scheduler| scheduler.name().into()));
        }
        names.insert(SchedulerKind::LOCAL.name().into());
        names.iter().map(|name| self.obtain(name)).collect()
    }

    fn with_files(&self) -> Vec<Arc<Cluster>> {
        self.described.lock().0.iter().filter_map(|name| self.get(name)).collect()
    }

    /// The clusters with a file that may mean a real scheduler. A broken file may.
    fn remote(&self) -> Vec<Arc<Cluster>> {
        let local = SchedulerKind::LOCAL;
        let is_local =
            |cluster: &Cluster| cluster.profile().map_or(cluster.name == local.name(), |p| p.scheduler == local);
        self.with_files().into_iter().filter(|cluster| !is_local(cluster)).collect()
    }

    pub(crate) async fn default(&self) -> Result<Arc<Cluster>> {
        let is_chosen = |cluster: &Arc<Cluster>| cluster.profile().is_ok_and(|profile| profile.default);
        let mut candidates: Vec<_> = self.with_files().into_iter().filter(is_chosen).collect();
        if candidates.is_empty() {
            candidates = self.remote();
        }
        match &candidates[..] {
            [] => self.obtain(self.detected().await?.first().unwrap_or(&SchedulerKind::LOCAL).name()),
            [only] => Ok(only.clone()),
            several => Err(no_default(several)),
        }
    }

    async fn detected(&self) -> Result<&Vec<SchedulerKind>> {
        self.detected
            .get_or_try_init(|| async {
                let found = self.detect(SiteEnvironment::own()).await?;
                if found.is_empty() { self.detect(self.shared.login_environment().await?).await } else { Ok(found) }
            })
            .await
    }

    /// Where nothing was detected, the schedulers whose programs are installed all the same.
    pub(crate) async fn unrecognised(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        if self.detected().await.is_ok_and(Vec::is_empty) {
            for scheduler in SchedulerKind::all().filter(|scheduler| !scheduler.programs().is_empty()) {
                if SiteEnvironment::own().has(&Profile::detected(scheduler)).await {
                    names.push(scheduler.name());
                }
            }
        }
        names
    }

    async fn detect(&self, environment: SiteEnvironment) -> Result<Vec<SchedulerKind>> {
        let mut found = Vec::new();
        for scheduler in SchedulerKind::all() {
            let profile = Profile::detected(scheduler);
            let runner = Runner::new(&self.shared.places, environment.clone(), &profile);
            if environment.has(&profile).await && runner.answer(scheduler.recognise()).await? {
                found.push(scheduler);
            }
        }
        Ok(found)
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

fn no_default(candidates: &[Arc<Cluster>]) -> Error {
    let names: Vec<_> = candidates.iter().map(|cluster| cluster.name.as_str()).collect();
    ErrorKind::UnknownCluster
        .error(format!("no cluster was named, and the default could be any of: {}", names.join(", ")))
        .hint("pass --cluster, or put `default: true` in exactly one profile")
}
