//! `status`: a table of jobs, or all that is known about some.

mod spreadsheet;
mod sweep;
mod watching;

use super::for_each;
use crate::{
    arguments::{Options, Selection},
    exit::Outcome,
    terminal::{
        self,
        table::{Cell, fields, table},
        wording,
    },
};
use jiff::{Timestamp, tz::TimeZone};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    ErrorKind, Job, Result, Walltime,
    messages::{Feature, JobList, ListParams, StatusParams},
    methods::{JobListing, JobStatus, Method},
};
use std::collections::BTreeSet;

/// The finished jobs that a plain `status` shows.
const RECENT_JOBS: u32 = 10;
const PAGE: u32 = 1_000;
const NAME_WIDTH: usize = 40;

pub(super) async fn status(options: &Options, selection: Selection) -> Outcome {
    let Selection { jobs, states, csv, watch, .. } = &selection;
    let filters_rows = !jobs.is_empty() && !states.is_empty();
    if (*csv || filters_rows) && (options.json || *watch || jobs.len() > 1) {
        let message = "--csv, and --state with a JOB, are for the table of one array, without --json or --watch";
        return Err(ErrorKind::InvalidParams
            .error(message)
            .hint("`proxyctl rpc job.sweep` gives that table as JSON")
            .into());
    }
    let mut link = options.connect().await?;
    if selection.since.is_some() || *csv || filters_rows {
        link.require(Feature::ManyJobs)?;
    }
    if *watch {
        return watching::watch(options, &mut link, &selection).await;
    } else if !jobs.is_empty() {
        return describe(options, &mut link, &selection).await;
    }
    let list = list(options, &mut link, &selection, true).await?;
    if options.json {
        return terminal::print_json(&list);
    }
    if list.jobs.is_empty() {
        terminal::say("no jobs");
    } else {
        terminal::print(&job_table(&list.jobs))?;
    }
    if list.next_cursor.is_some() && selection.limit.is_none() {
        terminal::note("--all lists older jobs too");
    }
    warn_of_trouble(&list);
    terminal::diagnose(&list.diagnostics);
    Ok(())
}

async fn list(options: &Options, link: &mut Link, selection: &Selection, refresh: bool) -> Result<JobList> {
    let Selection { all, since, limit, .. } = *selection;
    let (states, name) = (selection.states.clone(), selection.name.clone());
    let is_plain = !all && !options.json && states.is_empty() && name.is_none() && limit.is_none() && since.is_none();
    let params = ListParams { cluster: options.cluster(), states, name, since, refresh, ..ListParams::default() };
    if is_plain {
        active_and_recent(link, params).await
    } else {
        newest(link, params, limit.unwrap_or(if all { u32::MAX } else { PAGE })).await
    }
}

async fn newest(link: &mut Link, mut params: ListParams, limit: u32) -> Result<JobList> {
    let mut jobs = Vec::new();
    loop {
        params.limit = Some((limit - jobs.len() as u32).min(PAGE));
        let mut page = link.call::<JobListing>(&params).await?;
        jobs.append(&mut page.jobs);
        if page.next_cursor.is_none() || jobs.len() >= limit as usize {
            return Ok(JobList { jobs, ..page });
        }
        (params.cursor, params.refresh) = (page.next_cursor, false);
    }
}

async fn active_and_recent(link: &mut Link, params: ListParams) -> Result<JobList> {
    let mut active = newest(link, ListParams { is_final: Some(false), ..params.clone() }, u32::MAX).await?;
    let mut recent = newest(link, ListParams { is_final: Some(true), refresh: false, ..params }, RECENT_JOBS).await?;
    // A job that ended between the two calls is in both.
    let is_same = |a: &Job, b: &Job| (&a.cluster, &a.key, &a.id) == (&b.cluster, &b.key, &b.id);
    active.jobs.retain(|job| !recent.jobs.iter().any(|ended| is_same(job, ended)));
    active.jobs.append(&mut recent.jobs);
    Ok(JobList { next_cursor: recent.next_cursor, ..active })
}

fn warn_of_trouble(list: &JobList) {
    for trouble in list.health.iter().filter_map(|(cluster, health)| wording::trouble(cluster, health)) {
        terminal::warn(&trouble);
    }
}

fn job_table(jobs: &[Job]) -> String {
    let mixes_clusters = jobs.iter().any(|job| job.cluster != jobs[0].cluster);
    let zone = TimeZone::system();
    let rows = under_parents(jobs).map(|(indent, job)| {
        [
            Cell::new(format!("{indent}{}", job.label())),
            Cell::maybe(mixes_clusters.then_some(&job.cluster)),
            Cell::new(&job.name).at_most(NAME_WIDTH),
            state(job),
            Cell::maybe(job.queue.as_ref()),
            Cell::maybe(job.nodes),
            Cell::maybe(job.submitted_at.map(|time| time.to_zoned(zone.clone()).strftime("%b %d %H:%M"))),
            Cell::maybe(wording::elapsed(job)),
            Cell::maybe(wording::detail(job)),
        ]
    });
    table(["ID", "CLUSTER", "NAME", "STATE", "QUEUE", "NODES", "SUBMITTED", "ELAPSED", "DETAIL"], rows)
}

/// Each job, and after it those of its allocations that are listed, marked with a +.
fn under_parents(jobs: &[Job]) -> impl Iterator<Item = (&'static str, &Job)> {
    let allocations: Vec<_> = jobs.iter().rev().filter(|job| job.parent.is_some()).collect();
    let owns = |parent: &Job, job: &Job| {
        job.parent.as_ref().is_some_and(|owner| parent.cluster == job.cluster && parent.reference().name == owner.name)
    };
    let tops = jobs.iter().filter(move |job| job.parent.is_none() || !jobs.iter().any(|parent| owns(parent, job)));
    tops.flat_map(move |top| {
        let below: Vec<_> = allocations.iter().filter(|job| owns(top, job)).map(|job| ("+ ", *job)).collect();
        std::iter::once(("", top)).chain(below)
    })
}

fn state(job: &Job) -> Cell {
    Cell::new(job.state).styled(wording::style(job.state))
}

async fn describe(options: &Options, link: &mut Link, selection: &Selection) -> Outcome {
    let (mut separator, mut active_clusters) = ("", BTreeSet::new());
    let outcome = for_each(options, selection.jobs.clone(), async |job| {
        let params = StatusParams { cluster: options.cluster(), job, refresh: true, expand: options.json };
        if options.json {
            // Passed on unread: the elements of a large array take more memory as values than as text.
            let json = link.client().call_raw(JobStatus::NAME, &params).await?;
            return terminal::print_json_text(Box::<str>::from(json).into());
        }
        let job = link.call::<JobStatus>(&params).await?;
        if selection.csv {
            return spreadsheet::print(&sweep::fetch(link, &job, &selection.states, true).await?);
        }
        terminal::print(&format!("{}{}", std::mem::replace(&mut separator, "\n"), details(&job)))?;
        if job.array.is_some() || !selection.states.is_empty() {
            sweep::print(link, &job, &params.job, selection).await?;
        }
        terminal::diagnose(&job.diagnostics);
        active_clusters.extend((!job.is_final).then_some(job.cluster));
        Ok(())
    })
    .await;
    for cluster in active_clusters {
        // Unlike `cluster.list`, this gives the health without asking the scheduler again.
        warn_of_trouble(&newest(link, ListParams { cluster: Some(cluster), ..ListParams::default() }, 1).await?);
    }
    outcome
}

fn details(job: &Job) -> String {
    let allocations: Vec<_> = job.allocations.iter().map(|key| key.as_str()).collect();
    let zone = TimeZone::system();
    let time = |time: Option<Timestamp>| Cell::maybe(time.map(|time| time.to_zoned(zone.clone()).strftime("%F %T %Z")));
    let age = job.age_seconds.filter(|_| !job.is_final).map(|age| format!("{} ago", wording::duration(age)));
    fields([
        ("id", Cell::maybe(job.id.as_ref())),
        ("key", Cell::maybe(job.key.as_ref())),
        ("name", Cell::new(&job.name)),
        ("cluster", Cell::new(&job.cluster)),
        ("state", state(job)),
        ("native state", Cell::maybe(job.native_state.as_ref())),
        ("reason", Cell::maybe(job.reason.as_ref())),
        ("cancel", Cell::maybe((job.cancel_requested && !job.is_final).then_some("requested"))),
        ("ended with", Cell::maybe(wording::ending(job))),
        ("attempt", Cell::maybe((job.attempt > 1).then_some(job.attempt))),
        ("indices", Cell::maybe(job.array.as_ref().map(|array| &array.indices))),
        ("elements", Cell::maybe(job.array.as_ref().map(wording::counts))),
        ("parent", Cell::maybe(job.parent.as_ref())),
        ("in", Cell::maybe(job.within.as_ref())),
        ("ends when idle for", Cell::maybe(job.holds.as_ref().map(|holds| holds.idle))),
        ("allocations", Cell::maybe((!allocations.is_empty()).then(|| allocations.join(" ")))),
        ("queue", Cell::maybe(job.queue.as_ref())),
        ("nodes", Cell::maybe(job.nodes)),
        ("node list", Cell::maybe(job.node_list.as_ref())),
        ("interconnect", Cell::maybe(job.interconnect.as_ref())),
        ("host", Cell::maybe(job.host.as_ref())),
        ("submitted", time(job.submitted_at)),
        ("started", time(job.started_at)),
        ("ended", time(job.ended_at)),
        ("elapsed", Cell::maybe(wording::elapsed(job))),
        ("time limit", Cell::maybe(job.time_limit_seconds.map(Walltime::from_seconds))),
        ("directory", Cell::maybe(job.cwd.as_ref())),
        ("stdout", Cell::maybe(job.stdout.as_ref())),
        ("stderr", Cell::maybe(job.stderr.as_ref())),
        ("confirmed", Cell::maybe(age)),
    ])
}
