//! Decides which local jobs run: first come, first served, within the cores.

use super::{
    Envelope,
    placing::Placer,
    run::{Inherited, Run},
};
use crate::{
    limits,
    store::Store,
    sys::process_tree::{self, Processes},
};
use jiff::Timestamp;
use rmproxy_adapters::{
    allocation::{Nodes, Settings},
    report::{Report, ReportEvent, UNFINISHED_CODE},
    scheduler::{
        Control, ListedJob, Mark, Parent, Setting, Status, Update,
        local::{Load, LocalJob, QueueReply, QueueRequest},
    },
};
use rmproxy_protocol::{Condition, Indices, Signal, State, Verb};
use rustix::process::{WaitOptions, wait};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
    time::Duration,
};

type Index = Option<u32>;

struct Entry {
    /// Without its script and indices, since the note of each run holds a copy of it.
    job: LocalJob,
    /// `None` for a job taken over from a killed queue. It is not our child, and cannot run again.
    inherited: Option<Inherited>,
    queued: BTreeSet<Index>,
    held: BTreeSet<Index>,
    restarts: HashMap<Index, u32>,
}

/// Enough of a job's outcome to judge those that depend on it.
#[derive(Default)]
struct Outcome {
    unfinished: BTreeSet<Index>,
    unsuccessful: BTreeSet<Index>,
}

pub(super) struct Queue {
    store: Store,
    spool: PathBuf,
    host: String,
    cores: u32,
    entries: BTreeMap<u64, Entry>,
    runs: Vec<Run>,
    outcomes: HashMap<u64, Outcome>,
    /// The highest id that this queue has had.
    last_id: u64,
    /// Set in an allocation.
    placer: Option<Placer>,
}

/// The number in a job's id.
fn number(id: &str) -> Option<u64> {
    id.rsplit('-').next()?.parse().ok()
}

fn cores(limit: Option<u32>) -> u32 {
    limit.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32))
}

impl Entry {
    fn new(job: LocalJob, inherited: Option<Inherited>) -> Self {
        Self { job, inherited, queued: BTreeSet::new(), held: BTreeSet::new(), restarts: HashMap::new() }
    }

    fn attempt(&self, index: Index) -> u32 {
        1 + self.restarts.get(&index).unwrap_or(&0)
    }

    fn report(&self, id: u64, index: Index, news: ReportEvent) -> Report {
        Report { token: self.job.token.clone(), id: self.job.id(id), index, attempt: self.attempt(index), news }
    }
}

impl Queue {
    pub(super) fn new(store: Store, spool: PathBuf, host: String) -> Self {
        let (entries, runs, outcomes) = Default::default();
        let mut queue =
            Self { store, spool, host, cores: cores(None), entries, runs, outcomes, last_id: 0, placer: None };
        for (run, job) in Run::left_in(&queue.spool) {
            queue.outcomes.entry(run.id).or_default().unfinished.insert(run.index);
            queue.entries.insert(run.id, Entry::new(job, None));
            queue.last_id = queue.last_id.max(run.id);
            queue.runs.push(run);
        }
        queue
    }

    /// Its jobs go on these nodes, and their ids start with `id_prefix`.
    pub(super) fn in_allocation(self, nodes: Nodes, settings: Settings, id_prefix: String) -> Self {
        Self { placer: Some(Placer { nodes, settings, id_prefix, ended: Default::default() }), ..self }
    }

    /// Ends all that runs, and reports nothing: only the scheduler knows why the allocation ends.
    pub(super) async fn abandon(mut self) {
        let processes = Processes::list();
        self.runs.iter_mut().for_each(|run| run.end_as(State::Cancelled, &processes));
        while self.runs.iter().any(Run::is_alive) {
            tokio::time::sleep(limits::FOLLOW_SHORTEST).await;
            self.runs.iter_mut().for_each(Run::keep_time);
        }
    }

    /// Writes the notes of all runs again, for a spool that has been removed.
    pub(super) fn note_all(&self) {
        _ = std::fs::create_dir_all(&self.spool);
        for run in &self.runs {
            self.entries.get(&run.id).inspect(|entry| run.note(&entry.job, &self.spool));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn next_deadline(&self) -> Duration {
        let soonest = self.runs.iter().filter_map(Run::next_deadline).min();
        let until =
            |time: Timestamp| time.duration_since(Timestamp::now()).try_into().unwrap_or(limits::FOLLOW_SHORTEST);
        soonest.map_or(Duration::MAX, until)
    }

    pub(super) fn handle(
        &mut self,
        Envelope { request, env, umask, inheritance }: Envelope,
    ) -> Result<QueueReply, String> {
        match request {
            QueueRequest::Submit(mut job) => {
                let script = std::mem::take(&mut job.script);
                self.submit(*job, Inherited { script, env, umask, inheritance }).map(QueueReply::Accepted)
            }
            QueueRequest::KeepBusy => Ok(QueueReply::Done),
            QueueRequest::List => Ok(QueueReply::Jobs(self.list())),
            QueueRequest::Control(control) => self.control(&control).map(|()| QueueReply::Done),
            QueueRequest::Update(update) => self.update(update).map(|()| QueueReply::Done),
            QueueRequest::Load { cores: limit } => {
                Ok(QueueReply::Load(Load { host: self.host.clone(), cores: cores(limit), busy: self.busy_cores() }))
            }
        }
    }

    fn submit(&mut self, mut job: LocalJob, inherited: Inherited) -> Result<String, String> {
        if let Some(parent) = job.after.iter().find(|parent| self.outcome(parent).is_none()) {
            return Err(format!("`after`: the local queue no longer has job {}", parent.id));
        }
        let id = match &self.placer {
            Some(placer) => placer.admit(&mut job).map(|()| self.last_id + 1)?,
            None => self.store.next_local_id(self.last_id).map_err(|error| error.message)?,
        };
        self.last_id = id;
        let indices: BTreeSet<_> =
            job.indices.take().map_or([None].into(), |all| all.as_slice().iter().copied().map(Some).collect());
        self.cores = cores(job.core_limit);
        self.outcomes.insert(id, Outcome { unfinished: indices.clone(), ..Outcome::default() });
        let mut entry = Entry::new(job, Some(inherited));
        *if entry.job.hold { &mut entry.held } else { &mut entry.queued } = indices;
        let name = entry.job.id(id);
        self.entries.insert(id, entry);
        Ok(name)
    }

    fn list(&self) -> Vec<ListedJob> {
        let row = |id: u64, indices, state, status| {
            let job = &self.entries.get(&id)?.job;
            let (mark, status) = (Mark::Token(job.token.clone()), Status { state: Some(state), ..status });
            Some(ListedJob { id: job.id(id), indices, mark, name: job.name.clone(), status, ..ListedJob::default() })
        };
        let running = self.runs.iter().filter_map(|run| {
            let status = Status {
                attempt: Some(run.attempt),
                started_at: Some(run.started),
                node_list: run.node_list().or(Some(self.host.clone())),
                ..Status::default()
            };
            let mut row = row(
                run.id,
                Indices::new(run.index),
                if run.suspended.is_some() { State::Suspended } else { State::Running },
                status,
            )?;
            row.status.state.take_if(|_| run.ending.is_some());
            Some(row)
        });
        let waiting = self.entries.iter().flat_map(|(&id, entry)| {
            let reason = if self.readiness(&entry.job) == Some(true) { "Resources" } else { "Dependency" };
            let groups = [(&entry.queued, State::Queued, Some(reason)), (&entry.held, State::Held, None)];
            groups.into_iter().filter(|(indices, ..)| !indices.is_empty()).filter_map(
                move |(indices, state, reason)| {
                    row(
                        id,
                        Indices::new(indices.iter().flatten().copied()),
                        state,
                        Status { reason: reason.map(String::from), ..Status::default() },
                    )
                },
            )
        });
        running.chain(waiting).chain(self.placer.iter().flat_map(|placer| placer.ended.iter().cloned())).collect()
    }

    fn control(&mut self, control: &Control) -> Result<(), String> {
        let id = number(&control.id).unwrap_or_default();
        let Some(entry) = self.entries.get_mut(&id) else {
            return if control.verb == Verb::Cancel { Ok(()) } else { Err(format!("job {id} has ended")) };
        };
        if control.verb == Verb::Requeue && entry.inherited.is_none() {
            return Err(format!("job {id} cannot run again: its environment was lost when the local queue was killed"));
        }
        let chosen: BTreeSet<_> = control.indices.iter().copied().map(Some).collect();
        let is_chosen = |index: &Index| chosen.is_empty() || chosen.contains(index);
        let processes = Processes::list();
        for run in self.runs.iter_mut().filter(|run| run.id == id && is_chosen(&run.index)) {
            match (control.verb, control.signal) {
                (Verb::Cancel, _) => run.end_as(State::Cancelled, &processes),
                (Verb::Requeue, _) => run.end_as(State::Queued, &processes),
                (Verb::Suspend, _) | (_, Some(Signal::STOP)) => run.suspend(&processes),
                (Verb::Resume, _) | (_, Some(Signal::CONT)) => run.resume(&processes),
                (_, Some(signal)) if control.forwards_signals && signal != Signal::KILL => {
                    process_tree::send(run.pid, signal)
                }
                (_, Some(signal)) => processes.signal_tree(run.pid, signal),
                (_, None) => {}
            }
            run.note(&entry.job, &self.spool);
        }
        match control.verb {
            Verb::Hold => entry.held.extend(entry.queued.extract_if(.., is_chosen)),
            Verb::Release => entry.queued.extend(entry.held.extract_if(.., is_chosen)),
            Verb::Cancel => self.cancel_waiting(id, is_chosen),
            _ => {}
        }
        Ok(())
    }

    fn update(&mut self, Update { id, setting, .. }: Update) -> Result<(), String> {
        let waiting = number(&id).filter(|number| self.runs.iter().all(|run| run.id != *number));
        let entry = waiting.and_then(|number| self.entries.get_mut(&number));
        let job = &mut entry.ok_or_else(|| format!("job {id} no longer waits"))?.job;
        match setting {
            Setting::Time(time) => job.time_limit_seconds = Some(time.seconds()),
            Setting::Name(name) => job.name = name,
            Setting::Queue(_) => {}
        }
        Ok(())
    }

    fn cancel_waiting(&mut self, id: u64, is_chosen: impl Fn(&Index) -> bool + Copy) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let waiting: Vec<_> =
            entry.queued.extract_if(.., is_chosen).chain(entry.held.extract_if(.., is_chosen)).collect();
        for index in waiting {
            self.conclude(id, index, Some(ReportEvent::End { state: State::Cancelled, code: None, signal: None }));
        }
    }

    /// Does all that is due: reaps, enforces limits, and starts what fits.
    pub(super) fn advance(&mut self) {
        self.reap();
        self.runs.iter_mut().for_each(Run::keep_time);
        let mut is_full = false;
        for id in self.entries.keys().copied().collect::<Vec<_>>() {
            match self.entries.get(&id).map(|entry| self.readiness(&entry.job)) {
                Some(None) => self.cancel_waiting(id, |_| true),
                // Nothing overtakes a job that waits for cores, or a large one would never start.
                Some(Some(true)) if !is_full => is_full = !self.start_elements(id),
                _ => {}
            }
        }
    }

    fn reap(&mut self) {
        let mut has_reaped = false;
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            has_reaped = true;
            let Some(run) = self.runs.extract_if(.., |run| run.pid == pid.as_raw_pid()).next() else { continue };
            let (code, signal) = (status.exit_status(), status.terminating_signal());
            let by_itself = if code == Some(0) { State::Completed } else { State::Failed };
            let by_itself = if run.asks_to_run_again(&self.spool) { State::Queued } else { by_itself };
            let state = run.ending.map_or(by_itself, |(state, _)| state);
            self.finish(&run, Some(ReportEvent::End { state, code, signal }));
        }
        let is_taken_over = |run: &Run| self.entries.get(&run.id).is_some_and(|entry| entry.inherited.is_none());
        for run in self.runs.extract_if(.., |run| is_taken_over(run) && !run.is_alive()).collect::<Vec<_>>() {
            // Its exit status went to init. Only the job's own report can tell how it ended by itself.
            let ending = run.ending.map(|(state, _)| (state, None));
            let unfinished = run.asks_to_run_again(&self.spool).then_some((State::Timeout, Some(UNFINISHED_CODE)));
            self.finish(
                &run,
                ending.or(unfinished).map(|(state, code)| ReportEvent::End { state, code, signal: None }),
            );
        }
        if has_reaped {
            // What a job leaves behind has become our child.
            let processes = Processes::list();
            let strays = processes
                .children(std::process::id() as i32)
                .iter()
                .filter(|&&pid| self.runs.iter().all(|run| run.pid != pid));
            strays.for_each(|&pid| processes.signal_tree(pid, Signal::KILL));
        }
    }

    fn finish(&mut self, run: &Run, end: Option<ReportEvent>) {
        match (self.entries.get_mut(&run.id), &end) {
            (Some(entry), Some(ReportEvent::End { state: State::Queued, .. })) => {
                entry.restarts.insert(run.index, run.attempt);
                entry.queued.insert(run.index);
            }
            (Some(entry), _) => {
                entry.restarts.insert(run.index, run.attempt - 1);
                self.conclude(run.id, run.index, end);
            }
            (None, _) => {}
        }
        run.forget(&self.spool);
    }

    fn conclude(&mut self, id: u64, index: Index, end: Option<ReportEvent>) {
        let outcome = self.outcomes.entry(id).or_default();
        outcome.unfinished.remove(&index);
        if !matches!(end, Some(ReportEvent::End { state: State::Completed, .. })) {
            outcome.unsuccessful.insert(index);
        }
        let is_over = outcome.unfinished.is_empty();
        end.inspect(|news| self.report(id, index, news.clone()));
        if is_over {
            self.entries.remove(&id);
            Run::forget_job(&self.spool, id);
        }
    }

    fn report(&mut self, id: u64, index: Index, news: ReportEvent) {
        let Some(entry) = self.entries.get(&id) else { return };
        let is_written = self.store.report(&entry.report(id, index, news.clone())).is_ok();
        if let (Some(placer), ReportEvent::End { state, code, signal }, false) = (&mut self.placer, news, is_written) {
            let (job, ended_at) = (&entry.job, Some(Timestamp::now()));
            let status = Status { state: Some(state), exit_code: code, signal, ended_at, ..Status::default() };
            let (indices, mark) = (Indices::new(index), Mark::Token(job.token.clone()));
            placer.remember(ListedJob { id: job.id(id), indices, mark, status, ..ListedJob::default() });
        }
    }

    fn outcome(&self, parent: &Parent) -> Option<&Outcome> {
        self.outcomes.get(&number(&parent.id)?)
    }

    /// Whether the job's parents let it start; `None` if they never will.
    fn readiness(&self, job: &LocalJob) -> Option<bool> {
        job.after.iter().try_fold(true, |is_ready, parent| {
            let outcome = self.outcome(parent)?;
            let concerns =
                |set: &BTreeSet<Index>| parent.index.map_or(!set.is_empty(), |index| set.contains(&Some(index)));
            match (parent.on, concerns(&outcome.unsuccessful), concerns(&outcome.unfinished)) {
                (Condition::Success, true, _) | (Condition::Failure, false, false) => None,
                (_, _, is_unfinished) => Some(is_ready && !is_unfinished),
            }
        })
    }

    fn busy_cores(&self) -> u32 {
        self.runs.iter().filter_map(|run| self.entries.get(&run.id)).map(|entry| entry.job.cores.min(self.cores)).sum()
    }

    /// Returns false if the cores ran out. A job larger than the machine takes all of them.
    fn start_elements(&mut self, id: u64) -> bool {
        loop {
            let (busy, running) = (self.busy_cores(), self.runs.iter().filter(|run| run.id == id).count());
            let Some(entry) = self.entries.get_mut(&id) else { return true };
            let (Some(&index), Some(inherited)) = (entry.queued.first(), &entry.inherited) else { return true };
            if entry.job.throttle.is_some_and(|throttle| running >= throttle as usize) {
                return true;
            }
            let placed = match &self.placer {
                Some(placer) => match placer.place(&entry.job, &self.runs) {
                    Some(placement) => Some((placer, placement)),
                    None => return false,
                },
                None if busy.saturating_add(entry.job.cores.min(self.cores)) > self.cores => return false,
                None => None,
            };
            entry.queued.remove(&index);
            let attempt = entry.attempt(index);
            // A command job says so itself, once its output files are ready.
            let start =
                entry.job.output.is_some().then(|| entry.report(id, index, ReportEvent::Start { interconnect: None }));
            let report_start = || _ = start.map(|start| self.store.report(&start));
            match Run::start(&entry.job, inherited, &self.spool, (id, index, attempt), placed, report_start) {
                Ok(run) => self.runs.push(run),
                Err(_) => self.conclude(
                    id,
                    index,
                    Some(ReportEvent::End { state: State::Failed, code: Some(127), signal: None }),
                ),
            }
        }
    }
}
