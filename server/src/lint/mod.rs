//! What an editor asks about a file. A cluster that is out of reach only makes the answers know less.

mod verdict;

use crate::{
    cluster::{Cluster, Freshness},
    daemon::Daemon,
    limits,
    submit::read_script,
    sys::{
        file_threads::{blocking_on, computing},
        files::absolute,
        process::Caller,
    },
};
use rmproxy_adapters::{
    lint::{self, LintContext, Subject, complete::Cursor},
    scheduler::{Facts, SchedulerKind},
};
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Result, Severity,
    lint::{Completions, CursorParams, DocumentKind, Hover, LintParams, LintReport, ParsedSpec, SpecReadParams},
    reading::from_yaml,
};
use std::sync::Arc;

fn check_size(text: &str) -> Result<()> {
    let message = format!("`text` is larger than {} MiB", limits::SCRIPT_BYTES >> 20);
    if text.len() as u64 > limits::SCRIPT_BYTES { Err(ErrorKind::LimitExceeded.error(message)) } else { Ok(()) }
}

/// The outer error is the caller's mistake, and the inner one is none.
async fn cluster(daemon: &Daemon, name: Option<&str>) -> Result<Result<Arc<Cluster>>> {
    match async { daemon.catalog.recent().await?.resolve(name).await }.await {
        Err(error) if name.is_some() && error.kind == ErrorKind::UnknownCluster => Err(error),
        found => Ok(found),
    }
}

async fn facts(cluster: &Arc<Cluster>, freshness: Freshness) -> Result<Arc<Facts>> {
    let asked = cluster.clone();
    cluster.facts.get(cluster.profile()?, freshness, async move { asked.backend().await }).await
}

pub(crate) async fn lint(daemon: Arc<Daemon>, caller: Caller, params: LintParams) -> Result<LintReport> {
    let home = daemon.places.home.clone();
    let cwd = params.cwd.map(|cwd| absolute(&cwd, &caller.cwd, &home).to_string_lossy().into_owned());
    let (text, name) = match (params.text, params.path) {
        (Some(text), None) => (text, params.name.unwrap_or_default()),
        (None, Some(path)) => {
            let path = absolute(&path, cwd.as_ref().unwrap_or(&caller.cwd), &home);

            let file = blocking_on(path.clone(), move || read_script("path", &path)).await?;
            (file.text, file.path)
        }
        _ => return Err(ErrorKind::InvalidParams.error("give exactly one of `text` and `path`")),
    };
    check_size(&text)?;
    let cluster = cluster(&daemon, params.cluster.as_deref()).await?;
    let profile = cluster.clone().and_then(|cluster| cluster.profile());
    let backend = || cluster.as_ref().ok()?.open_backend();
    let kind = params.kind.unwrap_or_else(|| lint::kind_of(&name, &text));
    let is_cluster = !profile.as_ref().is_ok_and(|profile| profile.scheduler == SchedulerKind::LOCAL);
    let ask = async |freshness| facts(cluster.as_ref().map_err(Error::clone)?, freshness).await;
    if is_cluster && kind != DocumentKind::Profile && backend().is_none() {
        // That opens the scheduler, on whose version the rules depend, without waiting long for one that is down.
        _ = ask(Freshness::Cached).await;
    }
    let submitter = Caller { cwd: cwd.clone().unwrap_or_else(|| caller.cwd.clone()), ..caller.clone() };
    let version = backend().and_then(|backend| backend.scheduler.version());
    let target = cluster.as_ref().ok().and_then(|cluster| daemon.catalog.target(cluster).ok());
    let (known, env) = (profile.clone().ok(), caller.env);
    let subject = blocking_on(cwd.clone().unwrap_or_default(), move || {
        let folder_exists = |folder: &str| {
            let from = cwd.as_deref().or(folder.starts_with('/').then_some("/"));
            from.is_none_or(|from| absolute(folder, from, &home).is_dir())
        };
        let around = LintContext {
            profile: known.as_deref(),
            target: target.as_ref(),
            version,
            env: &env,
            folder_exists: Some(&folder_exists),
        };
        Subject::document(kind, text, &name, &around)
    })
    .await;
    let mut live = Vec::new();
    if is_cluster && subject.asks_for_something() {
        let mut checked = ask(Freshness::Cached).await.map(|facts| subject.against(&facts));
        if params.refresh == Some(true) && !checked.as_ref().is_ok_and(Vec::is_empty) {
            checked = ask(Freshness::Current).await.map(|facts| subject.against(&facts));
        }
        live = checked.unwrap_or_else(|error| vec![lint::cluster::not_checked(&error)]);
    }
    // The preview of a spec may load modules and read programs, which is too much for each keystroke.
    let previews = is_cluster && (kind == DocumentKind::Script || params.refresh == Some(true));
    if previews
        && !live.iter().any(|found| found.severity == Severity::Error)
        && let (Ok(cluster), Some(backend), Some(spec)) = (&cluster, backend(), subject.as_job())
    {
        let said = verdict::of_submit(&daemon, submitter, &cluster.name, spec).await;
        live.extend(said.into_iter().map(|found| subject.place(found, backend.profile.scheduler)));
    }
    let generation = backend().and_then(|backend| backend.capabilities.bluegene.clone());
    let diagnostics: Vec<Diagnostic> = subject.conclude(live, generation.as_deref());
    Ok(LintReport { diagnostics })
}

async fn at_cursor<T: Send + 'static>(
    daemon: Arc<Daemon>,
    params: CursorParams,
    answer: fn(&Cursor) -> T,
) -> Result<T> {
    check_size(&params.text)?;
    let (mut profile, mut known, mut version) = (None, None, None);
    if let Ok(cluster) = cluster(&daemon, params.cluster.as_deref()).await? {
        (profile, known) = (cluster.profile().ok(), facts(&cluster, Freshness::Cached).await.ok());
        version = cluster.open_backend().and_then(|backend| backend.scheduler.version());
    }
    let CursorParams { text, position, kind, .. } = params;
    let (kind, facts) = (kind.unwrap_or(DocumentKind::Script), known.unwrap_or_default());
    let answering = computing(move || {
        let (profile, version) = (profile.as_deref(), version.as_deref());
        answer(&Cursor { text: &text, position, kind, profile, version, facts: &facts })
    });
    Ok(answering.await)
}

pub(crate) async fn complete(daemon: Arc<Daemon>, params: CursorParams) -> Result<Completions> {
    at_cursor(daemon, params, |cursor| Completions { items: cursor.complete() }).await
}

pub(crate) async fn hover(daemon: Arc<Daemon>, params: CursorParams) -> Result<Hover> {
    at_cursor(daemon, params, |cursor| cursor.hover().unwrap_or_default()).await
}

/// A client's own YAML library would read `1:30:00`, `007` or `no` as something else than `proxyctl` does.
pub(crate) async fn read_spec(SpecReadParams { text, name }: SpecReadParams) -> Result<ParsedSpec> {
    let read = move || from_yaml(text.as_bytes(), name.as_deref().unwrap_or("spec"), ErrorKind::InvalidSpec);
    Ok(ParsedSpec { spec: computing(read).await? })
}
