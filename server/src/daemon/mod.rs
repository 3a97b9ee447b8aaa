//! What all of the daemon's tasks share, and the tasks that keep it true: polls, reports and cancels that wait.

mod absence;
pub(crate) mod allocations;
mod cancels;
mod deferrals;
mod dependencies;
mod entering;
mod error_files;
mod identify;
mod lookup;
mod matching;
mod poller;
mod reports;
mod spare_inbox;

pub(crate) use cancels::{age, control_of_part, send_cancel, send_waiting_cancel};
pub(crate) use entering::{Entered, enter, login_team, node_binary};
pub(crate) use identify::identify;
pub(crate) use lookup::{Found, find, known_spec, recorded_parent, stored_spec};

use crate::{
    agents::{Channels, Teams},
    cluster::Catalog,
    jobs::{BusyKeys, Jobs},
    limits,
    store::Store,
    sys::{
        file_threads::{detached, is_hung, unless_hung},
        files::no_answer,
        places::Places,
    },
};
use reports::Inbox;
use rmproxy_protocol::Diagnostic;
use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};
use tokio::sync::{mpsc, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) struct Daemon {
    pub places: Places,
    pub socket: PathBuf,
    pub store: Store,
    pub jobs: Arc<Jobs>,
    pub busy_keys: BusyKeys,
    pub inbox: Inbox,
    pub adapters: rmproxy_debugger::dap::Adapters,
    pub catalog: Catalog,
    pub teams: Teams,
    pub channels: Channels,
    pub debug_sessions: rmproxy_debugger::session::Sessions,
    /// Held from choosing an allocation's key until it is submitted.
    pub allocating: tokio::sync::Mutex<()>,
    /// Signalled when what is being watched changes, so that pollers plan again.
    pub demand_changed: watch::Sender<()>,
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
        let (jobs, demand_changed) = (Jobs::start(store.clone()), watch::Sender::default());
        let (added, new_clusters) = mpsc::unbounded_channel();
        let daemon = Arc::new_cyclic(|daemon| Self {
            catalog: Catalog::new(places.clone(), jobs.clone(), demand_changed.clone(), added),
            jobs,
            busy_keys: BusyKeys::default(),
            adapters: Default::default(),
            inbox: Inbox::default(),
            teams: Teams::default(),
            channels: Channels::default(),
            debug_sessions: Default::default(),
            allocating: Default::default(),
            demand_changed,
            connections: TaskTracker::new(),
            submits: TaskTracker::new(),
            stopping: CancellationToken::new(),
            this: daemon.clone(),
            catching_up: Arc::default(),
            places,
            socket,
            store,
        });
        tokio::spawn(poller::poll_each(daemon.clone(), new_clusters));
        daemon.catch_up().await;
        tokio::spawn(reports::keep_reading(daemon.clone()));
        tokio::spawn(daemon.clone().keep_house());
        daemon
    }

    /// For a task that must not keep the daemon alive.
    pub(crate) fn weak(&self) -> Weak<Self> {
        self.this.clone()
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

    pub(crate) fn replan_polls(&self) {
        self.demand_changed.send_replace(());
    }

    /// Some job's outcome would be lost, or its cancel not be sent, if no daemon ran.
    pub(crate) fn has_duties(&self) -> bool {
        !self.submits.is_empty() || self.catalog.known().iter().any(|cluster| cluster.has_duties())
    }

    async fn keep_house(self: Arc<Self>) {
        let mut next_prune = tokio::time::Instant::now();
        loop {
            self.jobs.evict();
            // Jobs that need polling need it even if no client ever names their cluster.
            self.catalog.cover(self.jobs.select(|job| !job.tracked().is_final())).await;
            if next_prune.elapsed() > std::time::Duration::ZERO {
                next_prune += limits::PRUNE_EVERY;
                let store = self.store.clone();
                detached(store.history(), move || _ = store.prune().inspect_err(|error| tracing::warn!("{error}")));
            }
            tokio::time::sleep(allocations::warn_of_ends(&self).min(limits::QUIET_TICK)).await;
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
