//! `explain`, and its short form after a job that `run` or `wait` saw fail.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, BOLD, BUSY, text, wording},
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Job, JobRef, State,
    explain::{Cause, ExplainParams, Explanation},
    methods::JobExplain,
};
use std::time::Duration;

/// The short form is not worth a longer wait for the exit.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
const SHORT_LINES: usize = 5;

pub(super) async fn explain(options: &Options, job: JobRef) -> Outcome {
    let params = ExplainParams { cluster: options.cluster(), job, refresh: None };
    let explanation = options.connect().await?.insist::<JobExplain>(&params).await?;
    if options.json { terminal::print_json(&explanation) } else { terminal::print(&in_full(&explanation)) }
}

fn in_full(Explanation { summary, details, log, advice, .. }: &Explanation) -> String {
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", text::line(summary))];
    lines.extend(details.iter().map(|detail| format!("  {}", text::line(detail))));
    if let Some(log) = log {
        lines.push(format!("the end of {}:", text::line(&log.path)));
        lines.extend(log.lines.iter().map(|line| format!("  | {}", text::lines(line))));
    }
    let style = BUSY.bold();
    lines.extend(advice.iter().map(|advice| format!("{style}next:{style:#} {}", text::line(advice))));
    lines.join("\n")
}

/// Says on standard error how a finished job ended, unless all went well. It never asks the scheduler.
pub(super) async fn briefly(link: &mut Link, job: &Job, with_log: bool) {
    if job.state == State::Completed {
        return;
    }
    let params = ExplainParams { cluster: Some(job.cluster.clone()), job: job.reference(), refresh: Some(false) };
    let answer = tokio::time::timeout(SHORT_PATIENCE, link.call::<JobExplain>(&params)).await;
    let Some(explanation) = answer.ok().and_then(Result::ok).filter(|found| found.cause != Cause::Cancelled) else {
        return terminal::say(&wording::summary(job));
    };
    terminal::say(&explanation.summary);
    if let Some(log) = explanation.log.filter(|_| with_log) {
        let last = &log.lines[log.lines.len().saturating_sub(SHORT_LINES)..];
        last.iter().for_each(|line| terminal::say(&format!("  | {}", line.replace('\t', "    "))));
    }
    explanation.advice.iter().take(1).for_each(|advice| terminal::labelled("next", BUSY, advice));
}
