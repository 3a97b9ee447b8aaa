//! The jobs that a new one repeats or goes on from, and the handover of their files to its frozen run.

use super::{
    recording::{Sources, submission_of},
    resolving::text,
};
use crate::{
    daemon::{Daemon, find},
    limits,
    runs::Run,
    store,
    sys::file_threads::blocking_on,
};
use rmproxy_adapters::{
    OutputFiles,
    handover::{self, Source},
    job::ResolvedJob,
};
use rmproxy_protocol::{Dependency, Diagnostic, ErrorKind, Job, JobKey, Result, record::some_of, runs::Frozen};
use std::path::Path;

/// A plain submit has the default, and gets its `parents` from its spec.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    pub retry_of: Option<JobKey>,
    /// These three are recorded in its `Submission`.
    pub parents: Vec<JobKey>,
    pub resumed: Vec<JobKey>,
    pub completes: Vec<JobKey>,
    /// Set for an exact repeat of a frozen run: that run's, as far as they are known.
    pub sources: Option<Option<Sources>>,
    /// Those of `parents` whose files it takes directly, and not through a job in `resumed`.
    pub direct: Vec<JobKey>,
}

impl Lineage {
    /// Adds the jobs of `after`. A retry of some elements comes with the arrays that have the others.
    pub(super) async fn add_parents(&mut self, daemon: &Daemon, cluster: &str, after: &[Dependency]) -> Result<()> {
        for Dependency { job, .. } in after {
            // The draft reports a job that is not there.
            let Ok(parent) = find(daemon, Some(cluster), job).await.map(|found| found.describe()) else { continue };
            for key in submission_of(daemon, &parent).await?.completes.into_iter().chain(parent.key) {
                if !self.parents.contains(&key) {
                    self.parents.push(key.clone());
                    self.direct.push(key);
                }
            }
        }
        Ok(())
    }
}

/// What a frozen job copies as it starts.
pub(super) struct Handover {
    run: Run,
    /// A later one's files replace an earlier one's.
    sources: Vec<(Job, Run)>,
}

impl Handover {
    /// `None` if there is nothing to take. It says what the job will get, and what not.
    pub(super) async fn plan(
        daemon: &Daemon,
        frozen: &Frozen,
        lineage: &Lineage,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Option<Self>> {
        let mut sources = Vec::new();
        for key in lineage.direct.iter().chain(&lineage.resumed) {
            let job = daemon.jobs.load(key).await?.map(|job| job.describe(None, false));
            let name = job.as_ref().and_then(|job| job.id.clone()).unwrap_or_else(|| key.to_string());
            let run = match &job {
                Some(Job { frozen: Some(theirs), .. }) if theirs.shared == frozen.shared => Some(Run::of(theirs)),
                Some(job) => {
                    let message =
                        format!("job {name} is no frozen run of this project, so this job does not get its files");
                    diagnostics.extend((!job.is_final).then(|| Diagnostic::warning("files_not_taken", message)));
                    continue;
                }
                None => None,
            };
            let looked = run.clone();
            match job.zip(run) {
                Some(source) if blocking_on(&frozen.folder, move || looked.is_some_and(|run| run.exists())).await => {
                    sources.push(source);
                }
                _ if lineage.resumed.contains(key) => {
                    let message = format!("the run of job {name} has been removed, so no job can go on from its files");
                    return Err(ErrorKind::NotFound.error(message).hint("--fresh starts without them"));
                }
                _ => {
                    let message =
                        format!("the run of job {name} has been removed, so this job starts without its files");
                    diagnostics.push(Diagnostic::warning("files_not_taken", message));
                }
            }
        }
        if sources.len() > limits::HANDOVER_SOURCES {
            let message = format!("a job can go on from the files of at most {} others", limits::HANDOVER_SOURCES);
            return Err(ErrorKind::LimitExceeded.error(message).hint("add --fresh, or make an array of them"));
        }
        Ok((!sources.is_empty()).then(|| Self { run: Run::of(frozen), sources }))
    }

    pub(super) fn keys(&self) -> Vec<JobKey> {
        self.sources.iter().filter_map(|(job, _)| job.key.clone()).collect()
    }

    fn names(&self) -> String {
        let names: Vec<_> = self.sources.iter().map(|(job, _)| job.label()).collect();
        some_of(&names)
    }

    /// Only a job that continues another gets the hint, since a resubmit's `--fresh` leaves out nothing else.
    pub(super) fn note(&self, is_resumed: bool) -> Diagnostic {
        let hint = if is_resumed { "; --fresh starts anew" } else { "" };
        let message = format!("it starts with a copy of what job {} wrote{hint}", self.names());
        Diagnostic::note("files_taken", message)
    }

    /// Writes the script that the job will call. `output` are the job's own logs. It blocks.
    ///
    /// It says so if the earlier jobs have other sources, since the job also gets what they build.
    pub(super) fn write(&self, output: Option<&OutputFiles>) -> Result<Option<Diagnostic>> {
        let inside = |run: &Run, log: &str| Some(text(Path::new(log).strip_prefix(&run.folder).ok()?));
        let own = output.into_iter().flat_map(|output| [&output.stdout, &output.stderr]);
        let mut logs: Vec<_> = own.filter_map(|log| inside(&self.run, &log.resolve(None, None))).collect();
        let (mut sources, mut note) = (Vec::new(), None);
        for (number, (job, run)) in self.sources.iter().enumerate() {
            // A log under a name of the user's choice may be what the next job reads.
            let id = job.id.as_deref().and_then(|id| id.split(['[', '.']).next());
            let is_default =
                |log: &String| id.is_some_and(|id| [".", "_"].iter().any(|end| log.contains(&format!("-{id}{end}"))));
            logs.extend(
                [&job.stdout, &job.stderr].into_iter().flatten().filter_map(|log| inside(run, log)).filter(is_default),
            );
            let list = |name: &str, paths: &mut dyn Iterator<Item = &String>| -> Result<String> {
                let file = self.run.notes().join(format!("{name}-{number}"));
                let lines: String = paths.filter(|it| !it.contains('\n')).map(|path| format!("./{path}\n")).collect();
                store::replace(&file, lines.as_bytes()).map(|()| text(&file))
            };
            let (edits, manifest) = (self.run.edits_since(run)?, run.manifest()?);
            if note.is_none() && !edits.build_inputs.is_empty() {
                let (name, files) = (job.label(), some_of(&edits.build_inputs));
                let message = format!("whatever job {name} builds as it runs lacks your changes to {files}");
                note = Some(Diagnostic::note("earlier_code", message));
            }
            sources.push(Source {
                job: job.label(),
                folder: text(&run.folder),
                stamp: text(&run.stamp()),
                listing: list("frozen", &mut manifest.files().map(|(path, _)| path))?,
                edited: list("edited", &mut edits.files.iter())?,
                build_inputs: list("build-inputs", &mut edits.build_inputs.iter())?,
            });
        }
        let script = handover::script(&text(&self.run.folder), &text(&self.run.notes()), &sources, &logs);
        store::replace(script_path(&self.run).as_ref(), script.as_bytes()).map(|()| note)
    }
}

/// The script that the job of this run calls first, if it goes on from others.
pub(super) fn script_path(run: &Run) -> String {
    text(&run.notes().join("take-over.sh"))
}

/// Makes the job call `script` first. A batch script is then submitted as a copy, which is saved at `copy`.
pub(super) fn call_first(mut job: ResolvedJob, script: Option<&str>, copy: &Path) -> Result<ResolvedJob> {
    if script.is_none_or(|script| handover::attach(&mut job, script, &text(copy))) {
        return Ok(job);
    }
    let hint = "start it from a shell script or a spec; or add --fresh, and it starts without them";
    Err(ErrorKind::Unsupported.error("only a shell script can go on from another job's files").hint(hint))
}

/// Whether the job has copied the files of those that it goes on from, which are then among its own.
pub(super) async fn has_taken_over(frozen: &Frozen) -> bool {
    let done = Run::of(frozen).notes().join(handover::DONE_FILE);
    blocking_on(done.clone(), move || done.exists()).await
}
