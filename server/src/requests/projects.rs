//! The `sync.*` and `fetch.*` methods.

use super::{
    explain::known_spec,
    lookup::find,
    uploads::{Uploads, Writes},
};
use crate::{
    daemon::Daemon,
    file_threads::{blocking_on, computing},
    project::{self, Mirror},
};
use rmproxy_protocol::{
    Diagnostic, Result,
    messages::Empty,
    sync::{
        CompareParams, FetchParams, FetchPlan, FetchedParams, FinishParams, ListingParams, SyncParams, SyncPlan, Synced,
    },
};
use std::sync::Arc;

pub(crate) async fn list(writes: Writes, params: ListingParams) -> Result<Empty> {
    writes.in_turn(|_| Ok(Default::default()), |uploads| uploads.syncs.list(params.files)).await.map(|()| Empty {})
}

pub(crate) async fn begin(daemon: Arc<Daemon>, writes: Writes, params: SyncParams) -> Result<SyncPlan> {
    let mirror = Mirror::of(&params.project, &daemon.places)?;
    let root = mirror.root.clone();
    writes.in_turn(|_| Ok(root), move |uploads| uploads.syncs.begin(&mirror, params)).await
}

pub(crate) async fn compare(writes: Writes, params: CompareParams) -> Result<SyncPlan> {
    let id = params.sync;
    writes.in_turn(|uploads| Ok(uploads.syncs.root(id)?.into()), |uploads| uploads.syncs.compare(params)).await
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

pub(crate) async fn plan_fetch(daemon: Arc<Daemon>, params: FetchParams) -> Result<FetchPlan> {
    let mirror = Mirror::of(&params.project, &daemon.places)?;
    let found = find(&daemon, params.cluster.as_deref(), &params.job).await?;
    let patterns = known_spec(&daemon, &found.job).await?.map(|spec| spec.outputs).unwrap_or_default();
    let (job, has_none) = (found.describe(), patterns.is_empty());
    let mut plan =
        blocking_on(mirror.root.clone(), move || project::plan_fetch(&mirror, &job, &patterns, &params)).await?;
    if has_none {
        let hint = Some("list them in its spec, or copy files with `proxyctl get`".into());
        let message = format!("job {} has no `outputs`", found.name());
        plan.diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("no_outputs", message) });
    }
    Ok(plan)
}

pub(crate) async fn record_fetched(daemon: Arc<Daemon>, params: FetchedParams) -> Result<Empty> {
    let mirror = Mirror::of(&params.project, &daemon.places)?;
    blocking_on(mirror.root.clone(), move || project::record_fetched(&mirror, &params.hashes)).await.map(|()| Empty {})
}
