//! The `fetch.*` methods.

use super::{Mirror, fetch, results};
use crate::{
    daemon::{Daemon, find, known_spec},
    runs::Run,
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
    let outputs = known_spec(&daemon, &found.job).await?.map(|spec| spec.outputs).unwrap_or_default();
    let whole = found.job.describe(None, false);
    if let Some(run) = whole.frozen.as_deref().map(Run::of) {
        return blocking_on(run.folder.clone(), move || results::plan(&mirror, &run, &whole, &outputs, &params)).await;
    }
    let patterns = if params.patterns.is_empty() { outputs } else { params.patterns.clone() };
    let (job, has_none) = (found.describe(), patterns.is_empty());
    let mut plan =
        blocking_on(mirror.root.clone(), move || fetch::plan_fetch(&mirror, &job, &patterns, &params)).await?;
    if has_none {
        let name = found.name();
        let hint =
            Some(format!("name the files, as in `proxyctl fetch {name} 'results/*.csv'`, or list them in its spec"));
        let message = format!("job {name} has no `outputs`");
        plan.diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("no_outputs", message) });
    }
    Ok(plan)
}

pub(crate) async fn record_fetched(daemon: Arc<Daemon>, params: FetchedParams) -> Result<Empty> {
    let mut mirror = Mirror::of(&params.project, &daemon.places)?;
    if let Some(job) = &params.job
        && let Some(frozen) = find(&daemon, None, job).await?.describe().frozen
    {
        mirror = mirror.of_run(&Run::of(&frozen));
    }
    blocking_on(mirror.root.clone(), move || fetch::record_fetched(&mirror, &params)).await.map(|()| Empty {})
}
