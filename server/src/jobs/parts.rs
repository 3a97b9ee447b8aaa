//! Who may submit a later part of an array. Like the job itself, each part is claimed on disk, once.

use super::{JobCell, Jobs};
use crate::{
    state::{Fact, Observation},
    store::Claim,
    sys::file_threads::blocking_on,
};
use rmproxy_adapters::scheduler::Status;
use rmproxy_protocol::{Indices, Result, State};
use std::sync::Arc;

impl Jobs {
    pub(crate) async fn claim_part(&self, job: &JobCell, part: usize) -> Result<Claim> {
        let (store, Some(key)) = (self.store.clone(), job.key.clone().filter(|_| part > 0)) else {
            return Ok(Claim::Taken);
        };
        blocking_on(store.folder(&key), move || store.claim_part(&key, part)).await
    }

    /// Claims a part in order that nobody submits it. If someone was sooner, nothing is known of it yet.
    pub(crate) async fn give_up_part(&self, job: &Arc<JobCell>, part: usize, why: &str) -> Result<()> {
        if self.claim_part(job, part).await? == Claim::Won {
            self.never_submitted(job, part, why);
        }
        Ok(())
    }

    /// Only the holder of the part's claim can know this.
    pub(crate) fn never_submitted(&self, job: &Arc<JobCell>, part: usize, why: &str) {
        let observations = [(true, State::Cancelled), (false, State::Failed)].map(|(is_cancelled, state)| {
            let tracked = job.tracked();
            let units = tracked.units_in(part).iter().filter(|it| it.progress.view().cancel_requested == is_cancelled);
            let reason = (!is_cancelled).then(|| format!("{}: {why}", rmproxy_adapters::reason::NEVER_SUBMITTED));
            let status = Status { state: Some(state), reason, ..Status::default() }.into();
            let indices = Indices::new(units.filter_map(|unit| unit.index))?;
            Some(Observation::now(Some(indices), Fact::Seen { attempt: 1, status }))
        });
        self.observe(job, observations.into_iter().flatten());
    }
}
