//! The reverse of the fold: observations from which a job's present state follows, for a journal that was lost.

use super::{Cancel, Fact, Intent, Observation, Progress, Tracked};
use rmproxy_adapters::scheduler::Status;
use rmproxy_protocol::{Indices, State};

impl Tracked {
    /// The intent as it would be stored, with what has been learned since.
    pub(crate) fn whole_intent(&self) -> Intent {
        Intent { array: Indices::new(self.units.iter().filter_map(|unit| unit.index)), ..self.intent.clone() }
    }

    /// What leads from [`Self::whole_intent`] to this job.
    pub(crate) fn evidence(&self) -> Vec<Observation> {
        let accepted_at = self.accepted_at.unwrap_or(self.intent.created_at);
        let ids = (0..self.part_count()).filter_map(|part| Some(Fact::accepted(part, self.part_id(part)?.clone())));
        let unclear = self.unclear.clone().map(|reason| Fact::Unclear { reason });
        let mut all: Vec<_> =
            ids.chain(unclear).map(|fact| Observation { at: accepted_at, indices: None, fact }).collect();
        let at = self.observed_at.max(accepted_at);
        for (index, allocation) in self.allocations.iter().cloned() {
            all.push(Observation { at, indices: Indices::new(index), fact: Fact::Grew { allocation } });
        }
        for alike in self.units.chunk_by(|a, b| a.progress == b.progress) {
            let indices = Indices::new(alike.iter().filter_map(|unit| unit.index));
            all.extend(facts(&alike[0].progress).map(|fact| Observation { at, indices: indices.clone(), fact }));
        }
        all
    }
}

fn facts(progress: &Progress) -> impl Iterator<Item = Fact> {
    let (view, attempt) = (progress.view(), progress.attempt());
    let cancel = match progress.cancel() {
        Cancel::None => None,
        Cancel::Requested => Some(Fact::CancelRequested),
        sent => Some(Fact::CancelSent { confirmed: sent == Cancel::Confirmed }),
    };
    let interconnect = view.interconnect.map(String::from);
    let started = progress.reported_start().map(|time| Fact::Started { attempt, time, interconnect });
    let status = Status {
        state: Some(view.state).filter(|state| *state != State::Lost),
        native_state: view.native_state.map(String::from),
        reason: view.reason.map(String::from),
        exit_code: view.exit_code,
        signal: view.signal,
        started_at: view.started_at,
        ended_at: view.ended_at,
        node_list: view.node_list.map(String::from),
        ..Status::default()
    };
    // The state goes before the exit, which alone could suggest another outcome.
    let seen = Some(Fact::Seen { attempt, status: status.into() });
    let exited = progress.reported_exit().map(|exit| Fact::Exited { attempt, exit });
    [cancel, started, seen, exited, (view.state == State::Lost).then_some(Fact::Gone)].into_iter().flatten()
}
