//! A cluster at run time: its profile, its open scheduler, its health, and when it is due for a poll.

mod backend;
mod catalog;
mod choosing;
mod demand;
mod detection;
mod environment;
mod facts;
mod installations;
mod login;

pub(crate) use backend::Backend;
pub(crate) use catalog::Catalog;
pub(crate) use choosing::CALLER;
pub(crate) use demand::is_unsettled;
pub(crate) use facts::Freshness;
pub(crate) use installations::is_named_by;

use crate::{
    jobs::Jobs,
    limits,
    state::{Installation, seconds_between},
    sys::places::Places,
};
use environment::SiteEnvironment;
use jiff::Timestamp;
use parking_lot::Mutex;
use rmproxy_adapters::profile::{Locks, Profile};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, Health, HealthStatus, Result};
use std::sync::Arc;
use tokio::{
    sync::{OnceCell, Semaphore, watch},
    time::Instant,
};

/// What all clusters share.
struct Surroundings {
    places: Places,
    jobs: Arc<Jobs>,
    /// Signalled when what is being watched changes, so that pollers plan again.
    demand_changed: watch::Sender<()>,
    login_shell: login::LoginShell,
    /// For a daemon whose own environment lacks a scheduler.
    login_environment: OnceCell<SiteEnvironment>,
}

impl Surroundings {
    async fn login_environment(&self) -> Result<SiteEnvironment> {
        self.login_environment.get_or_try_init(|| SiteEnvironment::of_login_shell(&self.places.home)).await.cloned()
    }
}

pub(crate) struct Cluster {
    pub name: String,
    /// The same as `name`, except for a second installation: see `installations`.
    pub profile_name: String,
    shared: Arc<Surroundings>,
    source: Arc<Mutex<Source>>,
    binding: Mutex<installations::Binding>,
    environment: tokio::sync::Mutex<Option<(Arc<Profile>, SiteEnvironment)>>,
    backend: Mutex<Option<Arc<Backend>>>,
    /// Held while the scheduler is being opened. It keeps the last failure and its time.
    opening: tokio::sync::Mutex<Option<(Instant, Error)>>,
    health: Mutex<Health>,
    demand: Mutex<demand::Demand>,
    /// When the last finished poll began, whether or not it succeeded.
    polled: watch::Sender<Option<Timestamp>>,
    /// Held while the jobs that a poll left out are looked for.
    pub investigation: Arc<tokio::sync::Mutex<()>>,
    /// Held while the history is asked for an unknown id. It keeps the last such id and its time.
    pub last_unknown: tokio::sync::Mutex<Option<(String, Instant)>>,
    pub submit_slots: Semaphore,
    pub facts: facts::FactsCache,
}

/// A profile's files with their contents, and what they say.
struct Source {
    files: Vec<(String, Vec<u8>)>,
    locks: Arc<Locks>,
    profile: Result<Arc<Profile>>,
}

impl Cluster {
    fn new(name: &str, profile_name: &str, source: Arc<Mutex<Source>>, shared: Arc<Surroundings>) -> Self {
        Self {
            shared,
            name: name.into(),
            profile_name: profile_name.into(),
            source,
            binding: Mutex::default(),
            environment: tokio::sync::Mutex::default(),
            backend: Mutex::default(),
            opening: tokio::sync::Mutex::default(),
            health: Mutex::default(),
            demand: Mutex::default(),
            polled: watch::Sender::default(),
            investigation: Arc::default(),
            last_unknown: tokio::sync::Mutex::default(),
            submit_slots: Semaphore::new(limits::SUBMITS_AT_ONCE),
            facts: facts::FactsCache::default(),
        }
    }

    /// Another cluster with the same profile.
    fn sibling(&self, name: &str) -> Self {
        Self::new(name, &self.profile_name, self.source.clone(), self.shared.clone())
    }

    pub(crate) fn profile(&self) -> Result<Arc<Profile>> {
        self.source.lock().profile.clone()
    }

    /// The settings of its files that gave way to the site's locks.
    pub(crate) fn overruled(&self) -> Vec<Diagnostic> {
        self.profile().map(|profile| profile.overruled.clone()).unwrap_or_default()
    }

    pub(crate) fn profile_files(&self) -> Vec<String> {
        self.source.lock().files.iter().map(|(path, _)| path.clone()).collect()
    }

    /// The scheduler, if it has been opened with the current profile and installation.
    pub(crate) fn open_backend(&self) -> Option<Arc<Backend>> {
        self.backend_for(&self.bound())
    }

    fn backend_for(&self, installation: &Option<Installation>) -> Option<Arc<Backend>> {
        let profile = self.profile().ok()?;
        let is_current = |backend: &Arc<Backend>| {
            Arc::ptr_eq(&backend.profile, &profile)
                && (backend.installation.is_none() || backend.installation == *installation)
        };
        self.backend.lock().clone().filter(is_current)
    }

    pub(crate) async fn backend(&self) -> Result<Arc<Backend>> {
        // Taken before any wait, during which another client may bind the cluster anew.
        let (asked, installation) = (Instant::now(), self.installation());
        let mut last_failure = match self.backend_for(&installation) {
            Some(backend) => return Ok(backend),
            None => self.opening.lock().await,
        };
        let installation = installation.or_else(|| self.installation());
        // Those who queued behind an attempt share its result, good or bad.
        match (self.backend_for(&installation), &*last_failure) {
            (Some(backend), _) => return Ok(backend),
            (None, Some((failed, error))) if *failed > asked => return Err(error.clone()),
            _ => {}
        }
        let opened = Box::pin(self.open(installation, last_failure.is_some())).await.map(Arc::new);
        *last_failure = opened.as_ref().err().map(|error| (Instant::now(), error.clone()));
        *self.backend.lock() = opened.as_ref().ok().cloned();
        self.note_contact(opened.as_ref().err());
        opened
    }

    /// After a failure the profile's `setup` runs `anew`, since a file that it reads may have been mended.
    async fn open(&self, installation: Option<Installation>, anew: bool) -> Result<Backend> {
        let profile = self.profile()?;
        let environment = self.environment(&profile, anew).await?;
        if profile.site_variables().is_empty() {
            return Backend::open(&self.shared, profile, environment, None).await;
        }
        let installation = match installation {
            Some(installation) => installation,
            None => {
                let own = self.installation_for(None).await?;
                self.installation().unwrap_or_else(|| self.bind(own))
            }
        };
        let environment = environment.pointed_at(&profile, &installation);
        Backend::open(&self.shared, profile, environment, Some(installation)).await
    }

    /// The environment that the scheduler's commands run in, found out anew.
    pub(crate) async fn current_environment(&self) -> Result<SiteEnvironment> {
        let profile = self.profile()?;
        let environment = self.environment(&profile, true).await?;
        Ok(match self.installation() {
            Some(installation) => environment.pointed_at(&profile, &installation),
            None => environment,
        })
    }

    pub(crate) fn health(&self) -> Health {
        let mut health = self.health.lock().clone();
        health.age_seconds = health.observed_at.map(|time| seconds_between(time, Timestamp::now()));
        if let Err(error) = self.profile() {
            (health.status, health.message) = (HealthStatus::Misconfigured, Some(error.message));
        }
        health
    }

    /// Records that the scheduler answered, or why it did not.
    pub(crate) fn note_contact(&self, failure: Option<&Error>) {
        let status = match failure.map(|error| error.kind) {
            None => HealthStatus::Ok,
            Some(ErrorKind::InvalidProfile) => HealthStatus::Misconfigured,
            Some(_) => HealthStatus::Unreachable,
        };
        let mut health = self.health.lock();
        health.message = failure.map(|error| error.message.clone());
        if std::mem::replace(&mut health.status, status) != status {
            tracing::info!(cluster = self.name, %status, problem = health.message);
            self.shared.jobs.announce_health(&self.name);
        }
    }
}
