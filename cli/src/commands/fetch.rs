//! `fetch`, and the last step of `run`.

use super::project::{list, list_conflicts, required};
use crate::{
    arguments::{FetchArguments, Options},
    exit::Outcome,
    interrupts::even_if_files_hang,
    terminal::{self, progress, wording},
    watch::Watch,
};
use rmproxy_client::{
    link::Link,
    project::{self, Fetched, Project},
};
use rmproxy_protocol::{ErrorKind, Job, Severity, State, messages::StatusParams, methods::JobStatus, sync::FetchPlan};

pub(super) async fn fetch(options: &Options, FetchArguments { job, patterns, wait, force }: FetchArguments) -> Outcome {
    let (project, mut link) = (required(options)?, options.connect().await?);
    let params = StatusParams { cluster: options.cluster(), job, refresh: false, expand: false };
    let mut watch = Watch::new(link.insist::<JobStatus>(&params).await?);
    if wait {
        watch.wait(&mut link).await?;
    } else if !watch.job.is_final {
        terminal::note(&format!("{}, so more may come; --wait waits for its end", wording::summary(&watch.job)));
    }
    if matches!(watch.job, Job { state: State::Cancelled, started_at: None, exit_code: None, attempt: 1, .. }) {
        terminal::warn(&format!("job {} was cancelled before it ran, so it wrote no results", watch.job.label()));
    }
    let plan = bring_matching(&mut link, project, &watch.job, patterns, force).await?;
    if plan.get.is_empty() && (plan.unchanged > 0 || (plan.folder.is_some() && plan.diagnostics.is_empty())) {
        terminal::note("there is nothing new to fetch");
    }
    if options.json { terminal::print_json(&plan) } else { Ok(()) }
}

/// Fetches all that it can, and then fails if that is not all.
pub(super) async fn bring(link: &mut Link, project: &Project, job: &Job, force: bool) -> Outcome<FetchPlan> {
    bring_matching(link, project, job, Vec::new(), force).await
}

async fn bring_matching(
    link: &mut Link,
    project: &Project,
    job: &Job,
    patterns: Vec<String>,
    force: bool,
) -> Outcome<FetchPlan> {
    let Fetched { plan, mut paths, bytes, mut failures } =
        even_if_files_hang(project::fetch(link, project, job, patterns, force)).await?;
    let mark = plan.folder.as_ref().map(|folder| format!("{folder}/.gitignore"));
    paths.retain(|path| Some(path) != mark.as_ref());
    if let Some(first) = paths.first() {
        let (count, size) = (progress::files(paths.len()), progress::size(bytes));
        terminal::note(&match &plan.folder {
            Some(folder) => format!("fetched {count} ({size}) to {}/", project.shown(folder)),
            None if paths.len() == 1 => format!("fetched {} ({size})", project.shown(first)),
            None => format!("fetched {count} ({size})"),
        });
    }
    failures.dedup();
    failures.iter().take(progress::MOST_LISTED).for_each(|error| terminal::report(error, false));
    terminal::diagnose(&plan.diagnostics);
    if !plan.kept.is_empty() {
        let list = list(project, plan.kept.iter().map(|path| (&**path, "changed only here")));
        terminal::note(&format!("you keep your own version of {}:{list}", progress::files(plan.kept.len())));
    }
    let label = job.label();
    if !plan.conflicts.is_empty() {
        let list = list_conflicts(project, &plan.conflicts);
        let hint =
            format!("move yours away and run `proxyctl fetch {label}`, or add --force, which keeps a copy of yours");
        let message = format!("some outputs were not fetched, because they would replace your files:{list}");
        return Err(ErrorKind::FileChanged.error(message).hint(hint).into());
    }
    if !failures.is_empty() || plan.diagnostics.iter().any(|found| found.severity == Severity::Error) {
        let hint = format!("they are still on the cluster; `proxyctl fetch {label}` tries again");
        return Err(ErrorKind::Storage.error("some outputs were not fetched").hint(hint).into());
    }
    Ok(plan)
}
