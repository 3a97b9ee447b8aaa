//! Tables from squeue, sacct and sinfo, and the values in them.
//!
//! Slurm prints names, comments and paths as they are, newlines included. So every field ends in a
//! random separator, which no job can have known, and line ends mean nothing.

use crate::query::Output;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use rmproxy_protocol::{Error, ErrorKind, Result};

pub(super) struct Table {
    pub separator: String,
}

impl Table {
    pub(super) fn new() -> Self {
        Self { separator: format!("|{}|", (0..6).map(|_| fastrand::alphanumeric()).collect::<String>()) }
    }

    /// A format in which each of `fields` is followed by the separator.
    pub(super) fn format<'a>(&self, fields: impl IntoIterator<Item = &'a str>) -> String {
        fields.into_iter().flat_map(|field| [field, &self.separator]).collect()
    }

    /// Reads each row of `width` fields. The header must be there, for it tells an empty list from no
    /// answer. `read` gives `None` for a row that makes no sense, which spoils the whole table.
    pub(super) fn rows(
        &self,
        output: &Output,
        width: usize,
        mut read: impl FnMut(&[&str]) -> Option<()>,
    ) -> Result<()> {
        if output.program.ends_with("sinfo") && output.stderr_text().contains("Access/permission denied") {
            let message =
                "the site hides its nodes or partitions from users (PrivateData); jobs are not affected".into();
            return Err(Error { message, ..output.failure(ErrorKind::Unsupported) });
        }
        // With PrivateData, squeue may not read the partitions, and lists all jobs regardless.
        let is_harmless =
            |line: &str| output.program.ends_with("squeue") && line.contains("slurm_load_partitions: Access");
        if !output.succeeded()
            || output.stderr_text().lines().any(|line| line.contains("slurm_load_") && !is_harmless(line))
        {
            return Err(output.failure(ErrorKind::SchedulerUnavailable));
        }
        let unreadable = || {
            let said = output.failure(ErrorKind::SchedulerUnavailable).scheduler_output.unwrap_or_default();
            let message = format!("{} printed an incomplete or unreadable list", output.program);
            ErrorKind::SchedulerUnavailable.error(message).scheduler_output(said)
        };
        let text = output.stdout_text();
        let (body, rest) = text.rsplit_once(&self.separator).ok_or_else(unreadable)?;
        let mut row = Vec::with_capacity(width);
        let mut is_header = true;
        for field in body.split(&self.separator) {
            // Before a row's first field come the end of the last line and any banner.
            row.push(if row.is_empty() { field.rsplit('\n').next().unwrap_or(field) } else { field });
            if row.len() == width {
                if !std::mem::take(&mut is_header) {
                    read(&row).ok_or_else(unreadable)?;
                }
                row.clear();
            }
        }
        if row.is_empty() && rest.ends_with('\n') { Ok(()) } else { Err(unreadable()) }
    }
}

/// A field, unless it is one of Slurm's words for nothing.
pub(super) fn present(field: &str) -> Option<&str> {
    (!matches!(field, "" | "(null)" | "N/A" | "n/a" | "None" | "none" | "None assigned")).then_some(field)
}

/// A count, which Slurm may abbreviate as `2K` or `1.50K`.
pub(super) fn count(field: &str) -> Option<u32> {
    let scaled = |suffixes: [char; 2], scale: f64| {
        let number: f64 = field.strip_suffix(suffixes)?.parse().ok()?;
        (number >= 0.0).then(|| (number * scale).round() as u32)
    };
    field.parse().ok().or_else(|| scaled(['K', 'k'], 1024.0)).or_else(|| scaled(['M', 'm'], 1024.0 * 1024.0))
}

/// `[[DAYS-]HOURS:]MINUTES:SECONDS`
pub(super) fn seconds(field: &str) -> Option<u64> {
    let (days, clock) = field.split_once('-').unwrap_or(("0", field));
    let number = |digits: &str| digits.parse::<u32>().ok().map(u64::from);
    let mut parts = clock.rsplitn(3, ':').map(number);
    let (seconds, minutes, hours) = (parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?);
    Some(number(days)? * 86_400 + hours * 3_600 + minutes * 60 + seconds)
}

/// Seconds since 1970, or Slurm's standard form, which the commands' TZ makes UTC.
pub(super) fn time(field: &str) -> Option<Timestamp> {
    if !field.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    match field.parse() {
        Ok(0) => None,
        Ok(seconds) => Timestamp::from_second(seconds).ok(),
        Err(_) => TimeZone::UTC.to_timestamp(field.parse::<DateTime>().ok()?).ok(),
    }
}
