//! Looks at a running job: at its nodes, and at its files.

use super::{end_of_errors, last_lines};
use crate::{
    daemon::{Daemon, Found},
    inside,
    jobs::OutputFile,
    sys::file_threads::blocking_on,
};
use jiff::Timestamp;
use rmproxy_adapters::explain::Live;
use rmproxy_protocol::{Job, explain::LogTail, messages::JobParams};
use tokio::time::{Instant, timeout_at};

pub(super) async fn look(daemon: &Daemon, found: &Found, job: &Job, deadline: Instant) -> (Live, Option<LogTail>) {
    let sampling = inside::usage(daemon, JobParams { cluster: Some(job.cluster.clone()), job: job.reference() });
    let (job, errors) = (job.clone(), OutputFile::errors_of(&found.job, found.index));
    let reading = blocking_on(job.stderr.clone().unwrap_or_default(), move || {
        (last_output(&job), end_of_errors(&job, errors).and_then(|text| last_lines(&job, &text)))
    });
    let (sample, read) = tokio::join!(timeout_at(deadline, sampling), timeout_at(deadline, reading));
    let sample =
        sample.map_or(Err("its nodes have not answered yet".into()), |sample| sample.map_err(|error| error.message));
    let (last_output, tail) = read.unwrap_or_default();
    (Live { sample, last_output }, tail)
}

/// Each file is opened, which makes NFS ask the server for its time.
fn last_output(job: &Job) -> Option<Timestamp> {
    let changed = |path: &String| {
        std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
        let file = std::fs::File::open(path).ok()?.metadata().ok().filter(|file| file.len() > 0)?;
        Timestamp::try_from(file.modified().ok()?).ok()
    };
    job.stdout.iter().chain(&job.stderr).filter_map(changed).max()
}
