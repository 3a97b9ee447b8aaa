//! Warnings about likely slips in a job: in its words, and a program that is not there.

use crate::{
    cluster::Backend,
    mpi::with_modules,
    sys::{
        file_threads::{blocking_on, unless_hung},
        files::absolute,
        process::Caller,
    },
};
use rmproxy_adapters::{
    job::{CommandJob, ResolvedJob, interpreter_of},
    lint,
    scheduler::SchedulerKind,
};
use rmproxy_protocol::{Diagnostic, reading::quoted};
use std::path::{Path, PathBuf};

/// Programs that many sites install only on the compute nodes.
const OF_NODES: &str = "nvidia-smi rocm-smi amd-smi xpu-smi aprun jsrun";
/// Words that only a shell knows.
const OF_SHELLS: &str = "cd source . export module ulimit set exec eval for if while";
/// Parts of the options with which a scheduler or launcher gives a program other files or another folder.
const ELSEWHERE: [&str; 7] = ["container", "image", "uenv", "chdir", "wdir", "path", "multi-prog"];

/// What is known of a job beyond its spec.
pub(super) struct Setting {
    /// Its `build` is yet to run.
    pub is_unbuilt: bool,
    /// It gets the environment of an allocation.
    pub is_in_allocation: bool,
}

pub(super) async fn check(backend: &Backend, caller: &Caller, job: &ResolvedJob, setting: Setting) -> Vec<Diagnostic> {
    if job.command_job().is_some_and(CommandJob::is_allocation) {
        return Vec::new();
    }
    let table = job.command_job().and_then(|work| work.table.as_ref());
    let mut found = lint::slips::check(&job.spec, &backend.profile.defaults, table.map_or(&[], |it| &it.columns[..]));
    if let Some(work) = job.command_job() {
        let (field, words) =
            if work.wrapper.is_empty() { ("command", &work.command) } else { ("wrapper", &work.wrapper) };
        let missing = match for_a_shell(words) {
            None => missing(backend, caller, job, work, words, setting).await,
            found => found,
        };
        found.extend(missing.map(|(problem, hint)| Diagnostic {
            hint: Some(hint),
            field: Some(field.into()),
            ..Diagnostic::warning("missing_program", format!("`{field}`: {problem}"))
        }));
    }
    found
}

/// The problem and the hint, if the first word can be no program at all.
fn for_a_shell(words: &[String]) -> Option<(String, String)> {
    let program = words.first()?;
    let is_assignment = program.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '{']));
    let hint = match is_assignment {
        true => "set the variable with --env, or in `setup` if its value needs a shell",
        false if OF_SHELLS.split(' ').any(|word| word == program) => "put it in `setup`, or give the line to `sh -c`",
        false => return None,
    };
    Some((format!("{} is no program, and no shell reads it", quoted(program)), hint.into()))
}

/// The problem and the hint, if the program is not here and nothing that runs before it could change that.
async fn missing(
    backend: &Backend,
    caller: &Caller,
    job: &ResolvedJob,
    work: &CommandJob,
    words: &[String],
    setting: Setting,
) -> Option<(String, String)> {
    let (program, attributes) = (words.first()?, &job.attributes);
    let mut options = attributes.scheduler_args.iter().chain(&work.launcher_args);
    let is_moved = options.any(|word| ELSEWHERE.iter().any(|part| word.contains(part)));
    let may_come = setting.is_unbuilt || !job.spec.after.is_empty() || !work.setup.code.is_empty();
    if is_moved || may_come || program.contains('{') || OF_NODES.split(' ').any(|name| name == program) {
        return None;
    }
    let place = |path: &str| absolute(path, &job.cwd, Path::new(&job.home));
    let (cwd, file) = (PathBuf::from(&job.cwd), place(program));
    let is_local = backend.profile.scheduler == SchedulerKind::LOCAL;
    let here = if is_local { "" } else { " on the login node" };
    let not_there = |path: &str| {
        let hint = format!("check its spelling, and that it was built or sent: the job starts in {}", job.cwd);
        Some((format!("{} does not exist{here}", quoted(path)), hint))
    };
    if program.contains('/') {
        // A missing `cwd` has its own message.
        match look(&file, move |file| (cwd.is_dir(), file.exists(), which::which(file).is_ok())).await? {
            (false, ..) | (.., true) => {}
            (_, true, _) => return Some((format!("{} cannot be executed", quoted(program)), not_executable(program))),
            _ if program.contains(' ') => return Some(several_words(program)),
            _ => return not_there(program),
        }
    } else if !setting.is_in_allocation && !is_on_path(backend, caller, job, work, program).await? {
        // srun and Open MPI also look in the job's folder, and on a BlueGene only there.
        let has_launcher = !is_local && [attributes.tasks, attributes.nodes, attributes.tasks_per_node] != [None; 3];
        let hint = match look(&file, Path::is_file).await? {
            true if has_launcher || backend.capabilities.bluegene.is_some() || backend.profile.bluegene.is_some() => {
                return None;
            }
            true => format!("for the file in the job's folder, write ./{program}"),
            false if program.contains(' ') => return Some(several_words(program)),
            false => "check its spelling, give its path, or load its module with --module".into(),
        };
        return Some((format!("{} is not on the PATH{}", quoted(program), here.replace(" on", " of")), hint));
    }
    let script = words.get(1).filter(|word| runs(program, word) && !word.contains(['{', '$', '*']))?;
    let cwd = PathBuf::from(&job.cwd);
    look(&place(script), move |file| cwd.is_dir() && !file.exists()).await?.then(|| not_there(script))?
}

/// Whether `program` is the interpreter for a file of this name.
fn runs(program: &str, file: &str) -> bool {
    let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned();
    let name = stem(program.rsplit('/').next().unwrap_or(program));
    // A shell also looks for its script on the PATH.
    let is_shell = ["sh", "bash"].contains(&&*name) && file.ends_with(".sh") && file.contains('/');
    !file.starts_with('-') && (is_shell || interpreter_of(file).is_some_and(|it| stem(it) == name))
}

fn not_executable(program: &str) -> String {
    match interpreter_of(program) {
        Some(interpreter) => format!("put {interpreter} before it, or run `chmod +x` on it"),
        None => "check that it is a program, and run `chmod +x` on it".into(),
    }
}

fn several_words(program: &str) -> (String, String) {
    let hint = "give the program and each argument as a word of its own, or give the line to `sh -c`";
    (format!("there is no program {}, and no shell splits it", quoted(program)), hint.into())
}

/// `None` if the place hangs.
async fn look<T: Send + 'static>(path: &Path, work: impl FnOnce(&Path) -> T + Send + 'static) -> Option<T> {
    let owned = path.to_owned();
    unless_hung(path, blocking_on(path, move || work(&owned))).await
}

/// Whether any PATH that the job may get has the program. Modules are loaded only if no other has it.
async fn is_on_path(
    backend: &Backend,
    caller: &Caller,
    job: &ResolvedJob,
    work: &CommandJob,
    program: &str,
) -> Option<bool> {
    let has = async |path: Option<&String>| {
        let Some(path) = path.cloned() else { return Some(false) };
        let (name, cwd, place) = (program.to_owned(), job.cwd.clone(), PathBuf::from(&path));
        look(&place, move |_| which::which_in(name, Some(path), cwd).is_ok()).await
    };
    for variables in [&job.attributes.env, &*caller.env, backend.runner.environment.variables()] {
        if has(variables.get("PATH")).await? {
            return Some(true);
        }
    }
    if work.setup.modules.is_empty() {
        return Some(false);
    }
    let loaded = Box::pin(with_modules(backend, caller, true, &work.setup.modules)).await.ok()?;
    has(loaded.get("PATH")).await
}
