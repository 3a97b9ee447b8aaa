//! Records what a job runs, for `show`, `diff` and `resubmit`.

use super::{
    Code,
    drafting::Draft,
    lineage::{Handover, Lineage, script_path},
};
use crate::{daemon::Daemon, project::Mirror, runs::Run, store::Submission, sys::file_threads::blocking_on};
use rmproxy_adapters::handover;
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Job, JobKey, Result,
    record::{MAX_GIT_PATHS, MAX_PATCH_BYTES, Origin},
    runs::Frozen,
    sync::Project,
};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) type Sources = BTreeMap<String, String>;

/// What a draft is stored with. The first two are for its intent.
#[derive(Default)]
pub(super) struct Recorded {
    pub retry_of: Option<JobKey>,
    pub goes_on_from: Vec<JobKey>,
    pub submission: Submission,
}

/// Gathers that, in step with a submit.
pub(super) struct Recording {
    origin: Option<Origin>,
    sources: Option<Sources>,
    lineage: Lineage,
    handover: Option<Handover>,
    diagnostics: Vec<Diagnostic>,
}

impl Recording {
    /// The project's files are looked at now, while a frozen project's folder is still reserved.
    pub(super) async fn begin(
        daemon: &Daemon,
        mut origin: Option<Origin>,
        code: Option<&Code>,
        lineage: Lineage,
    ) -> Result<Self> {
        if let Some(git) = origin.as_ref().and_then(|origin| origin.git.as_ref())
            && (git.patch.len() > MAX_PATCH_BYTES || git.changed.len().max(git.untracked.len()) > MAX_GIT_PATHS)
        {
            let message =
                format!("origin.git: give at most {MAX_PATCH_BYTES} bytes, and {MAX_GIT_PATHS} paths in a list");
            return Err(ErrorKind::LimitExceeded.error(message).hint("cut them, and set `truncated`"));
        }
        if let Some(Code::Today(freeze)) = code {
            origin.get_or_insert_default().project = Some(Project { reservation: None, ..freeze.project.clone() });
        }
        let sources = match (&lineage.sources, origin.as_ref().and_then(|origin| origin.project.as_ref())) {
            (Some(sources), _) => sources.clone(),
            (None, Some(project)) => sources_now(daemon, project).await,
            (None, None) => None,
        };
        Ok(Self { origin, sources, lineage, handover: None, diagnostics: Vec::new() })
    }

    /// Gives the script that the job must call first, if it goes on from other jobs.
    pub(super) async fn plan_handover(&mut self, daemon: &Daemon, frozen: &Frozen) -> Result<Option<String>> {
        self.handover = Handover::plan(daemon, frozen, &self.lineage, &mut self.diagnostics).await?;
        Ok(self.handover.as_ref().map(|_| script_path(&Run::of(frozen))))
    }

    /// Adds what the plan has decided, and hands all to the draft.
    pub(super) async fn finish(self, draft: &mut Draft) -> Result<()> {
        let Self { origin, sources, lineage, handover, diagnostics } = self;
        let Lineage { retry_of, parents, resumed, completes, .. } = lineage;
        let goes_on_from = handover.as_ref().map(Handover::keys).unwrap_or_default();
        draft.plan.diagnostics.extend(diagnostics);
        if let Some(handover) = handover {
            draft.plan.diagnostics.push(handover.note(!resumed.is_empty()));
            let output = draft.plan.output.clone();
            let note = blocking_on(&draft.job.cwd, move || handover.write(output.as_ref())).await?;
            draft.plan.diagnostics.extend(note);
        }
        let inherited = draft.backend.runner.environment.extend(&draft.caller.env);
        let loaded = inherited.get("LOADEDMODULES").into_iter().flat_map(|list| list.split_terminator(':'));
        let submission = Submission {
            origin,
            script: script_of(draft),
            launch_command: draft.plan.launch_command.clone(),
            modules: draft.job.command_job().map(|work| work.setup.modules.clone()).unwrap_or_default(),
            loaded_modules: loaded.map(String::from).collect(),
            sources,
            parents,
            resumed,
            completes,
        };
        *draft.recorded = Recorded { retry_of, goes_on_from, submission };
        Ok(())
    }
}

/// A user's script is recorded as it was written, and only if the spec does not have its text.
fn script_of(draft: &Draft) -> Option<String> {
    let Some(script) = draft.job.script() else { return Some(draft.plan.script.clone()) };
    match &draft.frozen {
        None => draft.job.spec.script_text.is_none().then(|| script.text.clone()),
        Some((frozen, asked)) => asked.script_text.is_none().then(|| {
            handover::detached(&script.text, &script_path(&Run::of(frozen))).replace(&frozen.folder, &frozen.shared)
        }),
    }
}

/// It is empty for a job that has none.
pub(crate) async fn submission_of(daemon: &Daemon, job: &Job) -> Result<Submission> {
    let (store, Some(key)) = (daemon.store.clone(), job.key.clone()) else { return Ok(Submission::default()) };
    Ok(blocking_on(store.folder(&key), move || store.submission(&key)).await?.unwrap_or_default())
}

async fn sources_now(daemon: &Daemon, project: &Project) -> Option<Sources> {
    let mirror = Mirror::of(project, &daemon.places).ok()?;
    let sources = blocking_on(mirror.root.clone(), move || mirror.sources()).await;
    sources.inspect_err(|error| tracing::warn!("{error}")).ok()
}

/// The synced files that are now different in the job's project. `None` if that is not known.
pub(crate) async fn changed_since(daemon: &Daemon, submission: &Submission) -> Option<Vec<String>> {
    let (then, project) = (submission.sources.as_ref()?, submission.origin.as_ref()?.project.as_ref()?);
    let now = sources_now(daemon, project).await?;
    let paths: BTreeSet<_> = then.keys().chain(now.keys()).collect();
    Some(paths.into_iter().filter(|path| then.get(*path) != now.get(*path)).cloned().collect())
}

/// The job's directory; for a frozen run, its counterpart in the shared folder.
pub(crate) fn shared_cwd(job: &Job) -> Option<String> {
    let cwd = job.cwd.as_ref()?;
    Some(job.frozen.as_ref().map_or(cwd.clone(), |frozen| Run::of(frozen).in_shared(cwd)))
}
