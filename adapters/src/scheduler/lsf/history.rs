//! Jobs that bjobs has forgotten, from `bhist -l`.

use super::{
    clock,
    installation::{LsfProfile, command},
    queue::{array_name, mark, split_id},
    records, verdict,
};
use crate::{
    query::{Ending, Output, Query},
    scheduler::{HistoryQuery, ListedJob, Mark, Status},
};
use jiff::{SignedDuration, Timestamp};
use rmproxy_protocol::{ErrorKind, Indices, Result, State};

/// bhist breaks lines anywhere, even within a word, and indents the rest by the width of its times.
const INDENT: usize = 21;
/// With `LSB_DISPLAY_YEAR`, they have the year too.
const INDENT_WITH_YEAR: usize = 26;
/// More ids than this are found by their time, which keeps the command line short.
const MOST_IDS: usize = 1_000;
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// One command, because each reads the event logs from end to end.
pub(super) fn search(profile: &LsfProfile, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
    if wanted.is_empty() || profile.history == Some(false) {
        return Query::ready(Vec::new());
    }
    let mut args: Vec<String> = ["-a", "-l", "-n"].map(String::from).into();
    args.push(profile.history_logs.unwrap_or(0).to_string());
    let ids: Option<Vec<_>> = wanted.iter().map(|job| job.id.clone()).collect();
    if let Some(ids) = ids.filter(|ids| ids.len() <= MOST_IDS) {
        args.extend(ids);
    } else if let Some(since) = wanted.iter().map(|job| job.since?.checked_sub(CLOCK_SKEW).ok()).min().flatten() {
        args.extend(["-S".into(), since.strftime("%Y/%m/%d/%H:%M,").to_string()]);
    }
    Query::read(command("bhist", args), move |output| {
        let is_wanted = |row: &ListedJob| {
            let has_token = |job: &HistoryQuery| job.token.clone().is_some_and(|token| row.mark == Mark::Token(token));
            wanted.iter().any(|job| job.id.as_ref() == Some(&row.id) || has_token(job))
        };
        // A job whose end the logs lack would count as alive for ever.
        let has_ended = |row: &ListedJob| row.status.state.is_some();
        Ok(read(&output, Timestamp::now())?.into_iter().filter(has_ended).filter(is_wanted).collect())
    })
}

/// Joins the lines that bhist broke. The rest of a line may start with blanks of its own, so the shortest indent counts.
fn join_wrapped(text: &str) -> String {
    let indents = text.lines().map(|line| line.len() - line.trim_start_matches(' ').len());
    let has_year = indents.filter(|indent| *indent >= INDENT).all(|indent| indent >= INDENT_WITH_YEAR);
    text.replace(&format!("\n{}", " ".repeat(if has_year { INDENT_WITH_YEAR } else { INDENT })), "")
}

fn read(output: &Output, now: Timestamp) -> Result<Vec<ListedJob>> {
    let mut rows: Vec<ListedJob> = Vec::new();
    for line in join_wrapped(&output.stdout_text()).lines() {
        if let Some(row) = heading(line) {
            rows.push(row);
        } else if let (Some(row), Some((time, event))) = (rows.last_mut(), line.split_once(": "))
            && let Some(time) = clock::past_time(time, now)
        {
            apply(row, time, event);
        }
    }
    let is_whole = match output.ending {
        Ending::Exited(0) if !rows.is_empty() => true,
        _ => records::says_none(output),
    };
    if is_whole { Ok(rows) } else { Err(output.failure(ErrorKind::SchedulerUnavailable)) }
}

/// The text in `LABEL<...>`.
fn value<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let rest = line.split_once(label)?.1;
    rest.split_once(">, ").map(|(value, _)| value).or_else(|| rest.trim_end_matches([';', ' ']).strip_suffix('>'))
}

fn heading(line: &str) -> Option<ListedJob> {
    let (id, index) = split_id(line.strip_prefix("Job <")?.split_once(">, ")?.0)?;
    // The description's text, and the command's before it, are the user's and may hold anything.
    let description = line.rsplit_once(", Job Description <").map(|(_, rest)| rest);
    Some(ListedJob {
        id,
        indices: Indices::new(index),
        mark: description.map_or(Mark::Hidden, mark),
        name: array_name(value(line, ", Job Name <").unwrap_or_default(), index),
        ..ListedJob::default()
    })
}

fn apply(row: &mut ListedJob, time: Timestamp, event: &str) {
    let number_after = |label: &str| event.strip_prefix(label)?.split(['.', ' ', ';']).next()?.parse::<i32>().ok();
    let begins = |labels: &[&str]| labels.iter().any(|label| event.starts_with(label));
    let last = &row.status;
    let ended = |status: Status| Status {
        started_at: last.started_at,
        ended_at: status.state.is_some_and(State::is_final).then_some(time),
        ..status
    };
    if begins(&["Submitted from"]) {
        row.submitted_at = Some(time);
        row.queue = value(event, "to Queue <").map(String::from);
    } else if begins(&["Starting"]) {
        row.status = Status { started_at: Some(time), ..Status::default() };
    } else if begins(&["Pending: ", "Job has been requeued"]) {
        row.status = Status::default();
    } else if begins(&["Done successfully"]) {
        row.status = ended(verdict::status("DONE", None, None));
    } else if begins(&["Exited"]) {
        let status = verdict::status("EXIT", number_after("Exited with exit code "), None);
        row.status = ended(Status { signal: number_after("Exited by signal "), ..status });
    } else if let Some(reason) = event.strip_prefix("Completed <exit>") {
        let reason = Some(reason.trim_matches([';', ' ', '.'])).filter(|reason| !reason.is_empty());
        row.status = ended(Status { signal: last.signal, ..verdict::status("EXIT", last.exit_code, reason) });
    }
}
