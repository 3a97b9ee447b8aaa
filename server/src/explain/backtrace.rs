//! Reads what the nodes of a job with `backtrace` have recorded.

use crate::{
    daemon::{Daemon, Found},
    limits,
    store::read_records,
    sys::file_threads::blocking_on,
};
use rmproxy_adapters::backtrace::spare_folder;
use rmproxy_protocol::{
    Job,
    backtrace::{Record, attempt_folder},
};
use std::path::PathBuf;
use tokio::time::timeout;

/// Those of the job's present attempt. `None` for a job without `backtrace`.
pub(super) async fn records(daemon: &Daemon, found: &Found, job: &Job) -> Option<Vec<Record>> {
    let token = found.job.tracked().intent.token.clone()?;
    let (folder, attempt) = (daemon.store.backtrace_folder(&token), attempt_folder(job.index, job.attempt));
    let spare = job.cwd.as_ref().map(|cwd| PathBuf::from(spare_folder(cwd, &token)).join(&attempt));
    let reading = blocking_on(folder.clone(), move || folder.exists().then(|| read_records(&folder.join(attempt))));
    let mut records = reading.await?;
    if let Some(spare) = spare {
        let reading = blocking_on(spare.clone(), move || read_records(&spare));
        records.extend(timeout(limits::PATIENCE, reading).await.unwrap_or_default());
    }
    Some(records)
}
