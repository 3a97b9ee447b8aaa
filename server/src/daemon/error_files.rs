//! Reads what the error file of a job that left the queue says about its end.
//!
//! Several jobs or elements may write to one file. It then speaks only for one that nobody else can be mistaken for.

use super::{Daemon, absence::absent};
use crate::{
    cluster::Backend,
    jobs::{JobCell, OutputFile},
    state::{Cancel, Fact, Observation, Tracked, Unit},
    sys::file_threads::{blocking_on, note_progress},
};
use jiff::Timestamp;
use rmproxy_adapters::PathPart;
use rmproxy_protocol::{Indices, JobKind, State};
use std::sync::Arc;
use tokio::task::JoinHandle;

/// What the others that write to a job's error file have done.
#[derive(Clone, Copy)]
struct Sharing {
    /// One of them may have made the file since the job was submitted.
    may_have_written: bool,
    /// One of them has also left the queue with no known outcome.
    has_left: bool,
}

impl Sharing {
    fn of(daemon: &Daemon, backend: &Backend, job: &JobCell, poll: Timestamp) -> Option<Self> {
        let tracked = job.tracked();
        let (path, created) = (tracked.intent.output.as_ref()?.stderr.clone(), tracked.intent.created_at);
        let among_elements = tracked.units.len() > 1 && !path.0.contains(&PathPart::Index);
        let elements_left = among_elements && absent(&tracked, poll).nth(1).is_some();
        drop(tracked);
        let among_jobs = !path.0.contains(&PathPart::Id) && !backend.scheduler.log_names_job();
        let has_path = |other: &Tracked| other.intent.output.as_ref().is_some_and(|files| files.stderr == path);
        let any_other = |test: &dyn Fn(&Tracked) -> bool| {
            among_jobs
                && daemon.jobs.any(|other| {
                    let tracked = other.tracked();
                    !std::ptr::eq(other, job) && has_path(&tracked) && test(&tracked)
                })
        };
        let ran_since = |other: &Tracked| {
            let was_there = |unit: &Unit| other.intent.created_at >= created || unit.listed_at >= Some(created);
            other.units.iter().any(|unit| may_have_run(unit) && was_there(unit))
        };
        let is_missed = |other: &Tracked| other.intent.created_at < poll && absent(other, poll).next().is_some();
        let has_left = elements_left || any_other(&is_missed);
        let may_have_written = among_elements || has_left || any_other(&ran_since);
        Some(Self { may_have_written, has_left })
    }
}

/// A job can start and end between two polls.
fn may_have_run(Unit { progress, .. }: &Unit) -> bool {
    progress.has_run() || (progress.state().is_final() && progress.state() != State::Cancelled)
}

/// Looks once, when a job is first missed, for the scheduler's own note of why it ended it. If the scheduler
/// `has_confirmed` that the job is gone, the mere file can show that it ran.
pub(super) fn read(
    daemon: &Daemon,
    backend: &Backend,
    job: &Arc<JobCell>,
    poll: Timestamp,
    has_confirmed: bool,
) -> Option<JoinHandle<()>> {
    let is_new = |unit: &&Unit| unit.absent_since.is_none();
    absent(&job.tracked(), poll).find(is_new)?;
    let sharing = Sharing::of(daemon, backend, job, poll)?;
    let (created, missed) = {
        let tracked = job.tracked();
        let may_be_its_file = |unit: &&Unit| unit.progress.has_run() || !sharing.may_have_written;
        let names = |unit: &Unit| {
            let (id, native) = tracked.native(unit.index)?;
            // Whether the mere file is evidence. A command job's report may be late.
            let file_counts = match unit.progress.cancel() {
                Cancel::None => tracked.intent.kind != JobKind::Command,
                _ => unit.progress.has_run(),
            };
            Some((unit.index, unit.progress.attempt(), id.clone(), native, file_counts && has_confirmed))
        };
        let missed: Vec<_> = absent(&tracked, poll).filter(is_new).filter(may_be_its_file).filter_map(names).collect();
        (tracked.intent.created_at, missed)
    };
    let first = OutputFile::errors_of(job, missed.first()?.0)?;
    let (scheduler, cell) = (backend.scheduler.clone(), job.clone());
    let verdicts = blocking_on(first.path, move || {
        let verdict = |(index, attempt, id, native, file_counts): (_, _, String, _, bool)| {
            note_progress();
            let tail = OutputFile::errors_of(&cell, index)?.tail(created)?;
            let status = scheduler.verdict_in_log(&id, native, if sharing.has_left { "" } else { &tail })?;
            let status = (status.state.is_some_and(State::is_final) || file_counts).then(|| status.into())?;
            Some(Observation::now(Indices::new(index), Fact::Seen { attempt, status }))
        };
        missed.into_iter().filter_map(verdict).collect::<Vec<_>>()
    });
    let (jobs, job) = (daemon.jobs.clone(), job.clone());
    job.bookkeeping().unread_logs += 1;
    Some(tokio::spawn(async move {
        jobs.observe(&job, verdicts.await);
        job.bookkeeping().unread_logs -= 1;
    }))
}
