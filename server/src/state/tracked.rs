//! A whole job: what was intended, and the progress of each of its elements.

use super::{Exit, Fact, Observation, Progress, Unit, Units, units::Array};
use jiff::Timestamp;
use rmproxy_adapters::{
    OutputFiles, OutputPath,
    report::{Token, UNFINISHED_CODE},
    scheduler::{ListedJob, Status},
};
use rmproxy_protocol::{ArraySummary, Dependency, Diagnostic, Indices, Job, JobKey, JobKind, JobRef, Signal, State};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What is known of a job before its submit command runs. It is stored, and never changes.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Intent {
    /// `None` for a job that was submitted elsewhere.
    pub token: Option<Token>,
    pub cluster: String,
    /// Set if the scheduler has site variables, except by release 0.1.0.
    pub installation: Option<Box<super::Installation>>,
    pub kind: JobKind,
    pub name: String,
    pub native_name: String,
    pub created_at: Timestamp,
    /// The host and process of the daemon that runs the submit command.
    pub submitter: Option<(String, u32)>,
    /// Set for a `local` job, which no other host may judge or signal.
    pub host: Option<String>,
    pub cwd: Option<String>,
    pub frozen: Option<Box<rmproxy_protocol::runs::Frozen>>,
    pub output: Option<OutputFiles>,
    /// Where the elements' output goes when they end.
    pub shared_output: Option<rmproxy_adapters::SharedFiles>,
    pub array: Option<Indices>,
    /// Set for an array that is submitted in parts: the elements in each but the last.
    pub part_size: Option<u32>,
    /// Set for a job with a `checkpoint`.
    pub max_restarts: Option<u32>,
    pub labels: Option<rmproxy_adapters::Labels>,
    /// The names of those that the job accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interconnects: Vec<String>,
    /// Set for a companion, which holds more hosts for that job.
    pub parent: Option<JobRef>,
    /// Set for an allocation.
    pub holds: Option<rmproxy_protocol::allocation::Holding>,
    /// The allocation that it runs in.
    pub within: Option<JobKey>,
    /// The job that it was resubmitted from.
    pub retry_of: Option<JobKey>,
    /// The frozen runs whose files it copies as it starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goes_on_from: Vec<JobKey>,
    pub queue: Option<String>,
    pub nodes: Option<u32>,
    pub time_limit_seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub special_exit_codes: Vec<i32>,
    /// The jobs of ours that it waits for, by key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Dependency>,
    /// Those of them that the daemon waits for, in the place of the scheduler.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deferred: Vec<Dependency>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
}

impl Intent {
    pub(crate) fn external(cluster: &str, row: &ListedJob, now: Timestamp) -> Self {
        Self {
            token: None,
            cluster: cluster.into(),
            installation: None,
            kind: JobKind::External,
            name: row.name.clone(),
            native_name: row.name.clone(),
            created_at: row.submitted_at.unwrap_or(now),
            submitter: None,
            host: None,
            cwd: row.cwd.clone(),
            frozen: None,
            output: None,
            shared_output: None,
            array: None,
            part_size: None,
            max_restarts: None,
            parent: None,
            holds: None,
            within: None,
            retry_of: None,
            goes_on_from: Vec::new(),
            labels: None,
            interconnects: Vec::new(),
            queue: None,
            nodes: None,
            time_limit_seconds: None,
            special_exit_codes: Vec::new(),
            after: Vec::new(),
            deferred: Vec::new(),
            diagnostics: Vec::new(),
        }
    }
}

/// How much an observation taught us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    None,
    /// Clients should hear of it, but the next poll would say it again.
    Passing,
    /// It belongs in the journal.
    Lasting,
}

#[derive(Clone, Debug)]
pub(crate) struct Tracked {
    /// With the queue, size and time limit as the scheduler last showed them.
    pub intent: Intent,
    /// For an array in parts, that of the first.
    pub id: Option<String>,
    /// The ids of its other parts, by their numbers.
    pub(super) later_ids: BTreeMap<usize, String>,
    pub accepted_at: Option<Timestamp>,
    pub unclear: Option<String>,
    pub units: Units,
    /// The scheduler's own time of submission, from the last row that was surely this job's.
    pub listed_as_submitted: Option<Timestamp>,
    pub observed_at: Timestamp,
    /// Its companions, each with the element that it is for.
    pub allocations: Vec<(Option<u32>, JobKey)>,
}

impl Tracked {
    pub(crate) fn new(mut intent: Intent) -> Self {
        let units = Units::new(intent.array.take().as_ref());
        let observed_at = intent.created_at;
        Self {
            intent,
            id: None,
            later_ids: BTreeMap::new(),
            accepted_at: None,
            unclear: None,
            units,
            listed_as_submitted: None,
            observed_at,
            allocations: Vec::new(),
        }
    }

    pub(crate) fn apply(&mut self, Observation { at, indices, fact }: &Observation) -> Change {
        let unfinished = self.unfinished_work(fact);
        let fact = unfinished.as_ref().unwrap_or(fact);
        if matches!(fact, Fact::Accepted { .. } | Fact::Started { .. } | Fact::Exited { .. } | Fact::Seen { .. }) {
            self.observed_at = self.observed_at.max(*at);
        }
        match fact {
            Fact::Accepted { id, diagnostics } if self.id.is_none() => {
                self.id = Some(id.clone());
                self.accepted_at = Some(*at);
                self.intent.diagnostics.extend(diagnostics.iter().cloned());
            }
            Fact::PartAccepted { part, id }
                if self.part_id(*part).is_none() && (1..self.part_count()).contains(part) =>
            {
                self.later_ids.insert(*part, id.clone());
                self.accepted_at = self.accepted_at.max(Some(*at));
            }
            Fact::Noted(note) if !self.intent.diagnostics.contains(note) => self.intent.diagnostics.push(note.clone()),
            Fact::Unclear { reason } if self.unclear.is_none() => self.unclear = Some(reason.clone()),
            Fact::Located(output) if self.intent.output.is_none() => self.intent.output = Some(output.clone()),
            Fact::Grew { allocation } if self.allocations.iter().all(|(_, known)| known != allocation) => {
                let index = indices.as_ref().and_then(|indices| indices.as_slice().first().copied());
                self.allocations.push((index, allocation.clone()));
            }
            Fact::Accepted { .. } | Fact::Unclear { .. } | Fact::Located(_) | Fact::Grew { .. } => return Change::None,
            Fact::PartAccepted { .. } | Fact::Noted(_) => return Change::None,
            _ => {
                // Until an array has ended, an element that is run again counts with its new outcome.
                let may_reopen = fact.attempt().filter(|attempt| *attempt > 1 && self.is_array() && !self.is_final());
                let step = |progress: &mut Progress| {
                    if progress.has_outcome() && may_reopen > Some(progress.attempt()) {
                        *progress = Progress::default();
                    }
                    advance(progress, *at, fact)
                };
                let Some(indices) = indices else {
                    let changes = (0..self.units.len()).map(|position| self.units.change(position, step));
                    return changes.max().unwrap_or(Change::None);
                };
                let added = self.add_elements(indices);
                let changes = indices.as_slice().iter().filter_map(|&index| {
                    let position = self.units.position(Some(index))?;
                    Some(self.units.change(position, step))
                });
                return changes.fold(added, Change::max);
            }
        }
        Change::Lasting
    }

    /// To the scheduler, a job whose restarts ran out has failed with a code. Its owner is told that its time is up.
    fn unfinished_work(&self, fact: &Fact) -> Option<Fact> {
        let (most, Fact::Seen { attempt, status }) = (self.intent.max_restarts?, fact) else { return None };
        if status.exit_code != Some(UNFINISHED_CODE) || !matches!(status.state, Some(State::Failed | State::Timeout)) {
            return None;
        }
        let reason = match *attempt > most {
            true => format!("it is not finished, and no restart is left (max_restarts: {most})"),
            false => "it is not finished, and could not be requeued".into(),
        };
        let status = Status { state: Some(State::Timeout), reason: Some(reason), ..Status::clone(status) };
        Some(Fact::Seen { attempt: *attempt, status: status.into() })
    }

    /// The elements of a job that we did not describe are learned from the scheduler.
    pub(crate) fn add_elements(&mut self, indices: &Indices) -> Change {
        if self.units.add(indices.as_slice()) { Change::Lasting } else { Change::None }
    }

    pub(crate) fn unit(&self, index: Option<u32>) -> Option<&Unit> {
        self.units.get(self.units.position(index)?)
    }

    /// One element, or with `None` all that the job has.
    pub(crate) fn units_of(&self, index: Option<u32>) -> &[Unit] {
        index.map_or(&self.units, |_| self.unit(index).map_or(&[], std::slice::from_ref))
    }

    /// The busiest come first.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = &Unit> {
        self.units.unfinished(0..self.units.len())
    }

    /// How many elements of an array have not ended. A plain job has none.
    pub(crate) fn unfinished_elements(&self) -> u32 {
        let counts = self.units.array().into_iter().flat_map(|array| array.tally.counts());
        counts.filter(|(state, _)| !state.is_final()).map(|(_, count)| count).sum()
    }

    pub(crate) fn is_array(&self) -> bool {
        self.units.array().is_some()
    }

    /// Whether the job, or any of its elements, has started.
    pub(crate) fn has_run(&self) -> bool {
        self.units.iter().any(|unit| unit.progress.has_run())
    }

    pub(crate) fn is_final(&self) -> bool {
        self.units.leader().progress.state().is_final()
    }

    pub(crate) fn state(&self, index: Option<u32>) -> State {
        self.leading(index).map_or(State::Lost, |unit| self.state_of(unit))
    }

    fn state_of(&self, unit: &Unit) -> State {
        let is_placed = self.native(unit.index).is_some();
        Some(unit.progress.state()).filter(|state| is_placed || state.is_final()).unwrap_or(State::Submitting)
    }

    /// The node lists of all elements that have nodes now, joined by commas.
    pub(crate) fn nodes_in_use(&self) -> String {
        let has_nodes = |unit: &&Unit| matches!(unit.progress.state(), State::Running | State::Suspended);
        let placed = self.unfinished().take_while(has_nodes);
        placed.filter_map(|unit| unit.progress.view().node_list).collect::<Vec<_>>().join(",")
    }

    /// One element, or with `None` the unit that speaks for the job.
    fn leading(&self, index: Option<u32>) -> Option<&Unit> {
        if index.is_some() { self.unit(index) } else { Some(self.units.leader()) }
    }

    /// The job, or one of its elements, as clients see it.
    pub(crate) fn describe(&self, index: Option<u32>, expand: bool, now: Timestamp) -> Job {
        let fallback = Unit::default();
        let unit = self.leading(index).unwrap_or(&fallback);
        let (intent, view, state) = (&self.intent, unit.progress.view(), self.state_of(unit));
        // An element that was ended from outside keeps its own files.
        let has_left = |exit: Exit| exit.signal != Some(Signal::TERM) && !matches!(exit.code, 137 | 143);
        let is_gathered = index.is_none() || unit.progress.reported_exit().is_some_and(has_left);
        let shared = intent.shared_output.clone().filter(|_| is_gathered).unwrap_or_default();
        let path =
            |own: &OutputPath, shared: &Option<_>| shared.as_ref().unwrap_or(own).resolve(self.id.as_deref(), index);
        let allocations = self.allocations.iter().filter(|(of, _)| index.is_none() || *of == index);
        let mut job = Job {
            key: intent.token.as_ref().map(|token| token.key.clone()),
            id: self.id.as_ref().map(|id| index.map_or_else(|| id.clone(), |index| format!("{id}[{index}]"))),
            index,
            cluster: intent.cluster.clone(),
            name: intent.name.clone(),
            kind: intent.kind,
            state,
            is_final: state.is_final(),
            native_state: view.native_state.map(String::from),
            reason: self.doubt(unit, state).or_else(|| self.mixture(unit, state)).or(view.reason.map(String::from)),
            attempt: view.attempt,
            exit_code: view.exit_code,
            signal: view.signal,
            cancel_requested: view.cancel_requested,
            submitted_at: Some(intent.created_at),
            started_at: view.started_at,
            ended_at: view.ended_at,
            observed_at: Some(self.observed_at),
            age_seconds: Some(if state.is_final() { 0.0 } else { seconds_between(self.observed_at, now) }),
            queue: intent.queue.clone(),
            nodes: intent.nodes,
            node_list: view.node_list.map(String::from),
            interconnect: view.interconnect.map(String::from),
            time_limit_seconds: intent.time_limit_seconds,
            cwd: intent.cwd.clone(),
            frozen: intent.frozen.clone(),
            stdout: intent.output.as_ref().map(|output| path(&output.stdout, &shared.stdout)),
            stderr: intent.output.as_ref().map(|output| path(&output.stderr, &shared.stderr)),
            host: intent.host.clone(),
            array: None,
            parent: intent.parent.clone(),
            holds: intent.holds.clone(),
            within: intent.within.clone(),
            retry_of: intent.retry_of.clone(),
            allocations: allocations.map(|(_, key)| key.clone()).collect(),
            diagnostics: if index.is_none() { intent.diagnostics.clone() } else { Vec::new() },
        };
        if let Some(array) = self.units.array().filter(|_| index.is_none()) {
            self.summarise(array, &mut job, expand, now);
        }
        job
    }

    /// A job that finds no interconnect on all its nodes reports a start without one, and fails.
    fn mixture(&self, unit: &Unit, state: State) -> Option<String> {
        let (accepted, progress) = (&self.intent.interconnects, &unit.progress);
        let found_none =
            !accepted.is_empty() && progress.reported_start().is_some() && progress.view().interconnect.is_none();
        (state == State::Failed && found_none).then(|| {
            format!("its nodes share none of the interconnects {}, so the program was not started", accepted.join(", "))
        })
    }

    /// Why the state is not to be trusted, if it is not.
    fn doubt(&self, unit: &Unit, state: State) -> Option<String> {
        let unclear = self.unclear.as_deref().unwrap_or("the submit command has not answered");
        match state {
            State::Submitting => Some(format!("not yet confirmed: {unclear}")),
            State::Lost if self.native(unit.index).is_none() => {
                Some(format!("the job never showed up in the scheduler: {unclear}"))
            }
            _ if state.is_final() || unit.absent_since.is_none() => None,
            _ => Some("the scheduler no longer lists the job; looking for its outcome".into()),
        }
    }

    fn summarise(&self, Array { indices, tally }: &Array, job: &mut Job, expand: bool, now: Timestamp) {
        let mut counts = tally.counts();
        for unit in self.unplaced_parts().flat_map(|part| self.unfinished_in(part)) {
            counts.entry(unit.progress.state()).and_modify(|count| *count -= 1);
            *counts.entry(State::Submitting).or_default() += 1;
        }
        counts.retain(|_, count| *count > 0);
        job.started_at = tally.first_start();
        job.ended_at = tally.last_end().filter(|_| job.is_final);
        job.node_list = None;
        let elements = expand.then(|| self.units.iter().map(|unit| self.describe(unit.index, false, now)).collect());
        job.array = Some(ArraySummary { indices: indices.clone(), counts, elements });
    }
}

/// To the millisecond, and never negative.
pub(crate) fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_millis().max(0) as f64 / 1e3
}

fn advance(progress: &mut Progress, at: Timestamp, fact: &Fact) -> Change {
    let before = progress.clone();
    progress.apply(at, fact);
    let (old, new) = (before.view(), progress.view());
    match fact {
        Fact::Seen { .. } if old == new => Change::None,
        Fact::Seen { .. } if (old.state, old.attempt) == (new.state, new.attempt) && !new.state.is_final() => {
            Change::Passing
        }
        _ if before == *progress => Change::None,
        _ => Change::Lasting,
    }
}
