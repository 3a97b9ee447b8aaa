//! Jobs, as the status and history commands list them.

use super::{Custom, pattern::Row, section::CustomListing, template::mentions};
use crate::{
    query::Query,
    report::Token,
    scheduler::{HistoryQuery, ListedJob, Mark, Status},
};
use jiff::{SignedDuration, Timestamp};
use rmproxy_protocol::{Indices, JobRef, State};

pub(super) const GROUPS: [&str; 19] = [
    "id",
    "state",
    "substate",
    "held",
    "token",
    "name",
    "index",
    "exit_code",
    "signal",
    "wait_status",
    "reason",
    "restarts",
    "queue",
    "nodes",
    "node_list",
    "time_limit",
    "submitted_at",
    "started_at",
    "ended_at",
];

/// `ended` leaves the outcome to the exit code, and `unchanged` keeps the last state.
pub(super) const MEANINGS: [&str; 10] =
    ["queued", "held", "running", "suspended", "completed", "failed", "cancelled", "timeout", "ended", "unchanged"];

/// Keeps `{ids}` far below the longest argument that Linux passes.
const IDS_AT_ONCE: usize = 500;

/// An id goes into command lines and file names.
pub(super) fn legal_id(text: &str) -> Option<&str> {
    text.parse::<JobRef>().is_ok_and(|job| job.name == text).then_some(text)
}

impl Custom {
    pub(super) fn list(
        &self,
        key: &'static str,
        listing: &CustomListing,
        more: &[(&str, &str)],
    ) -> Query<Vec<ListedJob>> {
        let this = self.clone();
        let shows = |group| listing.pattern.as_ref().is_some_and(|pattern| pattern.has(group));
        let shows_mark = shows(if self.profile.submit.carries_token() { "token" } else { "name" });
        let rows = listing.ask(key, self.command(&listing.command, more), move |row| this.listed_job(row, shows_mark));
        // A job that has ended in a way that nobody states is left to the other evidence.
        rows.map(|rows| rows.into_iter().flatten().collect())
    }

    /// `None` if the row makes no sense, and `Some(None)` if it is to count as absent.
    fn listed_job(&self, row: &Row, shows_mark: bool) -> Option<Option<ListedJob>> {
        let id = legal_id(row.text("id")?)?.into();
        let indices = row.text("index").map(str::parse::<Indices>).transpose().ok()?;
        let name = row.text("name").unwrap_or_default();
        let mark = match row.text("token").and_then(Token::find) {
            Some(token) => Mark::Token(token),
            None if shows_mark && (self.profile.submit.carries_token() || !ends_in_nonce(name)) => Mark::Unmarked,
            None => Mark::Hidden,
        };
        Some(self.status(row).map(|status| ListedJob {
            id,
            indices,
            mark,
            name: name.into(),
            status,
            submitted_at: row.time("submitted_at"),
            queue: row.get("queue"),
            nodes: row.get("nodes"),
            time_limit_seconds: row.limit("time_limit"),
            ..ListedJob::default()
        }))
    }

    fn status(&self, row: &Row) -> Option<Status> {
        let word = row.text("state");
        let states = &self.profile.states;
        let exact = word.zip(row.text("substate")).and_then(|(word, more)| states.get(&format!("{word} {more}")));
        let meaning = match exact.or_else(|| states.get(word?)).map(String::as_str) {
            Some("queued") if row.text("held").is_some() => Some("held"),
            meaning => meaning,
        };
        let waited = row.get::<u16>("wait_status").map(i32::from);
        let signal = row.get("signal").or(waited.map(|status| status & 0x7f)).filter(|signal| *signal > 0);
        let code = row.get::<i32>("exit_code").or(waited.map(|status| status >> 8));
        let state = match (meaning, code, signal) {
            (Some("ended"), None, None) => return None,
            (Some("ended"), Some(0), None) => Some(State::Completed),
            (Some("ended"), ..) => Some(State::Failed),
            _ => meaning.and_then(|meaning| meaning.parse().ok()),
        };
        let has_ended = state.is_some_and(State::is_final);
        // Schedulers show 0 for a job that never returned a code, and estimates for times to come.
        let is_real = |code: &i32| match state {
            Some(State::Completed) => *code == 0,
            Some(State::Failed) => (1..=255).contains(code) && signal.is_none(),
            _ => false,
        };
        let has_started = !matches!(state, None | Some(State::Queued | State::Held));
        Some(Status {
            state,
            native_state: word.map(String::from),
            reason: row.get("reason"),
            attempt: row.get::<u32>("restarts").map(|restarts| restarts.saturating_add(1)),
            exit_code: code.filter(is_real),
            signal: signal.filter(|_| has_ended),
            started_at: row.time("started_at").filter(|_| has_started),
            ended_at: row.time("ended_at").filter(|_| has_ended),
            node_list: row.get("node_list").filter(|_| has_started),
            may_be_cancelled: (meaning == Some("ended")).then_some(true),
        })
    }

    pub(super) fn remembered(&self, wanted: &[HistoryQuery]) -> Query<Vec<ListedJob>> {
        let history = &self.profile.history;
        let ids: Vec<_> = wanted.iter().filter_map(|job| job.id.as_deref()).collect();
        let batches: Vec<_> = match () {
            () if history.command.is_empty() || wanted.is_empty() => Vec::new(),
            () if mentions(&history.command, "id") => ids.iter().map(|id| id.to_string()).collect(),
            () if mentions(&history.command, "ids") => ids.chunks(IDS_AT_ONCE).map(|ids| ids.join(",")).collect(),
            () => vec![String::new()],
        };
        let since = wanted.iter().filter_map(|job| job.since).min().unwrap_or(Timestamp::UNIX_EPOCH);
        self.clone().remembered_from(batches, since, Vec::new())
    }

    fn remembered_from(
        self,
        mut batches: Vec<String>,
        since: Timestamp,
        mut found: Vec<ListedJob>,
    ) -> Query<Vec<ListedJob>> {
        let Some(ids) = batches.pop() else { return Query::ready(found) };
        let earlier = |margin| since.checked_sub(margin).unwrap_or(since).max(Timestamp::UNIX_EPOCH);
        // Early enough for any time zone, and for a scheduler's clock that is behind.
        let date = earlier(SignedDuration::from_hours(24)).strftime("%F").to_string();
        let seconds = earlier(SignedDuration::from_hours(1)).as_second().to_string();
        let values = [("id", &*ids), ("ids", &ids), ("since_date", &date), ("since_seconds", &seconds)];
        let rows = self.list("history", &self.profile.history, &values);
        rows.and_then(move |rows| {
            // A history lags: its word that a job still runs would keep a vanished job alive for ever.
            found.extend(rows.into_iter().filter(|row| row.status.state.is_some_and(State::is_final)));
            self.remembered_from(batches, since, found)
        })
    }
}

fn ends_in_nonce(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(_, end)| end.len() == 8 && end.chars().all(|c| c.is_ascii_hexdigit()))
}
