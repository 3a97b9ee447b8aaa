//! Jobs that have not ended.

use super::{
    advice::{Advice, Change},
    facts::Facts,
    finding::Finding,
    usage::span,
};
use crate::scheduler::Awaited;
use jiff::Timestamp;
use rmproxy_protocol::{
    Condition, State,
    explain::{Action, ActionKind, Cause},
};

pub(super) fn find(facts: &Facts) -> Finding {
    let (job, name) = (&facts.job, facts.argument());
    let mut finding =
        match job.state {
            State::Submitting => Finding::new(Cause::Submitting, "is not yet confirmed by the scheduler")
                .advise("do not submit it again: it is found by its key if it arrived, and otherwise becomes lost"),
            State::Running => {
                let place = job.node_list.as_ref().map(|nodes| format!(" on {nodes}")).unwrap_or_default();
                Finding::new(Cause::Running, format!("is running{place}")).advise(
                    Advice::new(format!("`proxyctl logs -f {name}` follows its output"), "follow its output")
                        .with([facts.action(ActionKind::ShowOutput, "Show Output")]),
                )
            }
            State::Suspended => Finding::new(Cause::Suspended, "is suspended").advise(
                Advice::new(
                    format!("if you suspended it, `proxyctl resume {name}` continues it"),
                    "if you suspended it, resume it",
                )
                .with([facts.action(ActionKind::Resume, "Resume")]),
            ),
            State::Held => {
                let why = facts.meaning.filter(|meaning| meaning.0 == Cause::Held).map(|(_, why)| format!(": {why}"));
                let effect = "lets it start, unless the hold is an administrator's";
                let advice = Advice::new(format!("`proxyctl release {name}` {effect}"), &format!("a release {effect}"));
                Finding::new(Cause::Held, format!("is held{}", why.unwrap_or_default()))
                    .advise(advice.with([on_whole(facts, ActionKind::Release, "Release")]))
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
        let line = facts.again(&format!("to run it without that job: {cancel}, and then"), Change::None).line;
        let alone = Advice::new(line, "to run it without that job, cancel it, and then submit it again");
        return Finding::new(Cause::DependencyFailed, format!("can never start: {why}"))
            .advise_if(retry_of_parent(facts))
            .advise(alone.with([on_whole(facts, ActionKind::Cancel, "Cancel")]));
    }
    if !blocking.is_empty() && matches!(cause, Cause::Dependency | Cause::Queued) {
        let more = if blocking.len() > 3 { format!(" and {} more", blocking.len() - 3) } else { String::new() };
        let named: Vec<_> = blocking.iter().take(3).map(|parent| awaited(parent)).collect();
        let first = &blocking[0].name;
        let advice =
            Advice::new(format!("`proxyctl explain '{first}'` says how that job stands"), "see how that job stands");
        let action =
            first.parse().ok().map(|job| Action::new(ActionKind::Explain, &format!("Explain Job {first}"), job));
        return Finding::new(Cause::Dependency, format!("waits for {}{more}", named.join(", ")))
            .advise(advice.with(action));
    }
    let waits = Finding::new(cause, format!("is waiting: {why}"));
    let show_cluster = facts.action(ActionKind::ShowCluster, "Show the Cluster");
    match cause {
        Cause::NeverStarts => {
            let then = "then ask for less or for another queue";
            let advice = Advice::new(
                format!("{cancel}, {then}; `proxyctl queues` shows the limits"),
                &format!("cancel it, {then}"),
            );
            Finding::new(cause, format!("can never start as it is: {why}"))
                .advise(advice.with([on_whole(facts, ActionKind::Cancel, "Cancel"), show_cluster]))
        }
        Cause::Resources | Cause::Priority => waits.advise("wait; a smaller or shorter request often starts sooner"),
        Cause::Limit => waits.advise("wait for other jobs to end, or cancel those that you no longer need"),
        Cause::Unavailable => waits.advise(
            Advice::new("`proxyctl nodes` and `proxyctl queues` show what is in service", "see what is in service")
                .with([show_cluster]),
        ),
        _ => waits,
    }
}

/// What keeps one element of an array waiting keeps the others too.
fn on_whole(facts: &Facts, kind: ActionKind, title: &str) -> Action {
    Action::new(kind, title, facts.array.as_ref().unwrap_or(&facts.job).reference())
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
pub(super) fn retry_of_parent(facts: &Facts) -> Option<Advice> {
    let parent = facts.insight.parents.iter().find(|it| it.has_disappointed() && it.on == Some(Condition::Success))?;
    let name = parent.name.split('[').next().filter(|_| facts.spec.is_some())?;
    let effect = "retries what failed there, and brings this job back to wait for it";
    let title = format!("Resubmit Job {name}");
    let action =
        name.parse().ok().map(|job| Action { failed_only: true, ..Action::new(ActionKind::Resubmit, &title, job) });
    let advice = Advice::new(
        format!("`proxyctl resubmit {name} --failed` {effect}"),
        &format!("a resubmit of job {name} {effect}"),
    );
    Some(advice.with(action))
}

/// Names the parent that ended the wrong way.
pub(super) fn disappointment(facts: &Facts) -> Option<String> {
    let parent = facts.insight.parents.iter().find(|parent| parent.has_disappointed())?;
    let goal = if parent.on == Some(Condition::Failure) { "fail" } else { "complete" };
    Some(format!("job {} had to {goal} first, and ended as {}", parent.name, parent.state?))
}
