//! After a retry of what failed, submits again the jobs that the failure cancelled, each to wait for the retry.

use super::{changed_since, resubmit::repeat_after, submission_of};
use crate::{
    control::control,
    daemon::{Daemon, recorded_parent, stored_spec},
    jobs::JobCell,
    limits,
    sys::{file_threads::blocking_on, process::Caller},
};
use rmproxy_protocol::{
    Condition, Dependency, Diagnostic, ErrorKind, Job, JobKey, JobRef, Result, State, Verb, hashing,
    messages::JobParams, record::some_of,
};
use std::{collections::HashMap, sync::Arc};

/// The jobs that may repeat a failed job or wait for it, the oldest first.
struct Relatives {
    jobs: Vec<Arc<JobCell>>,
    /// The dependents that are back, by their old keys. One that has yet to be cancelled looks as if it could run.
    replaced: HashMap<JobKey, Arc<JobCell>>,
}

/// The elements that have ended without completing. A job that is no array has one, without an index.
fn failures(job: &JobCell, index: Option<u32>) -> Vec<Option<u32>> {
    let tracked = job.tracked();
    let failed = tracked.units_of(index).iter().filter(|unit| went_wrong(unit.progress.state()));
    failed.map(|unit| unit.index).collect()
}

fn went_wrong(state: State) -> bool {
    state.is_final() && state != State::Completed
}

/// The job that `job` repeats, if that went wrong too.
async fn earlier_try(daemon: &Daemon, job: &JobCell) -> Option<Arc<JobCell>> {
    let key = job.tracked().intent.retry_of.clone()?;
    let earlier = daemon.jobs.load(&key).await.ok()??;
    Some(earlier).filter(|earlier| earlier.position() < job.position() && !failures(earlier, None).is_empty())
}

async fn first_try(daemon: &Daemon, mut job: Arc<JobCell>) -> Arc<JobCell> {
    while let Some(earlier) = earlier_try(daemon, &job).await {
        job = earlier;
    }
    job
}

impl Relatives {
    async fn since(daemon: &Daemon, first: &JobCell) -> Result<Self> {
        daemon.catch_up().await;
        let (store, since) = (daemon.store.clone(), first.tracked().intent.created_at);
        let archived = blocking_on(store.history(), move || {
            let mut keys = Vec::new();
            let may_be =
                |job: &Job| job.retry_of.is_some() || job.state == State::Cancelled || job.started_at.is_none();
            store.visit_archived(since, |job| keys.extend(job.key.clone().filter(|_| may_be(&job)))).map(|()| keys)
        });
        let archived = archived.await?;
        let mut jobs = daemon.jobs.select(|job| job.key.is_some() && job.tracked().intent.created_at >= since);
        for key in archived {
            jobs.extend(daemon.jobs.load(&key).await.ok().flatten());
        }
        jobs.sort_by_cached_key(|job| job.position());
        jobs.dedup_by(|one, other| one.key == other.key);
        Ok(Self { jobs, replaced: HashMap::new() })
    }

    fn retries_of(&self, job: &JobCell) -> Vec<Arc<JobCell>> {
        self.jobs
            .iter()
            .filter(|other| job.key.is_some() && other.tracked().intent.retry_of == job.key)
            .cloned()
            .collect()
    }

    /// The job, or else its newest retry, that has completed or still can. A retry must have all that went wrong.
    fn stand_in(&self, job: &Arc<JobCell>, index: Option<u32>) -> Option<Arc<JobCell>> {
        let mut candidates = vec![job.key.as_ref().and_then(|key| self.replaced.get(key)).unwrap_or(job).clone()];
        while let Some(job) = candidates.pop() {
            let failed = failures(&job, index);
            if failed.is_empty() {
                return Some(job);
            }
            let has_all = |retry: &Arc<JobCell>| {
                retry.position() > job.position()
                    && failed.iter().all(|index| !retry.tracked().units_of(*index).is_empty())
            };
            candidates.extend(self.retries_of(&job).into_iter().filter(has_all));
        }
        None
    }

    /// What `child` has to wait for now.
    async fn new_parents(&self, daemon: &Daemon, child: &JobCell, job: &Job) -> Result<Vec<Dependency>> {
        let mut after = Vec::new();
        for Dependency { job: named, on } in
            stored_spec(daemon, child).await?.map(|spec| spec.after).unwrap_or_default()
        {
            let Some(parent) = recorded_parent(daemon, job, &named).await else { continue };
            let cell = match &parent.key {
                Some(key) if on == Condition::Success => daemon.jobs.load(key).await?,
                _ => parent.key.as_ref().and_then(|key| self.replaced.get(key)).cloned(),
            };
            let Some(cell) = cell else {
                after.push(Dependency { job: parent.reference(), on });
                continue;
            };
            let first = first_try(daemon, cell.clone()).await;
            let Some(stand_in) = self.stand_in(&cell, named.index).or_else(|| self.stand_in(&first, named.index))
            else {
                let name = cell.describe(None, false).label();
                let hint = format!("`proxyctl resubmit {name} --failed` brings it back");
                return Err(ErrorKind::InvalidState
                    .error(format!("it also needs job {name}, which did not complete"))
                    .hint(hint));
            };
            let is_replaced = parent.key.as_ref().is_some_and(|key| self.replaced.contains_key(key));
            // Other elements of the first array may still run.
            if !parent.is_final && !is_replaced && stand_in.key != parent.key {
                after.push(Dependency { job: parent.reference(), on: Condition::Any });
            }
            after.push(Dependency {
                job: JobRef { index: named.index, ..stand_in.describe(None, false).reference() },
                on,
            });
        }
        Ok(after)
    }

    /// Whether `child` never ran, and needed the success of one of `tries` that failed, or of a job in `lost`.
    fn was_let_down(child: &JobCell, tries: &[Arc<JobCell>], lost: &[JobKey]) -> bool {
        let (after, has_ended) = (child.tracked().intent.after.clone(), child.tracked().is_final());
        let has_failed = |named: &JobRef| {
            let mut parents = tries.iter().filter(|job| job.key.as_ref().is_some_and(|key| key.as_str() == named.name));
            // A job that is only lost may yet complete, and let a child start that still waits.
            let is_sure = |job: &JobCell| has_ended || job.tracked().state(named.index) != State::Lost;
            parents.any(|job| !failures(job, named.index).is_empty() && is_sure(job))
                || lost.iter().any(|key| key.as_str() == named.name)
        };
        let has_run = child.tracked().has_run() || child.tracked().state(None) == State::Completed;
        !has_run && after.iter().any(|it| it.on == Condition::Success && has_failed(&it.job))
    }
}

/// Says what became of each job that waited for `failed`. Without the `retry`, it says what would, and submits nothing.
///
/// Their keys follow from the retry's, so a repeat of the request doubles none.
pub(super) async fn bring_back(
    daemon: &Daemon,
    caller: &Caller,
    failed: &Arc<JobCell>,
    retry: Option<&Job>,
) -> Vec<Diagnostic> {
    let first = first_try(daemon, failed.clone()).await;
    let mut relatives = match Relatives::since(daemon, &first).await {
        Ok(relatives) => relatives,
        Err(error) => return vec![left(format!("the jobs that waited for it could not be listed: {error}"), None)],
    };
    let (mut tries, mut let_down, mut notes) = (vec![first], Vec::new(), Vec::new());
    for child in relatives.jobs.clone() {
        let retry_of = child.tracked().intent.retry_of.clone();
        if tries.iter().any(|job| job.key == retry_of) {
            tries.push(child);
            continue;
        }
        let (Some(key), true) = (child.key.clone(), Relatives::was_let_down(&child, &tries, &let_down)) else {
            continue;
        };
        if let_down.len() >= limits::DEPENDENTS_BROUGHT_BACK {
            let message = format!("only the first {} jobs that waited for it were seen to", let_down.len());
            notes.push(left(message, Some("resubmit the others with --after".into())));
            break;
        }
        let (job, new_key) = (child.describe(None, false), retry.and_then(|retry| key_after(retry, &key)));
        let (name, retries) = (job.label(), relatives.retries_of(&child));
        let outcome = match (retries.iter().find(|again| again.key == new_key), retry) {
            (Some(again), _) => Ok(again.clone()),
            // It has been repeated, and that job has its own turn.
            (None, _) if !retries.is_empty() => {
                let_down.push(key);
                continue;
            }
            (None, _) if job.cancel_requested => {
                notes.push(Diagnostic::note(
                    "dependent_left",
                    format!("job {name} waited for it, and stays cancelled, as you asked"),
                ));
                continue;
            }
            (None, None) => {
                notes.push(Diagnostic::note(
                    "dependent_back",
                    format!("job {name} waited for it, and would be submitted again"),
                ));
                let_down.push(key);
                continue;
            }
            (None, Some(_)) => Box::pin(submit_again(daemon, caller, &relatives, &child, new_key)).await,
        };
        match outcome {
            Ok(again) => {
                notes.push(note_of_return(daemon, &job, &again.describe(None, false).label()).await);
                relatives.replaced.insert(key.clone(), again);
                let_down.push(key);
            }
            Err(error) => notes.push(left(format!("job {name} waited for it, and is not back: {error}"), error.hint)),
        }
    }
    notes
}

/// It warns if `job`, which is back as `again`, lacks changes that the project has had since.
async fn note_of_return(daemon: &Daemon, job: &Job, again: &str) -> Diagnostic {
    let back = format!("job {} waited for it, and is back as job {again}", job.label());
    let changed = changed_since(daemon, &submission_of(daemon, job).await.unwrap_or_default()).await;
    let Some(files) = changed.filter(|files| !files.is_empty()).map(|files| some_of(&files)) else {
        return Diagnostic::note("dependent_back", back);
    };
    let message = match job.frozen {
        Some(_) => format!("{back}, without the later changes to {files}"),
        None => format!("{back}, with the spec and script text that it had; the folder has changed in {files}"),
    };
    let hint = format!("for today's code: `proxyctl cancel {again}`, then `proxyctl resubmit {again} --latest`");
    Diagnostic { hint: Some(hint), ..Diagnostic::warning("dependent_back", message) }
}

fn key_after(retry: &Job, child: &JobKey) -> Option<JobKey> {
    let name = format!("{}/{:?}/{child}", retry.reference(), retry.submitted_at);
    format!("j{}", &hashing::of_bytes(name.as_bytes())[..16]).parse().ok()
}

async fn submit_again(
    daemon: &Daemon,
    caller: &Caller,
    relatives: &Relatives,
    child: &Arc<JobCell>,
    key: Option<JobKey>,
) -> Result<Arc<JobCell>> {
    let job = child.describe(None, false);
    let after = relatives.new_parents(daemon, child, &job).await?;
    let again = repeat_after(daemon, caller.clone(), &job, key, after).await?;
    if !job.is_final {
        // It can never start, and some schedulers would keep it in the queue for good.
        let params = JobParams { cluster: Some(job.cluster.clone()), job: job.reference() };
        _ = control(daemon, params, Verb::Cancel, None).await.inspect_err(|error| tracing::warn!("{error}"));
    }
    let cell = again.key.as_ref().and_then(|key| daemon.jobs.with_key(key));
    cell.ok_or_else(|| ErrorKind::Internal.error("the new job is not on record"))
}

fn left(message: String, hint: Option<String>) -> Diagnostic {
    Diagnostic { hint, ..Diagnostic::warning("dependent_left", message) }
}
