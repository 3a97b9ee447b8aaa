//! A cluster at run time: its profile, its open scheduler, its health, and when it is due for a poll.

mod backend;
mod catalog;
mod demand;
mod environment;
mod facts;

pub(crate) use backend::Backend;
pub(crate) use catalog::Catalog;
pub(crate) use demand::is_unsettled;
pub(crate) use facts::Freshness;

use crate::{jobs::Jobs, limits, state::seconds_between, sys::places::Places};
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
    login_environment: OnceCell<SiteEnvironment>,
}

impl Surroundings {
    async fn login_environment(&self) -> Result<SiteEnvironment> {
        self.login_environment.get_or_try_init(|| SiteEnvironment::of_login_shell(&self.places.home)).await.cloned()
    }
}

pub(crate) struct Cluster {
    pub name: String,
    shared: Arc<Surroundings>,
    source: Mutex<Source>,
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
    fn new(name: &str, source: Source, shared: Arc<Surroundings>) -> Self {
        Self {
            shared,
            name: name.into(),
            source: Mutex::new(source),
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

    /// The scheduler, if it has been opened with the current profile.
    pub(crate) fn open_backend(&self) -> Option<Arc<Backend>> {
        let profile = self.profile().ok()?;
        self.backend.lock().clone().filter(|backend| Arc::ptr_eq(&backend.profile, &profile))
    }

    pub(crate) async fn backend(&self) -> Result<Arc<Backend>> {
        let asked = Instant::now();
        let mut last_failure = match self.open_backend() {
            Some(backend) => return Ok(backend),
            None => self.opening.lock().await,
        };
        // Those who queued behind an attempt share its result, good or bad.
        match (self.open_backend(), &*last_failure) {
            (Some(backend), _) => return Ok(backend),
            (None, Some((failed, error))) if *failed > asked => return Err(error.clone()),
            _ => {}
        }
        let opened = Backend::open(&self.shared, self.profile()?).await.map(Arc::new);
        *last_failure = opened.as_ref().err().map(|error| (Instant::now(), error.clone()));
        *self.backend.lock() = opened.as_ref().ok().cloned();
        self.note_contact(opened.as_ref().err());
        opened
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
