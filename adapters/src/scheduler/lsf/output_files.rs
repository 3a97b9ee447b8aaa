//! Where a script job writes. In LSF's paths, `%J` is the id and `%I` the index.

use super::{installation::command, records};
use crate::{
    output_path::{OutputFiles, OutputPath, PathPart},
    query::Query,
};
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};

pub(super) fn pattern(field: &str, path: &OutputPath) -> Result<String> {
    let parts = path.0.iter().map(|part| match part {
        PathPart::Text(text) if text.contains('%') => {
            let problem = format!("LSF would read the % in {} as a pattern", quoted(text));
            Err(ErrorKind::InvalidSpec.in_field(field, problem).hint("choose a path without %"))
        }
        PathPart::Text(text) => Ok(text.as_str()),
        PathPart::Id => Ok("%J"),
        PathPart::Index => Ok("%I"),
    });
    parts.collect()
}

/// `None` if the path cannot be told: `cwd` is needed and unknown, or the pattern is another one.
fn path(pattern: &str, cwd: Option<&str>, is_array: bool, extension: &str) -> Option<OutputPath> {
    let folder = if pattern.starts_with('/') { String::new() } else { format!("{}/", cwd?.trim_end_matches('/')) };
    let pattern = match pattern.ends_with('/') {
        true if is_array => return None,
        true => format!("{pattern}%J.{extension}"),
        false => pattern.into(),
    };
    let mut pieces = pattern.split('%');
    let mut parts = vec![PathPart::Text(folder + pieces.next()?)];
    for piece in pieces {
        let (letter, rest) = piece.split_at_checked(1)?;
        parts.push(match letter {
            "J" => PathPart::Id,
            "I" if is_array => PathPart::Index,
            "I" => PathPart::Text("0".into()),
            _ => return None,
        });
        parts.push(PathPart::Text(rest.into()));
    }
    Some(OutputPath(parts))
}

/// Without an error file, both streams go to the output file.
pub(super) fn files(stdout: &str, stderr: Option<&str>, cwd: Option<&str>, is_array: bool) -> Option<OutputFiles> {
    let stdout = path(stdout, cwd, is_array, "out")?;
    let stderr = stderr.map_or(Some(stdout.clone()), |stderr| path(stderr, cwd, is_array, "err"))?;
    Some(OutputFiles { stdout, stderr })
}

pub(super) fn locate(id: &str, index: Option<u32>) -> Query<OutputFiles> {
    let job = index.map_or(id.into(), |index| format!("{id}[{index}]"));
    let bjobs = command("bjobs", ["-a", "-o", "jobid jobindex output_file error_file exec_cwd sub_cwd", "-json", &job]);
    Query::read(bjobs, move |output| {
        let records = records::read(&output)?;
        let Some(record) = records.iter().find(|record| record.get("JOBID").is_some()) else {
            return Err(ErrorKind::UnknownJob.error(format!("LSF no longer knows where job {job} wrote")));
        };
        let Some(stdout) = record.get("OUTPUT_FILE") else {
            let message = format!("job {job} has no output file: LSF mails its output");
            return Err(ErrorKind::Unsupported.error(message).hint("`bpeek` shows it while the job runs"));
        };
        let cwd = record.get("EXEC_CWD").or(record.get("SUB_CWD")).filter(|cwd| cwd.starts_with('/'));
        let is_array = record.number::<u32>("JOBINDEX").is_some_and(|index| index > 0);
        files(stdout, record.get("ERROR_FILE"), cwd, is_array).ok_or_else(|| {
            ErrorKind::InvalidState.error(format!("LSF does not say which file {} is for job {job}", quoted(stdout)))
        })
    })
}
