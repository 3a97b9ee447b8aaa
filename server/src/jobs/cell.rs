//! One job in memory: its state, which can be watched, and the daemon's notes about it.

use super::watching::Topics;
use crate::{
    state::{Change, Observation, Tracked},
    store::Position,
};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use rmproxy_protocol::{Indices, Job, JobKey, State};
use tokio::sync::watch;

pub(crate) struct JobCell {
    pub key: Option<JobKey>,
    tracked: watch::Sender<Tracked>,
    pub(super) topics: Topics,
    bookkeeping: Mutex<Bookkeeping>,
    /// What was found so far in the files that its elements share.
    pub(super) shared: Mutex<Vec<super::output::Contents>>,
    /// Keeps one job's writes in order.
    pub(super) saving: tokio::sync::Mutex<()>,
}

pub(crate) struct Bookkeeping {
    pub(super) unsaved: Vec<Observation>,
    pub(super) index_entry: IndexEntry,
    pub(super) is_queued_to_save: bool,
    /// When it last changed or was loaded.
    pub(super) touched: Timestamp,
    /// When something happened that the scheduler will soon have news of. Polls slow down from then.
    pub last_activity: Timestamp,
    /// A client has asked about it since the last poll.
    pub asked: bool,
    /// This daemon is running its submit command.
    pub submitting: bool,
    /// How many requests are sending its cancel. The poller does not send it meanwhile.
    pub cancelling: u32,
    /// For an external array: its earlier elements have been looked for.
    pub is_completed: bool,
    /// How many readings of its own files, for its reports or the scheduler's verdict, have yet to end.
    pub unread_logs: u32,
    /// Its node could not write the state directory, and it has reported beside its output.
    pub has_reported_beside: bool,
}

/// Where the state directory lists the job.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IndexEntry {
    Active,
    Archived(State),
    NotStored,
}

impl JobCell {
    pub(super) fn new(tracked: Tracked, index_entry: IndexEntry) -> Self {
        let bookkeeping = Bookkeeping {
            unsaved: Vec::new(),
            index_entry,
            is_queued_to_save: false,
            touched: Timestamp::now(),
            last_activity: tracked.intent.created_at,
            asked: false,
            submitting: false,
            cancelling: 0,
            is_completed: false,
            unread_logs: 0,
            has_reported_beside: false,
        };
        Self {
            key: tracked.intent.token.as_ref().map(|token| token.key.clone()),
            tracked: watch::Sender::new(tracked),
            topics: Topics::default(),
            bookkeeping: Mutex::new(bookkeeping),
            shared: Mutex::default(),
            saving: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn tracked(&self) -> watch::Ref<'_, Tracked> {
        self.tracked.borrow()
    }

    pub(crate) fn bookkeeping(&self) -> MutexGuard<'_, Bookkeeping> {
        self.bookkeeping.lock()
    }

    /// `change` returns whether watchers should be woken.
    pub(crate) fn update(&self, change: impl FnOnce(&mut Tracked) -> bool) {
        if self.tracked.send_if_modified(change) {
            self.bookkeeping().touched = Timestamp::now();
            self.topics.announce(&self.tracked(), None);
        }
    }

    /// Folds observations in, wakes the watchers whom they concern, and returns the greatest change. `keep` gets those
    /// that belong in the journal.
    pub(super) fn apply(
        &self,
        observations: impl IntoIterator<Item = Observation>,
        mut keep: impl FnMut(Observation),
    ) -> Change {
        let mut greatest = Change::None;
        let is_modified = self.tracked.send_if_modified(|tracked| {
            for observation in observations {
                let change = tracked.apply(&observation);
                greatest = greatest.max(change);
                if change != Change::None {
                    self.topics.announce(tracked, observation.indices.as_ref().map(Indices::as_slice));
                }
                if change == Change::Lasting {
                    keep(observation);
                }
            }
            greatest != Change::None
        });
        if is_modified {
            self.bookkeeping().touched = Timestamp::now();
        }
        greatest
    }

    /// While the receiver lives, the job counts as waited for. Every change wakes it: see also [`super::Watcher`].
    pub(crate) fn watch(&self) -> watch::Receiver<Tracked> {
        self.tracked.subscribe()
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.tracked.receiver_count() > 0 || !self.topics.is_empty()
    }

    pub(crate) fn is_in(&self, cluster: &str) -> bool {
        self.tracked().intent.cluster == cluster
    }

    pub(crate) fn describe(&self, index: Option<u32>, expand: bool) -> Job {
        self.tracked().describe(index, expand, Timestamp::now())
    }

    pub(crate) fn position(&self) -> Position {
        let tracked = self.tracked();
        let external = || format!("{}@{}", tracked.id.as_deref().unwrap_or_default(), tracked.intent.cluster);
        let name = self.key.as_ref().map_or_else(external, JobKey::to_string);
        Position { submitted: tracked.intent.created_at.as_nanosecond(), name }
    }

    /// The key of a job that the scheduler refused.
    pub(crate) fn withdrawn_key(&self) -> Option<JobKey> {
        self.key.clone().filter(|_| self.bookkeeping().index_entry == IndexEntry::NotStored)
    }

    /// All that is known of it is on disk.
    pub(crate) fn is_saved(&self) -> bool {
        self.saving.try_lock().is_ok() && self.bookkeeping().unsaved.is_empty()
    }

    pub(super) fn is_filed_away(&self) -> bool {
        self.tracked().is_final() && self.is_saved() && self.bookkeeping().index_entry != IndexEntry::Active
    }

    /// Where it should be listed, if that is not where it is.
    pub(super) fn misfiled(&self) -> Option<IndexEntry> {
        let state = self.tracked().state(None);
        let proper = if state.is_final() { IndexEntry::Archived(state) } else { IndexEntry::Active };
        let index_entry = self.bookkeeping().index_entry;
        (index_entry != IndexEntry::NotStored && index_entry != proper).then_some(proper)
    }
}
