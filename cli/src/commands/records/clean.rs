//! `clean`: lists the frozen runs that can go, asks, and removes those.

use super::connect;
use crate::{
    arguments::{Clean, Options},
    exit::{self, Exit, Outcome},
    terminal::{
        self, progress, spinner,
        table::{Cell, table},
        wording,
    },
};
use jiff::Timestamp;
use rmproxy_client::project::Project;
use rmproxy_protocol::{
    Severity,
    methods::RunsClean,
    record::{CleanParams, CleanedRun, Cleaning},
};
use std::io::{self, IsTerminal, Write};

pub(in crate::commands) async fn clean(options: &Options, asked: Clean) -> Outcome {
    let Clean { jobs, older: older_seconds, unfetched, yes, dry_run } = asked;
    let project = options.project.as_ref().map(Project::identity).transpose()?;
    let mut params = CleanParams { project, cluster: options.cluster(), jobs, older_seconds, unfetched, remove: None };
    let mut link = connect(options).await?;
    spinner::show("measuring the runs");
    let plan = link.insist::<RunsClean>(&params).await?;
    let folders: Vec<_> = going(&plan).map(|run| run.folder.clone()).collect();
    let (runs, size) = (count(folders.len()), progress::size(plan.bytes));
    if !options.json {
        list(&plan)?;
        terminal::diagnose(&plan.diagnostics);
    }
    let can_ask = !dry_run && !options.json && io::stdin().is_terminal() && io::stderr().is_terminal();
    if folders.is_empty() {
        terminal::note("there is nothing to remove");
    } else if yes || (can_ask && confirm(&format!("Remove {runs} from the cluster, and free {size}?")).await) {
        spinner::show("removing");
        params.remove = Some(folders);
        return report(options, &link.insist::<RunsClean>(&params).await?);
    } else {
        terminal::note(&format!("nothing was removed; with --yes, {runs} would go, which frees {size}"));
    }
    if options.json { terminal::print_json(&plan) } else { Ok(()) }
}

fn going(cleaning: &Cleaning) -> impl Iterator<Item = &CleanedRun> {
    cleaning.runs.iter().filter(|run| run.kept.is_none())
}

fn count(runs: usize) -> String {
    format!("{runs} run{}", if runs == 1 { "" } else { "s" })
}

fn label(run: &CleanedRun) -> String {
    run.id.clone().unwrap_or_else(|| run.key.to_string())
}

fn list(plan: &Cleaning) -> Outcome {
    let row = |run: &CleanedRun| {
        [
            Cell::new(label(run)),
            Cell::maybe(run.name.as_ref()).at_most(30),
            run.state.map(|state| Cell::new(state).styled(wording::style(state))).unwrap_or_default(),
            Cell::new(wording::duration(Timestamp::now().duration_since(run.since).as_secs_f64())),
            Cell::new(progress::size(run.bytes)),
            Cell::new(run.kept.as_ref().map_or("remove".into(), |why| format!("keep: {why}"))),
        ]
    };
    if plan.runs.is_empty() {
        return Ok(());
    }
    terminal::print(&table(["JOB", "NAME", "STATE", "AGE", "SIZE", "PLAN"], plan.runs.iter().map(row)))
}

async fn confirm(question: &str) -> bool {
    spinner::hide();
    _ = write!(io::stderr(), "{question} [y/N] ");
    // On a thread, so that Ctrl-C is heard.
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await.ok().flatten();
    answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn report(options: &Options, done: &Cleaning) -> Outcome {
    for run in &done.runs {
        run.kept.iter().for_each(|why| terminal::warn(&format!("the run of job {} stays: {why}", label(run))));
    }
    terminal::diagnose(&done.diagnostics);
    match options.json {
        true => terminal::print_json(done)?,
        false => terminal::print(&format!(
            "removed {}, which freed {}",
            count(going(done).count()),
            progress::size(done.bytes)
        ))?,
    }
    let has_failed = done.diagnostics.iter().any(|found| found.severity == Severity::Error);
    if has_failed { Err(Exit::Code(exit::OWN_FAILURE)) } else { Ok(()) }
}
