//! The jobs that qstat lists.

use super::{
    client::{answer, client, is_number, seconds, time},
    control::targets,
    details::{self, Details},
    xml::{self, all, content, field},
};
use crate::{
    query::Query,
    scheduler::{ListedJob, Mark, Status},
};
use rmproxy_protocol::State;
use roxmltree::Node;
use std::collections::{BTreeSet, HashSet};

struct Row {
    listed: ListedJob,
    /// The unfinished jobs that it waits for.
    parents: Vec<String>,
}

fn state(letters: &str) -> Option<State> {
    let meanings = [
        ("dz", None),
        ("E", Some(State::Failed)),
        ("sSTN", Some(State::Suspended)),
        ("rt", Some(State::Running)),
        ("h", Some(State::Held)),
        ("qw", Some(State::Queued)),
    ];
    meanings.into_iter().find(|(any, _)| letters.contains(|letter| any.contains(letter)))?.1
}

fn row(job: Node) -> Option<Row> {
    let letters = field(job, "state").unwrap_or_default();
    let state = state(letters);
    let instance = field(job, "queue_name").or_else(|| field(job.parent()?, "name"));
    let (queue, host) = instance.and_then(|name| name.split_once('@')).unzip();
    let limit = all(job, "hard_request").find(|request| request.attribute("name") == Some("h_rt"));
    let has_started = matches!(state, Some(State::Running | State::Suspended));
    let listed = ListedJob {
        id: field(job, "JB_job_number").filter(|id| is_number(id))?.into(),
        indices: field(job, "tasks").and_then(|tasks| tasks.parse().ok()),
        name: field(job, "full_job_name").or(field(job, "JB_name")).unwrap_or_default().into(),
        status: Status {
            state,
            native_state: Some(letters.into()),
            started_at: field(job, "JAT_start_time").and_then(time).filter(|_| has_started),
            node_list: host.map(String::from),
            ..Status::default()
        },
        submitted_at: field(job, "JB_submission_time").and_then(time),
        queue: queue.or(field(job, "hard_req_queue")).map(String::from),
        time_limit_seconds: limit.and_then(content).and_then(seconds),
        ..ListedJob::default()
    };
    Some(Row { listed, parents: all(job, "predecessor_jobs").filter_map(content).map(String::from).collect() })
}

fn list(user: String, states: &str) -> Query<Vec<Row>> {
    Query::read(client("qstat", ["-xml", "-r", "-u", &user, "-s", states]), move |output| {
        xml::parse(&answer(&output)?, &["job_info"], |root| {
            // An sge_qstat file can add other users, and a row for each slot.
            let is_wanted =
                |job: &Node| field(*job, "JB_owner") == Some(&user) && field(*job, "master") != Some("SLAVE");
            all(root, "job_list").filter(is_wanted).filter_map(row).collect()
        })
    })
}

/// The hosts of a running job or element, that of its script first. A poll shows only that one.
pub(super) fn hosts(user: &str, id: String, index: Option<u32>) -> Query<Vec<String>> {
    Query::read(client("qstat", ["-xml", "-g", "t", "-u", user, "-s", "r"]), move |output| {
        xml::parse(&answer(&output)?, &["job_info"], |root| {
            let indices = rmproxy_protocol::Indices::new(index);
            let slots = all(root, "job_list").filter_map(|job| Some((field(job, "master"), row(job)?.listed)));
            let mut own: Vec<_> = slots.filter(|(_, slot)| slot.id == id && slot.indices == indices).collect();
            own.sort_by_key(|(role, _)| *role != Some("MASTER"));
            own.into_iter().filter_map(|(_, slot)| slot.status.node_list).collect()
        })
    })
}

/// Succeeds if the qmaster lists jobs.
pub(super) fn ping(user: String) -> Query<()> {
    list(user, "prs").map(drop)
}

pub(super) fn poll(user: String, unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
    list(user.clone(), "prs").and_then(|rows| tell_waiting_from_held(user, rows)).and_then(|rows| {
        // Only a job that is new to the server needs its token, so most polls are one command.
        let known: HashSet<_> = unfinished.into_iter().collect();
        let is_wanted = |row: &&ListedJob| !known.contains(&row.id) || is_in_error(row);
        let ids: BTreeSet<_> = rows.iter().filter(is_wanted).map(|row| row.id.clone()).collect();
        details::of(ids.into_iter().collect()).and_then(|found| {
            let mut stuck = Vec::new();
            let rows = rows.into_iter().map(|row| match found.get(&row.id) {
                Some(details) => with_details(row, details, &mut stuck),
                None => explain_error(row, None, false),
            });
            let rows: Vec<_> = rows.collect();
            // If this fails, the next poll lists the job again.
            if stuck.is_empty() { Query::ready(rows) } else { Query::read(client("qdel", stuck), |_| Ok(rows)) }
        })
    })
}

fn is_in_error(row: &ListedJob) -> bool {
    row.status.state == Some(State::Failed)
}

/// Both show as `hqw`. `-s` takes one kind of hold: given several, it lists every kind.
fn tell_waiting_from_held(user: String, rows: Vec<Row>) -> Query<Vec<ListedJob>> {
    let may_wait = |row: &Row| row.listed.status.state == Some(State::Held) && !row.parents.is_empty();
    let held = if rows.iter().any(may_wait) { list(user, "hu") } else { Query::ready(Vec::new()) };
    held.map(move |held| {
        let held: HashSet<_> = held.into_iter().map(|row| row.listed.id).collect();
        let in_error: HashSet<_> =
            rows.iter().filter(|row| is_in_error(&row.listed)).map(|row| row.listed.id.clone()).collect();
        let explain = |mut row: Row| {
            if may_wait(&row) && !held.contains(&row.listed.id) {
                row.listed.status.state = Some(State::Queued);
                row.listed.status.reason = Some(match row.parents.iter().find(|id| in_error.contains(*id)) {
                    Some(id) => format!("it waits for job {id}, which is in an error state until `qdel {id}`"),
                    None => format!("it waits for job {}", row.parents.join(", ")),
                });
            }
            row.listed
        };
        rows.into_iter().map(explain).collect()
    })
}

/// Adds to `stuck` what is to be deleted. A script's error state is left alone, because people use it to keep
/// the jobs that wait for it from starting.
fn with_details(row: ListedJob, details: &Details, stuck: &mut Vec<String>) -> ListedJob {
    let first = row.indices.as_ref().map_or(1, |indices| indices.as_slice()[0]);
    let is_deleted = is_in_error(&row) && details.is_command && details.token.is_some();
    if is_deleted {
        stuck.extend(targets(&row.id, row.indices.as_ref()));
    }
    ListedJob {
        mark: details.token.clone().map_or(Mark::Unmarked, Mark::Token),
        submitted_at: details.submitted_at.or(row.submitted_at),
        cwd: details.streams.cwd.clone(),
        ..explain_error(row, details.errors.get(&first).map(String::as_str), is_deleted)
    }
}

fn explain_error(mut row: ListedJob, message: Option<&str>, is_deleted: bool) -> ListedJob {
    if is_in_error(&row) {
        let why = message.unwrap_or("Grid Engine put it into an error state");
        let target = targets(&row.id, row.indices.as_ref()).join(" ");
        let remains = format!("{why}; it stays in Grid Engine's queue until `qdel {target}`");
        row.status.reason = Some(if is_deleted { why.into() } else { remains });
        row.status.exit_code = why.ends_with("exit_status of job start = 100").then_some(100);
    }
    row
}
