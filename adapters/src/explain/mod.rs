//! Says why a job waits or ended: facts in, words out. Nothing is claimed that the facts do not show.

mod advice;
mod backtrace;
mod ending;
mod facts;
mod finding;
pub mod grouping;
mod log;
mod records;
mod running;
mod usage;
mod waiting;

pub use facts::{Facts, Live};

use rmproxy_protocol::{
    State,
    explain::{Cause, Explanation},
};

const NAMED_STEPS: usize = 3;

pub fn explain(facts: Facts) -> Explanation {
    let (job, usage) = (&facts.job, usage::of(&facts));
    let mut finding = match job.state {
        State::Completed if job.holds.is_some() => {
            let idle = job.holds.as_ref().map(|holds| holds.idle.to_string()).unwrap_or_default();
            finding::Finding::new(Cause::Completed, format!("gave its nodes back, because it was idle for {idle}"))
        }
        State::Completed => usage::review(&facts, usage.as_ref()),
        state if state.is_final() => ending::find(&facts),
        _ => waiting::find(&facts),
    };
    // The steps of an allocation are its runs, which have their own explanations.
    if job.holds.is_none() {
        name_failed_steps(&facts, &mut finding);
    }
    running::add(&facts, &mut finding);
    let backtrace = backtrace::add(&facts, &mut finding);
    let mut summary = format!("job {} {}", facts.label(), finding.words);
    if let Some((whole, array)) = facts.array.as_ref().and_then(|whole| Some((whole, whole.array.as_ref()?))) {
        let counts: Vec<_> = array.counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
        let counts = format!("array {}: {}", whole.label(), counts.join(", "));
        let is_flawless = job.state == State::Completed && facts.insight.failed_steps.is_empty();
        summary = if is_flawless { counts } else { format!("{counts}; {summary}") };
        finding.details.extend((job.state == State::Completed).then(|| format!("{} ran longest", facts.label())));
    }
    finding.details.extend(usage.iter().flat_map(usage::describe));
    finding.details.extend((job.attempt > 1).then(|| format!("it was requeued: this is attempt {}", job.attempt)));
    finding.details.extend(facts.insight.remarks.iter().map(|remark| format!("the scheduler says: {remark}")));
    finding.details.extend(facts.silence.iter().map(|why| format!("this is from our records alone: {why}")));
    let is_blocked = matches!(finding.cause, Cause::Dependency | Cause::DependencyFailed);
    let blocking = facts.insight.parents.iter().filter(|parent| is_blocked && parent.blocks());
    let (advice, next_steps) = finding.advice.into_iter().map(|advice| (advice.line, advice.step)).unzip();
    Explanation {
        cause: finding.cause,
        summary: summary.replace(['\n', '\r'], " "),
        details: finding.details,
        advice,
        next_steps,
        suggested: finding.suggested,
        estimated_start: waiting::estimate(&facts, finding.cause),
        blocked_by: blocking.map(|parent| parent.name.clone()).collect(),
        usage,
        backtrace,
        silent_seconds: running::silent_seconds(&facts),
        sample: facts.live.and_then(|live| live.sample.ok()),
        log: facts.log,
        element: facts.array.is_some().then(|| facts.job.clone()),
        job: facts.array.unwrap_or(facts.job),
    }
}

/// A script goes on after a step that fails, so the job's own outcome can hide that.
fn name_failed_steps(facts: &Facts, finding: &mut finding::Finding) {
    let mut steps = facts.insight.failed_steps.iter();
    if facts.job.state == State::Completed
        && let Some(first) = steps.next()
    {
        finding.words = format!("completed, but a step in it failed: {first}");
        // It would have used more, had the step worked.
        finding.suggested = None;
        finding.advice = vec!["check its results; with `set -e`, a script ends at the first command that fails".into()];
    } else if facts.job.state != State::Failed {
        return;
    }
    finding.details.extend(steps.by_ref().take(NAMED_STEPS).map(|step| format!("failed: {step}")));
    finding.details.extend((steps.len() > 0).then(|| format!("{} more failed", steps.len())));
}

#[cfg(test)]
mod tests;
