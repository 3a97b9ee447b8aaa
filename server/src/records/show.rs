//! `job.show`.

use crate::{
    daemon::{Daemon, Found, find, known_spec},
    project::Mirror,
    runs::Run,
    store::Submission,
    submit::{changed_since, read_script, shared_cwd, submission_of},
    sys::{file_threads::blocking_on, files::absolute},
};
use rmproxy_protocol::{
    Diagnostic, Job, JobKey, JobKind, Result, Spec,
    record::{JobRecord, ShowParams},
    sync::Project,
};

/// All that is stored about a job.
pub(super) struct Stored {
    pub job: Job,
    pub spec: Option<Spec>,
    pub submission: Submission,
}

impl Stored {
    pub(super) async fn of(daemon: &Daemon, found: &Found) -> Result<Self> {
        // A restored record has an empty spec.
        let spec = known_spec(daemon, &found.job).await?.filter(|spec| *spec != Spec::default());
        let job = found.describe();
        Ok(Self { submission: submission_of(daemon, &job).await?, job, spec })
    }

    pub(super) fn script(&self) -> Option<&String> {
        self.submission.script.as_ref().or(self.spec.as_ref()?.script_text.as_ref())
    }
}

pub(crate) async fn show(daemon: &Daemon, params: ShowParams) -> Result<JobRecord> {
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let (stored, mut diagnostics) = (Stored::of(daemon, &found).await?, Vec::new());
    let mut script = stored.script().cloned();
    let Stored { job, spec, submission } = stored;
    let mut note = |code, message: &str| diagnostics.push(Diagnostic::note(code, message));
    match (&spec, &script) {
        _ if job.kind == JobKind::External => {
            note("not_recorded", "it was not submitted through proxyctl, so no more is known")
        }
        (None, _) => note("not_recorded", "its record was lost, so no more is known"),
        (Some(Spec { script: Some(path), .. }), None) => {
            let path = absolute(path, job.cwd.as_deref().unwrap_or("/"), &daemon.places.home);
            script = blocking_on(path.clone(), move || read_script("script", &path)).await.ok().map(|it| it.text);
            let now = if script.is_some() { "; this is the file as it is now" } else { "" };
            note("not_recorded", &format!("an earlier release submitted it, and kept no copy of its script{now}"));
        }
        (_, None) => {
            note("not_recorded", "an earlier release submitted it, and recorded neither its script nor its code")
        }
        _ => {}
    }
    if let Some(run) = job.frozen.as_deref().map(Run::of)
        && !blocking_on(run.folder.clone(), move || run.exists()).await
    {
        note("run_removed", "its frozen run has been removed");
    }
    let keys = found.job.tracked().intent.goes_on_from.clone();
    let (goes_on_from, repeats) = (labels(daemon, &keys).await, labels(daemon, job.retry_of.as_slice()).await.pop());
    let own_script = script.as_ref().filter(|_| job.kind == JobKind::Script);
    let (listed, code) = spec.as_ref().map(|spec| (&spec.modules[..], &spec.setup[..])).unwrap_or_default();
    let mut modules = if submission.modules.is_empty() { listed.to_vec() } else { submission.modules.clone() };
    modules.extend(code.iter().chain(own_script).flat_map(|code| loaded_by(code)));
    Ok(JobRecord {
        in_project: is_in(daemon, &job, &submission, params.project.as_ref()).await,
        changed_since: changed_since(daemon, &submission).await,
        frozen: job.frozen.is_some(),
        launch_command: submission.launch_command,
        loaded_modules: submission.loaded_modules,
        origin: submission.origin,
        job,
        spec,
        script,
        modules,
        repeats,
        goes_on_from,
        diagnostics,
    })
}

async fn labels(daemon: &Daemon, keys: &[JobKey]) -> Vec<String> {
    let mut labels = Vec::new();
    for key in keys {
        let job = daemon.jobs.load(key).await.ok().flatten();
        labels.push(job.map_or(key.to_string(), |job| job.describe(None, false).label()));
    }
    labels
}

async fn is_in(daemon: &Daemon, job: &Job, submission: &Submission, project: Option<&Project>) -> bool {
    let mirror = |project: &Project| Mirror::of(project, &daemon.places).ok();
    let (Some(ours), Some(cwd)) = (project.and_then(mirror), shared_cwd(job)) else { return false };
    match submission.origin.as_ref().and_then(|origin| mirror(origin.project.as_ref()?)) {
        Some(theirs) => theirs.root == ours.root,
        None => blocking_on(ours.root.clone(), move || ours.relative(cwd.as_ref()).is_some()).await,
    }
}

/// The modules that shell code loads by name, as in `module load gcc/13` or `ml gcc`.
fn loaded_by(code: &str) -> Vec<String> {
    let commands = code.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split([';', '&', '|']));
    let names = |command: &str| {
        let words: Vec<_> = command.split_whitespace().filter(|word| !word.starts_with('-')).collect();
        let names = match &words[..] {
            ["module" | "ml", "load" | "add", names @ ..] => names,
            ["ml", "purge" | "list" | "unload" | "swap" | "use" | "restore" | "reset", ..] => &[],
            ["ml", names @ ..] => names,
            _ => &[],
        };
        let names = names.iter().take_while(|word| !word.contains(['>', '<', '\\']));
        names.map(|name| name.trim_matches(['"', '\'']).to_owned()).collect::<Vec<_>>()
    };
    commands.flat_map(names).collect()
}

#[cfg(test)]
mod tests {
    use super::loaded_by;

    #[test]
    fn modules_are_found_where_they_are_loaded() {
        let script = "module purge; module -q load gcc/13 'mpi' 2>/dev/null\n# module load old\nml purge && ml fftw -x # y\n\
                      echo module load z\n  module add hdf5 || exit";
        assert_eq!(loaded_by(script), ["gcc/13", "mpi", "fftw", "hdf5"]);
    }
}
