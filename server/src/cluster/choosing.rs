//! Chooses the cluster that a request or a job means: by its name, and by where the client's shell points.

use super::{
    Catalog, Cluster,
    installations::{SEPARATOR, is_named_by},
};
use crate::{
    jobs::JobCell,
    limits,
    state::Installation,
    sys::{file_threads::unless_hung, process::Caller},
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use rmproxy_adapters::{profile::Profile, scheduler::SchedulerKind};
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    reading::{near_match, quoted},
};
use std::{sync::Arc, time::Duration};

tokio::task_local! {
    /// The client of the request that is being answered. Its shell decides which scheduler a cluster's name means.
    pub(crate) static CALLER: Arc<Mutex<Caller>>;
}

/// The request's client, which is logged in only if something depends on that.
struct Asker<'a> {
    catalog: &'a Catalog,
    caller: Option<Caller>,
}

impl Asker<'_> {
    /// While the home hangs, it is the client as it came.
    async fn caller(&mut self) -> Option<&Caller> {
        if let Some(caller) = self.caller.clone().filter(|caller| caller.origin.lacks_login) {
            let logged_in = unless_hung(&self.catalog.shared.places.home, self.catalog.logged_in(caller)).await;
            self.caller = logged_in.or(self.caller.take());
        }
        self.caller.as_ref()
    }
}

impl Catalog {
    /// The caller with all that the user's login shell would give it. Whatever runs for a user starts from this.
    pub(crate) async fn logged_in(&self, caller: Caller) -> Caller {
        self.shared.login_shell.log_in(caller).await
    }

    fn asker(&self) -> Asker<'_> {
        Asker { catalog: self, caller: CALLER.try_with(|caller| caller.lock().clone()).ok() }
    }

    /// The named cluster, or the default one.
    pub(crate) async fn resolve(&self, name: Option<&str>) -> Result<Arc<Cluster>> {
        Box::pin(self.resolve_for(name, &mut self.asker())).await
    }

    /// The same for a new job of `caller`. The cluster keeps its installation until the job is claimed.
    pub(crate) async fn resolve_for_submit(&self, name: Option<&str>, caller: &Caller) -> Result<Arc<Cluster>> {
        let mut asker = Asker { catalog: self, caller: Some(caller.clone()) };
        Box::pin(self.resolve_for(name, &mut asker)).await.inspect(|cluster| cluster.lease())
    }

    pub(crate) async fn default(&self) -> Result<Arc<Cluster>> {
        self.resolve(None).await
    }

    async fn resolve_for(&self, name: Option<&str>, asker: &mut Asker<'_>) -> Result<Arc<Cluster>> {
        let cluster = match name {
            None => self.default_profile(asker).await?,
            Some(name) if !self.is_described(name) && name.contains(SEPARATOR) => return self.sibling(name).await,
            Some(name) => self.named(name, asker).await?,
        };
        if has_installations(&cluster) { Ok(self.as_seen_by(cluster, asker.caller().await).await) } else { Ok(cluster) }
    }

    async fn named(&self, name: &str, asker: &mut Asker<'_>) -> Result<Arc<Cluster>> {
        if self.is_described(name) || name == SchedulerKind::LOCAL.name() {
            return Ok(self.obtain(name));
        }
        // Jobs from before the first profile keep their cluster.
        let detected = self.detected(asker).await?;
        if detected.schedulers.iter().any(|scheduler| scheduler.name() == name) {
            return Ok(self.obtain(name));
        }
        if let Some((_, error)) = detected.unloaded_module(&self.shared.places.host).filter(|it| it.0.name() == name) {
            return Err(error);
        }
        if let Ok(scheduler) = name.parse::<SchedulerKind>() {
            return Err(ErrorKind::UnknownCluster
                .error(format!("there is no cluster {}: it has no profile, and was not detected", quoted(name)))
                .hint(format!(
                    "write a profile with `scheduler: {scheduler}`; `proxyctl doctor` then says what is missing"
                )));
        }
        let names: Vec<_> = self.profiles(asker).await?.iter().map(|cluster| cluster.name.clone()).collect();
        let meant =
            near_match(name, names.iter().map(String::as_str)).map(|meant| format!("; did you mean `{meant}`?"));
        Err(ErrorKind::UnknownCluster
            .error(format!("there is no cluster {}{}", quoted(name), meant.unwrap_or_default()))
            .hint(format!("the clusters here are: {}", names.join(", "))))
    }

    /// A cluster such as `slurm@other`, which only its jobs or a shell that points there can describe.
    async fn sibling(&self, name: &str) -> Result<Arc<Cluster>> {
        self.cover(self.shared.jobs.select(|job| job.is_in(name))).await;
        self.get(name).filter(|cluster| cluster.bound().is_some()).ok_or_else(|| {
            let profile = name.split(SEPARATOR).next().unwrap_or_default();
            ErrorKind::UnknownCluster
                .error(format!("there is no cluster {} any more", quoted(name)))
                .hint(format!("name {profile}, in a shell whose variables choose that installation"))
        })
    }

    async fn default_profile(&self, asker: &mut Asker<'_>) -> Result<Arc<Cluster>> {
        let is_chosen = |cluster: &Arc<Cluster>| cluster.profile().is_ok_and(|profile| profile.default);
        let mut candidates: Vec<_> = self.with_files().into_iter().filter(is_chosen).collect();
        if candidates.is_empty() {
            candidates = self.remote();
        }
        match &candidates[..] {
            [] => {
                let detected = self.detected(asker).await?;
                let found = self.obtain(detected.schedulers.first().unwrap_or(&SchedulerKind::LOCAL).name());
                detected.unloaded_module(&self.shared.places.host).map_or(Ok(found), |(_, error)| Err(error))
            }
            [only] => Ok(only.clone()),
            several => Err(no_default(several)),
        }
    }

    /// The named cluster, or all.
    pub(crate) async fn select(&self, name: Option<&str>) -> Result<Vec<Arc<Cluster>>> {
        if name.is_some() {
            return Ok(vec![self.resolve(name).await?]);
        }
        // Detection searches the PATH and runs a login shell, and both hang with the home.
        unless_hung(&self.shared.places.state, self.listed()).await.unwrap_or_else(|| Ok(self.known()))
    }

    /// Each profile's cluster as the client sees it, and the others of that profile that are in use.
    async fn listed(&self) -> Result<Vec<Arc<Cluster>>> {
        let mut asker = self.asker();
        let profiles = self.profiles(&mut asker).await?;
        let caller = if profiles.iter().any(|it| has_installations(it)) { asker.caller().await } else { None };
        let mut clusters = join_all(profiles.iter().map(|cluster| async move {
            let seen = tokio::time::timeout(limits::PATIENCE, self.as_seen_by(cluster.clone(), caller)).await;
            seen.unwrap_or_else(|_| cluster.clone())
        }))
        .await;
        let is_listed = |other: &Cluster| profiles.iter().any(|cluster| cluster.name == other.profile_name);
        clusters.extend(self.known().into_iter().filter(|other| is_listed(other) && other.is_busy()));
        clusters.sort_by(|a, b| a.name.cmp(&b.name));
        clusters.dedup_by(|a, b| a.name == b.name);
        Ok(clusters)
    }

    async fn profiles(&self, asker: &mut Asker<'_>) -> Result<Vec<Arc<Cluster>>> {
        let mut names = self.described_names();
        if self.remote().is_empty() {
            names.extend(self.detected(asker).await?.schedulers.iter().map(|scheduler| scheduler.name().into()));
        }
        names.insert(SchedulerKind::LOCAL.name().into());
        Ok(names.iter().map(|name| self.obtain(name)).collect())
    }

    async fn detected(&self, asker: &mut Asker<'_>) -> Result<super::detection::Detected> {
        self.detection.for_caller(&self.shared, asker.caller().await).await
    }

    /// Where no profile names a scheduler, one that is a module which nothing loads, and the error that says so.
    pub(crate) async fn unloaded_module(&self) -> Option<(SchedulerKind, Error)> {
        if !self.remote().is_empty() {
            return None;
        }
        self.detected(&mut self.asker()).await.ok()?.unloaded_module(&self.shared.places.host)
    }

    /// Where nothing was detected, the schedulers whose programs are installed all the same.
    pub(crate) async fn unrecognised(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        if self.detected(&mut self.asker()).await.is_ok_and(|detected| detected.schedulers.is_empty()) {
            for scheduler in SchedulerKind::all().filter(|scheduler| !scheduler.programs().is_empty()) {
                if super::SiteEnvironment::own().has(&Profile::detected(scheduler)).await {
                    names.push(scheduler.name());
                }
            }
        }
        names
    }

    /// The cluster of this profile that the caller's own commands would talk to.
    async fn as_seen_by(&self, cluster: Arc<Cluster>, caller: Option<&Caller>) -> Arc<Cluster> {
        if !has_installations(&cluster) {
            return cluster;
        }
        let finding = unless_hung(&self.shared.places.home, cluster.installation_for(caller)).await;
        // A `setup` that fails is reported when the scheduler is opened.
        let Some(Ok(wanted)) = finding else { return cluster };
        let is_there = |other: &Cluster| other.installation().is_some_and(|bound| bound.is_same(&wanted));
        let is_sibling = |other: &Cluster| other.name != cluster.name && is_named_by(&other.name, &cluster.name);
        self.cover(self.shared.jobs.select(|job| self.is_in_unknown_sibling(job, &cluster))).await;
        let in_use = self.known().into_iter().find(|other| is_sibling(other) && is_there(other) && other.is_busy());
        let chosen = match in_use {
            Some(sibling) => sibling,
            None if is_there(&cluster) || cluster.bound().is_none() || !cluster.is_busy() => cluster,
            None => self.sibling_for(&cluster, &wanted),
        };
        chosen.bind(wanted);
        chosen
    }

    fn is_in_unknown_sibling(&self, job: &JobCell, cluster: &Cluster) -> bool {
        let name = &job.tracked().intent.cluster;
        *name != cluster.name && is_named_by(name, &cluster.name) && self.get(name).is_none()
    }

    /// A cluster of the same profile that is bound to `wanted`, or free to be.
    fn sibling_for(&self, cluster: &Cluster, wanted: &Installation) -> Arc<Cluster> {
        let [telling, unique] = cluster.sibling_names(wanted);
        let sibling = self.obtain(&telling);
        if sibling.installation().is_none_or(|bound| bound.is_same(wanted)) { sibling } else { self.obtain(&unique) }
    }

    /// The cluster that can ask about the job, wherever the client's shell points.
    pub(crate) async fn of_job(&self, job: &JobCell) -> Result<Arc<Cluster>> {
        let name = job.tracked().intent.cluster.clone();
        let cluster = match self.get(&name) {
            Some(cluster) => cluster,
            None => self.reread(Duration::ZERO).await?.obtain(&name),
        };
        let Some(theirs) = job.tracked().intent.installation.clone() else { return Ok(cluster) };
        let is_there = |bound: Installation| bound.is_same(&theirs);
        if cluster.bound().is_some_and(is_there) {
            return Ok(cluster);
        }
        let chosen =
            if cluster.installation().is_none_or(is_there) { cluster } else { self.sibling_for(&cluster, &theirs) };
        chosen.bind(*theirs);
        Ok(chosen)
    }
}

fn has_installations(cluster: &Cluster) -> bool {
    cluster.profile().is_ok_and(|profile| !profile.site_variables().is_empty())
}

fn no_default(candidates: &[Arc<Cluster>]) -> Error {
    let names: Vec<_> = candidates.iter().map(|cluster| cluster.name.as_str()).collect();
    ErrorKind::UnknownCluster
        .error(format!("no cluster was named, and the default could be any of: {}", names.join(", ")))
        .hint("pass --cluster, or put `default: true` in exactly one profile")
}
