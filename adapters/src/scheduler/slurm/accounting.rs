//! Jobs that have left the queue, from sacct.

use super::{
    environment::client,
    job_row::{JobId, JobRow, is_number},
    table::{Table, time},
};
use crate::{
    query::Query,
    scheduler::{HistoryQuery, ListedJob, Mark},
};
use jiff::{SignedDuration, Timestamp};
use rmproxy_protocol::State;
use std::collections::{BTreeMap, BTreeSet};

const FIELDS: [&str; 11] =
    ["JobID", "State", "ExitCode", "Submit", "Start", "End", "Timelimit", "NNodes", "NodeList", "Partition", "JobName"];
/// Keeps the argument well under the 128 KiB that Linux allows.
const IDS_PER_CALL: usize = 5_000;
/// How far the controller's clock may be behind ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// A requeued job is submitted again as soon as its nodes are cleaned up.
const LONGEST_CLEAN_UP: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone)]
pub(super) struct Accounting {
    /// Unlike the other commands, sacct is told the cluster by name.
    pub cluster: Option<String>,
    /// The fields that this installation has, of `WorkDir` and `Comment`.
    more_fields: Vec<&'static str>,
}

/// One attempt of a job.
struct Record {
    listed: ListedJob,
    end: Option<Timestamp>,
}

impl Accounting {
    pub(super) fn open(cluster: Option<String>, stores_comments: bool) -> Query<Self> {
        // A broken sacct is no reason to refuse jobs; `history` reports it.
        Query::read(client("sacct", ["--helpformat"]), move |output| {
            let known = output.stdout_text();
            let mut more_fields = vec!["WorkDir"];
            more_fields.extend(stores_comments.then_some("Comment"));
            more_fields.retain(|field| known.split_whitespace().any(|name| name == *field));
            Ok(Self { cluster, more_fields })
        })
    }

    pub(super) fn history(&self, user: &str, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        let (with_id, unclear): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|job| job.id.is_some());
        let ids: BTreeSet<String> = with_id.into_iter().filter_map(|job| job.id).filter(|id| is_number(id)).collect();
        let by_id: Vec<_> = ids.iter().map(String::as_str).collect();
        let mut queries: Vec<_> =
            by_id.chunks(IDS_PER_CALL).map(|ids| self.list(user, [format!("--jobs={}", ids.join(","))])).collect();
        if !unclear.is_empty() {
            queries.push(self.list(user, search_options(&unclear)).map(move |mut found| {
                found.retain(|job| !ids.contains(&job.id) && unclear.iter().any(|wanted| may_be(job, wanted)));
                found
            }));
        }
        queries.into_iter().fold(Query::ready(Vec::new()), |earlier, next| {
            earlier.and_then(|found: Vec<ListedJob>| next.map(|more| found.into_iter().chain(more).collect()))
        })
    }

    fn list(&self, user: &str, filter: impl IntoIterator<Item = String>) -> Query<Vec<ListedJob>> {
        let (table, more_fields) = (Table::new(), self.more_fields.clone());
        let mut command = client("sacct", ["--allocations", "--duplicates", "--parsable", "--noconvert"]);
        command.args.extend([
            format!("--delimiter={}", table.separator),
            format!("--format={}", [&FIELDS[..], &more_fields].concat().join(",")),
            format!("--user={user}"),
        ]);
        command.args.extend(self.cluster.iter().map(|name| format!("--clusters={name}")).chain(filter));
        Query::read(command, move |output| {
            let mut records: BTreeMap<String, Vec<Record>> = BTreeMap::new();
            table.rows(&output, FIELDS.len() + more_fields.len(), |row| {
                let (&[printed_id, state, exit, submit, start, end, limit, nodes, node_list, partition, name], more) =
                    row.split_first_chunk()?;
                let field = |name| more_fields.iter().position(|field| *field == name).map(|column| more[column]);
                let (cwd, comment) = (field("WorkDir").unwrap_or_default(), field("Comment"));
                let times = JobRow { submit, start, end, limit, ..JobRow::default() };
                let row = JobRow { state, exit, nodes, node_list, partition, cwd, name, comment, ..times };
                let id = JobId::parse(printed_id)?;
                if !id.is_later_part {
                    let record = Record { listed: row.listed_job(id), end: time(end) };
                    records.entry(printed_id.into()).or_default().push(record);
                }
                Some(())
            })?;
            Ok(records.into_values().flat_map(fold_attempts).collect())
        })
    }
}

fn search_options(unclear: &[HistoryQuery]) -> Vec<String> {
    let since = unclear.iter().filter_map(|job| job.since?.checked_sub(CLOCK_SKEW).ok()).min();
    // sacct splits its list of names at commas and drops quotes, so it narrows by plain names only.
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let names: Option<BTreeSet<&str>> = unclear.iter().map(|job| job.name.as_deref().filter(is_plain)).collect();
    let names = names.filter(|names| names.len() <= 100).map(|names| Vec::from_iter(names).join(","));
    let since = since.map(|since| format!("--starttime={}", since.strftime("%Y-%m-%dT%H:%M:%S")));
    since.into_iter().chain(names.map(|names| format!("--name={names}"))).collect()
}

fn may_be(job: &ListedJob, wanted: &HistoryQuery) -> bool {
    match &job.mark {
        Mark::Token(token) => wanted.token.as_ref() == Some(token),
        Mark::Unmarked | Mark::Hidden => wanted.name.as_ref() == Some(&job.name),
    }
}

/// Folds the records of one id into one entry for each job that has had that id.
fn fold_attempts(mut records: Vec<Record>) -> impl Iterator<Item = ListedJob> {
    records.sort_by_key(|record| (record.listed.submitted_at, record.end.is_none(), record.end));
    let mut jobs: Vec<Record> = Vec::new();
    for mut record in records {
        let job = &mut record.listed;
        job.status.attempt = Some(1);
        // The comment is stored when the job ends.
        if job.mark == Mark::Unmarked && !job.status.state.is_some_and(State::is_final) {
            job.mark = Mark::Hidden;
        }
        if let Some(Record { listed: earlier, .. }) = jobs.pop_if(|earlier| goes_on_as(earlier, job)) {
            let is_restart = earlier.status.native_state.as_deref() != Some("RESIZING");
            job.status.attempt = earlier.status.attempt.map(|attempt| attempt + u32::from(is_restart));
            job.submitted_at = earlier.submitted_at;
            if matches!(earlier.mark, Mark::Token(_)) {
                job.mark = earlier.mark;
            }
        }
        jobs.push(record);
    }
    jobs.into_iter().map(|record| record.listed)
}

fn goes_on_as(earlier: &Record, later: &ListedJob) -> bool {
    let Record { listed, end } = earlier;
    let word = listed.status.native_state.as_deref().unwrap_or_default();
    let other_token = matches!((&listed.mark, &later.mark), (Mark::Token(a), Mark::Token(b)) if a != b);
    let follows = end.zip(later.submitted_at).is_some_and(|(end, again)| again.duration_since(end) < LONGEST_CLEAN_UP);
    matches!(word, "REQUEUED" | "RESIZING" | "NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED") && follows && !other_token
}
