//! `sync`, and what `submit` and `run` do before a job in a project.

use super::build;
use crate::{
    arguments::{Options, Steps},
    exit::Outcome,
    interrupts::even_if_files_hang,
    terminal::{self, progress, text},
};
use rmproxy_client::{
    link::Link,
    project::{self, Listing, Mode, Project},
};
use rmproxy_protocol::{
    ErrorKind, JobKey, JobRef, Result, Spec,
    files::FolderParams,
    messages::{Feature, StatusParams},
    methods::{FsMkdir, JobStatus},
    runs::Freeze,
    sync::{Conflict, SyncPlan, Synced},
};

pub(super) fn required(options: &Options) -> Result<&Project> {
    options.project.as_ref().ok_or_else(|| {
        let hint = "`proxyctl --host login init --project` writes the .rmproxy.yaml that makes it one";
        ErrorKind::InvalidParams.error("this folder is in no project").hint(hint)
    })
}

pub(super) async fn sync(options: &Options, force: bool, dry_run: bool) -> Outcome {
    let project = required(options)?;
    let (listing, mode) =
        (Listing::start(project, force, Vec::new(), terminal::show), if dry_run { Mode::Look } else { Mode::Send });
    let mut link = options.connect().await?;
    let reserved = if dry_run { project.clone() } else { project.reserve(&mut link).await? };
    let (plan, synced) = synchronize(&mut link, &reserved, listing, mode).await?;
    match (mode, options.json) {
        (Mode::Look, true) => terminal::print_json(&plan),
        (Mode::Look, false) => print_plan(project, &plan),
        (Mode::Send, true) => terminal::print_json(&synced),
        (Mode::Send, false) => terminal::print(&text::line(&summary(options, &synced))),
    }
}

/// Fails on conflicts, and warns of what the cluster keeps.
async fn synchronize(link: &mut Link, project: &Project, listing: Listing, mode: Mode) -> Result<(SyncPlan, Synced)> {
    let (plan, synced) = even_if_files_hang(project::sync(link, project, listing, mode)).await?;
    let hint = "`proxyctl get FILE` takes the cluster's, and --force sends yours; both keep a copy of the other";
    if mode == Mode::Send && !plan.conflicts.is_empty() {
        let list = list_conflicts(project, &plan.conflicts);
        let message = format!("nothing was sent, because it would undo changes on the cluster:{list}");
        return Err(ErrorKind::FileChanged.error(message).hint(hint));
    }
    terminal::diagnose(&plan.diagnostics);
    if mode == Mode::Send && !plan.kept.is_empty() {
        // A daemon of release 0.1.0 has only one reason, and does not give it.
        let reason =
            |index: usize| plan.kept_files.get(index).map_or("changed only on the cluster", |kept| &kept.reason);
        let list = list(project, plan.kept.iter().enumerate().map(|(index, path)| (&**path, reason(index))));
        terminal::warn(&format!("the cluster keeps its own version of {}:{list}", progress::files(plan.kept.len())));
        terminal::labelled("hint", terminal::BUSY, hint);
    }
    Ok((plan, synced))
}

/// Paths with a remark each, as the later lines of a message.
pub(super) fn list<'a>(project: &Project, paths: impl ExactSizeIterator<Item = (&'a str, &'a str)>) -> String {
    progress::list(paths.map(|(path, remark)| format!("{}: {remark}", project.shown(path))))
}

pub(super) fn list_conflicts(project: &Project, conflicts: &[Conflict]) -> String {
    list(project, conflicts.iter().map(|conflict| (&*conflict.path, &*conflict.reason)))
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

/// Whether the spec has the field on any cluster.
fn varies(spec: &Spec, field: &str) -> bool {
    spec.clusters.values().any(|overrides| overrides.0.get(field).is_some_and(|value| !value.is_null()))
}

pub(super) fn has_build(spec: &Spec) -> bool {
    spec.build.is_some() || varies(spec, "build")
}

fn has_outputs(spec: &Spec) -> bool {
    !spec.outputs.is_empty() || varies(spec, "outputs")
}

/// Whether a job has anything to fetch.
pub(super) fn has_results(options: &Options, spec: &Spec) -> bool {
    has_outputs(spec) || options.project.as_ref().is_some_and(Project::is_frozen)
}

/// Connects, syncs and builds. Also gives the submit's `freeze`. `key` is one that the user chose.
pub(super) async fn get_ready(
    options: &Options,
    spec: &Spec,
    key: Option<&JobKey>,
    steps: Steps,
) -> Outcome<(Link, Option<Freeze>)> {
    let listing = start_listing(options, spec, steps);
    let must_build = !steps.no_build && has_build(spec);
    if options.project.is_none() && options.host().is_some() && has_outputs(spec) {
        terminal::warn("`outputs` are fetched only in a project, which a .rmproxy.yaml makes of this folder");
    }
    let mut link = options.connect().await?;
    if let Some(key) = key.filter(|_| must_build || listing.is_some()) {
        let job = JobRef { name: key.to_string(), index: None };
        // A repeated command must not change the files under its job.
        if link.insist::<JobStatus>(&StatusParams { cluster: None, job, refresh: false, expand: false }).await.is_ok() {
            terminal::note(&format!("the key {key} already names a job, so nothing is sent or built"));
            let freeze = options.project.as_ref().map(Project::freeze).transpose()?.flatten();
            let can_freeze = link.client().has(Feature::FrozenRuns);
            return Ok((link, freeze.filter(|_| can_freeze)));
        }
    }
    let freeze = sync_and_build(&mut link, options, spec, listing, must_build).await?;
    Ok((link, freeze))
}

/// Lists the project's files in the background, if they are to be sent.
pub(super) fn start_listing(options: &Options, spec: &Spec, steps: Steps) -> Option<Listing> {
    let project = options.project.as_ref().filter(|_| !steps.no_sync)?;
    Some(Listing::start(project, steps.force, project.output_folders(spec), terminal::show))
}

/// Gives the `freeze` of the submit that must follow: until then, other clients of a frozen project wait.
pub(super) async fn sync_and_build(
    link: &mut Link,
    options: &Options,
    spec: &Spec,
    listing: Option<Listing>,
    must_build: bool,
) -> Outcome<Option<Freeze>> {
    let Some(project) = &options.project else {
        if must_build {
            build::build(link, options, None, spec, None, false).await?;
        }
        return Ok(None);
    };
    let project = project.reserve(link).await?;
    let prepared = prepare(link, options, &project, spec, listing, must_build).await;
    prepared.inspect_err(|_| project.release(link))?;
    Ok(project.freeze()?)
}

async fn prepare(
    link: &mut Link,
    options: &Options,
    project: &Project,
    spec: &Spec,
    listing: Option<Listing>,
    must_build: bool,
) -> Outcome {
    let (mut root, mut has_warned) = (None, false);
    if let Some(listing) = listing {
        let (plan, synced) = synchronize(link, project, listing, Mode::Send).await?;
        if synced.sent + synced.deleted > 0 {
            terminal::note(&summary(options, &synced));
        }
        if let Some(path) = spec.cwd.clone().filter(|cwd| project.has_folder_for(cwd)) {
            link.insist::<FsMkdir>(&FolderParams { path }).await?;
        }
        (root, has_warned) = (Some(synced.root), !plan.diagnostics.is_empty());
    }
    if must_build {
        build::build(link, options, Some(project), spec, root.as_deref(), has_warned).await?;
    }
    Ok(())
}
