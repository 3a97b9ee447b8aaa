//! What a running job is doing.

use super::{advice::Advice, facts::Facts, finding::Finding, usage::span};
use rmproxy_protocol::{Memory, explain::ActionKind, usage::Sample};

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
            finding.advice.extend(sample.waste.iter().map(|waste| waste.advice.as_str().into()));
            let top =
                Advice::new(format!("`proxyctl top {}` shows each rank", facts.argument()), "see what each rank uses");
            finding.advice.push(top.with([facts.action(ActionKind::ShowUsage, "Show Usage")]));
        }
        Err(why) => finding.details.push(format!("what it uses now is not known: {why}")),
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
