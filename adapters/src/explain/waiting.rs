//! Jobs that have not ended.

use super::{facts::Facts, finding::Finding, usage::span};
use crate::scheduler::Awaited;
use jiff::Timestamp;
use rmproxy_protocol::{Condition, State, explain::Cause};

pub(super) fn find(facts: &Facts) -> Finding {
    let (job, name) = (&facts.job, facts.argument());
    let mut finding = match job.state {
        State::Submitting => Finding::new(Cause::Submitting, "is not yet confirmed by the scheduler")
            .advise("do not submit it again: it is found by its key if it arrived, and otherwise becomes lost"),
        State::Running => {
            let place = job.node_list.as_ref().map(|nodes| format!(" on {nodes}")).unwrap_or_default();
            Finding::new(Cause::Running, format!("is running{place}"))
                .advise(format!("`proxyctl logs -f {name}` follows its output"))
        }
        State::Suspended => Finding::new(Cause::Suspended, "is suspended")
            .advise(format!("if you suspended it, `proxyctl resume {name}` continues it")),
        State::Held => {
            let why = facts.meaning.filter(|meaning| meaning.0 == Cause::Held).map(|(_, why)| format!(": {why}"));
            Finding::new(Cause::Held, format!("is held{}", why.unwrap_or_default()))
                .advise(format!("`proxyctl release {name}` lets it start, unless the hold is an administrator's"))
        }
        _ => queued(facts),
    };
    if let Some(start) = estimate(facts, finding.cause) {
        let wait = span(start.duration_since(facts.now).as_secs().unsigned_abs());
        let time = start.strftime("%Y-%m-%d %H:%M UTC");
        finding.details.push(format!("the scheduler expects it to start in {wait}, at {time}; that can change"));
    }
    let reason = job.reason.as_ref().filter(|reason| !finding.words.contains(*reason));
    finding.details.extend(reason.map(|reason| format!("the reason on record: {reason}")));
    finding.details.extend(job.cancel_requested.then(|| "it is being cancelled".into()));
    finding
}

/// A forecast that has passed, or that is left from before a job got stuck, is none.
pub(super) fn estimate(facts: &Facts, cause: Cause) -> Option<Timestamp> {
    let may_start = facts.job.state == State::Queued && !matches!(cause, Cause::NeverStarts | Cause::DependencyFailed);
    facts.insight.estimated_start.filter(|start| may_start && *start > facts.now)
}

fn queued(facts: &Facts) -> Finding {
    let reason = facts.insight.reason.as_deref().or(facts.job.reason.as_deref());
    let (cause, why) = facts.meaning.unwrap_or((Cause::Queued, reason.unwrap_or("the scheduler has given no reason")));
    let cancel = format!("`proxyctl cancel {}`", facts.argument());
    let blocking: Vec<_> = facts.insight.parents.iter().filter(|parent| parent.blocks()).collect();
    // Dependencies can be alternatives, so only the scheduler, or a lone parent, can say that all is over.
    let is_over = cause == Cause::DependencyFailed || matches!(blocking[..], [only] if only.has_disappointed());
    if is_over && matches!(cause, Cause::Dependency | Cause::DependencyFailed) {
        let why = disappointment(facts).unwrap_or("a job that it waits for did not end as required".into());
        return Finding::new(Cause::DependencyFailed, format!("can never start: {why}"))
            .advise_if(retry_of_parent(facts))
            .advise(format!("to run it without that job: {cancel}, and then {}", facts.again("")));
    }
    if !blocking.is_empty() && matches!(cause, Cause::Dependency | Cause::Queued) {
        let more = if blocking.len() > 3 { format!(" and {} more", blocking.len() - 3) } else { String::new() };
        let named: Vec<_> = blocking.iter().take(3).map(|parent| awaited(parent)).collect();
        return Finding::new(Cause::Dependency, format!("waits for {}{more}", named.join(", ")))
            .advise(format!("`proxyctl explain '{}'` says how that job stands", blocking[0].name));
    }
    let waits = Finding::new(cause, format!("is waiting: {why}"));
    match cause {
        Cause::NeverStarts => Finding::new(cause, format!("can never start as it is: {why}"))
            .advise(format!("{cancel}, then ask for less or for another queue; `proxyctl queues` shows the limits")),
        Cause::Resources | Cause::Priority => waits.advise("wait; a smaller or shorter request often starts sooner"),
        Cause::Limit => waits.advise("wait for other jobs to end, or cancel those that you no longer need"),
        Cause::Unavailable => waits.advise("`proxyctl nodes` and `proxyctl queues` show what is in service"),
        _ => waits,
    }
}

fn awaited(parent: &Awaited) -> String {
    let state = parent.state.map(|state| format!(" ({state})")).unwrap_or_default();
    let goal = match parent.on {
        Some(Condition::Success) => " to complete",
        Some(Condition::Failure) => " to fail",
        Some(Condition::Any) => " to end",
        None => "",
    };
    format!("job {}{state}{goal}", parent.name)
}

/// How to retry the parent that failed, which brings this job back.
pub(super) fn retry_of_parent(facts: &Facts) -> Option<String> {
    let parent = facts.insight.parents.iter().find(|it| it.has_disappointed() && it.on == Some(Condition::Success))?;
    let name = parent.name.split('[').next().filter(|_| facts.spec.is_some())?;
    Some(format!(
        "`proxyctl resubmit {name} --failed` retries what failed there, and brings this job back to wait for it"
    ))
}

/// Names the parent that ended the wrong way.
pub(super) fn disappointment(facts: &Facts) -> Option<String> {
    let parent = facts.insight.parents.iter().find(|parent| parent.has_disappointed())?;
    let goal = if parent.on == Some(Condition::Failure) { "fail" } else { "complete" };
    Some(format!("job {} had to {goal} first, and ended as {}", parent.name, parent.state?))
}
