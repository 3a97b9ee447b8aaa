//! What a job used, and the request that would have done.

use super::{
    advice::{Advice, Change},
    facts::Facts,
    finding::Finding,
};
use rmproxy_protocol::{
    Memory, Spec, Walltime,
    explain::{Action, Cause, MemoryMeasure, Usage},
};

/// Schedulers sample memory every half minute or so, and miss the peak of a shorter run.
const WELL_SAMPLED_SECONDS: u64 = 120;
const TIME_STEP_SECONDS: u64 = 300;
const MEMORY_STEP_MEBIBYTES: u64 = 256;

pub(super) fn span(seconds: u64) -> String {
    Walltime::from_seconds(if seconds < 3_600 { seconds } else { seconds - seconds % 60 }).to_string()
}

pub(super) fn of(facts: &Facts) -> Option<Usage> {
    let (job, measured) = (&facts.job, &facts.insight.usage);
    let (start, end) = (job.started_at?, if job.is_final { job.ended_at } else { Some(facts.now) });
    // A scheduler that gathers nothing prints zeros.
    let peak_memory = measured.peak_memory.filter(|peak| peak.mebibytes() > 0);
    Some(Usage {
        elapsed_seconds: end.and_then(|end| end.duration_since(start).as_secs().try_into().ok()),
        time_limit_seconds: job.time_limit_seconds,
        cpu_seconds: measured.cpu_seconds.filter(|seconds| *seconds > 0.0 && seconds.is_finite()),
        cpus: measured.cpus.filter(|cpus| *cpus > 0),
        peak_memory,
        memory_measure: peak_memory.and(measured.memory_measure),
        requested_memory: peak_memory.and(measured.requested_memory),
    })
}

/// The share of its CPUs' time that the job used, in percent. Whole seconds are too coarse for a short run.
fn busy_share(usage: &Usage) -> Option<f64> {
    let elapsed = usage.elapsed_seconds.filter(|seconds| *seconds >= 60)?;
    Some(100.0 * usage.cpu_seconds? / (elapsed as f64 * f64::from(usage.cpus?)))
}

pub(super) fn describe(usage: &Usage) -> Vec<String> {
    let of = |whole: Option<String>| whole.map(|whole| format!(" of {whole}")).unwrap_or_default();
    let amount = |seconds| if seconds == 0 { "under 1s".into() } else { span(seconds) };
    let limit = of(usage.time_limit_seconds.map(span));
    let time = usage.elapsed_seconds.map(|seconds| format!("time: {}{limit}", amount(seconds)));
    let share = busy_share(usage).zip(usage.cpus).map(|(share, cpus)| format!(", {share:.0}% of {cpus} CPU(s)"));
    let cpu = usage.cpu_seconds.map(|used| format!("CPU time: {}{}", amount(used as u64), share.unwrap_or_default()));
    let measure = match usage.memory_measure {
        Some(MemoryMeasure::LargestTask) => "peak memory of the largest task",
        Some(MemoryMeasure::Virtual) => "peak virtual memory",
        _ => "peak memory",
    };
    let requested = of(usage.requested_memory.map(|memory| memory.to_string()));
    let memory = usage.peak_memory.map(|peak| format!("{measure}: {peak}{requested}"));
    [time, cpu, memory].into_iter().flatten().collect()
}

/// Half as much again as was used, if that at least halves the request.
fn tighter(used: u64, asked: u64, step: u64) -> Option<u64> {
    let enough = used.checked_add(used / 2)?.max(1).checked_next_multiple_of(step)?;
    (enough <= asked / 2).then_some(enough)
}

/// Only for a job that completed: one that was cut short would have needed more than it used.
pub(super) fn review(facts: &Facts, usage: Option<&Usage>) -> Finding {
    let mut finding = Finding::new(Cause::Completed, "completed");
    // After a requeue, the last attempt may have done only the rest of the work.
    let Some(usage) = usage.filter(|_| facts.job.attempt == 1) else { return finding };
    let time = usage.elapsed_seconds.zip(usage.time_limit_seconds);
    let time = time.and_then(|(used, asked)| tighter(used, asked, TIME_STEP_SECONDS)).map(Walltime::from_seconds);
    // The longest element of an array need not be its largest.
    let is_telling = facts.array.is_none() && usage.elapsed_seconds >= Some(WELL_SAMPLED_SECONDS);
    let memory = usage.peak_memory.zip(usage.requested_memory).filter(|_| is_telling);
    let memory = memory.and_then(|(used, asked)| tighter(used.mebibytes(), asked.mebibytes(), MEMORY_STEP_MEBIBYTES));
    let memory = memory.map(Memory::from_mebibytes);
    let flags = [time.map(|time| format!("--time {time}")), memory.map(|memory| format!("--memory {memory}"))];
    let flags = flags.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if !flags.is_empty() {
        let amounts = [time.map(|time| time.to_string()), memory.map(|memory| memory.to_string())];
        let amounts = amounts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        let words = |request| format!("for the same work {request} would do, and may start sooner");
        finding.suggested = Some(Spec { time, memory, ..Spec::default() });
        let (title, changes) = (format!("Resubmit with {amounts}"), finding.suggested.clone().map(Box::new));
        let action = facts.resubmit(Change::None).map(|action| Action { title, changes, ..action });
        finding.advice.push(Advice::new(words(&flags), &words(&amounts)).with(action));
    }
    if usage.cpus > Some(1) && busy_share(usage).is_some_and(|share| share < 50.0) {
        finding.advice.push("by the scheduler's count its CPUs were mostly idle: fewer may do".into());
    }
    finding
}
