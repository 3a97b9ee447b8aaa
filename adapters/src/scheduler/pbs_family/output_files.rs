//! Where a job that is not ours to redirect writes, and what the scheduler adds to its error file.

use super::{
    Dialect,
    id::{NativeId, Part},
    record::Record,
    request::{QsubOptions, unsupported},
};
use crate::{
    output_path::{OutputFiles, OutputPath, PathPart},
    reason,
    scheduler::Status,
};
use rmproxy_protocol::{Diagnostic, ErrorKind, Result, State};

/// The streams by their options, which are also their letters in `-j`, `-k` and default names.
const STREAMS: [char; 2] = ['o', 'e'];

fn add_path(request: &mut QsubOptions, field: &str, letter: char, path: &OutputPath) -> Result<()> {
    let dialect = request.dialect;
    let mut text = String::new();
    for (place, part) in path.0.iter().enumerate() {
        match (part, dialect.index_pattern) {
            (PathPart::Text(part), _) => text += part,
            (PathPart::Index, Some(pattern)) => text += pattern,
            (PathPart::Index, None) if place + 1 == path.0.len() && text.ends_with(dialect.index_separator) => {
                text.pop();
            }
            (PathPart::Index, None) => {
                let problem = format!("{} puts the index at the end of a script's files", dialect.title);
                return Err(unsupported(
                    field,
                    problem,
                    format!("end the path in {}{{index}}", dialect.index_separator),
                ));
            }
            (PathPart::Id, _) => {
                let problem = format!("{} cannot put {{id}} into the name of a script's file", dialect.title);
                return Err(unsupported(field, problem, "remove it, or leave the field out: the default has the id"));
            }
        }
    }
    request.set_text(field, letter, &text)
}

/// The path of a file that keeps the name that it was spooled under, such as `12[3].server.OU`.
fn spool_name_in(folder: &str, letter: char, is_array: bool, server: &str) -> OutputPath {
    let text = |text: &str| PathPart::Text(text.into());
    let start = [text(&format!("{}/", folder.trim_end_matches('/'))), PathPart::Id];
    let index = [text("["), PathPart::Index, text("]")].into_iter().filter(|_| is_array);
    let end = text(&format!(".{server}.{}", if letter == 'o' { "OU" } else { "ER" }));
    OutputPath(start.into_iter().chain(index).chain([end]).collect())
}

/// Replaces `$PBS_JOBID` and `$PBS_JOBNAME` in a file's path. `None` if it has another variable.
fn expanded(path: &str, name: &str, server: &str) -> Option<OutputPath> {
    let path = path.replace("${PBS_JOBID}", "$PBS_JOBID").replace("${PBS_JOBNAME}", name).replace("$PBS_JOBNAME", name);
    let mut pieces = path.split("$PBS_JOBID");
    if server.is_empty() || path.ends_with('/') || pieces.clone().any(|piece| piece.contains('$')) {
        return None;
    }
    let start = PathPart::Text(pieces.next()?.into());
    let rest = pieces.flat_map(|piece| [PathPart::Id, PathPart::Text(format!(".{server}{piece}"))]);
    Some(OutputPath([start].into_iter().chain(rest).collect()))
}

/// `None` where only the scheduler can tell.
fn predict(request: &QsubOptions, letter: char, name: &str, is_array: bool) -> Option<OutputPath> {
    let QsubOptions { dialect, job, options, .. } = request;
    let index = is_array.then(|| [PathPart::Text(dialect.index_separator.into()), PathPart::Index]);
    let default_in = |folder: &str| {
        let stem = PathPart::Text(format!("{}/{name}.{letter}", folder.trim_end_matches('/')));
        Some(OutputPath([stem, PathPart::Id].into_iter().chain(index.clone().into_iter().flatten()).collect()))
    };
    if options.value('k').is_some_and(|keep| keep.contains(letter) && !keep.contains('d')) {
        return default_in(job.client_env.get("HOME")?);
    }
    // Torque's -d moves the folder that paths start from.
    let cwd = options.value('d').is_none().then_some(job.cwd.trim_end_matches('/'));
    let path = match options.value(letter) {
        None => return default_in(cwd?),
        Some(path) if path.starts_with('/') => path.to_owned(),
        Some(path) if path.contains(':') => return None,
        Some(path) => format!("{}/{path}", cwd?),
    };
    if path.contains('$') && dialect.expands_paths {
        return expanded(&path, name, request.server).filter(|_| !is_array);
    }
    match (path.rsplit('/').next()?, dialect.index_pattern) {
        ("" | "." | "..", _) if dialect.keeps_spool_names => {
            Some(spool_name_in(&path, letter, is_array, Some(request.server).filter(|name| !name.is_empty())?))
        }
        ("" | "." | "..", _) => default_in(&path),
        // It may be a folder.
        (file, _) if !file.contains('.') && options.source(letter) != Some(super::options::Source::Spec) => None,
        (_, Some(pattern)) => Some(OutputPath(match path.split_once(pattern).filter(|_| is_array) {
            Some((start, end)) => vec![PathPart::Text(start.into()), PathPart::Index, PathPart::Text(end.into())],
            None => vec![PathPart::Text(path.clone())],
        })),
        (_, None) => Some(OutputPath([PathPart::Text(path)].into_iter().chain(index.into_iter().flatten()).collect())),
    }
}

fn joined(join: Option<&str>, [stdout, stderr]: [Option<OutputPath>; 2]) -> Option<OutputFiles> {
    let (stdout, stderr) = match join {
        Some("oe") => (stdout.clone(), stdout),
        Some("eo") => (stderr.clone(), stderr),
        _ => (stdout, stderr),
    };
    Some(OutputFiles { stdout: stdout?, stderr: stderr? })
}

/// Passes on the paths in the spec, and works out where the script will write.
pub(super) fn of_script(request: &mut QsubOptions, name: &str, is_array: bool) -> Result<Option<OutputFiles>> {
    let job = request.job;
    if job.stdin.is_some() {
        return Err(unsupported("stdin", "qsub cannot give a script an input file", "redirect it in the script"));
    }
    if let Some(path) = job.stdout {
        add_path(request, "stdout", 'o', path)?;
    }
    match job.stderr {
        Some(_) if job.stderr == job.stdout => request.set("stderr", 'j', "oe")?,
        Some(path) => {
            add_path(request, "stderr", 'e', path)?;
            request.set("stderr", 'j', "n")?;
        }
        None => {}
    }
    if request.options.value('k').is_none_or(|keep| keep == "n") {
        let message = format!("the output may appear only when the job ends; {}", request.dialect.live_output);
        request.diagnostics.push(Diagnostic::note("output_spooled", message));
    }
    Ok(joined(request.options.value('j'), STREAMS.map(|letter| predict(request, letter, name, is_array))))
}

/// Reads the paths from the first of `jobs`.
pub(crate) fn of_listed(dialect: &Dialect, jobs: &[Record], id: &str) -> Result<OutputFiles> {
    let files = jobs.first().and_then(|job| {
        let NativeId { number, part, server } = NativeId::parse(&job.name)?;
        let home = job.get("jobdir").or(super::job_row::variable(job, "PBS_O_HOME"));
        let path = |(letter, attribute): (char, &str)| {
            let path = job.get(attribute)?;
            let path = path.split_once(':').filter(|_| !path.starts_with('/')).map_or(path, |(_host, path)| path);
            let name = job.get("Job_Name")?;
            let is_kept = job.get("Keep_Files").is_some_and(|keep| keep.contains(letter) && !keep.contains('d'));
            let path = match path {
                _ if is_kept && !job.name.contains('[') => format!("{}/{name}.{letter}{number}", home?),
                _ if path.ends_with('/') && dialect.keeps_spool_names => {
                    return Some(spool_name_in(path, letter, part != Part::Job, server?));
                }
                _ if path.ends_with('/') => format!("{path}{name}.{letter}{number}"),
                _ if dialect.expands_paths => path.replace("$PBS_JOBID", &job.name).replace("$PBS_JOBNAME", name),
                _ => path.into(),
            };
            let path = if path.starts_with('/') { path } else { format!("{}/{path}", home?) };
            Some(OutputPath(match path.split_once("^array_index^") {
                Some((start, end)) => vec![PathPart::Text(start.into()), PathPart::Index, PathPart::Text(end.into())],
                None => vec![PathPart::Text(path)],
            }))
        };
        joined(job.get("Join_Path"), [('o', "Output_Path"), ('e', "Error_Path")].map(path))
    });
    files.ok_or_else(|| ErrorKind::UnknownJob.error(format!("the scheduler no longer knows where job {id} writes")))
}

/// Reads a line such as `=>> PBS: job killed: walltime 36 exceeded limit 5`.
///
/// Without one, the file still shows that the job ran, since only a node makes it. That counts where nothing else will tell.
pub(crate) fn verdict_in_log(tail: &str, has_history: bool) -> Option<Status> {
    let Some(reason) = tail.lines().rev().find_map(|line| line.trim().strip_prefix("=>> PBS: job killed: ")) else {
        let reason = Some(reason::ENDED_UNSEEN.into());
        return (!has_history).then(|| Status { state: Some(State::Running), reason, ..Status::default() });
    };
    let state = if reason.starts_with("walltime") { State::Timeout } else { State::Failed };
    Some(Status { state: Some(state), reason: Some(reason.into()), ..Status::default() })
}
