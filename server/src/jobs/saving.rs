//! Writes observations to the journals, and moves finished jobs to the archive.

use super::{IndexEntry, JobCell, Jobs};
use crate::{limits, state::Observation, sys::file_threads::blocking_on};
use rmproxy_protocol::Result;
use std::sync::Arc;
use tokio::sync::mpsc;

impl Jobs {
    pub(super) fn save_soon(&self, job: &Arc<JobCell>, observations: Vec<Observation>) {
        let is_misfiled = job.misfiled().is_some();
        let mut bookkeeping = job.bookkeeping();
        if bookkeeping.index_entry == IndexEntry::NotStored {
            return;
        }
        bookkeeping.unsaved.extend(observations);
        if (is_misfiled || !bookkeeping.unsaved.is_empty())
            && !std::mem::replace(&mut bookkeeping.is_queued_to_save, true)
        {
            _ = self.to_save.send(job.clone());
        }
    }

    /// What cannot be written stays in memory, and is tried again until there is room.
    pub(super) async fn keep_saving(self: Arc<Self>, mut unsaved: mpsc::UnboundedReceiver<Arc<JobCell>>) {
        while let Some(job) = unsaved.recv().await {
            if self.save(&job).await.is_err() {
                // The cause may be that its folder is gone.
                _ = self.restore(&job).await;
                let queue = self.to_save.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(limits::SAVE_RETRY).await;
                    _ = queue.send(job);
                });
            } else {
                job.bookkeeping().is_queued_to_save = false;
                self.save_soon(&job, Vec::new());
            }
        }
    }

    /// Returns when all that is known of the job survives the daemon's death.
    pub(crate) async fn save(&self, job: &Arc<JobCell>) -> Result<()> {
        let Some(key) = job.key.clone() else { return Ok(()) };
        let _in_order = job.saving.lock().await;
        let index_entry = job.misfiled();
        let observations = job.bookkeeping().unsaved.clone();
        let count = observations.len();
        if count == 0 && index_entry.is_none() {
            return Ok(());
        }
        let finished = matches!(index_entry, Some(IndexEntry::Archived(_))).then(|| job.describe(None, false));
        let (store, stored_key) = (self.store.clone(), key.clone());
        let written = blocking_on(store.folder(&key), move || {
            // An outcome must outlive a power cut before the job leaves the index.
            store.observe(&stored_key, &observations, finished.is_some())?;
            match finished {
                Some(job) => store.archive(&stored_key, &job),
                None if index_entry.is_some() => store.mark_active(&stored_key),
                None => Ok(()),
            }
        });
        let result = written.await;
        let mut bookkeeping = job.bookkeeping();
        if bookkeeping.index_entry == IndexEntry::NotStored {
            return Ok(());
        }
        result.inspect_err(|error| self.note_problem(&key, "unsaved_record", error))?;
        self.problems.lock().remove(&key);
        bookkeeping.unsaved = bookkeeping.unsaved.split_off(count);
        bookkeeping.index_entry = index_entry.unwrap_or(bookkeeping.index_entry);
        Ok(())
    }

    pub(crate) async fn save_all(&self) {
        for job in self.select(|job| job.bookkeeping().is_queued_to_save) {
            _ = self.save(&job).await;
        }
    }
}
