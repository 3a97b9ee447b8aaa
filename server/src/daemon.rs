//! What all of the daemon's tasks share.

use crate::{
    cluster::Catalog,
    file_threads::{detached, is_hung, unless_hung},
    files::no_answer,
    jobs::{BusyKeys, Jobs},
    limits,
    places::Places,
    reports::{self, Inbox},
    store::Store,
};
use rmproxy_protocol::Diagnostic;
use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) struct Daemon {
    pub places: Places,
    pub socket: PathBuf,
    pub store: Store,
    pub jobs: Arc<Jobs>,
    pub busy_keys: BusyKeys,
    pub inbox: Inbox,
    pub catalog: Catalog,
    /// Signalled when what is being watched changes, so that pollers plan again.
    pub attention: watch::Sender<()>,
    pub connections: TaskTracker,
    /// Submits between their claim and their answer. An exit waits for them.
    pub submits: TaskTracker,
    pub stopping: CancellationToken,
    this: Weak<Self>,
    /// Held by the task that reads what is new in the state directory.
    catching_up: Arc<tokio::sync::Mutex<()>>,
}

impl Daemon {
    /// Rebuilds everything from the state directory.
    pub(crate) async fn start(places: Places, store: Store, socket: PathBuf) -> Arc<Self> {
        let daemon = Arc::new_cyclic(|daemon| Self {
            catalog: Catalog::new(daemon.clone(), places.locks.clone()),
            jobs: Jobs::start(store.clone()),
            busy_keys: BusyKeys::default(),
            inbox: Inbox::default(),
            attention: watch::Sender::default(),
            connections: TaskTracker::new(),
            submits: TaskTracker::new(),
            stopping: CancellationToken::new(),
            this: daemon.clone(),
            catching_up: Arc::default(),
            places,
            socket,
            store,
        });
        daemon.catch_up().await;
        tokio::spawn(reports::keep_reading(daemon.clone()));
        tokio::spawn(daemon.clone().keep_tidy());
        daemon
    }

    /// Learns all that the state directory has to tell, unless it hangs.
    pub(crate) async fn catch_up(&self) {
        let reading = async {
            let (turn, Some(this)) = (self.catching_up.clone().lock_owned().await, self.this.upgrade()) else { return };
            // In a task of its own, so that nothing is read twice because a caller stopped waiting.
            let task = tokio::spawn(async move {
                this.compare_active().await;
                this.inbox.read(&this).await;
                drop(turn);
            });
            _ = task.await;
        };
        self.unless_state_hangs(reading).await;
    }

    /// Makes memory and the state directory agree on which jobs are unfinished.
    pub(crate) async fn compare_active(&self) {
        if self.jobs.adopt_active().await {
            self.inbox.start_over().await;
        }
    }

    /// The result of `work`, or `None` once the state directory hangs.
    pub(crate) async fn unless_state_hangs<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        unless_hung(&self.places.state, work).await
    }

    /// A warning for each of the daemon's own folders that hangs, for the answers that do without it.
    pub(crate) fn unread_folders(&self) -> Vec<Diagnostic> {
        let folders = [
            (&*self.places.state, "this is from memory, without older jobs and what jobs have reported since"),
            (self.places.own_profiles(), "the profiles are as they were last read"),
        ];
        let warn = |(folder, consequence)| {
            let error = no_answer(folder);
            Diagnostic {
                hint: error.hint,
                ..Diagnostic::warning("folder_hangs", format!("{}: {consequence}", error.message))
            }
        };
        folders.into_iter().filter(|(folder, _)| is_hung(folder)).map(warn).collect()
    }

    pub(crate) fn attend(&self) {
        self.attention.send_replace(());
    }

    /// Some job's outcome would be lost, or its cancel not be sent, if no daemon ran.
    pub(crate) fn has_duties(&self) -> bool {
        !self.submits.is_empty() || self.catalog.known().iter().any(|cluster| cluster.has_duties(self))
    }

    async fn keep_tidy(self: Arc<Self>) {
        let mut next_prune = tokio::time::Instant::now();
        loop {
            self.jobs.evict();
            crate::requests::withdraw_orphans(&self);
            // Jobs that need polling need it even if no client ever names their cluster.
            self.catalog.cover(self.jobs.select(|job| !job.tracked().is_final())).await;
            if next_prune.elapsed() > std::time::Duration::ZERO {
                next_prune += limits::PRUNE_EVERY;
                let store = self.store.clone();
                detached(store.history(), move || _ = store.prune().inspect_err(|error| tracing::warn!("{error}")));
            }
            tokio::time::sleep(limits::QUIET_TICK).await;
        }
    }

    pub(crate) async fn finish(&self) {
        self.stopping.cancel();
        self.submits.close();
        let finishing = async {
            self.submits.wait().await;
            self.jobs.save_all().await;
        };
        _ = tokio::time::timeout(limits::STOP_GRACE, finishing).await;
    }
}
