//! Warns of the unfinished jobs whose files a sync or a build is about to change.

use crate::{
    daemon::Daemon,
    jobs::JobCell,
    runs::{Patterns, first_and_more},
};
use rmproxy_protocol::{Diagnostic, Job, reading::quoted, runs::Frozen};
use std::path::Path;

const MOST_NAMED: usize = 10;
const CODE: &str = "jobs_share_folder";
const FREEZE: &str = "with `runs: frozen` in .rmproxy.yaml, each job keeps the files that it was submitted with";

/// `changing` are the paths that the sync replaces or deletes.
pub(crate) async fn by_sync(daemon: &Daemon, root: &Path, changing: &[String]) -> Vec<Diagnostic> {
    let Some(files) = first_and_more(changing) else { return Vec::new() };
    let jobs = unfinished(daemon, root).await;
    let (frozen, in_place): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.frozen.is_some());
    let mut warnings = Vec::from_iter(warning(&format!("the sync changes {files}"), &in_place, FREEZE));

    // Most runs of a project have the same patterns.
    let mut lists: Vec<_> = frozen.iter().filter_map(|job| Some(&job.frozen.as_ref()?.share)).collect();
    lists.sort();
    lists.dedup();
    for list in lists.into_iter().filter(|list| !list.is_empty()) {
        let Ok(share) = Patterns::new("share", list) else { continue };
        let Some(path) = changing.iter().find(|path| share.covers(path)) else { continue };
        let has_list = |job: &&Job| job.frozen.as_ref().is_some_and(|frozen| frozen.share == *list);
        let jobs: Vec<_> = frozen.iter().copied().filter(has_list).collect();
        let hint = "what `share` lists is not frozen: give a new version a new name";
        warnings.extend(warning(&format!("the sync changes {}", quoted(path)), &jobs, hint));
    }
    warnings
}

pub(crate) async fn by_build(daemon: &Daemon, root: &Path) -> Option<Diagnostic> {
    let jobs = unfinished(daemon, root).await;
    warning("the build may change files", &jobs.iter().filter(|job| job.frozen.is_none()).collect::<Vec<_>>(), FREEZE)
}

/// The jobs that run in the folder, or in a frozen copy of it. An allocation or a companion runs nothing of it.
async fn unfinished(daemon: &Daemon, root: &Path) -> Vec<Job> {
    let is_exposed = |job: &JobCell| {
        let tracked = job.tracked();
        let intent = &tracked.intent;
        let folder = intent.frozen.as_deref().map(|Frozen { shared, .. }| shared).or(intent.cwd.as_ref());
        folder.is_some_and(|folder| Path::new(folder).starts_with(root))
            && intent.frozen.as_ref().is_none_or(|frozen| !frozen.share.is_empty())
            && intent.holds.is_none()
            && intent.parent.is_none()
            && !tracked.is_final()
    };
    // Some may have ended, or have come from another login node.
    daemon.catch_up().await;
    let mut jobs: Vec<_> = daemon.jobs.select(is_exposed).iter().map(|job| job.describe(None, false)).collect();
    jobs.retain(|job| !job.cancel_requested);
    jobs.sort_by_key(|job| job.submitted_at);
    jobs
}

fn warning(change: &str, jobs: &[&Job], hint: &str) -> Option<Diagnostic> {
    let name = |job: &&Job| format!("{} ({}, {})", job.label(), job.name, job.state);
    let mut names: Vec<_> = jobs.iter().take(MOST_NAMED).map(name).collect();
    names.extend((jobs.len() > MOST_NAMED).then(|| format!("and {} more", jobs.len() - MOST_NAMED)));
    let whom = match jobs.len() {
        0 => return None,
        1 => "the unfinished job".into(),
        count => format!("{count} unfinished jobs:"),
    };
    let message = format!("{change} under {whom} {}", names.join(", "));
    Some(Diagnostic { hint: Some(hint.into()), ..Diagnostic::warning(CODE, message) })
}
