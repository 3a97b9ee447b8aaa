//! Fetches a job's outputs.

use super::{Project, syncing::page_length};
use crate::{
    event::Event,
    link::Link,
    transfer::{
        self, Download, Keep,
        local::{self, Stamp},
    },
};
use rmproxy_protocol::{
    Error, ErrorKind, Job, JobRef, Result,
    files::FileInfo,
    messages::Feature,
    methods::{FetchPlanning, FetchRecord},
    reading::quoted,
    sync::{Direction, FetchParams, FetchPlan, FetchedParams, Hashes, is_project_path},
};
use rmproxy_transfer::Copies;
use std::collections::{HashMap, HashSet};

pub struct Fetched {
    pub plan: FetchPlan,
    /// Those that arrived, and their size in all.
    pub paths: Vec<String>,
    pub bytes: u64,
    /// Why the others of the plan's `get` did not.
    pub failures: Vec<Error>,
}

/// Fetches all that it can. `patterns` take the place of the job's `outputs`.
pub async fn fetch(
    link: &mut Link,
    project: &Project,
    job: &Job,
    patterns: Vec<String>,
    force: bool,
) -> Result<Fetched> {
    if !patterns.is_empty() {
        link.require(Feature::FrozenRuns)?;
    }
    (link.observer)(Event::Busy("looking for outputs"));
    let (identity, cluster) = (project.identity()?, Some(job.cluster.clone()));
    let (hashes, overrule, knows_overruling) = (Hashes::new(), Vec::new(), link.client().has(Feature::Overrule));
    let mut params = FetchParams {
        project: identity,
        cluster,
        job: job.reference(),
        hashes,
        force,
        overrule,
        hashed_only: false,
        patterns,
    };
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
    (link.observer)(Event::Idle);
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
    project.mention_copies(link, false, [copies.report()]);
    for (Download { info, .. }, end) in downloads.into_iter().zip(ends?) {
        match end {
            Ok(arrived) => {
                hashes.push((info.path, arrived.sha256));
                bytes += arrived.size;
            }
            Err(error) => failures.push(error),
        }
    }
    let paths = hashes.iter().map(|(path, _)| path.clone()).collect();
    note(link, project, hashes, None, plan.folder.as_ref().map(|_| job.reference())).await?;
    Ok(Fetched { plan, paths, bytes, failures })
}

/// Tells the daemon that these files are now the same on both sides.
pub(crate) async fn record(
    link: &mut Link,
    project: &Project,
    hashes: Vec<(String, String)>,
    copied: Option<Direction>,
) -> Result<()> {
    note(link, project, hashes, copied, None).await
}

/// `job` is the frozen run that they came from.
async fn note(
    link: &mut Link,
    project: &Project,
    mut hashes: Vec<(String, String)>,
    copied: Option<Direction>,
    job: Option<JobRef>,
) -> Result<()> {
    while !hashes.is_empty() && (copied.is_none() || link.client().has(Feature::Overrule)) {
        let hashes = hashes.drain(..page_length(hashes.iter().map(|(path, _)| path.len()))).collect();
        link.insist::<FetchRecord>(&FetchedParams { project: project.identity()?, hashes, copied, job: job.clone() })
            .await?;
    }
    Ok(())
}

/// The daemon has checked the path too, but this machine does not depend on that.
fn download(project: &Project, root: &str, info: &FileInfo, stamp: Option<&Stamp>) -> Result<Download> {
    if !is_project_path(&info.path) {
        return Err(ErrorKind::InvalidParams.error(format!("{} is not a path in the project", quoted(&info.path))));
    }
    let local = local::inside(&project.root, &info.path)?;
    local::refuse_link(&local)?;
    let replaces = Some(stamp.copied().unwrap_or(Stamp::of(None)));
    let remote = info.real_path.clone().unwrap_or_else(|| format!("{root}/{}", info.path));
    Ok(Download { remote, info: info.clone(), local, replaces, keep: None })
}
