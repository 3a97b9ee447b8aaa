//! Collects the reports that a job left beside its output, because its node could not write the state directory.

use super::{Daemon, reports::take_in};
use crate::{
    jobs::JobCell,
    limits,
    state::Tracked,
    sys::{
        file_threads::{blocking_on, note_progress},
        files::names_in,
    },
};
use futures_util::future::join_all;
use jiff::Timestamp;
use rmproxy_adapters::{report::Report, scheduler::ListedJob};
use rmproxy_protocol::{JobKind, State};
use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::task::JoinHandle;

/// Looks for those of `jobs` that `rows` show as ended, or leave out, and that have reported no exit in the inbox. Each
/// has a task of its own, so that one whose folder hangs holds up no other.
pub(super) async fn collect(daemon: &Daemon, jobs: &[Arc<JobCell>], rows: &[ListedJob]) {
    let mut live = HashMap::<&str, usize>::new();
    for row in rows.iter().filter(|row| !row.status.state.is_some_and(State::is_final)) {
        *live.entry(&row.id).or_default() += row.indices.as_ref().map_or(1, |indices| indices.as_slice().len());
    }
    let has_left_silently = |job: &Tracked| {
        let silent = job.unfinished().filter(|unit| unit.progress.reported_exit().is_none()).count();
        silent > job.ids().filter_map(|id| live.get(id.as_str())).sum()
    };
    let is_due = |job: &&Arc<JobCell>| {
        let is_being_read = job.bookkeeping().unread_logs > 0;
        !is_being_read && has_left_silently(&job.tracked())
    };
    let readings: Vec<_> = jobs.iter().filter(is_due).filter_map(|job| empty(daemon, job)).collect();
    _ = tokio::time::timeout(limits::HUNG_AFTER, join_all(readings)).await;
}

fn folder_of(job: &Tracked) -> Option<PathBuf> {
    let intent = Some(&job.intent).filter(|intent| intent.kind == JobKind::Command && intent.host.is_none())?;
    let output = intent.output.as_ref()?;
    let outputs = [&output.stderr, &output.stdout].map(|path| path.resolve(None, None));
    Some(intent.token.as_ref()?.spare_inbox(outputs, intent.cwd.as_ref()?).into())
}

/// Reports are removed once they are in the job's journal, and then the folder.
fn empty(daemon: &Daemon, job: &Arc<JobCell>) -> Option<JoinHandle<()>> {
    let (folder, jobs, job) = (folder_of(&job.tracked())?, daemon.jobs.clone(), job.clone());
    job.bookkeeping().unread_logs += 1;
    Some(tokio::spawn(async move {
        let (reports, folder) = blocking_on(folder.clone(), move || (read(&folder).unwrap_or_default(), folder)).await;
        let names: Vec<_> = reports.iter().map(|(report, _)| report.to_string()).collect();
        job.bookkeeping().has_reported_beside |= !names.is_empty();
        take_in(&jobs, &job, reports);
        job.bookkeeping().unread_logs -= 1;
        if !names.is_empty() && jobs.save(&job).await.is_ok() {
            let removing = blocking_on(folder.clone(), move || {
                for name in names {
                    note_progress();
                    _ = fs::remove_file(folder.join(name));
                }
                _ = fs::remove_dir(folder);
            });
            removing.await;
        }
    }))
}

fn read(folder: &Path) -> Option<Vec<(Report, Timestamp)>> {
    // Opening its parent makes NFS forget that the name did not exist.
    _ = fs::File::open(folder.parent()?);
    // Others may be able to write beside the output.
    let is_own = |found: &fs::Metadata| found.is_dir() && found.uid() == rustix::process::getuid().as_raw();
    fs::symlink_metadata(folder).ok().filter(is_own)?;
    let dated = |name: String| {
        note_progress();
        let made = fs::metadata(folder.join(&name)).ok()?.modified().ok()?;
        Some((Report::parse(&name)?, made.try_into().ok()?))
    };
    Some(names_in(folder).ok()?.into_iter().filter_map(dated).collect())
}
