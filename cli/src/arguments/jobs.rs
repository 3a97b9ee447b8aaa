//! The arguments of the commands that list, follow and control jobs.

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use rmproxy_protocol::{JobRef, State};

#[derive(Args)]
pub(crate) struct Jobs {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(required = true, value_name = "JOB")]
    pub jobs: Vec<JobRef>,
}

#[derive(Args)]
pub(crate) struct Selection {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(value_name = "JOB", conflicts_with_all = ["states", "name", "limit"])]
    pub jobs: Vec<JobRef>,
    /// List older jobs too; with a JOB, every element of a large array
    #[arg(short, long)]
    pub all: bool,
    /// Only jobs in these states
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true, value_parser = states())]
    pub states: Vec<State>,
    /// Only jobs whose name contains this text
    #[arg(long, value_name = "TEXT")]
    pub name: Option<String>,
    /// Only the newest N jobs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

fn states() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::ALL.iter().map(State::to_string)).try_map(|name| name.parse::<State>())
}

#[derive(Args)]
pub(crate) struct Logs {
    /// The job's id or key; JOB[7] is one element of an array
    #[arg(required_unless_present = "file")]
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
