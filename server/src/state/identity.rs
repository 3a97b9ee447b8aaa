//! Tells whether a scheduler's row is about a job of ours. An id does not settle that: ids are reused.

use super::{Cancel, Tracked, Unit};
use jiff::SignedDuration;
use rmproxy_adapters::scheduler::{HistoryQuery, ListedJob, Mark};
use rmproxy_protocol::JobKind;

/// Schedulers count whole seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);
/// How far the scheduler's clock may be from ours. MUNGE refuses more.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

impl Tracked {
    pub(crate) fn owns(&self, row: &ListedJob) -> bool {
        self.part_of(row).is_some()
    }

    /// The part of this job that the row is about.
    pub(super) fn part_of(&self, row: &ListedJob) -> Option<usize> {
        match (&row.mark, &self.intent.token) {
            (Mark::Token(theirs), Some(_)) => {
                self.part_marked_by(theirs).filter(|part| self.part_id(*part).is_none_or(|id| *id == row.id))
            }
            // Without a token, only a name that holds the key says that an unclear submit arrived.
            (Mark::Hidden, Some(ours)) if self.id.is_none() => {
                (row.name == self.intent.native_name && row.name.contains(&format!("{:08x}", ours.nonce))).then_some(0)
            }
            // Only its time could show that such a row is ours.
            (Mark::Unmarked, Some(_)) if row.submitted_at.is_none() => None,
            _ => self.part_with_id(&row.id).filter(|_| self.resembles(row)),
        }
    }

    /// The job has ended, and someone has had the scheduler run it again. Its outcome stands, and the
    /// new run is another job with the same id.
    pub(crate) fn is_rerun_by(&self, row: &ListedJob) -> bool {
        let index = row.indices.as_ref().and_then(|indices| indices.as_slice().first().copied());
        let index = index.and_then(|index| self.own_index(self.part_of(row).unwrap_or(0), index));
        let has_ended = |unit: &Unit| unit.progress.has_outcome() && row.status.attempt > Some(unit.progress.attempt());
        self.is_final()
            && row.status.state.is_some_and(|state| !state.is_final())
            && self.unit(index).is_some_and(has_ended)
    }

    /// What the scheduler's history is to be asked for.
    pub(crate) fn wanted(&self) -> Vec<HistoryQuery> {
        let is_cancelled = |unit: &&Unit| !unit.progress.state().is_final() && unit.progress.cancel() >= Cancel::Sent;
        let wanted = |part| HistoryQuery {
            id: self.part_id(part).cloned(),
            is_array: self.is_array(),
            token: self.intent.token.as_ref().map(|token| token.of_part(part)),
            name: Some(self.intent.native_name.clone()),
            since: Some(self.intent.created_at),
            cancelled: self.units_in(part).iter().filter(is_cancelled).map(|it| self.place_of(it.index).1).collect(),
            time_limit_seconds: self.intent.time_limit_seconds,
        };
        (0..self.part_count()).filter(|part| self.part_count() == 1 || self.is_open(*part)).map(wanted).collect()
    }

    fn resembles(&self, row: &ListedJob) -> bool {
        let Some(submitted) = row.submitted_at.filter(|time| Some(*time) != self.listed_as_submitted) else {
            return true;
        };
        let (created, accepted) = (self.intent.created_at, self.accepted_at.unwrap_or(self.intent.created_at));
        let within =
            |latest, slack| created.duration_since(submitted) <= slack && submitted.duration_since(latest) <= slack;
        let same_name = row.name == self.intent.native_name;
        // A requeue moves the time of submission.
        if same_name
            && !self.is_final()
            && row.status.attempt > Some(1)
            && self.units.iter().any(|unit| unit.progress.has_run() || unit.progress.attempt() > 1)
        {
            return true;
        } else if self.intent.kind == JobKind::External {
            return within(created, ROUNDING) || (same_name && !self.is_final());
        }
        // An unmarked row is ours only if the user has edited the token away.
        let latest = self.listed_as_submitted.map_or(accepted, |listed| listed.max(accepted));
        within(accepted, ROUNDING) || (row.mark == Mark::Hidden && same_name && within(latest, SKEW))
    }
}
