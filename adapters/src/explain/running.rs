//! What a running job is doing.

use super::{advice::Advice, facts::Facts, finding::Finding, usage::span};
use rmproxy_protocol::{Memory, explain::ActionKind, usage::Sample};

/// A job that has been silent for so long may be stuck.
const LONG_SILENCE_SECONDS: u64 = 300;
/// Before that, a job may still be starting its ranks.
const SETTLED_SECONDS: i64 = 30;

/// How long ago the job last wrote, or else started.
pub(super) fn silent_seconds(facts: &Facts) -> Option<u64> {
    let since = facts.live.as_ref()?.last_output.max(facts.job.started_at)?;
    Some(facts.now.duration_since(since).as_secs().max(0).unsigned_abs())
}

pub(super) fn add(facts: &Facts, finding: &mut Finding) {
    let Some(live) = &facts.live else { return };
    match &live.sample {
        Ok(sample) => {
            finding.details.push(totals(sample));
            finding.details.extend(sample.waste.iter().map(|waste| waste.message.clone()));
            let is_settled =
                facts.job.started_at.is_none_or(|start| facts.now.duration_since(start).as_secs() >= SETTLED_SECONDS);
            finding.advice.extend(sample.waste.iter().filter(|_| is_settled).map(|waste| waste.advice.as_str().into()));
            let top =
                Advice::new(format!("`proxyctl top {}` shows each rank", facts.argument()), "see what each rank uses");
            finding.advice.push(top.with([facts.action(ActionKind::ShowUsage, "Show Usage")]));
        }
        Err(why) => finding.details.push(format!("what it uses now is not known: {why}")),
    }
    // An allocation has no output of its own.
    if facts.job.holds.is_none() && silent_seconds(facts) >= Some(LONG_SILENCE_SECONDS) {
        let line = format!("if it hangs, `proxyctl stacks {}` shows where", facts.argument());
        let advice = Advice::new(line, "if it hangs, its stacks show where");
        finding.advice.insert(0, advice.with([facts.action(ActionKind::ShowStacks, "Where Is It Stuck?")]));
    }
    finding.details.extend(silent_seconds(facts).map(|seconds| match live.last_output {
        Some(_) => format!("it has been silent for {}", span(seconds)),
        None => format!("it has been silent since it started, {} ago", span(seconds)),
    }));
}

fn totals(Sample { ranks, nodes, .. }: &Sample) -> String {
    let cores = nodes.iter().map(|node| node.cpu_percent).sum::<f64>() / 100.0;
    let memory = Memory::from_mebibytes(nodes.iter().map(|node| node.rss_bytes).sum::<u64>().div_ceil(1 << 20));
    let plural = if ranks.len() == 1 { "" } else { "s" };
    format!("now it has {} rank{plural}, {cores:.1} cores busy and {memory} in memory", ranks.len())
}
