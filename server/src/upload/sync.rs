//! The `sync.*` methods, which take their turns with the connection's writes.

use super::{Uploads, Writes};
use crate::{
    daemon::Daemon,
    project::{Mirror, exposed},
    sys::file_threads::computing,
};
use rmproxy_protocol::{
    Result,
    messages::Empty,
    sync::{CompareParams, FinishParams, ListingParams, SyncParams, SyncPlan, Synced},
};
use std::{path::PathBuf, sync::Arc};

pub(crate) async fn list(writes: Writes, params: ListingParams) -> Result<Empty> {
    writes.in_turn(|_| Ok(Default::default()), |uploads| uploads.syncs.list(params.files)).await.map(|()| Empty {})
}

pub(crate) async fn begin(daemon: Arc<Daemon>, writes: Writes, params: SyncParams) -> Result<SyncPlan> {
    let mirror = Mirror::of(&params.project, &daemon.places);
    let root = mirror.as_ref().map(|mirror| mirror.root.clone()).unwrap_or_default();
    plan(&daemon, writes, |_| Ok(root), move |uploads| uploads.syncs.begin(mirror, params)).await
}

pub(crate) async fn compare(daemon: Arc<Daemon>, writes: Writes, params: CompareParams) -> Result<SyncPlan> {
    let id = params.sync;
    plan(&daemon, writes, |uploads| Ok(uploads.syncs.root(id)?.into()), |uploads| uploads.syncs.compare(params)).await
}

/// The plan that `work` makes, with its warnings of unfinished jobs.
async fn plan(
    daemon: &Daemon,
    writes: Writes,
    root: impl FnOnce(&Uploads) -> Result<PathBuf>,
    work: impl FnOnce(&mut Uploads) -> Result<SyncPlan> + Send + 'static,
) -> Result<SyncPlan> {
    let planning = |uploads: &mut Uploads| work(uploads).map(|plan| (uploads.syncs.changing(plan.sync), plan));
    let (changing, plan) = writes.in_turn(root, planning).await?;
    Ok(SyncPlan { diagnostics: exposed::by_sync(daemon, plan.root.as_ref(), &changing).await, ..plan })
}

pub(crate) async fn finish(writes: Writes, umask: u32, params: FinishParams) -> Result<Synced> {
    let id = params.sync;
    let work = move |uploads: &mut Uploads| uploads.syncs.finish(&params, &mut uploads.writer, umask);
    let synced = writes.in_turn(|uploads| Ok(uploads.syncs.root(id)?.into()), work).await;
    // The lists of a large project would otherwise stay resident for the daemon's life.
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    tokio::spawn(computing(|| unsafe { libc::malloc_trim(0) }));
    synced
}
