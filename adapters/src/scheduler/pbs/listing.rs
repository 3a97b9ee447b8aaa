//! Asks qselect which jobs the user has, and qstat about those.

use super::{json, outcome};
use crate::{
    query::{Command, Ending, Output, Query},
    scheduler::{
        HistoryQuery, ListedJob, Mark,
        pbs_family::{
            client,
            id::{NativeId, is_number, native},
            record::{self, Record},
        },
    },
};
use rmproxy_protocol::{ErrorKind, Result};

/// The exit codes for an id that is unknown, and for a job that has finished. The rest is still listed.
const SOME_ARE_GONE: [i32; 2] = [153, 35];

/// With history off, `-x` lists nothing and exits 0.
const NO_HISTORY: &str = "not configured to maintain job history";

/// How many of the newest jobs with its name are searched for an unclear submit.
const MOST_NAMESAKES: usize = 1_000;

#[derive(Clone, Copy)]
pub(super) struct Qstat {
    /// The first number of the version.
    pub release: u32,
}

impl Qstat {
    /// Reads `pbs_version = 23.06.06`, or the older `pbs_version = PBSPro_13.1.2`.
    pub(super) fn of_version(text: &str) -> Option<Self> {
        let version = text.split_once("pbs_version")?.1.trim_start_matches(|c: char| !c.is_ascii_digit());
        Some(Self { release: version.split('.').next()?.parse().ok()? })
    }

    pub(super) fn has_json(self) -> bool {
        self.release >= 18
    }

    pub(super) fn command<'a>(
        self,
        options: impl IntoIterator<Item = &'a str>,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> Command {
        let format: &[&str] = if self.has_json() { &["-f", "-F", "json"] } else { &["-f"] };
        client("qstat", options.into_iter().chain(format.iter().copied()).chain(ids))
    }

    /// The exit code comes first: with the server down, qstat prints valid JSON with nothing in it.
    pub(super) fn records(self, output: &Output, section: &str, heading: &str) -> Result<Vec<Record>> {
        let is_whole = matches!(output.ending, Ending::Exited(code) if code == 0 || SOME_ARE_GONE.contains(&code));
        if !is_whole || output.stderr_text().contains("cannot connect") {
            return Err(output.failure(ErrorKind::SchedulerUnavailable));
        }
        let text = output.stdout_text();
        let records = match text.trim() {
            "" if !output.succeeded() => Some(Vec::new()),
            _ if self.has_json() => json::read(&text, section),
            _ => Some(record::from_text(&text, heading)),
        };
        let message = || format!("the reply of {} is cut short, or is not JSON", output.program);
        records.ok_or_else(|| ErrorKind::SchedulerUnavailable.error(message()).scheduler_output(output.stderr_text()))
    }

    pub(super) fn jobs(self, options: &[&str], ids: Vec<String>) -> Query<Vec<Record>> {
        if ids.is_empty() {
            return Query::ready(Vec::new());
        }
        // Without -E, some builds print the JSON of the first id only.
        let options = self.has_json().then_some("-E").into_iter().chain(options.iter().copied());
        Query::read(self.command(options, ids.iter().map(String::as_str)), move |output| {
            let is_forgetful = output.stderr_text().contains(NO_HISTORY);
            if is_forgetful { Ok(Vec::new()) } else { self.records(&output, "Jobs", "Job Id:") }
        })
    }
}

/// `qstat -u` does not go with JSON.
fn select(args: &[&str]) -> Query<Vec<String>> {
    Query::read(client("qselect", args.iter().copied()), |output| {
        let stderr = output.stderr_text();
        if stderr.contains(NO_HISTORY) {
            return Ok(Vec::new());
        }
        // qselect exits 0 after an error of the server.
        if !output.succeeded() || stderr.contains("qselect:") {
            return Err(output.failure(ErrorKind::SchedulerUnavailable));
        }
        let stdout = output.stdout_text();
        Ok(stdout.lines().map(str::trim).filter(|line| NativeId::parse(line).is_some()).map(String::from).collect())
    })
}

/// The user's jobs that have not ended.
pub(super) fn jobs_of(qstat: Qstat, user: &str, options: &'static [&str]) -> Query<Vec<Record>> {
    select(&["-u", user]).and_then(move |ids| qstat.jobs(options, ids))
}

pub(super) fn history(qstat: Qstat, user: &str, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
    let mut ids = Vec::new();
    for (job, id) in wanted.iter().filter_map(|job| Some((job, job.id.as_deref().filter(|id| is_number(id))?))) {
        ids.push(native(id, job.is_array, None));
        // Of a job that somebody has just named, nobody knows whether it is an array.
        ids.extend((job.since.is_none() && !job.is_array).then(|| native(id, true, None)));
    }
    let mut names: Vec<_> = wanted.iter().filter(|job| job.id.is_none()).map(|job| job.name.as_deref()).collect();
    names.dedup();
    let candidates = match names[..] {
        [] => Query::ready(Vec::new()),
        [Some(name)] => select(&["-x", "-u", user, "-N", name]),
        _ => select(&["-x", "-u", user]),
    };
    let owner = format!("{user}@");
    let jobs = candidates.and_then(move |candidates| {
        ids.extend(candidates.into_iter().rev().take(MOST_NAMESAKES));
        qstat.jobs(&["-t", "-x"], ids)
    });
    jobs.map(move |mut jobs| {
        jobs.retain(|job| job.get("Job_Owner").is_none_or(|name| name.starts_with(&owner)));
        let is_it = |job: &HistoryQuery, row: &ListedJob| match &job.id {
            Some(id) => *id == row.id,
            None => matches!(&row.mark, Mark::Token(token) if job.token.as_ref() == Some(token)),
        };
        outcome::rows(&jobs).into_iter().filter(|row| wanted.iter().any(|job| is_it(job, row))).collect()
    })
}
