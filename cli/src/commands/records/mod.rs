//! `show`, `diff` and `clean`, and what a submit records for them.

mod clean;
mod diff;
pub(super) mod origin;
mod show;

pub(super) use clean::clean;
pub(super) use diff::diff;
pub(super) use show::show;

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{BAD, BOLD, BUSY, GOOD, text},
};
use anstyle::Style;
use rmproxy_client::{link::Link, project::Project};
use rmproxy_protocol::{
    JobRef, Result,
    messages::Feature,
    methods::JobShow,
    record::{JobRecord, ShowParams},
};

async fn connect(options: &Options) -> Outcome<Link> {
    let link = options.connect().await?;
    link.require(Feature::Records)?;
    Ok(link)
}

pub(super) async fn record_of(link: &mut Link, options: &Options, job: JobRef) -> Result<JobRecord> {
    let project = options.project.as_ref().map(Project::identity).transpose()?;
    link.insist::<JobShow>(&ShowParams { cluster: options.cluster(), job, project }).await
}

/// The lines of a unified diff, escaped and in colour.
fn coloured(diff: &str) -> String {
    let line = |line: &str| {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => BOLD,
            [b'-', ..] => BAD,
            [b'+', ..] => GOOD,
            [b'@', ..] => BUSY,
            _ => Style::new(),
        };
        format!("{style}{}{style:#}", text::lines(line))
    };
    diff.split_terminator('\n').map(line).collect::<Vec<_>>().join("\n")
}
