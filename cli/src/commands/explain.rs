//! `explain`, and its short form after a job that `run` or `wait` saw fail.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, BOLD, BUSY, stacks, text, wording},
};
use rmproxy_client::{link::Link, project::Sources};
use rmproxy_protocol::{
    Job, JobRef, State,
    backtrace::Backtrace,
    explain::{Cause, ExplainParams, Explanation},
    methods::JobExplain,
    stacks::Group,
};
use std::time::Duration;

/// The short form is not worth a longer wait for the exit.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
/// Unless it has the stacks that were asked for.
const TRACED_PATIENCE: Duration = Duration::from_secs(15);
const SHORT_LINES: usize = 5;
const SHORT_STACKS: usize = 8;

pub(super) async fn explain(options: &Options, job: Option<JobRef>) -> Outcome {
    let mut link = options.connect().await?;
    let (cluster, job) = match job {
        Some(job) => (options.cluster(), job),
        None => {
            super::follow::latest(options, &mut link).await.map(|job| (Some(job.cluster.clone()), job.reference()))?
        }
    };
    let params = ExplainParams { cluster, job, refresh: None };
    let mut explanation = link.insist::<JobExplain>(&params).await?;
    let sources = Sources::find(options.project.as_ref().filter(|_| explanation.backtrace.is_some()), &link).await;
    if !options.json {
        return terminal::print(&in_full(&explanation, &sources));
    }
    if let Some(Backtrace { crash, groups, .. }) = &mut explanation.backtrace {
        stacks::localize(groups, &sources);
        for crash in crash.iter_mut() {
            stacks::localize_frames(&mut crash.frames, &sources);
            stacks::localize_frames(crash.place.as_mut_slice(), &sources);
        }
    }
    terminal::print_json(&explanation)
}

/// The stack of the rank that died, and at most so many of the others: the largest group, and the odd ones.
fn recorded(Backtrace { crash, groups, .. }: &Backtrace, most: usize, sources: &Sources) -> String {
    let own = crash.iter().filter(|crash| !crash.frames.is_empty()).map(|it| Group::of(it.rank, it.frames.clone()));
    let mut lines = Vec::from_iter(own.map(|own| stacks::groups_at_length(&[own], sources)));
    let left_out = groups.len().saturating_sub(most);
    let shown = Vec::from_iter(groups.iter().take(1).chain(groups.iter().skip(1 + left_out)).cloned());
    if !shown.is_empty() {
        lines.push(if crash.is_some() { "the other ranks:" } else { "where the ranks were:" }.into());
        lines.push(stacks::groups(&shown, sources));
    }
    lines.extend((left_out > 0).then(|| format!("`proxyctl explain` shows {left_out} more stacks")));
    lines.join("\n")
}

fn in_full(Explanation { summary, details, log, advice, backtrace, .. }: &Explanation, sources: &Sources) -> String {
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", text::line(summary))];
    // The details have the stacks too, for clients that do not draw them.
    let drawn = backtrace.as_ref().map(Backtrace::lines).unwrap_or_default();
    lines.extend(details.iter().filter(|it| !drawn.contains(it)).map(|detail| format!("  {}", text::line(detail))));
    lines.extend(backtrace.iter().map(|it| recorded(it, usize::MAX, sources)).filter(|drawn| !drawn.is_empty()));
    if let Some(log) = log {
        lines.push(format!("the end of {}:", text::line(&log.path)));
        lines.extend(log.lines.iter().map(|line| format!("  | {}", text::lines(line))));
    }
    let style = BUSY.bold();
    lines.extend(advice.iter().map(|advice| format!("{style}next:{style:#} {}", text::line(advice))));
    lines.join("\n")
}

/// Says on standard error how a finished job ended, unless all went well. It never asks the scheduler.
pub(super) async fn briefly(options: &Options, link: &mut Link, job: &Job, with_log: bool) {
    if job.state != State::Completed {
        tell(options, link, job, with_log, SHORT_PATIENCE).await;
    }
}

/// As `briefly`, for a job with `backtrace`: its script may have gone on after a crash, and completed.
pub(super) async fn briefly_traced(options: &Options, link: &mut Link, job: &Job) {
    tell(options, link, job, false, TRACED_PATIENCE).await;
}

async fn tell(options: &Options, link: &mut Link, job: &Job, with_log: bool, patience: Duration) {
    let params = ExplainParams { cluster: Some(job.cluster.clone()), job: job.reference(), refresh: Some(false) };
    let answer = tokio::time::timeout(patience, link.call::<JobExplain>(&params)).await;
    let is_news =
        |it: &Explanation| it.backtrace.is_some() || (it.cause != Cause::Cancelled && job.state != State::Completed);
    let Some(explanation) = answer.ok().and_then(Result::ok).filter(is_news) else {
        if job.state != State::Completed {
            terminal::say(&wording::summary(job));
        }
        return;
    };
    terminal::say(&explanation.summary);
    if let Some(backtrace) = &explanation.backtrace {
        let finding = tokio::time::timeout(SHORT_PATIENCE, Sources::find(options.project.as_ref(), link));
        recorded(backtrace, SHORT_STACKS, &finding.await.unwrap_or_default()).lines().for_each(terminal::say_styled);
    }
    if let Some(log) = explanation.log.filter(|_| with_log) {
        let last = &log.lines[log.lines.len().saturating_sub(SHORT_LINES)..];
        last.iter().for_each(|line| terminal::say(&format!("  | {}", line.replace('\t', "    "))));
    }
    explanation.advice.iter().take(1).for_each(|advice| terminal::labelled("next", BUSY, advice));
}
