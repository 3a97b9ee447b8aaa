//! The arguments of the commands that list, follow and control jobs.

use crate::job_flags::JobFlags;
use clap::{
    ArgGroup, Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::{Timestamp, Zoned, civil::DateTime};
use rmproxy_protocol::{JobRef, State, Walltime};

#[derive(Args)]
pub(crate) struct Jobs {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(required = true, value_name = "JOB")]
    pub jobs: Vec<JobRef>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true).multiple(true).args(["jobs", "all", "name", "states"]))]
pub(crate) struct Targets {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(value_name = "JOB", conflicts_with_all = ["all", "name", "states", "external"])]
    pub jobs: Vec<JobRef>,
    /// All jobs that you submitted through proxyctl
    #[arg(short, long)]
    pub all: bool,
    /// The jobs with this whole name, in which * and ? match as in a shell
    #[arg(long, value_name = "PATTERN")]
    pub name: Option<String>,
    /// The jobs, and the elements of arrays, in these states
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true, value_parser = states())]
    pub states: Vec<State>,
    /// With --all or --state, also the jobs that you submitted in other ways
    #[arg(long)]
    pub external: bool,
    /// List the jobs, and change none
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl update 4711 --time 2h --queue long\n  proxyctl update 4711 --name final")]
// The other flags are taken, so that the refusal can say what to do instead.
#[command(mut_args = |flag| match flag.get_id().as_str() {
    "job" | "time" | "queue" | "name" => flag.help_heading(None),
    _ if flag.is_global_set() => flag,
    _ => flag.hide(true),
})]
pub(crate) struct Update {
    /// The id or key of a job that is queued or held
    pub job: JobRef,
    #[command(flatten)]
    pub flags: JobFlags,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl status\n  proxyctl status 4711 '4712[7]'\n  \
    proxyctl status --state failed,timeout --since 2d\n  proxyctl status --watch\n  proxyctl status 4712 --csv > sweep.csv")]
pub(crate) struct Selection {
    /// A job's id or key; JOB[7] is one element of an array. An array is shown as one table with its retries
    #[arg(value_name = "JOB", conflicts_with_all = ["name", "limit", "since"])]
    pub jobs: Vec<JobRef>,
    /// List older jobs too; with a JOB, every row of a large array
    #[arg(short, long)]
    pub all: bool,
    /// Only jobs, or an array's rows, in these states
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true, value_parser = states())]
    pub states: Vec<State>,
    /// Only jobs whose name contains this text, or matches it as a pattern, such as 'mesh-*'
    #[arg(long, value_name = "TEXT")]
    pub name: Option<String>,
    /// Leave out the jobs that ended before this: 2h or 3d ago, today, yesterday, 2026-03-01, or '2026-03-01 14:00'
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, &Zoned::now()))]
    pub since: Option<Timestamp>,
    /// Only the newest N jobs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    /// Keep the list up to date, until Ctrl-C or until the named jobs have ended
    #[arg(short, long)]
    pub watch: bool,
    /// Print an array's table for a spreadsheet
    #[arg(long, requires = "jobs", conflicts_with = "watch")]
    pub csv: bool,
}

fn states() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::ALL.iter().map(State::to_string)).try_map(|name| name.parse::<State>())
}

/// A time in the past, in the zone of `now` unless it names another.
fn moment(text: &str, now: &Zoned) -> Result<Timestamp, String> {
    let found = match (text, text.parse::<Walltime>()) {
        ("today", _) => now.start_of_day().map(|day| day.timestamp()),
        ("yesterday", _) => now.yesterday().and_then(|day| day.start_of_day()).map(|day| day.timestamp()),
        // 14:00:00 could be a time of day as well as a length.
        (_, Ok(length)) if !text.contains(':') => now.timestamp().checked_sub(length.duration()),
        _ => text.parse().or_else(|_| Ok(text.parse::<DateTime>()?.to_zoned(now.time_zone().clone())?.timestamp())),
    };
    found.map_err(|_| "write it as 90m, 2h, 3d, today, yesterday, 2026-03-01 or '2026-03-01 14:00'".into())
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl wait 4711 && echo done\n  proxyctl wait 4711 4712 4713\n  \
    proxyctl wait --started 4711 && proxyctl shell 4711\n\n\
    Of several jobs, the first one that did not complete gives the exit code. Ctrl-C leaves the jobs alone.")]
pub(crate) struct Waiting {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(required = true, value_name = "JOB")]
    pub jobs: Vec<JobRef>,
    /// Wait only until they run
    #[arg(long)]
    pub started: bool,
}

#[derive(Args)]
pub(crate) struct Logs {
    /// The job's id or key; JOB[7] is one element of an array [default: your latest job]
    pub job: Option<JobRef>,
    /// Print this file on the cluster instead; with a JOB, the path starts from its directory
    #[arg(long, value_name = "PATH", conflicts_with_all = ["rank", "stream"])]
    pub file: Option<String>,
    /// Go on until the job ends
    #[arg(short, long)]
    pub follow: bool,
    /// Start N lines before the end
    #[arg(short = 'n', long, value_name = "N")]
    pub tail: Option<u32>,
    /// Print only the lines of this rank; the job needs --labels
    #[arg(long, value_name = "N")]
    pub rank: Option<u32>,
    /// Print only this stream, on standard output
    #[arg(long)]
    pub stream: Option<StreamName>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum StreamName {
    Stdout,
    Stderr,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_length_a_day_or_a_date() {
        let now: Zoned = "2026-03-02T10:00+01:00[+01:00]".parse().unwrap();
        for (text, expected) in [
            ("90m", "2026-03-02T07:30:00Z"),
            ("today", "2026-03-01T23:00:00Z"),
            ("yesterday", "2026-02-28T23:00:00Z"),
            ("2026-02-01", "2026-01-31T23:00:00Z"),
            ("2026-02-01 14:00", "2026-02-01T13:00:00Z"),
            ("2026-02-01T14:00Z", "2026-02-01T14:00:00Z"),
        ] {
            assert_eq!(moment(text, &now).unwrap().to_string(), expected, "{text}");
        }
        assert!(["", "3", "14:00:00", "soon"].iter().all(|text| moment(text, &now).is_err()));
    }
}
