//! Asks Slurm where a job writes.

use super::{
    control::{failure, unknown_job},
    environment::client,
    file_pattern::{self, Facts},
    job_row::is_number,
    table::present,
};
use crate::{
    output_path::{OutputFiles, OutputPath},
    query::Query,
};
use rmproxy_protocol::{ErrorKind, Result};

/// Fixed widths in bytes, because old releases print no separator here. Slurm's limit for text is 1024.
/// scontrol would be simpler, but it half expands the patterns.
const COLUMNS: [(&str, usize); 8] = [
    ("jobid", 16),
    ("arraytaskid", 16),
    ("username", 64),
    ("batchhost", 256),
    ("name", 1100),
    ("workdir", 1100),
    ("stdout", 1100),
    ("stderr", 1100),
];

/// The first release whose squeue can fill in a pattern.
const EXPANDS_PATTERNS: (u32, u32) = (24, 5);

pub(super) fn locate(release: (u32, u32), id: &str, index: Option<u32>) -> Query<OutputFiles> {
    if !is_number(id) {
        return Query::Done(Err(unknown_job(id)));
    }
    let id = id.to_owned();
    let job = index.map_or_else(|| id.clone(), |index| format!("{id}_{index}"));
    row(job.clone(), None).and_then(move |fields| {
        let [_, indices, _, first_node, ..] = &fields;
        let is_one_run = present(first_node).is_some() && (indices == "N/A" || index.is_some());
        match files(release, &id, index, fields.each_ref().map(String::as_str)) {
            Err(error) if error.kind == ErrorKind::InvalidState && is_one_run && release >= EXPANDS_PATTERNS => {
                row(job, Some("--expand-patterns")).map(|[.., stdout, stderr]| OutputFiles {
                    stderr: OutputPath::literal(present(&stderr).unwrap_or(&stdout)),
                    stdout: OutputPath::literal(stdout),
                })
            }
            found => Query::Done(found),
        }
    })
}

fn row(job: String, option: Option<&str>) -> Query<[String; 8]> {
    let format = format!("--Format={}", COLUMNS.map(|(name, width)| format!("{name}:{width}")).join(","));
    let jobs = format!("--jobs={job}");
    let words = ["--all", "--states=all", &jobs, &format].into_iter().chain(option);
    Query::read(client("squeue", words), move |output| {
        if !output.succeeded() {
            return Err(failure(&job, &output));
        }
        let fields = first_row(&output.stdout).ok_or_else(|| unknown_job(&job))?;
        Ok(fields.map(|field| field.trim_end_matches(' ').into()))
    })
}

fn first_row(stdout: &[u8]) -> Option<[String; 8]> {
    let header = stdout.windows(5).position(|bytes| bytes == b"JOBID")?;
    let mut rest = stdout[header..].splitn(2, |byte| *byte == b'\n').nth(1)?;
    let fields = COLUMNS.iter().map(|(_, width)| Some(String::from_utf8_lossy(rest.split_off(..*width)?).into_owned()));
    fields.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn files(release: (u32, u32), id: &str, index: Option<u32>, fields: [&str; 8]) -> Result<OutputFiles> {
    let [raw_id, indices, user, first_node, name, cwd, stdout, stderr] = fields;
    let is_array = indices != "N/A";
    let index = index.map(|index| index.to_string());
    let first_node = present(first_node).filter(|_| !is_array || index.is_some());
    // An element gets its own id when it starts.
    let own_id = first_node.map(|_| raw_id);
    let job = Facts {
        release,
        cwd,
        name,
        is_array,
        user: Some(user),
        id: Some(id),
        index: index.as_deref(),
        raw_id: own_id,
        first_node,
    };
    let path = |printed: &str| {
        // squeue makes up the default name, and gets it wrong for an array.
        let is_default = printed == format!("{cwd}/slurm-{raw_id}.out") || present(printed).is_none();
        file_pattern::read(if is_default { file_pattern::default(is_array) } else { printed }, &job).ok_or_else(|| {
            let message = format!("the name of job {id}'s output file, {printed}, is not known yet");
            ErrorKind::InvalidState.error(message).hint("wait until the job runs; of an array, name one element")
        })
    };
    if stderr == "N/A" {
        return Err(ErrorKind::Unsupported.error(format!("job {id} is interactive, and has no output file")));
    }
    Ok(OutputFiles { stdout: path(stdout)?, stderr: path(present(stderr).unwrap_or(stdout))? })
}
