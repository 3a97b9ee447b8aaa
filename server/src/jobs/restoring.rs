//! Writes a job's record again from memory, when the state directory was removed under the daemon.

use super::{IndexEntry, JobCell, Jobs};
use crate::{
    state::{Fact, Intent, Observation},
    sys::file_threads::blocking_on,
};
use rmproxy_protocol::{Diagnostic, JobKey, Result, Spec};
use std::{collections::HashSet, sync::Arc};

impl Jobs {
    /// Makes the state directory again if it was removed, so that it can take the job of `intent`. A `local` job gets
    /// none of the ids in memory. It blocks.
    pub(crate) fn repair_store(&self, intent: &Intent) -> Result<()> {
        self.store.repair()?;
        if intent.host.is_none() {
            return Ok(());
        }
        self.store.restore_local_id(|| {
            let local = self.select(|job| job.tracked().intent.host.is_some());
            local.iter().filter_map(|job| job.tracked().id.as_ref()?.parse().ok()).max()
        })
    }

    /// Restores the jobs that `listed`, the index of unfinished ones on disk, lacks. Returns whether there were any.
    pub(super) async fn restore_unlisted(&self, listed: &[JobKey]) -> bool {
        let (listed, mut has_restored) = (HashSet::<_>::from_iter(listed), false);
        let is_unlisted = |job: &JobCell| job.key.as_ref().is_some_and(|key| !listed.contains(key));
        for job in self.select(|job| job.bookkeeping().index_entry == IndexEntry::Active && is_unlisted(job)) {
            has_restored |= self.restore(&job).await.inspect_err(|error| tracing::warn!("{error}")) == Ok(true);
        }
        has_restored
    }

    /// Returns whether the record was missing. The spec is not kept in memory, so an empty one takes its place.
    pub(super) async fn restore(&self, job: &Arc<JobCell>) -> Result<bool> {
        let (Some(token), true) = (job.tracked().intent.token.clone(), was_submitted(job)) else { return Ok(false) };
        let _in_order = job.saving.lock().await;
        let (store, key) = (self.store.clone(), token.key.clone());
        let is_missing = move || store.repair().and_then(|()| store.intent(&key)).map(|intent| intent.is_none());
        if job.bookkeeping().index_entry == IndexEntry::NotStored
            || !blocking_on(self.store.folder(&token.key), is_missing).await?
        {
            return Ok(false);
        }
        let message = "the job's record was removed, and was written again without its spec: it cannot be resubmitted";
        self.observe(job, [Observation::now(None, Fact::Noted(Diagnostic::warning("restored_record", message)))]);
        let (intent, evidence) = (job.tracked().whole_intent(), job.tracked().evidence());
        // A free claim on a part would say that it was never submitted.
        let is_submitting = job.bookkeeping().submitting;
        let (store, parts) = (self.store.clone(), if is_submitting { 1 } else { job.tracked().part_count() });
        tracing::warn!(key = %token.key, "the record was removed, and is written again");
        let writing = blocking_on(store.folder(&token.key), move || {
            store.claim(&token, &intent, &Spec::default())?;
            // Another daemon may have been sooner, with this job or with a new one for the key.
            if store.intent(&token.key)?.is_some_and(|stored| stored.token == intent.token) {
                store.observe(&token.key, &evidence, true)?;
                (1..parts).try_for_each(|part| store.claim_part(&token.key, part).map(drop))?;
            }
            Ok(())
        });
        let written: Result<()> = writing.await;
        // A job that had ended goes to the archive again with its next save.
        written.inspect(|()| job.bookkeeping().index_entry = IndexEntry::Active).map(|()| true)
    }
}

/// The submit command has run and was not refused. Only a refusal removes an unfinished job's record on purpose.
pub(super) fn was_submitted(job: &JobCell) -> bool {
    let tracked = job.tracked();
    tracked.id.is_some() || tracked.unclear.is_some()
}
