//! A frozen run's results, which are fetched to a folder of their own: `runs/ID-NAME/`.

use super::{
    Mirror,
    fetch::{self, Sources},
    outputs::Outputs,
    planning::content,
    record::Record,
};
use crate::{
    limits,
    runs::Run,
    sys::files::{cannot, names_in},
};
use rmproxy_protocol::{
    Diagnostic, Job, Result, hashing,
    reading::quoted,
    runs::RESULTS_FOLDER,
    sync::{FetchParams, FetchPlan, is_project_path},
};
use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const RECORD_PREFIX: &str = "fetched-";
const GITIGNORE: &str = ".gitignore";

impl Mirror {
    /// The run as this client's remote folder. Its record stays with it, so that the project's does not grow.
    pub(super) fn of_run(&self, run: &Run) -> Self {
        let record = run.notes().join(format!("{RECORD_PREFIX}{}", &hashing::of_bytes(self.local.as_bytes())[..16]));
        Self { root: run.folder.clone(), record, ..self.clone() }
    }

    /// For reading alone.
    fn at(run: &Run, record: PathBuf) -> Self {
        Self { root: run.folder.clone(), record, local: String::new(), reserved: PathBuf::new(), reservation: None }
    }
}

/// Files by their paths in the run. A log that lies elsewhere goes by its name.
#[derive(Default)]
struct Results {
    /// Those that a pattern asks for.
    named: Sources,
    /// The logs first, then the smallest. They are fetched up to a limit.
    others: Vec<(String, (PathBuf, fs::Metadata))>,
    /// A result that cannot be fetched, since its name is not UTF-8.
    unnamed: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

impl Results {
    /// Without `patterns`, they are all that the job wrote.
    fn of(run: &Run, job: &Job, patterns: &[String]) -> Result<Self> {
        let (manifest, mut results) = (run.manifest()?, Self { others: logs(run, job), ..Self::default() });
        let mut written = Vec::from_iter(run.written_since(&manifest, &mut results.unnamed)?);
        if let Some((path, _)) = written.iter().find(|(path, found)| found.nlink() > 1 && manifest.file(path).is_some())
        {
            let message = format!("a job has overwritten the read-only {}, which runs have in common", quoted(path));
            let hint = Some("check the results; list such files under `writable` in .rmproxy.yaml".into());
            results.diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("frozen_file_altered", message) });
        }
        if patterns.is_empty() {
            results.diagnostics.extend(results.unnamed.first().map(|path| {
                let message = format!("files whose names are not UTF-8 are not fetched, such as {}", quoted(path));
                let hint = Some(format!("rename them in {}", run.folder.display()));
                Diagnostic { hint, ..Diagnostic::warning("output_skipped", message) }
            }));
            written.retain(|(path, _)| is_project_path(path));
            written.sort_by_key(|(_, found)| found.len());
            let logs: Vec<_> = results.others.iter().map(|(path, _)| path.clone()).collect();
            let files = written.into_iter().filter(|(path, _)| logs.binary_search(path).is_err());
            results.others.extend(files.map(|(path, found)| (path.clone(), (run.folder.join(path), found))));
            return Ok(results);
        }
        let cwd = job.cwd.as_deref().unwrap_or_default();
        let Outputs { files, diagnostics, .. } =
            Outputs::expand(&Mirror::at(run, PathBuf::new()), cwd.as_ref(), patterns)?;
        results.diagnostics.extend(diagnostics);
        if let Some((path, _)) =
            files.iter().find(|(path, found)| manifest.file(path).is_some_and(|it| it.matches(found)))
        {
            let message = format!("{} was there before the job, which has not written to it", quoted(path));
            results.diagnostics.push(Diagnostic::warning("output_not_written", message));
        }
        results.others.retain(|(path, _)| !files.contains_key(path));
        results.named = fetch::below(&run.folder, files);
        Ok(results)
    }

    /// All that is named, and as much of the rest as the limits allow.
    fn within_limits(self, job: &str) -> (Sources, Vec<Diagnostic>) {
        let Self { named: mut files, others, mut diagnostics, .. } = self;
        let (mut bytes, mut count, mut left_out) = (0u64, 0, Vec::new());
        for (path, (source, found)) in others {
            if bytes.saturating_add(found.len()) <= limits::RESULT_BYTES && count < limits::RESULT_FILES {
                (bytes, count) = (bytes + found.len(), count + 1);
                files.insert(path, (source, found));
            } else {
                left_out.push((found.len(), path));
            }
        }
        if let Some((size, path)) = left_out.iter().max() {
            let more = if left_out.len() > 1 { format!(" and {} more", left_out.len() - 1) } else { String::new() };
            let (path, size, most) = (quoted(path), size.div_ceil(1 << 20), limits::RESULT_BYTES >> 20);
            let message = format!(
                "not fetched: {path} ({size} MiB){more}, since at most {most} MiB and {} files come unasked",
                limits::RESULT_FILES
            );
            let hint =
                Some(format!("`proxyctl fetch {job} PATTERN` brings any file, and so does the spec's `outputs`"));
            diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("results_left", message) });
        }
        (files, diagnostics)
    }
}

/// In the order of their paths.
fn logs(run: &Run, job: &Job) -> Vec<(String, (PathBuf, fs::Metadata))> {
    let patterns = [&job.stdout, &job.stderr].into_iter().flatten();
    let patterns = patterns.map(|path| glob::Pattern::escape(path).replace("{index}", "[0-9]*"));
    let describe = |file: PathBuf| {
        let found = fs::metadata(&file).ok().filter(fs::Metadata::is_file)?;
        let path = file.strip_prefix(&run.folder).ok().and_then(Path::to_str).filter(|path| is_project_path(path));
        let path = path.or_else(|| file.file_name()?.to_str().filter(|name| is_project_path(name)))?.to_owned();
        Some((path, (file, found)))
    };
    let files = patterns.filter_map(|pattern| glob::glob(&pattern).ok()).flatten().flatten();
    files.filter_map(describe).collect::<Sources>().into_iter().collect()
}

/// `job` is the whole job, and `outputs` are its spec's.
pub(super) fn plan(
    mirror: &Mirror,
    run: &Run,
    job: &Job,
    outputs: &[String],
    params: &FetchParams,
) -> Result<FetchPlan> {
    let mut results = Results::of(run, job, if params.patterns.is_empty() { outputs } else { &params.patterns })?;
    if !params.patterns.is_empty() {
        results.others.clear();
        results.diagnostics.retain(|diagnostic| diagnostic.code != "output_not_written");
    }
    let id = job.label();
    let (mut files, diagnostics) = results.within_limits(&id);
    let mut folder = format!("{RESULTS_FOLDER}/{}-{}", file_name(&id), file_name(&job.name));
    // Another cluster, or this one after a reset, may have had a job of that id and name.
    let mark = params.hashes.get(&format!("{folder}/{GITIGNORE}")).and_then(Option::as_ref);
    if mark.is_some_and(|hash| *hash != hashing::of_bytes(run.stamp_text().as_bytes())) {
        folder = format!("{folder}-{}", run.name());
    }
    if !files.is_empty() {
        let stamp = run.stamp();
        files.insert(GITIGNORE.into(), (stamp.clone(), fs::metadata(&stamp).map_err(cannot("read", &stamp))?));
    }
    let mut files: Sources = files.into_iter().map(|(path, file)| (format!("{folder}/{path}"), file)).collect();
    if params.hashed_only && params.hashes.contains_key(&format!("{folder}/{GITIGNORE}")) {
        files.retain(|path, _| params.hashes.contains_key(path));
    }
    Ok(FetchPlan { folder: Some(folder), diagnostics, ..fetch::compare(&mirror.of_run(run), &files, params)? })
}

/// Text as a part of a name that every client's file system takes.
fn file_name(text: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || "_-.+".contains(c) { c } else { '_' };
    text.replace("[]", "").chars().take(40).map(plain).collect::<String>().trim_end_matches('.').into()
}

/// The results and logs that no client has fetched as they are now, each with its size. `outputs` are the spec's.
///
/// If one of those finds nothing, it may be mistyped, and all that the job wrote counts.
pub(crate) fn unfetched(run: &Run, job: &Job, outputs: &[String]) -> Result<Vec<(String, u64)>> {
    let mut results = Results::of(run, job, outputs)?;
    let is_amiss = |it: &Diagnostic| ["output_missing", "output_outside"].contains(&it.code.as_str());
    if !outputs.is_empty() && results.diagnostics.iter().any(is_amiss) {
        results = Results::of(run, job, &[])?;
    }
    let is_skipped = results.diagnostics.iter().any(|it| it.code == "output_skipped");
    let (Results { named, others, unnamed, .. }, notes) = (results, run.notes());
    let mut fetched = HashMap::<_, Vec<_>>::new();
    for name in names_in(&notes).map_err(cannot("list", &notes))?.iter().filter(|it| it.starts_with(RECORD_PREFIX)) {
        for (path, entry) in Record::load(&Mirror::at(run, notes.join(name)))?.entries {
            let in_run = path.splitn(3, '/').nth(2).unwrap_or_default();
            fetched.entry(in_run.to_owned()).or_default().push(entry.content);
        }
    }
    let (mut unfetched, real) = (Vec::new(), run.folder.canonicalize().map_err(cannot("read", &run.folder))?);
    // What lies elsewhere outlives the run.
    let is_own = |source: &Path| source.canonicalize().is_ok_and(|source| source.starts_with(&real));
    for (path, (source, found)) in named.into_iter().chain(others).filter(|(_, (source, _))| is_own(source)) {
        let is_fetched = match fetched.get(&path) {
            Some(versions) => content(&source, &found)?.is_some_and(|now| versions.contains(&now)),
            None => path == GITIGNORE,
        };
        unfetched.extend((!is_fetched).then_some((path, found.len())));
    }
    // Its size is not known.
    unfetched.extend(unnamed.into_iter().filter(|_| is_skipped).map(|path| (path, u64::MAX)));
    Ok(unfetched)
}
