//! Chooses the code that a resubmitted job runs, and says which that is where it is not the only one.

use super::{
    Code,
    lineage::{Lineage, has_taken_over},
    read_script,
    recording::changed_since,
};
use crate::{
    daemon::Daemon,
    store::Submission,
    sys::{file_threads::blocking_on, files::absolute},
};
use rmproxy_adapters::job::{changed, overrides::overrule};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Job, JobKey, Result, Spec, State,
    explain::ResubmitParams,
    record::{self, Origin, some_of},
};
use std::path::Path;

/// The job that is repeated.
pub(super) struct First {
    pub job: Job,
    pub spec: Spec,
    pub submission: Submission,
    pub has_run: bool,
    pub goes_on_from: Vec<JobKey>,
}

pub(super) struct Choice {
    /// `None` for a job in a shared folder.
    pub code: Option<Code>,
    pub origin: Origin,
    pub notes: Vec<Diagnostic>,
}

/// For an exact repeat, `spec` gets the first job's text of a script that has been edited.
pub(super) async fn choose(daemon: &Daemon, first: &First, params: &ResubmitParams, spec: &mut Spec) -> Result<Choice> {
    let (name, frozen) = (first.job.label(), first.job.frozen.as_deref());
    let is_latest = params.code == Some(record::Code::Latest);
    if params.freeze.is_some() && !is_latest {
        return Err(ErrorKind::InvalidParams
            .error("freeze: it needs `code: latest`")
            .hint("an exact repeat freezes by itself"));
    }
    let is_exact = params.code.map_or(frozen.is_some(), |code| code == record::Code::Exact);
    let files = changed_since(daemon, &first.submission).await;
    let mut differing = files.clone().unwrap_or_default();
    let script = edited_script(daemon, first, spec).await;
    let (with_hint, mut notes) = (|hint: &str, it| Diagnostic { hint: Some(hint.into()), ..it }, Vec::new());
    if is_exact && frozen.is_none() && !differing.is_empty() {
        let message =
            format!("job {name} cannot be repeated exactly: its shared folder has changed ({})", some_of(&differing));
        let hint = "leave out --exact to run what is there now; `runs: frozen` in .rmproxy.yaml keeps each job's files";
        return Err(ErrorKind::FileChanged.error(message).hint(hint));
    }
    if let Some(file) = script.as_ref().filter(|file| !differing.iter().any(|path| Path::new(path).ends_with(file))) {
        differing.push(file.clone());
    }
    if is_exact && script.is_some() {
        (spec.script, spec.script_text, spec.script_name) = (None, first.submission.script.clone(), script);
    }
    let list = some_of(&differing);
    match (is_latest, is_exact) {
        _ if differing.is_empty() => {}
        (true, _) => notes.push(Diagnostic::note(
            "latest_code",
            format!("this runs today's code, which differs from job {name}'s in {list}"),
        )),
        (_, true) => {
            let message = format!("this runs job {name}'s code, without the later changes to {list}");
            notes.push(with_hint("--latest runs today's code", Diagnostic::warning("earlier_code", message)));
        }
        _ => {
            let message =
                format!("this is no exact repeat of job {name}: it runs {list} as changed on the cluster since");
            notes.push(Diagnostic::warning("changed_code", message));
        }
    }
    if is_exact && frozen.is_none() && files.is_none() {
        let message = format!("job {name}'s program and input were not recorded, and are used as they are now");
        notes.push(Diagnostic::warning("not_recorded", message));
    }
    let code = match is_latest {
        true => params.freeze.clone().map(Code::Today),
        false => frozen.cloned().map(Code::Of),
    };
    let is_same = !is_latest && (frozen.is_some() || files.is_some_and(|files| files.is_empty()));
    Ok(Choice { code, origin: origin(first, params, is_same)?, notes })
}

/// The name of the first job's `script`, if the new one has that too and its text is now another.
async fn edited_script(daemon: &Daemon, first: &First, spec: &Spec) -> Option<String> {
    let (then, cwd, home) = (first.submission.script.as_ref()?, spec.cwd.as_deref()?, &daemon.places.home);
    let path = absolute(spec.script.as_deref()?, cwd, home);
    if path != absolute(first.spec.script.as_deref()?, &super::shared_cwd(&first.job)?, home) {
        return None;
    }
    let name = path.file_name()?.to_string_lossy().into_owned();
    let now = blocking_on(path.clone(), move || read_script("script", &path)).await;
    (!now.is_ok_and(|now| now.text == *then)).then_some(name)
}

/// `is_same` says that the first job's commit is also the new one's.
fn origin(first: &First, params: &ResubmitParams, is_same: bool) -> Result<Origin> {
    let (given, earlier) = (params.origin.as_deref().cloned(), first.submission.origin.clone().unwrap_or_default());
    let mut origin = match given {
        Some(given) if params.code == Some(record::Code::Latest) => given,
        given => {
            let Origin { command_line, git, .. } = given.unwrap_or_default();
            Origin { command_line, git: if is_same { earlier.git.clone() } else { git }, ..earlier }
        }
    };
    if let Some(flags) = &mut origin.flags {
        overrule(flags, &params.changes);
        **flags = Spec { parameters_text: None, ..changed(flags, &params.changes)? };
    }
    Ok(origin)
}

/// `is_partial` is for a retry of some elements, and `keeps_parents` for one whose `after` the user has not replaced.
pub(super) async fn lineage(first: &First, params: &ResubmitParams, is_partial: bool, keeps_parents: bool) -> Lineage {
    let Submission { parents, resumed, completes, sources, .. } = first.submission.clone();
    let (parents, key) = (if keeps_parents { parents } else { Vec::new() }, first.job.key.clone());
    let is_unfinished_work = first.spec.checkpoint.is_some() && first.job.state != State::Completed && first.has_run;
    let resumed = match (&first.job.frozen, params.go_on) {
        (None, _) | (_, Some(false)) => Vec::new(),
        (Some(frozen), go_on) if go_on == Some(true) || is_unfinished_work => {
            let earlier = if has_taken_over(frozen).await { Vec::new() } else { first.goes_on_from.clone() };
            earlier.into_iter().chain(key.clone()).collect()
        }
        _ => resumed,
    };
    Lineage {
        retry_of: key.clone(),
        direct: if resumed.is_empty() { parents.clone() } else { Vec::new() },
        parents,
        resumed,
        completes: completes.into_iter().chain(key.filter(|_| is_partial)).collect(),
        sources: (first.job.frozen.is_some() && params.code != Some(record::Code::Latest)).then_some(sources),
    }
}
