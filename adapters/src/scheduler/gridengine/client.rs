//! How Grid Engine's commands are started, and how they write numbers and times.

use crate::query::{Command, Output};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use rmproxy_protocol::{ErrorKind, Result};

/// They add to the output, or keep a command in the foreground.
pub(super) const DEBUG_SETTINGS: [&str; 2] = ["SGE_DEBUG_LEVEL", "SGE_ND"];

/// Any command but qsub. It prints its times in UTC.
pub(super) fn client(program: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Command {
    Command {
        unset: DEBUG_SETTINGS.map(String::from).into(),
        env: [("TZ", "UTC0"), ("LC_ALL", "C")].map(|(name, value)| (name.into(), value.into())).into(),
        ..Command::new(program, args)
    }
}

/// What a command printed, if it succeeded.
pub(super) fn answer(output: &Output) -> Result<String> {
    if output.succeeded() { Ok(output.stdout_text().into()) } else { Err(unavailable(output)) }
}

pub(super) fn unavailable(output: &Output) -> rmproxy_protocol::Error {
    output.failure(ErrorKind::SchedulerUnavailable)
}

pub(super) fn everything_said(output: &Output) -> String {
    format!("{}\n{}", output.stdout_text(), output.stderr_text())
}

/// The request did not reach the qmaster.
pub(super) fn is_unreachable(said: &str) -> bool {
    ["unable to contact qmaster", "unable to send message to qmaster", "act_qmaster", "SGE_ROOT", "cell directory"]
        .iter()
        .any(|fault| said.contains(fault))
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.len() <= 20 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The value on the first line that starts with `key`, as qconf and qacct print them.
pub(super) fn value_of<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    record.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix([' ', '\t'])?.trim()))
}

/// `90` or `0:1:30`. `INFINITY` is no limit.
pub(super) fn seconds(text: &str) -> Option<u64> {
    text.split(':').try_fold(0u64, |total, part| {
        total.checked_mul(60)?.checked_add(if part.is_empty() { 0 } else { part.parse().ok()? })
    })
}

/// The forms of qstat and of the qacct of each family. A time that never came is printed as 1970.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    let whole = text.split('.').next()?.split_whitespace().collect::<Vec<_>>().join(" ");
    let formats = ["%Y-%m-%dT%H:%M:%S", "%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S"];
    let civil = formats.iter().find_map(|format| DateTime::strptime(format, &whole).ok())?;
    TimeZone::UTC.to_timestamp(civil).ok().filter(|_| civil.year() > 1970)
}
