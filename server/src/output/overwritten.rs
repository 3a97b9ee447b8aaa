//! Notices that a job's output file has since been written by another, as when both have `-o result.out`.

use crate::{
    daemon::{Daemon, Found},
    jobs::JobCell,
    limits,
    sys::file_threads::blocking_on,
};
use jiff::Timestamp;
use rmproxy_adapters::{OutputFiles, OutputPath, PathPart};
use rmproxy_protocol::{Diagnostic, Job, messages::Stream};

/// `only` is the stream that was read, if not both were. A file that has both counts as standard output.
pub(super) async fn note(daemon: &Daemon, found: &Found, only: Option<Stream>) -> Option<Diagnostic> {
    let has_id = |path: &OutputPath| path.0.contains(&PathPart::Id);
    let are_own = |files: &OutputFiles| has_id(&files.stdout) && has_id(&files.stderr);
    if found.job.tracked().intent.output.as_ref().is_none_or(are_own) {
        return None;
    }
    let job = &found.describe();
    let errors = job.stderr.as_ref().filter(|_| job.stderr != job.stdout);
    for (stream, path) in [(Stream::Stdout, job.stdout.as_ref()), (Stream::Stderr, errors)] {
        let is_read = only.is_none_or(|only| only == stream) && job.started_at.is_some();
        let Some(path) = path.filter(|path| is_read && !path.starts_with("/dev/")) else { continue };
        let message = match later_writer(daemon, job, path) {
            Some(other) => format!("{path} was overwritten by job {other}, so this may be that job's output"),
            None if was_written_later(job, path).await => {
                format!("{path} was overwritten after the job ended, so this may be another job's output")
            }
            None => continue,
        };
        let hint = Some("put the job's id in the file's name: {id} in `stdout`, or %j in a script for Slurm".into());
        return Some(Diagnostic { hint, ..Diagnostic::warning("output_overwritten", message) });
    }
    None
}

/// The id of the last of the jobs in memory that started after `job` with the same file.
fn later_writer(daemon: &Daemon, job: &Job, path: &str) -> Option<String> {
    let has_file = |other: &JobCell| {
        let tracked = other.tracked();
        let files = tracked.intent.output.iter().flat_map(|files| [&files.stdout, &files.stderr]);
        other.key != job.key && files.map(|file| file.resolve(tracked.id.as_deref(), job.index)).any(|it| it == path)
    };
    let order = |job: &Job| (job.started_at, job.submitted_at);
    let others = daemon.jobs.select(has_file).into_iter().map(|other| other.describe(None, false));
    others.filter(|other| other.id != job.id && order(other) > order(job)).max_by_key(order)?.id
}

/// The writer may be long forgotten, or no job of ours.
async fn was_written_later(job: &Job, path: &str) -> bool {
    let is_late = |time: Timestamp| {
        job.ended_at.is_some_and(|end| time.duration_since(end).as_secs() > limits::LATE_WRITE_SECONDS)
    };
    if !is_late(Timestamp::now()) {
        return false;
    }
    let file = path.to_owned();
    let written = blocking_on(path, move || std::fs::metadata(file).and_then(|found| found.modified())).await;
    written.ok().and_then(|time| Timestamp::try_from(time).ok()).is_some_and(is_late)
}
