//! `job.list`: the jobs in memory and those in the archive, as one list in pages.

use crate::{cluster::is_named_by, daemon::Daemon, limits, store::Position, sys::file_threads::blocking_on};
use futures_util::future::join_all;
use jiff::Timestamp;
use rmproxy_protocol::{
    ErrorKind, Job, Result, State,
    messages::{JobList, ListParams},
};
use std::{collections::BTreeMap, sync::Arc};

fn matches_as_pattern(pattern: &str, name: &str) -> bool {
    pattern.contains(['*', '?', '[']) && glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}

fn accepts(filter: &ListParams, cluster: &str, name: &str, state: State) -> bool {
    filter.cluster.as_ref().is_none_or(|wanted| is_named_by(cluster, wanted))
        && filter.name.as_ref().is_none_or(|part| name.contains(part) || matches_as_pattern(part, name))
        && filter.is_final.is_none_or(|is_final| is_final == state.is_final())
        && (filter.states.is_empty() || filter.states.contains(&state))
}

/// Where a job's end is not known, the last news of it counts.
fn lasted_until(job: &Job, time: Timestamp) -> bool {
    !job.is_final || job.ended_at.or(job.observed_at) >= Some(time)
}

pub(crate) async fn list(daemon: &Daemon, params: ListParams) -> Result<JobList> {
    let limit = match params.limit.unwrap_or(limits::DEFAULT_PAGE) {
        limit @ 1..=limits::LARGEST_PAGE => limit as usize,
        _ => return Err(ErrorKind::InvalidParams.error(format!("limit: give between 1 and {}", limits::LARGEST_PAGE))),
    };
    let not_a_cursor = || ErrorKind::InvalidParams.error("cursor: give the `next_cursor` of the page before");
    let cursor = params.cursor.as_deref().map(|text| Position::parse(text).ok_or_else(not_a_cursor)).transpose()?;
    let clusters = daemon.catalog.recent().await?.select(params.cluster.as_deref()).await?;
    if cursor.is_none() {
        let refreshing = clusters.iter().map(|cluster| {
            let poll = cluster.poll_settings();
            cluster.refresh(if params.refresh { poll.min_interval } else { poll.interval })
        });
        tokio::join!(daemon.catch_up(), join_all(refreshing));
    }

    let (params, jobs) = (Arc::new(params), &daemon.jobs);
    let cells = jobs.select(|job| {
        let tracked = job.tracked();
        accepts(&params, &tracked.intent.cluster, &tracked.intent.name, tracked.state(None))
            && params.since.is_none_or(|since| lasted_until(&tracked.describe(None, false, since), since))
    });
    let positioned = cells.into_iter().map(|job| (job.position(), job));
    let in_memory: BTreeMap<_, _> =
        positioned.filter(|(at, _)| cursor.as_ref().is_none_or(|cursor| at < cursor)).collect();
    // One more than the page, to know whether another follows.
    let newest = in_memory.into_iter().rev().take(limit + 1);
    let in_memory: Vec<_> = newest.map(|(at, job)| (at, job.describe(None, params.expand))).collect();

    let mut page = BTreeMap::new();
    let wants_finished = params.is_final != Some(false)
        && (params.states.is_empty() || params.states.iter().any(|state| state.is_final()));
    if wants_finished {
        let (store, filter, jobs) = (daemon.store.clone(), params.clone(), jobs.clone());
        // A lost job that has turned up again is listed from memory, as what it is now.
        let is_outdated = move |job: &Job| {
            job.key
                .as_ref()
                .and_then(|key| jobs.with_key(key))
                .is_some_and(|cell| cell.tracked().state(None) != job.state)
        };
        let wanted = move |job: &Job| {
            accepts(&filter, &job.cluster, &job.name, job.state)
                && filter.since.is_none_or(|since| lasted_until(job, since))
                && !is_outdated(job)
        };
        let archived = blocking_on(store.history(), move || store.archived(cursor.as_ref(), limit + 1, wanted));
        page.extend(daemon.unless_state_hangs(archived).await.transpose()?.into_iter().flatten());
    }
    page.extend(in_memory);
    let next_cursor = page.keys().nth_back(limit - 1).filter(|_| page.len() > limit).map(Position::cursor);
    let mut listed: Vec<_> = page.into_values().rev().take(limit).collect();
    let is_folded = |job: &&mut Job| params.expand && job.array.as_ref().is_some_and(|array| array.elements.is_none());
    for job in listed.iter_mut().filter(is_folded).collect::<Vec<_>>() {
        if let Some(key) = &job.key
            && let Some(Ok(Some(cell))) = daemon.unless_state_hangs(jobs.load(key)).await
        {
            *job = cell.describe(None, true);
        }
    }
    let health = clusters.iter().map(|cluster| (cluster.name.clone(), cluster.health())).collect();
    let problems = daemon.unread_folders().into_iter().chain(jobs.problems());
    let diagnostics = problems.chain(clusters.iter().flat_map(|it| it.overruled())).collect();
    Ok(JobList { jobs: listed, next_cursor, health, diagnostics })
}
