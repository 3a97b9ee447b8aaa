//! `status --watch`: the list again whenever a job changes.

use super::{job_table, list};
use crate::{
    arguments::{Options, Selection},
    exit::Outcome,
    routes::recover,
    terminal::{self, raw, text, wording},
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Job, Result,
    messages::{EventsParams, JobList, StatusParams, Stream},
    methods::{EventsSubscribe, JobStatus},
};
use std::{
    io::{self, IsTerminal},
    time::Duration,
};
use tokio::time::timeout;

/// The changes of this long are shown together.
const PAUSE: Duration = Duration::from_millis(500);
/// How often a screen's elapsed times advance.
const TICK: Duration = Duration::from_secs(5);
/// Without wrapping, each line takes one row.
const START_PAGE: &str = "\x1b[H\x1b[2J\x1b[?7l";
const END_PAGE: &str = "\x1b[?7h";

pub(super) async fn watch(options: &Options, link: &mut Link, selection: &Selection) -> Outcome {
    let mut shown = None;
    while let Err(failure) = follow(options, link, selection, &mut shown).await {
        recover(link, failure).await?;
    }
    Ok(())
}

/// `shown` stands for what was printed last. Elsewhere than on a screen, the same is not printed again.
async fn follow(options: &Options, link: &mut Link, selection: &Selection, shown: &mut Option<String>) -> Outcome {
    let is_screen =
        !options.json && io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|it| it != "dumb");
    // The subscription keeps the scheduler polled, and its events only say when to look.
    link.call::<EventsSubscribe>(&EventsParams { cluster: options.cluster(), job: None, expand: false }).await?;
    loop {
        let list = look(options, link, selection, shown.is_none()).await?;
        link.progressed();
        let troubles = list.health.iter().filter_map(|(cluster, health)| wording::trouble(cluster, health));
        let troubles: Vec<_> = troubles.collect();
        let gist = |job: &Job| format!("{} {} {:?}\n", wording::summary(job), job.name, job.queue);
        let gist = format!("{}{}", list.jobs.iter().map(gist).collect::<String>(), troubles.len());
        let before = shown.replace(gist);
        let table = if list.jobs.is_empty() { "no jobs".into() } else { job_table(&list.jobs) };
        if is_screen {
            draw(&troubles, &table)?;
        } else if before != *shown {
            match (options.json, selection.jobs.is_empty()) {
                (true, true) => terminal::print_json(&list)?,
                (true, false) => list.jobs.iter().try_for_each(terminal::print_json)?,
                (false, _) => terminal::print(&format!("{}{table}", if before.is_some() { "\n" } else { "" }))?,
            }
            troubles.iter().for_each(|trouble| terminal::warn(trouble));
        }
        if !selection.jobs.is_empty() && list.jobs.iter().all(|job| job.is_final) {
            return Ok(());
        }
        timeout(if is_screen { TICK } else { TICK * 12 }, link.client().notification()).await.ok().transpose()?;
        timeout(PAUSE, skip_events(link)).await.ok().transpose()?;
    }
}

async fn skip_events(link: &Link) -> Result<()> {
    loop {
        link.client().notification().await?;
    }
}

async fn look(options: &Options, link: &mut Link, selection: &Selection, refresh: bool) -> Result<JobList> {
    if selection.jobs.is_empty() {
        return list(options, link, selection, refresh).await;
    }
    let mut jobs = Vec::new();
    for job in selection.jobs.iter().cloned() {
        jobs.push(
            link.call::<JobStatus>(&StatusParams { cluster: options.cluster(), job, refresh, expand: false }).await?,
        );
    }
    Ok(JobList { jobs, next_cursor: None, health: Default::default(), diagnostics: Vec::new() })
}

fn draw(troubles: &[String], table: &str) -> Outcome {
    let mut lines = vec![format!("{}; Ctrl-C leaves the jobs alone", jiff::Zoned::now().strftime("%T"))];
    lines.extend(troubles.iter().map(|trouble| text::line(trouble)));
    lines.extend(table.lines().map(String::from));
    let room = usize::from(raw::size().rows).max(5) - 1;
    if lines.len() > room {
        let more = lines.drain(room - 1..).count();
        lines.push(format!("and {more} more"));
    }
    terminal::pass_on(Stream::Stdout, START_PAGE.as_bytes())?;
    terminal::print(&lines.join("\n"))?;
    terminal::pass_on(Stream::Stdout, END_PAGE.as_bytes())
}
