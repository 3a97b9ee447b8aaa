//! `sync` and `fetch`, and what `submit` and `run` do before and after a job in a project.

use super::build;
use crate::{
    arguments::{Options, Steps},
    exit::Outcome,
    link::Link,
    project::{self, Listing, Mode, Project},
    terminal::{self, progress, text, wording},
    watch::Watch,
};
use rmproxy_protocol::{
    ErrorKind, JobKey, JobRef, Result, Spec,
    files::FolderParams,
    messages::StatusParams,
    methods::{FsMkdir, JobStatus},
    sync::{SyncPlan, Synced},
};

fn required(options: &Options) -> Result<&Project> {
    options.project.as_ref().ok_or_else(|| {
        let hint = "write a .rmproxy.yaml with lines such as `host: login` and `remote: ~/heat`";
        ErrorKind::InvalidParams.error("this folder is in no project").hint(hint)
    })
}

pub(super) async fn sync(options: &Options, force: bool, dry_run: bool) -> Outcome {
    let project = required(options)?;
    let (listing, mode) = (Listing::start(project, force, Vec::new()), if dry_run { Mode::Look } else { Mode::Send });
    let (plan, synced) = project::sync(&mut Link::open(options).await?, options, project, listing, mode).await?;
    match (mode, options.json) {
        (Mode::Look, true) => terminal::print_json(&plan),
        (Mode::Look, false) => print_plan(project, &plan),
        (Mode::Send, true) => terminal::print_json(&synced),
        (Mode::Send, false) => terminal::print(&text::line(&summary(options, &synced))),
    }
}

fn print_plan(project: &Project, plan: &SyncPlan) -> Outcome {
    let mut lines = Vec::new();
    for (verb, paths) in [("send", &plan.send), ("delete", &plan.delete), ("keep", &plan.kept)] {
        lines.extend(paths.iter().map(|path| format!("{verb:9}{}", project.shown(path))));
    }
    lines.extend(
        plan.conflicts.iter().map(|found| format!("conflict {}: {}", project.shown(&found.path), found.reason)),
    );
    if lines.is_empty() {
        terminal::note("a sync would change nothing");
    }
    lines.iter().try_for_each(|line| terminal::print(&text::line(line)))
}

fn summary(options: &Options, Synced { root, sent, deleted, bytes, .. }: &Synced) -> String {
    let place = options.host().map_or(root.clone(), |host| format!("{host}:{root}"));
    let sending = format!("sent {} ({}) to {place}", progress::files(*sent as usize), progress::size(*bytes));
    match (sent, deleted) {
        (0, 0) => format!("nothing to send to {place}"),
        (0, _) => format!("deleted {} in {place}", progress::files(*deleted as usize)),
        (_, 0) => sending,
        _ => format!("{sending}, and deleted {deleted}"),
    }
}

pub(super) async fn fetch(options: &Options, job: JobRef, wait: bool, force: bool) -> Outcome {
    let (project, mut link) = (required(options)?, Link::open(options).await?);
    let params = StatusParams { cluster: options.cluster(), job, refresh: false, expand: false };
    let mut watch = Watch::new(link.insist::<JobStatus>(&params).await?);
    if wait {
        watch.wait(&mut link).await?;
    } else if !watch.job.is_final {
        terminal::note(&format!("{}, so more may come; --wait waits for its end", wording::summary(&watch.job)));
    }
    let plan = project::fetch(&mut link, project, &watch.job, force).await?;
    if plan.get.is_empty() && plan.unchanged > 0 {
        terminal::note("there is nothing new to fetch");
    }
    if options.json { terminal::print_json(&plan) } else { Ok(()) }
}

/// Whether the spec has the field on any cluster.
fn varies(spec: &Spec, field: &str) -> bool {
    spec.clusters.values().any(|overrides| overrides.0.get(field).is_some_and(|value| !value.is_null()))
}

pub(super) fn has_build(spec: &Spec) -> bool {
    spec.build.is_some() || varies(spec, "build")
}

pub(super) fn has_outputs(spec: &Spec) -> bool {
    !spec.outputs.is_empty() || varies(spec, "outputs")
}

/// Connects, syncs and builds. `key` is one that the user chose.
pub(super) async fn get_ready(options: &Options, spec: &Spec, key: Option<&JobKey>, steps: Steps) -> Outcome<Link> {
    let synced_project = options.project.as_ref().filter(|_| !steps.no_sync);
    let listing =
        synced_project.map(|project| (project, Listing::start(project, steps.force, project.output_folders(spec))));
    let must_build = !steps.no_build && has_build(spec);
    if options.project.is_none() && options.host().is_some() && has_outputs(spec) {
        terminal::warn("`outputs` are fetched only in a project, which a .rmproxy.yaml makes of this folder");
    }
    let mut link = Link::open(options).await?;
    if let Some(key) = key.filter(|_| must_build || listing.is_some()) {
        let job = JobRef { name: key.to_string(), index: None };
        // A repeated command must not change the files under its job.
        if link.insist::<JobStatus>(&StatusParams { cluster: None, job, refresh: false, expand: false }).await.is_ok() {
            terminal::note(&format!("the key {key} already names a job, so nothing is sent or built"));
            return Ok(link);
        }
    }
    let mut root = None;
    if let Some((project, listing)) = listing {
        let (_, synced) = project::sync(&mut link, options, project, listing, Mode::Send).await?;
        if synced.sent + synced.deleted > 0 {
            terminal::note(&summary(options, &synced));
        }
        if let Some(path) = spec.cwd.clone().filter(|cwd| project.has_folder_for(cwd)) {
            link.insist::<FsMkdir>(&FolderParams { path }).await?;
        }
        root = Some(synced.root);
    }
    if must_build {
        build::build(&mut link, options, spec, root.as_deref()).await?;
    }
    Ok(link)
}
