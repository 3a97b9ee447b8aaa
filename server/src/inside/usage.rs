//! `job.usage` and `usage.subscribe`: gathers a sample from each of a job's nodes.

use crate::{
    daemon::{Daemon, Entered, enter, known_spec},
    limits,
    stream::Feed,
};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use rmproxy_adapters::{profile::inside::Ability, waste};
use rmproxy_agent::messages::{NodeSample, Question};
use rmproxy_protocol::{
    ErrorKind, Result, Spec,
    messages::JobParams,
    methods::UsageSubscribe,
    usage::{NodeUsage, Sample, UsageItem, UsageParams},
};
use std::{num::NonZeroU32, sync::Arc, time::Duration};

pub(crate) async fn usage(daemon: &Daemon, params: JobParams) -> Result<Sample> {
    Watched::new(daemon, &params).await?.sample().await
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
    let mut sample = watched.sample().await;
    Ok(async move {
        loop {
            let job = watched.entered.found.describe();
            let item = match sample {
                _ if job.is_final => {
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
            sample = watched.sample().await;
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
    async fn sample(&self) -> Result<Sample> {
        let Entered { team, marks, nodes, .. } = &self.entered;
        let ask = |node: String| async move {
            team.agent(Some(&node)).await?.ask::<NodeSample>(Question::Usage(marks.clone())).await
        };
        let answers: Vec<_> = stream::iter(nodes.clone()).map(ask).buffered(limits::NODES_AT_ONCE).collect().await;
        if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        let mut ranks: Vec<_> = answers.iter().flatten().flat_map(|answer| answer.ranks.clone()).collect();
        if ranks.is_empty() {
            ranks.extend(answers.iter().flatten().find_map(|answer| answer.rest.clone()));
        }
        ranks.sort_by_key(|rank| rank.rank);
        let node = |(host, answer): (&String, Result<NodeSample>)| match answer {
            Ok(answer) => self.with_request(answer),
            Err(error) => NodeUsage { host: host.clone(), problem: Some(error.message), ..NodeUsage::default() },
        };
        let nodes: Vec<_> = nodes.iter().zip(answers).map(node).collect();
        Ok(Sample { at: Timestamp::now(), waste: waste::find(&ranks, &nodes), ranks, nodes })
    }

    /// Where the node does not know what the job has, the job's request says.
    fn with_request(&self, NodeSample { node, ranks, .. }: NodeSample) -> NodeUsage {
        let (spec, count) = (&self.spec, |value: Option<NonZeroU32>| value.map(NonZeroU32::get));
        let evenly = count(spec.tasks).map(|tasks| tasks.div_ceil(self.entered.nodes.len().max(1) as u32));
        let tasks = count(spec.tasks_per_node).or(evenly).or(spec.command.as_ref().map(|_| 1));
        let tasks = tasks
            .map(|tasks| if self.entered.nodes.len() > 1 && !ranks.is_empty() { ranks.len() as u32 } else { tasks });
        let asked = tasks.map(|tasks| tasks.saturating_mul(count(spec.cpus_per_task).unwrap_or(1)));
        // The node knows only what the whole allocation has.
        let cpus = node.cpus.filter(|_| self.entered.job.within.is_none() || spec.command.is_none()).or(asked);
        let for_cpus = spec.memory_per_cpu.zip(cpus).map(|(each, cpus)| each.mebibytes().saturating_mul(cpus.into()));
        let memory = spec.memory.map(|memory| memory.mebibytes()).or(for_cpus).map(|size| size.saturating_mul(1 << 20));
        let memory_limit_bytes = node.memory_limit_bytes.into_iter().chain(memory.filter(|size| *size > 0)).min();
        NodeUsage { cpus, memory_limit_bytes, ..node }
    }
}
