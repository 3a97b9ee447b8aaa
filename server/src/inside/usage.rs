//! `job.usage` and `usage.subscribe`: gathers a sample from each of a job's nodes.

use crate::{
    daemon::{Daemon, Entered, enter, known_spec},
    limits,
    stream::Feed,
};
use futures_util::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use rmproxy_adapters::{profile::inside::Ability, scheduler::local::marks, waste};
use rmproxy_agent::messages::{Marks, NodeSample, Question};
use rmproxy_protocol::{
    ErrorKind, Job, Result, Spec, State,
    messages::JobParams,
    methods::UsageSubscribe,
    usage::{NodeUsage, RankUsage, Sample, UsageItem, UsageParams},
};
use std::{num::NonZeroU32, sync::Arc, time::Duration};

pub(crate) async fn usage(daemon: &Daemon, params: JobParams) -> Result<Sample> {
    Watched::new(daemon, &params).await?.sample(daemon).await
}

/// A sample is taken only when the connection has room for it, so none waits anywhere.
pub(crate) async fn subscribe(
    daemon: Arc<Daemon>,
    params: UsageParams,
    feed: Feed<UsageSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let UsageParams { cluster, job, interval_seconds } = params;
    let seconds = interval_seconds.unwrap_or(limits::USUAL_SAMPLE_SECONDS);
    if !(1..=3_600).contains(&seconds) {
        return Err(ErrorKind::InvalidParams.in_field("interval_seconds", "it must be from 1 to 3600"));
    }
    let watched = Watched::new(&daemon, &JobParams { cluster, job }).await?;
    let mut sample = watched.sample(&daemon).await;
    Ok(async move {
        loop {
            if sample.is_err()
                && let Ok(cluster) = daemon.catalog.of_job(&watched.entered.found.job).await
            {
                cluster.poll_anew(cluster.poll_settings().min_interval + limits::PATIENCE).await;
            }
            let job = watched.entered.found.describe();
            let item = match sample {
                _ if job.is_final || (job.cancel_requested && sample.is_err()) => {
                    UsageItem::End { message: format!("job {} has ended", watched.entered.found.name()) }
                }
                Err(error) => UsageItem::End { message: error.message },
                Ok(sample) => UsageItem::Sample(sample),
            };
            feed.reserve().await?.send(&item);
            if !matches!(item, UsageItem::Sample(_)) {
                return Some(());
            }
            tokio::time::sleep(Duration::from_secs(seconds.into())).await;
            drop(feed.reserve().await?);
            sample = watched.sample(&daemon).await;
        }
    })
}

struct Watched {
    entered: Entered,
    spec: Spec,
}

impl Watched {
    async fn new(daemon: &Daemon, params: &JobParams) -> Result<Self> {
        let entered = enter(daemon, params, &[Ability::Usage]).await?;
        let spec = daemon.unless_state_hangs(known_spec(daemon, &entered.found.job)).await;
        Ok(Self { spec: spec.and_then(Result::ok).flatten().unwrap_or_default(), entered })
    }

    /// It fails only if no node answers.
    async fn sample(&self, daemon: &Daemon) -> Result<Sample> {
        let Entered { marks, nodes, job, .. } = &self.entered;
        let of_runs = runs_in(daemon, job).into_iter().map(|(id, marks)| async move {
            let ranks = ranks_in(&self.ask_nodes(&marks).await);
            ranks.into_iter().map(|rank| RankUsage { run: id.clone(), ..rank }).collect::<Vec<_>>()
        });
        let (answers, of_runs) = tokio::join!(self.ask_nodes(marks), join_all(of_runs));
        if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        let ranks = if job.holds.is_some() { of_runs.concat() } else { ranks_in(&answers) };
        let node = |(host, answer): (&String, Result<NodeSample>)| match answer {
            Ok(answer) => self.with_request(answer),
            Err(error) => NodeUsage { host: host.clone(), problem: Some(error.message), ..NodeUsage::default() },
        };
        let nodes: Vec<_> = nodes.iter().zip(answers).map(node).collect();
        Ok(Sample { at: Timestamp::now(), waste: waste::find(&ranks, &nodes), ranks, nodes })
    }

    async fn ask_nodes(&self, marks: &Marks) -> Vec<Result<NodeSample>> {
        let Entered { team, nodes, .. } = &self.entered;
        let ask =
            |node: String| async move { team.agent(Some(&node)).await?.ask(Question::Usage(marks.clone())).await };
        stream::iter(nodes.clone()).map(ask).buffered(limits::NODES_AT_ONCE).collect().await
    }

    /// Where the node does not know what the job has, the job's request says.
    fn with_request(&self, NodeSample { node, ranks, .. }: NodeSample) -> NodeUsage {
        let (spec, count) = (&self.spec, |value: Option<NonZeroU32>| value.map(NonZeroU32::get));
        let evenly = count(spec.tasks).map(|tasks| tasks.div_ceil(self.entered.nodes.len().max(1) as u32));
        let tasks = count(spec.tasks_per_node).or(evenly).or(spec.command.as_ref().map(|_| 1));
        let tasks = tasks.map(|tasks| {
            if self.entered.nodes.len() > 1 && !ranks.is_empty() && self.entered.job.holds.is_none() {
                ranks.len() as u32
            } else {
                tasks
            }
        });
        let asked = tasks.map(|tasks| tasks.saturating_mul(count(spec.cpus_per_task).unwrap_or(1)));
        // The node knows only what the whole allocation has.
        let cpus = node.cpus.filter(|_| self.entered.job.within.is_none() || spec.command.is_none()).or(asked);
        let for_cpus = spec.memory_per_cpu.zip(cpus).map(|(each, cpus)| each.mebibytes().saturating_mul(cpus.into()));
        let memory = spec.memory.map(|memory| memory.mebibytes()).or(for_cpus).map(|size| size.saturating_mul(1 << 20));
        let memory_limit_bytes = node.memory_limit_bytes.into_iter().chain(memory.filter(|size| *size > 0)).min();
        NodeUsage { cpus, memory_limit_bytes, ..node }
    }
}

/// In order. Where no process is a rank, all the first node's together are one.
fn ranks_in(answers: &[Result<NodeSample>]) -> Vec<RankUsage> {
    let mut ranks: Vec<_> = answers.iter().flatten().flat_map(|answer| answer.ranks.clone()).collect();
    if ranks.is_empty() {
        ranks.extend(answers.iter().flatten().find_map(|answer| answer.rest.clone()));
    }
    ranks.sort_by_key(|rank| rank.rank);
    ranks
}

/// The ids and marks of the oldest runs and elements that run in an allocation now.
pub(super) fn runs_in(daemon: &Daemon, allocation: &Job) -> Vec<(Option<String>, Marks)> {
    let mut runs =
        daemon.jobs.select(|job| allocation.holds.is_some() && job.tracked().intent.within == allocation.key);
    runs.sort_by_key(|run| run.tracked().intent.created_at);
    let running = runs.iter().flat_map(|run| {
        let run = run.tracked();
        let units = run.unfinished().take_while(|unit| unit.progress.state() == State::Running);
        let named = |index| (run.describe(index, false, Timestamp::now()).id, marks(run.intent.token.as_ref(), index));
        units.take(limits::SAMPLED_RUNS).map(|unit| named(unit.index)).collect::<Vec<_>>()
    });
    running.take(limits::SAMPLED_RUNS).collect()
}
