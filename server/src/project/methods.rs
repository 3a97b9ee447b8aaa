//! The `fetch.*` methods.

use super::{Mirror, fetch};
use crate::{
    daemon::{Daemon, find, known_spec},
    sys::file_threads::blocking_on,
};
use rmproxy_protocol::{
    Diagnostic, Result,
    messages::Empty,
    sync::{FetchParams, FetchPlan, FetchedParams},
};
use std::sync::Arc;

pub(crate) async fn plan_fetch(daemon: Arc<Daemon>, params: FetchParams) -> Result<FetchPlan> {
    let mirror = Mirror::of(&params.project, &daemon.places)?;
    let found = find(&daemon, params.cluster.as_deref(), &params.job).await?;
    let patterns = known_spec(&daemon, &found.job).await?.map(|spec| spec.outputs).unwrap_or_default();
    let (job, has_none) = (found.describe(), patterns.is_empty());
    let mut plan =
        blocking_on(mirror.root.clone(), move || fetch::plan_fetch(&mirror, &job, &patterns, &params)).await?;
    if has_none {
        let hint = Some("list them in its spec, or copy files with `proxyctl get`".into());
        let message = format!("job {} has no `outputs`", found.name());
        plan.diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("no_outputs", message) });
    }
    Ok(plan)
}

pub(crate) async fn record_fetched(daemon: Arc<Daemon>, params: FetchedParams) -> Result<Empty> {
    let mirror = Mirror::of(&params.project, &daemon.places)?;
    blocking_on(mirror.root.clone(), move || fetch::record_fetched(&mirror, &params)).await.map(|()| Empty {})
}
