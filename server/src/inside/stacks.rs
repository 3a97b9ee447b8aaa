//! `job.stacks`: merges the stacks that each of a job's nodes has merged.

use super::usage::runs_in;
use crate::{
    daemon::{Daemon, Entered, enter},
    limits,
};
use futures_util::{StreamExt, future::join_all, stream};
use rmproxy_adapters::profile::inside::Ability;
use rmproxy_agent::messages::{NodeStacks, Question, StacksQuestion};
use rmproxy_protocol::{
    Error, ErrorKind, Ranks, Result,
    messages::JobParams,
    stacks::{Group, Stacks, StacksParams, Unread, check_interval, merge, merge_unread},
};
use std::time::Duration;

const USUAL_INTERVAL_SECONDS: f64 = 0.05;

pub(crate) async fn stacks(daemon: &Daemon, params: StacksParams) -> Result<Stacks> {
    let StacksParams { cluster, job, interval_seconds, full } = params;
    let interval_seconds = interval_seconds.unwrap_or(USUAL_INTERVAL_SECONDS);
    check_interval(interval_seconds)
        .map_err(|problem| ErrorKind::InvalidParams.in_field("interval_seconds", problem))?;
    let entered = &enter(daemon, &JobParams { cluster, job }, &[Ability::Debugging]).await?;
    let runs = match entered.job.holds {
        Some(_) => runs_in(daemon, &entered.job),
        None => vec![(None, entered.marks.clone())],
    };
    let of_runs = runs.into_iter().map(|(run, marks)| async move {
        let question = StacksQuestion { marks, interval: Duration::from_secs_f64(interval_seconds), full };
        gather(run, &entered.nodes, ask_nodes(entered, &question).await)
    });
    let (groups, unread): (Vec<_>, Vec<_>) = join_all(of_runs).await.into_iter().collect::<Result<_>>()?;
    let (groups, unread) = (merge(groups.into_iter().flatten()), merge_unread(unread.into_iter().flatten()));
    if groups.is_empty() {
        return Err(nothing_read(entered, unread));
    }
    Ok(Stacks { groups, unread, interval_seconds })
}

async fn ask_nodes(Entered { team, nodes, .. }: &Entered, question: &StacksQuestion) -> Vec<Result<NodeStacks>> {
    let ask = |node: String| async move { team.ask(&node, Question::Stacks(question.clone())).await };
    stream::iter(nodes.clone()).map(ask).buffered(limits::NODES_AT_ONCE).collect().await
}

/// It fails only if no node has answered.
fn gather(
    run: Option<String>,
    nodes: &[String],
    answers: Vec<Result<NodeStacks>>,
) -> Result<(Vec<Group>, Vec<Unread>)> {
    if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
        return Err(error.clone());
    }
    let has_ranks = answers.iter().flatten().any(|answer| answer.has_ranks);
    let size = answers.iter().flatten().filter_map(|answer| answer.size).max().unwrap_or_default();
    let (mut groups, mut unread, mut silent) = (Vec::new(), Vec::new(), Vec::new());
    for (node, answer) in nodes.iter().zip(answers) {
        match answer {
            // Where no process is a rank, the first node's program is rank 0.
            Ok(answer) if answer.has_ranks || (!has_ranks && groups.is_empty()) => {
                groups.extend(answer.groups);
                unread.extend(answer.unread);
            }
            Ok(answer) => unread.extend(answer.unread.into_iter().filter(|it| it.ranks.is_empty())),
            Err(Error { message, hint, .. }) => {
                silent.push(Unread { reason: format!("{node} gave no stacks: {message}"), hint, ..Unread::default() })
            }
        }
    }
    let seen = groups.iter().map(|it: &Group| &it.ranks).chain(unread.iter().map(|it| &it.ranks)).collect();
    let ranks = missing(&seen, size);
    if size > 0 && ranks.is_empty() {
        // A process that hides its variables is then no rank, but a helper such as `ssh-agent`.
        unread.retain(|it| !it.ranks.is_empty());
    } else if !ranks.is_empty() && unread.iter().all(|it| !it.ranks.is_empty()) && silent.is_empty() {
        let reason = "no process was found: it has ended, or has yet to start".into();
        unread.push(Unread { ranks, reason, ..Unread::default() });
    }
    unread.extend(silent);
    groups.iter_mut().for_each(|group| group.run.clone_from(&run));
    unread.iter_mut().for_each(|unread| unread.run.clone_from(&run));
    Ok((groups, unread))
}

/// A rank that has gone is often why the others wait.
fn missing(seen: &Ranks, size: u32) -> Ranks {
    let starts = [0].into_iter().chain(seen.ranges().iter().map(|(_, last)| last.saturating_add(1)));
    let ends = seen.ranges().iter().map(|(first, _)| *first).chain([size]);
    Ranks::from_ranges(starts.zip(ends).filter_map(|(start, end)| Some((start, end.min(size).checked_sub(1)?))))
}

fn nothing_read(Entered { found, job, .. }: &Entered, unread: Vec<Unread>) -> Error {
    let name = found.name();
    match unread.into_iter().max_by_key(|it| it.hint.is_some()) {
        Some(Unread { reason, hint, .. }) => {
            Error { hint, ..ErrorKind::Unsupported.error(format!("cannot read the stacks of job {name}: {reason}")) }
        }
        None if job.holds.is_some() => ErrorKind::InvalidState.error(format!("nothing runs in the allocation {name}")),
        None => ErrorKind::InvalidState
            .error(format!("job {name} has no rank running"))
            .hint("try again once its launcher has started them"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_node_and_a_rank_that_has_gone_are_named() {
        let node = |ranks: &str| {
            let groups = vec![Group { ranks: ranks.parse().unwrap(), ..Group::default() }];
            Ok(NodeStacks { groups, has_ranks: true, size: Some(8), ..NodeStacks::default() })
        };
        let unread = |answers| gather(None, &["n1".into(), "n2".into()], answers).unwrap().1;
        assert_eq!(unread(vec![node("1-2"), node("4-6")])[0].ranks.to_string(), "0,3,7");
        assert_eq!(unread(vec![node("0-3"), node("4-7")]), []);
        let silent = unread(vec![node("0-3"), Err(ErrorKind::TimedOut.error("it is down"))]);
        assert_eq!(Vec::from_iter(silent.iter().map(|it| &it.reason)), ["n2 gave no stacks: it is down"]);
    }

    #[test]
    fn a_hidden_process_is_mentioned_only_while_a_rank_is_missing() {
        let unread = |ranks: &str| {
            let groups = vec![Group { ranks: ranks.parse().unwrap(), ..Group::default() }];
            let unread = vec![Unread { reason: "hidden".into(), ..Unread::default() }];
            let answer = NodeStacks { groups, unread, has_ranks: true, size: Some(4) };
            Vec::from_iter(gather(None, &["n1".into()], vec![Ok(answer)]).unwrap().1.into_iter().map(|it| it.reason))
        };
        assert_eq!((unread("0-2"), unread("0-3")), (vec!["hidden".to_owned()], vec![]));
    }
}
