//! How jobs ended, from qacct.

use super::{
    client::{client, everything_said, seconds, time, unavailable, value_of},
    installation::{GridEngine, QueueSettings},
    job_script::STAND_IN_CODES,
};
use crate::{
    query::{Ending, Query},
    scheduler::{HistoryQuery, ListedJob, Status},
};
use jiff::SignedDuration;
use rmproxy_protocol::{Indices, State};
use std::collections::{BTreeMap, HashMap};

/// How far the qmaster's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// The values of `failed` that matter here.
const MIGRATED: i32 = 24;
const RESCHEDULED: i32 = 25;
const EXITED_100: i32 = 30;
const OVER_A_LIMIT: i32 = 37;
const KILLED: i32 = 100;

/// No such job, or no accounting file that this host can read.
const SILENCE: [&str; 4] = ["not found", "no jobs running since startup", "No such file", "Permission denied"];

pub(super) fn history(engine: &GridEngine, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
    // A record does not hold the job's context, so nothing can be found by its token.
    let wanted: HashMap<_, _> = wanted.into_iter().filter_map(|job| Some((job.id.clone()?, job))).collect();
    if wanted.is_empty() || !engine.has_accounting {
        return Query::ready(Vec::new());
    }
    // qacct reads its whole file for each call, and takes one id or none.
    let mut args = vec!["-o".to_owned(), engine.user.clone()];
    args.extend(engine.can_list_masters.then(|| "-m".into()));
    let only = wanted.keys().next().filter(|_| wanted.len() == 1);
    let since = wanted.values().map(|job| job.since).min().flatten().and_then(|since| since.checked_sub(SKEW).ok());
    if let Some(since) = since.filter(|_| only.is_none()) {
        args.extend(["-b".into(), since.strftime("%Y%m%d%H%M").to_string()]);
    }
    args.extend(std::iter::once("-j".into()).chain(only.cloned()));
    let queues = engine.queues.clone();
    Query::read(client("qacct", args), move |output| {
        let is_silent = || SILENCE.iter().any(|words| everything_said(&output).contains(words));
        match output.ending {
            Ending::Exited(0) => {}
            Ending::NotStarted(_) => return Ok(Vec::new()),
            Ending::Exited(_) if is_silent() => return Ok(Vec::new()),
            _ => return Err(unavailable(&output)),
        }
        // Of several attempts, the last counts.
        let latest: BTreeMap<_, _> =
            (output.stdout_text().split("\n=====").filter_map(|text| record(text, &wanted, &queues)))
                .map(|row| ((row.id.clone(), row.indices.as_ref().map(|index| index.as_slice()[0])), row))
                .collect();
        Ok(latest.into_values().filter(|row| row.status.state.is_some()).collect())
    })
}

fn record(text: &str, wanted: &HashMap<String, HistoryQuery>, queues: &[QueueSettings]) -> Option<ListedJob> {
    let get = |key| value_of(text, key);
    let number = |key| get(key)?.split([' ', '.', 's']).next()?.parse::<i32>().ok();
    let (id, job) = wanted.get_key_value(get("jobnumber")?)?;
    // A task that qrsh started has a record of its own.
    let submitted_at =
        get("qsub_time").and_then(time).filter(|_| get("pe_taskid").is_none_or(|task| task == "NONE"))?;
    if job.since.is_some_and(|since| since.duration_since(submitted_at) > SKEW) {
        return None;
    }
    let index = get("taskid").and_then(|task| task.parse().ok()).filter(|task| *task > 0);
    let requested =
        get("category").and_then(|options| options.split([' ', ',']).find_map(|word| word.strip_prefix("h_rt=")));
    let of_queue =
        queues.iter().find(|queue| Some(queue.name.as_str()) == get("qname")).and_then(|queue| queue.time_limit);
    let limit = requested.and_then(seconds).or(job.time_limit_seconds).or(of_queue);
    let ran = number("ru_wallclock").and_then(|ran| u64::try_from(ran).ok());
    let end = End {
        failed: number("failed")?,
        explanation: get("failed")?.split_once(':').map_or("", |(_, words)| words.trim()),
        status: number("exit_status")?,
        is_at_limit: ran.zip(limit).is_some_and(|(ran, limit)| ran + 1 >= limit),
        was_cancelled: job.cancelled.contains(&index),
    };
    Some(ListedJob {
        id: id.clone(),
        indices: Indices::new(index),
        name: get("jobname").unwrap_or_default().into(),
        status: Status {
            started_at: get("start_time").and_then(time),
            ended_at: get("end_time").and_then(time),
            node_list: get("hostname").map(String::from),
            ..end.verdict()
        },
        submitted_at: Some(submitted_at),
        queue: get("qname").map(String::from),
        ..ListedJob::default()
    })
}

struct End<'a> {
    failed: i32,
    explanation: &'a str,
    status: i32,
    is_at_limit: bool,
    was_cancelled: bool,
}

impl End<'_> {
    /// qdel and any other kill leave the same record, and so do the limits on time, CPU and memory.
    fn verdict(&self) -> Status {
        let was_killed = matches!(self.failed, OVER_A_LIMIT | KILLED);
        let signal = self.status.checked_sub(128).filter(|number| was_killed && (1..=64).contains(number));
        let is_stand_in = STAND_IN_CODES.contains(&self.status);
        let (state, reason) = match self.failed {
            MIGRATED | RESCHEDULED => return Status::default(),
            0 if self.status == 0 => (State::Completed, None),
            0 | EXITED_100 => {
                (State::Failed, is_stand_in.then(|| format!("qacct shows the exit status {}", self.status)))
            }
            KILLED if self.was_cancelled => (State::Cancelled, None),
            OVER_A_LIMIT | KILLED if self.is_at_limit => (State::Timeout, Some("it reached its time limit".into())),
            KILLED => (State::Failed, Some("it was killed, by qdel or by a signal".into())),
            failed => (State::Failed, Some(format!("Grid Engine's failure {failed}: {}", self.explanation))),
        };
        Status {
            state: Some(state),
            reason,
            // After a failure to start, the status is 0.
            exit_code: Some(self.status).filter(|_| matches!(self.failed, 0 | EXITED_100) && !is_stand_in),
            signal,
            ..Status::default()
        }
    }
}
