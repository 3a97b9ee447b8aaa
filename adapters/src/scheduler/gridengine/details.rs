//! What only `qstat -j` shows: a job's context, its paths, and why it is in an error state.

use super::{
    client::{client, unavailable},
    output_files::Streams,
    xml::{self, all, content, field},
};
use crate::{
    query::{Ending, Query},
    report::Token,
};
use jiff::Timestamp;
use roxmltree::Node;
use std::collections::HashMap;

pub(super) const TOKEN_VARIABLE: &str = "rmproxy";
pub(super) const KIND_VARIABLE: &str = "rmproxy_kind";

/// So many ids fit into one argument.
const MOST_IDS: usize = 10_000;

pub(super) struct Details {
    pub token: Option<Token>,
    pub is_command: bool,
    pub submitted_at: Option<Timestamp>,
    /// By the number of the task, which is 1 outside arrays.
    pub errors: HashMap<u32, String>,
    pub streams: Streams,
}

fn context_variable<'a>(job: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let found = all(all(job, "JB_context").next()?, "VA_variable").find(|variable| variable.text() == Some(name))?;
    field(found.parent()?, "VA_value")
}

fn read(job: Node) -> Details {
    let path = |list| all(all(job, list).next()?, "PN_path").find_map(content).map(String::from);
    // Univa counts milliseconds.
    let submitted = field(job, "JB_submission_time").and_then(|time| time.get(..10)?.parse().ok());
    let errors = all(job, "JAT_task_number").filter_map(|number| {
        let message = all(number.parent()?, "QIM_message").filter_map(content).last()?;
        let message = message.split_once("]: ").map_or(message, |(_, rest)| rest);
        Some((content(number)?.parse().ok()?, message.trim_start_matches("error: ").trim().to_owned()))
    });
    Details {
        token: context_variable(job, TOKEN_VARIABLE).and_then(Token::find),
        is_command: context_variable(job, KIND_VARIABLE) == Some("command"),
        submitted_at: submitted.and_then(|second| Timestamp::from_second(second).ok()),
        errors: errors.collect(),
        streams: Streams {
            stdout: path("JB_stdout_path_list"),
            stderr: path("JB_stderr_path_list"),
            is_merged: field(job, "JB_merge_stderr") == Some("true"),
            is_array: field(job, "JB_type")
                .and_then(|kind| kind.parse::<u32>().ok())
                .is_some_and(|kind| kind & 0x80 != 0),
            cwd: field(job, "JB_cwd").map(String::from),
            name: field(job, "JB_job_name").unwrap_or_default().into(),
            ..Streams::default()
        },
    }
}

/// Jobs that have left the queue are left out, and so are those of a whole reply that cannot be read.
pub(super) fn of(mut ids: Vec<String>) -> Query<HashMap<String, Details>> {
    if ids.is_empty() {
        return Query::ready(HashMap::new());
    }
    let later = ids.split_off(ids.len().min(MOST_IDS));
    Query::run(client("qstat", ["-xml", "-j", &ids.join(",")]), |output| {
        let text = output.stdout_text();
        let is_whole = text.contains("</detailed_job_info>") || text.contains("</unknown_jobs>");
        if !is_whole || !matches!(output.ending, Ending::Exited(_)) {
            return Query::Done(Err(unavailable(&output)));
        }
        let found = xml::parse(&text, &["detailed_job_info"], |root| {
            let jobs = all(root, "JB_job_number").filter_map(|id| Some((content(id)?.to_owned(), read(id.parent()?))));
            jobs.collect::<Vec<_>>()
        });
        of(later).map(|rest| rest.into_iter().chain(found.unwrap_or_default()).collect())
    })
}
