//! The user's jobs, from squeue.

use super::{
    environment::client,
    installation::Slurm,
    job_row::{self, JobId, JobRow, add_outcome},
    table::Table,
};
use crate::{query::Query, scheduler::ListedJob};
use rmproxy_protocol::{Error, ErrorKind, State};
use std::collections::{HashMap, HashSet};

/// Each field's name for `--format` and for `--Format`.
const FIELDS: [(&str, &str); 13] = [
    ("%i", "JobArrayID"),
    ("%T", "State"),
    ("%r", "Reason"),
    ("%V", "SubmitTime"),
    ("%S", "StartTime"),
    ("%e", "EndTime"),
    ("%l", "TimeLimit"),
    ("%D", "NumNodes"),
    ("%N", "NodeList"),
    ("%P", "Partition"),
    ("%Z", "WorkDir"),
    ("%k", "Comment"),
    ("%j", "Name"),
];
const ONLY_IN_LONG_FORMAT: [&str; 2] = ["exit_code", "RestartCnt"];
const ALL_STATES: &str = "--states=all";

/// From this release on, `--Format` is known to print separators, and `--states=all` to list stopped jobs.
const ONE_CALL_RELEASE: (u32, u32) = (22, 5);

pub(super) fn poll(slurm: &Slurm, unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
    let user = slurm.user.clone();
    let is_recent = slurm.release >= ONE_CALL_RELEASE;
    let listed = list(&user, is_recent, &[ALL_STATES]).and_then({
        let user = user.clone();
        move |jobs| split_partly_held(&user, is_recent, jobs)
    });
    if is_recent {
        return listed;
    }
    let unfinished: HashSet<String> = unfinished.into_iter().collect();
    listed.and_then(move |jobs| {
        add_stopped(&user, jobs, &unfinished).and_then(move |jobs| add_outcomes(&user, jobs, &unfinished))
    })
}

pub(super) fn holder_of(slurm: &Slurm, id: &str) -> Query<Vec<ListedJob>> {
    let is_unknown =
        |error: &Error| error.scheduler_output.as_ref().is_some_and(|said| said.contains("Invalid job id"));
    rows(&format!("--jobs={id}"), slurm.release >= ONE_CALL_RELEASE, &[ALL_STATES]).then(move |rows| {
        Query::Done(rows.or_else(|error| if is_unknown(&error) { Ok(Vec::new()) } else { Err(error) }))
    })
}

fn list(user: &str, with_outcomes: bool, options: &[&str]) -> Query<Vec<ListedJob>> {
    rows(&format!("--user={user}"), with_outcomes, options)
}

fn rows(filter: &str, with_outcomes: bool, options: &[&str]) -> Query<Vec<ListedJob>> {
    let table = Table::new();
    let (format, width) = if with_outcomes {
        let names = FIELDS.iter().map(|field| field.1).chain(ONLY_IN_LONG_FORMAT);
        let fields: Vec<_> = names.map(|name| format!("{name}:0{}", table.separator)).collect();
        (format!("--Format={}", fields.join(",")), fields.len())
    } else {
        (format!("--format={}", table.format(FIELDS.map(|field| field.0))), FIELDS.len())
    };
    let mut command = client("squeue", [filter, "--all", "--noconvert", &format]);
    command.args.extend(options.iter().map(|option| (*option).into()));
    Query::read(command, move |output| {
        let mut jobs = Vec::new();
        table.rows(&output, width, |row| {
            let (
                &[id, state, reason, submit, start, end, limit, nodes, node_list, partition, cwd, comment, name],
                more,
            ) = row.split_first_chunk()?;
            let (id, comment) = (JobId::parse(id)?, Some(comment));
            let [exit, restarts] = more.try_into().unwrap_or_default();
            // A row of several elements has the count of only one of them.
            let restarts = if id.indices.as_ref().is_some_and(|all| all.as_slice().len() > 1) { "" } else { restarts };
            let times = JobRow { submit, start, end, limit, ..JobRow::default() };
            let row =
                JobRow { state, reason, exit, restarts, nodes, node_list, partition, cwd, name, comment, ..times };
            jobs.extend((!id.is_later_part).then(|| row.listed_job(id)));
            Some(())
        })?;
        Ok(jobs)
    })
}

/// squeue merges an array's waiting elements into one row and joins their reasons, even if only some are held.
fn split_partly_held(user: &str, with_outcomes: bool, mut jobs: Vec<ListedJob>) -> Query<Vec<ListedJob>> {
    let is_partly_held = |job: &ListedJob| {
        let mut reasons = job.status.reason.iter().flat_map(|reasons| reasons.split(','));
        job.indices.is_some()
            && job.status.state == Some(State::Held)
            && reasons.any(|reason| job_row::state("PENDING", reason) == Some(State::Queued))
    };
    let ids: HashSet<String> = jobs.iter().filter(|job| is_partly_held(job)).map(|job| job.id.clone()).collect();
    if ids.is_empty() {
        return Query::ready(jobs);
    }
    let chosen = format!("--jobs={}", Vec::from_iter(ids.iter().map(String::as_str)).join(","));
    list(user, with_outcomes, &[ALL_STATES, "--array", &chosen]).map(move |elements| {
        jobs.retain(|job| !ids.contains(&job.id));
        jobs.extend(elements);
        jobs
    })
}

/// Old releases leave stopped jobs out of `--states=all`, but not out of the plain list.
fn add_stopped(user: &str, mut jobs: Vec<ListedJob>, unfinished: &HashSet<String>) -> Query<Vec<ListedJob>> {
    // An array may lack an element without it showing.
    let whole: HashSet<&String> = jobs.iter().filter(|job| job.indices.is_none()).map(|job| &job.id).collect();
    if unfinished.iter().all(|id| whole.contains(id)) {
        return Query::ready(jobs);
    }
    list(user, false, &[]).map(|active| {
        let listed: HashSet<_> = jobs.iter().map(element).collect();
        let is_missed = |job: &ListedJob| job.status.started_at.is_some() && !listed.contains(&element(job));
        let was_waiting = |job: &&ListedJob| job.indices.as_ref().is_some_and(|all| all.as_slice().len() > 1);
        // An element that started between the two calls is still part of a range in the first.
        let waiting: HashSet<_> = (jobs.iter().filter(was_waiting))
            .flat_map(|job| {
                job.indices.iter().flat_map(|all| all.as_slice()).map(|&index| (job.id.clone(), Some(index)))
            })
            .collect();
        jobs.extend(active.into_iter().filter(|job| is_missed(job) && !waiting.contains(&element(job))));
        jobs
    })
}

fn element(job: &ListedJob) -> (String, Option<u32>) {
    (job.id.clone(), job.indices.as_ref().map(|indices| indices.as_slice()[0]))
}

/// Old releases have exit codes only in `--Format`, whose columns are padded and not separated.
fn add_outcomes(user: &str, mut jobs: Vec<ListedJob>, unfinished: &HashSet<String>) -> Query<Vec<ListedJob>> {
    if !jobs.iter().any(|job| job.status.state == Some(State::Failed) && unfinished.contains(&job.id)) {
        return Query::ready(jobs);
    }
    let format = "--Format=jobarrayid:32,exit_code:12,restartcnt:8";
    let command = client("squeue", [&format!("--user={user}"), "--all", "--noheader", "--states=FAILED", format]);
    Query::read(command, move |output| {
        if !output.succeeded() {
            return Err(output.failure(ErrorKind::SchedulerUnavailable));
        }
        let text = output.stdout_text();
        let outcome = |line| {
            let [id, exit, restarts] = str::split_whitespace(line).collect::<Vec<_>>()[..] else { return None };
            let id = JobId::parse(id).filter(|id| !id.is_later_part)?;
            Some(((id.number.to_owned(), id.indices.map(|indices| indices.as_slice()[0])), (exit, restarts)))
        };
        let outcomes: HashMap<_, _> = text.lines().filter_map(outcome).collect();
        for job in &mut jobs {
            if let Some((exit, restarts)) = outcomes.get(&element(job)) {
                add_outcome(&mut job.status, exit, restarts);
            }
        }
        Ok(jobs)
    })
}
