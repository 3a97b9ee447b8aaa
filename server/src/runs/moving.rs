//! Moves a job from the shared folder into its run: its directory, and the paths in its spec, script and variables.

use super::{
    Manifest, Patterns, Run, escapes,
    names::Names,
    normal,
    objects::first_and_more,
    paths::{Roots, Spellings},
    python, writable,
};
use crate::{
    limits,
    sys::{files::absolute, process::Environment},
};
use rmproxy_protocol::{Diagnostic, Result, Spec};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// A job with all that can name the shared folder.
pub(crate) struct RunJob {
    pub spec: Spec,
    /// Absolute, and in the shared folder. The moved job has its directory in the spec.
    pub cwd: PathBuf,
    /// What it inherits.
    pub env: Environment,
    pub home: PathBuf,
    /// The folder from which it was submitted.
    pub typed_in: PathBuf,
}

impl Run {
    /// Gives the job as it is to be submitted. With `writable`, it first makes the run's folder.
    pub(crate) fn move_in(
        &self,
        manifest: &Manifest,
        mut job: RunJob,
        writable: Option<&Patterns>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<RunJob> {
        let roots = Roots::of(&self.shared);
        let (inside, spellings) = (roots.inside(&job.cwd), Spellings::new(self, &roots, &job.home));
        let (cwd, script) = (inside.clone().unwrap_or_default(), self.script_of(manifest, &job, &roots));
        let script_text = script.as_ref().map(|script| script.text.as_str());
        let names = Names::of(self, manifest, &job, script_text, &cwd);
        if let Some(listed) = writable {
            self.fill(manifest, &writable::choose(self, &names, listed, &cwd, &job.spec.outputs), &roots)?;
        }
        let imports = python::editable_folders(&self.shared, manifest, &job, &names, diagnostics);
        diagnostics.extend(unmoved(manifest, &job.spec, &names, &spellings));
        diagnostics.extend(escapes::working_copy(self, manifest, &job, &names, script_text));
        diagnostics.extend(escapes::cmake_build(manifest, &job.spec, script_text));
        if inside.is_none() {
            let message = format!("the job starts outside the project, in {}, which is not frozen", job.cwd.display());
            diagnostics
                .push(Diagnostic { field: Some("cwd".into()), ..Diagnostic::warning("cwd_not_frozen", message) });
        }

        if let Some(Script { text, is_frozen }) = script {
            let moved = spellings.moved(&text);
            if moved != text {
                let message = format!("the script's paths into {} lead into the run's folder", self.shared.display());
                diagnostics.push(Diagnostic::note("script_moved", message));
            }
            // A script that stays a file outside the run could still be edited.
            if moved != text || !is_frozen {
                let name = job.spec.script.take().and_then(|path| Some(Path::new(&path).file_name()?.to_str()?.into()));
                (job.spec.script_text, job.spec.script_name) = (Some(moved), name.or(job.spec.script_name.take()));
            }
        }
        // Shell code may change its directory first, so only a path that leads somewhere counts.
        let is_lost = |word: &&String| leaves(word, &job.cwd, &roots) && job.cwd.join(word).exists();
        let mut lost: Vec<_> = names.words.iter().filter(is_lost).cloned().collect();
        let spec = &mut job.spec;
        let lists = [&mut spec.script_args, &mut spec.setup, &mut spec.wrapper, &mut spec.launcher_args];
        let files = [&mut spec.script, &mut spec.stdin, &mut spec.stdout, &mut spec.stderr, &mut spec.parameters];
        let words = spec.command.iter_mut().chain(lists).flatten().chain(files.into_iter().flatten());
        for word in words.chain(spec.env.values_mut()).chain(&mut spec.scheduler_args) {
            if leaves(word, &job.cwd, &roots) {
                lost.retain(|other| other != word);
                *word = job.cwd.join(&*word).to_string_lossy().into();
            } else {
                *word = spellings.moved(word);
            }
        }
        lost.sort();
        diagnostics.extend(first_and_more(&lost).map(|paths| {
            let message = format!("from the run's folder, {paths} does not lead where it does from the shared folder");
            let hint = Some("write it as an absolute path".into());
            Diagnostic { hint, ..Diagnostic::warning("path_leaves_run", message) }
        }));
        for (_, list) in job.env.iter_mut().filter(|(name, _)| name.ends_with("PATH")) {
            *list = spellings.moved(list);
        }
        if !imports.is_empty() {
            let is_in_spec = spec.env.contains_key("PYTHONPATH") || spec.inherit_env == Some(false);
            let list = (if is_in_spec { &mut spec.env } else { &mut job.env }).entry("PYTHONPATH".into()).or_default();
            let own = imports.iter().map(|folder| normal(&self.folder.join(folder)).to_string_lossy().into_owned());
            *list = own.chain(Some(list.clone()).filter(|rest| !rest.is_empty())).collect::<Vec<_>>().join(":");
        }
        let directory = inside.map_or(job.cwd.clone(), |inside| normal(&self.folder.join(inside)));
        spec.cwd = Some(directory.to_string_lossy().into());
        Ok(job)
    }

    /// `None` also for a script that cannot be read, which the submit goes on to report.
    fn script_of(&self, manifest: &Manifest, job: &RunJob, roots: &Roots) -> Option<Script> {
        let Some(path) = &job.spec.script else {
            return Some(Script { text: job.spec.script_text.clone()?, is_frozen: true });
        };
        let path = absolute(path, &job.cwd.to_string_lossy(), &job.home);
        let stored = roots.inside(&path).and_then(|inside| manifest.file(inside.to_str()?));
        let path = stored.map_or(path, |stored| self.objects().path(stored));
        fs::metadata(&path).ok().filter(|found| found.is_file() && found.len() <= limits::SCRIPT_BYTES)?;
        Some(Script { text: fs::read_to_string(path).ok()?, is_frozen: stored.is_some() })
    }
}

struct Script {
    text: String,
    /// It is text in the spec, or a file of the run.
    is_frozen: bool,
}

/// Whether a word is a relative path from the project to something outside it.
fn leaves(word: &str, cwd: &Path, roots: &Roots) -> bool {
    let path = normal(&cwd.join(word));
    word.starts_with("../")
        && roots.inside(cwd).is_some()
        && roots.inside(&path).is_none()
        && !cwd.starts_with(&path)
        && (path.exists() || (!word.contains(char::is_whitespace) && path.parent().is_some_and(Path::is_dir)))
}

/// A warning of the job's own text files that name the shared folder. They are the user's, and are not rewritten.
fn unmoved(manifest: &Manifest, spec: &Spec, names: &Names, spellings: &Spellings) -> Option<Diagnostic> {
    let names_shared = |text: &str| spellings.named_in(text).any(|path| !manifest.shares(path.as_ref()));
    let table = spec.parameters_text.as_ref().map(|text| (spec.parameters.as_deref().unwrap_or("parameters"), text));
    let files = names.texts.iter().map(|(path, text)| (*path, text)).chain(table);
    let files = files.filter(|(_, text)| !text.contains('\0') && names_shared(text));
    let files = first_and_more(&files.map(|(path, _)| path.to_owned()).collect::<Vec<_>>())?;
    let message = format!("the shared folder is named in {files}, and what the job uses there is not frozen");
    let hint = Some("use relative paths, or list that path under `share` in .rmproxy.yaml".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("path_not_frozen", message) })
}
