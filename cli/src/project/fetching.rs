//! Fetches a job's outputs.

use super::{Project, syncing::page_length};
use crate::{
    exit::Outcome,
    link::Link,
    terminal::{self, progress, spinner, wording},
    transfer::{self, Download, Keep, local, local::Stamp},
};
use rmproxy_protocol::{
    ErrorKind, Job, Result, Severity,
    files::FileInfo,
    messages::Feature,
    methods::{FetchPlanning, FetchRecord},
    reading::quoted,
    sync::{FetchParams, FetchPlan, FetchedParams, Hashes, is_project_path},
};
use rmproxy_transfer::Copies;
use std::collections::{HashMap, HashSet};

/// Fetches all that it can, and then fails if that is not all.
pub(crate) async fn fetch(link: &mut Link, project: &Project, job: &Job, force: bool) -> Outcome<FetchPlan> {
    spinner::show("looking for outputs");
    let (identity, cluster) = (project.identity()?, Some(job.cluster.clone()));
    let (hashes, overrule, knows_overruling) = (Hashes::new(), Vec::new(), link.client().has(Feature::Overrule));
    let mut params =
        FetchParams { project: identity, cluster, job: job.reference(), hashes, force, overrule, hashed_only: false };
    let mut stamps = HashMap::new();
    let plan = loop {
        let plan = link.insist::<FetchPlanning>(&params).await?;
        if plan.hash.is_empty() {
            break plan;
        }
        for path in plan.hash {
            let (hash, stamp) = project.hash(&path).await?;
            stamps.insert(path.clone(), stamp);
            params.hashes.insert(path, hash);
        }
        params.hashed_only = knows_overruling;
    };
    spinner::hide();
    let (mut downloads, mut failures, overruled) =
        (Vec::new(), Vec::new(), plan.overruled.iter().collect::<HashSet<_>>());
    for info in &plan.get {
        let needs_copy = if knows_overruling { overruled.contains(&info.path) } else { force };
        let keep = needs_copy.then(|| Keep { path: info.path.clone(), dispensable: None });
        match download(project, &plan.root, info, stamps.get(&info.path)) {
            Ok(download) => downloads.push(Download { keep, ..download }),
            Err(error) => failures.push(error),
        }
    }
    let (mut hashes, mut bytes, mut copies) = (Vec::new(), 0, Copies::new(&project.root));
    let ends = transfer::download(link, &mut downloads, Some(&mut copies)).await;
    project.mention_copies(None, [copies.report()]);
    for (Download { info, .. }, end) in downloads.into_iter().zip(ends?) {
        match end {
            Ok(arrived) => {
                hashes.push((info.path, arrived.sha256));
                bytes += arrived.size;
            }
            Err(error) => failures.push(error),
        }
    }
    if let Some((first, _)) = hashes.first() {
        let what = if hashes.len() == 1 { project.shown(first) } else { progress::files(hashes.len()) };
        terminal::note(&format!("fetched {what} ({})", progress::size(bytes)));
    }
    while !hashes.is_empty() {
        let hashes = hashes.drain(..page_length(hashes.iter().map(|(path, _)| path.len()))).collect();
        link.insist::<FetchRecord>(&FetchedParams { project: params.project.clone(), hashes }).await?;
    }
    let failed = failures.len();
    failures.dedup();
    failures.iter().take(super::MOST_LISTED).for_each(|error| terminal::report(error, false));
    conclude(project, job, &plan, failed)?;
    Ok(plan)
}

/// The daemon has checked the path too, but this machine does not depend on that.
fn download(project: &Project, root: &str, info: &FileInfo, stamp: Option<&Stamp>) -> Result<Download> {
    if !is_project_path(&info.path) {
        return Err(ErrorKind::InvalidParams.error(format!("{} is not a path in the project", quoted(&info.path))));
    }
    let local = local::inside(&project.root, &info.path)?;
    local::refuse_link(&local)?;
    let replaces = Some(stamp.copied().unwrap_or(Stamp::of(None)));
    Ok(Download { remote: format!("{root}/{}", info.path), info: info.clone(), local, replaces, keep: None })
}

fn conclude(project: &Project, job: &Job, plan: &FetchPlan, failed: usize) -> Result<()> {
    terminal::diagnose(&plan.diagnostics);
    if !plan.kept.is_empty() {
        let list = project.list(plan.kept.iter().map(|path| (&**path, "changed only here")));
        terminal::note(&format!("you keep your own version of {}:{list}", progress::files(plan.kept.len())));
    }
    let label = wording::label(job);
    if !plan.conflicts.is_empty() {
        let list = project.list(plan.conflicts.iter().map(|conflict| (&*conflict.path, &*conflict.reason)));
        let hint =
            format!("move yours away and run `proxyctl fetch {label}`, or add --force, which keeps a copy of yours");
        let message = format!("some outputs were not fetched, because they would replace your files:{list}");
        return Err(ErrorKind::FileChanged.error(message).hint(hint));
    }
    if failed > 0 || plan.diagnostics.iter().any(|found| found.severity == Severity::Error) {
        let hint = format!("they are still on the cluster; `proxyctl fetch {label}` tries again");
        return Err(ErrorKind::Storage.error("some outputs were not fetched").hint(hint));
    }
    Ok(())
}
