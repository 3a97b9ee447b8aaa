//! `runs.clean`. A request without `remove` only lists, and one with it judges each run again.

use crate::{
    daemon::{Daemon, find, known_spec},
    jobs::JobCell,
    limits,
    project::{Mirror, Turn, unfetched},
    runs::{Run, Runs},
    sys::file_threads::blocking_on,
};
use jiff::Timestamp;
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Job, JobKey, Result, State,
    record::{CleanParams, CleanedRun, Cleaning, some_of},
};
use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
};

/// The disk takes a file in blocks of about this size.
const BLOCK: u64 = 4096;

pub(crate) async fn clean(daemon: &Daemon, params: CleanParams) -> Result<Cleaning> {
    daemon.catch_up().await;
    let (mut named, mut projects) = (Vec::new(), BTreeSet::new());
    for job in &params.jobs {
        let job = find(daemon, params.cluster.as_deref(), job).await?.describe();
        let (Some(frozen), None) = (&job.frozen, job.index) else {
            let message = format!("job {} has no folder of its own", job.label());
            return Err(ErrorKind::InvalidParams
                .error(message)
                .hint("name a whole job of a project with `runs: frozen`"));
        };
        named.push(PathBuf::from(&frozen.folder));
        projects.insert(PathBuf::from(&frozen.shared));
    }
    match &params.project {
        _ if !named.is_empty() => {}
        Some(project) => _ = projects.insert(Mirror::of(project, &daemon.places)?.root),
        None => projects = frozen_projects(daemon).await?,
    }
    let mut cleaning = Cleaning { removed: params.remove.is_some(), ..Cleaning::default() };
    for shared in projects {
        clean_project(daemon, &params, &named, shared, &mut cleaning).await?;
    }
    cleaning.runs.sort_by_key(|run| run.since);
    Ok(cleaning)
}

/// The shared folder of each frozen job on record.
async fn frozen_projects(daemon: &Daemon) -> Result<BTreeSet<PathBuf>> {
    let shared = |job: &JobCell| job.tracked().intent.frozen.as_ref().map(|frozen| PathBuf::from(&frozen.shared));
    let mut projects: BTreeSet<_> = daemon.jobs.select(|_| true).iter().filter_map(|job| shared(job)).collect();
    let store = daemon.store.clone();
    blocking_on(store.history(), move || {
        store.visit_archived(Timestamp::UNIX_EPOCH, |job| {
            projects.extend(job.frozen.map(|frozen| PathBuf::from(frozen.shared)))
        })?;
        Ok(projects)
    })
    .await
}

async fn clean_project(
    daemon: &Daemon,
    params: &CleanParams,
    named: &[PathBuf],
    shared: PathBuf,
    all: &mut Cleaning,
) -> Result<()> {
    let folder = shared.clone();
    let runs = blocking_on(&shared, move || Runs::of(&folder).list()).await?;
    let is_chosen = |run: &&Run| {
        (named.is_empty() || named.contains(&run.folder))
            && params.remove.as_ref().is_none_or(|folders| folders.iter().any(|folder| Path::new(folder) == run.folder))
    };
    let mut judged = Vec::new();
    for run in runs.iter().filter(is_chosen) {
        let Some(mut verdict) = judge(daemon, params, run, !named.is_empty()).await else { continue };
        let (own, removes) = (run.clone(), params.remove.is_some() && verdict.kept.is_none());
        let done = blocking_on(&run.folder, move || {
            // What cannot be measured can still be removed.
            let bytes = own.own_bytes().unwrap_or(0);
            if removes { own.remove().map(|()| bytes) } else { Ok(bytes) }
        });
        match done.await {
            Ok(bytes) => verdict.bytes = bytes,
            Err(error) => {
                all.diagnostics.push(Diagnostic::error("not_removed", error.message));
                verdict.kept = Some("it could not be removed whole".into());
            }
        }
        judged.push(verdict);
    }
    all.bytes += judged.iter().filter(|run| run.kept.is_none()).map(|run| run.bytes).sum::<u64>();
    if params.remove.is_some() {
        let (_turn, folder) = (Turn::wait(&shared).await, shared.clone());
        match blocking_on(&shared, move || Runs::of(&folder).collect()).await {
            Ok(bytes) => all.bytes += bytes,
            Err(error) => all.diagnostics.push(Diagnostic::error("not_removed", error.message)),
        }
    } else {
        let bytes;
        (judged, bytes) = blocking_on(&shared, move || add_stored_files(&runs, judged)).await;
        all.bytes += bytes;
    }
    all.runs.extend(judged);
    Ok(())
}

/// Adds to each run the stored files that it alone has, and gives the size of those that no remaining run has. It blocks.
fn add_stored_files(runs: &[Run], mut judged: Vec<CleanedRun>) -> (Vec<CleanedRun>, u64) {
    struct Use {
        bytes: u64,
        /// Its place in `judged`, while only one run has the file.
        only: Option<usize>,
        stays: bool,
    }
    let mut uses = HashMap::<u64, Use>::new();
    for run in runs {
        let place = judged.iter().position(|other| Path::new(&other.folder) == run.folder);
        let stays = place.is_none_or(|place| judged[place].kept.is_some());
        for (_, stored) in run.manifest().unwrap_or_default().files() {
            let first = Use { bytes: stored.size.div_ceil(BLOCK) * BLOCK, only: place, stays };
            let found = uses.entry(stored.object).or_insert(first);
            (found.only, found.stays) = (found.only.filter(|only| Some(*only) == place), found.stays || stays);
        }
    }
    for found in uses.values() {
        found.only.into_iter().for_each(|place| judged[place].bytes += found.bytes);
    }
    (judged, uses.values().filter(|found| !found.stays).map(|found| found.bytes).sum())
}

/// `None` for a run that is not old enough.
async fn judge(daemon: &Daemon, params: &CleanParams, run: &Run, is_named: bool) -> Option<CleanedRun> {
    let (key, notes) = (run.key()?, run.notes());
    // The key may have passed to a later job.
    let is_own =
        |job: &JobCell| job.tracked().intent.frozen.as_ref().is_some_and(|it| Run::of(it).name() == run.name());
    let cell = daemon.jobs.load(&key).await.map(|job| job.filter(|job| is_own(job)));
    let job = cell.as_ref().ok().and_then(|cell| Some(cell.as_ref()?.describe(None, false)));
    let since = match job.as_ref().and_then(|job| job.ended_at.or(job.submitted_at)) {
        Some(time) => time,
        None => {
            let modified = blocking_on(notes.clone(), move || fs::metadata(notes)?.modified()).await;
            modified.ok().and_then(|time| time.try_into().ok()).unwrap_or_else(Timestamp::now)
        }
    };
    let age = u64::try_from(Timestamp::now().duration_since(since).as_secs()).unwrap_or(0);
    if params.older_seconds.is_some_and(|older| age < older) {
        return None;
    }
    let kept = match (&cell, &job) {
        (Err(error), _) => Some(error.message.clone()),
        (Ok(Some(cell)), Some(job)) => reason_to_keep(daemon, params, run, cell, job, is_named).await,
        _ if age < limits::LONGEST_FREEZE.as_secs() => Some("its job may be about to be submitted".into()),
        _ => (!params.unfetched)
            .then(|| "its job is not on record, so it may hold results (--unfetched removes it)".into()),
    };
    // Last, since a job may have been submitted while the results were read.
    let kept = needed_by(daemon, &key).filter(|_| job.is_some()).or(kept);
    let (id, name, state) = job.map_or((None, None, None), |job| (job.id, Some(job.name), Some(job.state)));
    Some(CleanedRun { folder: run.folder.to_string_lossy().into(), key, id, name, state, since, bytes: 0, kept })
}

fn may_run(job: &JobCell) -> bool {
    let tracked = job.tracked();
    tracked.units.iter().any(|unit| unit.progress.state() == State::Lost && unit.progress.reported_exit().is_none())
}

fn needed_by(daemon: &Daemon, key: &JobKey) -> Option<String> {
    let needs = |job: &JobCell| {
        let tracked = job.tracked();
        !tracked.is_final() && tracked.intent.goes_on_from.contains(key)
    };
    let job = daemon.jobs.select(needs).first()?.describe(None, false);
    Some(format!("job {} goes on from its files", job.label()))
}

async fn reason_to_keep(
    daemon: &Daemon,
    params: &CleanParams,
    run: &Run,
    cell: &JobCell,
    job: &Job,
    is_named: bool,
) -> Option<String> {
    if !job.is_final {
        return Some("it has not ended".into());
    } else if may_run(cell) && !is_named {
        return Some(format!("it is lost, and may still run (`clean {}` removes it)", job.label()));
    } else if params.unfetched {
        return None;
    }
    let spec = match known_spec(daemon, cell).await {
        Ok(spec) => spec.unwrap_or_default(),
        Err(error) => return Some(error.message),
    };
    // A checkpoint that a job can still go on from counts as a result.
    let outputs = if spec.checkpoint.is_some() && job.state != State::Completed { Vec::new() } else { spec.outputs };
    let (run, job) = (run.clone(), job.clone());
    let listing =
        blocking_on(
            run.folder.clone(),
            move || if run.exists() { unfetched(&run, &job, &outputs) } else { Ok(Vec::new()) },
        );
    match listing.await {
        Ok(files) => {
            let paths: Vec<_> = files.into_iter().filter(|(_, size)| *size > 0).map(|(path, _)| path).collect();
            (!paths.is_empty()).then(|| format!("not fetched: {} (--unfetched removes it)", some_of(&paths)))
        }
        Err(error) => Some(error.message),
    }
}
