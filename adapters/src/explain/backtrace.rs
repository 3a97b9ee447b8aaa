//! Says where a job with `backtrace` crashed or hung, and offers that to a job without.

use super::{
    advice::Change,
    ending::about_signal,
    facts::Facts,
    finding::Finding,
    records::{abort_in, combine, has_aborted},
};
use rmproxy_protocol::{
    Signal, State,
    backtrace::{Backtrace, Death, call},
    explain::Cause,
    stacks::mpi_call,
};

/// The signals that have a place in the program, as we name them, and what shells, libraries and launchers say of them.
const CRASH_WORDS: [&str; 13] = [
    "SIGSEGV",
    "SIGABRT",
    "SIGFPE",
    "SIGBUS",
    "SIGILL",
    "Segmentation fault",
    "Aborted",
    "Floating point exception",
    "Bus error",
    "Illegal instruction",
    "Assertion `",
    "terminate called",
    "terminated badly",
];
/// An address below this is a member of, or an index into, a null pointer.
const FIRST_PAGE: u64 = 4096;

pub(super) fn add(facts: &Facts, finding: &mut Finding) -> Option<Backtrace> {
    let Some(records) = &facts.records else {
        offer(facts, finding);
        return None;
    };
    let Some(backtrace) = combine(records, &facts.job, finding.cause == Cause::OutOfMemory) else {
        let why = "--backtrace has recorded nothing: the program did not start under its shim, ptrace was forbidden, \
            the tracer was killed with the ranks, or the nodes could write neither the state directory nor the job's";
        let was_due = has_crashed(facts, finding) || matches!(finding.cause, Cause::TimeLimit | Cause::OutOfMemory);
        finding.details.extend((was_due && facts.job.started_at.is_some()).then(|| why.into()));
        return None;
    };
    let mut details = Vec::new();
    if let Some(crash) = &backtrace.crash {
        tell(facts, crash, finding);
        details.extend(remarks(crash));
    } else if finding.cause == Cause::TimeLimit {
        finding.words.push_str("; its stacks were recorded just before");
        if is_all_in_mpi(&backtrace) {
            let advice = "every rank was inside an MPI call: check for a deadlock before you give it more time";
            finding.advice.insert(0, advice.into());
            finding.suggested = None;
        }
    }
    details.extend(backtrace.lines());
    details.extend(backtrace.unread.iter().map(|it| format!("no stack of {}: {}", it.ranks.named(), it.reason)));
    finding.details.splice(..0, details);
    Some(backtrace)
}

fn is_all_in_mpi(Backtrace { groups, unread, .. }: &Backtrace) -> bool {
    let mut calls = groups.iter().map(|group| group.frames.first().and_then(mpi_call));
    unread.is_empty() && !groups.is_empty() && calls.all(|call| call.is_some())
}

/// Puts the death into the summary. A cause that says more than a signal or a code does stays.
fn tell(facts: &Facts, crash: &Death, finding: &mut Finding) {
    let Death { rank, host, place, .. } = crash;
    let signal = crash.signal.as_deref().filter(|name| !(has_aborted(crash) && ["SIGTERM", "SIGKILL"].contains(name)));
    let how = match signal {
        Some(name) if crash.stack_overflow => format!("died of {name} (a stack overflow)"),
        Some(name @ "SIGKILL") => format!("was killed by {name}"),
        Some(name) => format!("died of {name}{}", about_signal(name).0),
        None => abort_in(crash).unwrap_or("exited").into(),
    };
    let place = place.as_ref().map(|frame| format!(" in {}", call(frame))).unwrap_or_default();
    let words = format!("rank {rank} on {host} {how}{place}");
    if facts.job.state == State::Failed && matches!(finding.cause, Cause::Signal | Cause::ExitCode | Cause::Unknown) {
        finding.cause = if signal.is_some() { Cause::Signal } else { Cause::ExitCode };
        finding.words = format!("failed: {words}");
        finding.details.retain(|detail| !detail.starts_with("a script gives that code"));
        if signal != Some("SIGKILL") {
            finding.advice.clear();
        }
    } else {
        finding.words = format!("{}; {words}", finding.words);
    }
    if crash.stack_overflow {
        let advice = "look for endless recursion; for large local arrays, add --setup 'ulimit -s unlimited'";
        finding.advice.insert(0, advice.into());
    } else if crash.place.as_ref().is_some_and(|frame| frame.line.is_none()) {
        finding.advice.insert(0, "for source lines, build the program with -g".into());
    }
}

fn remarks(crash: &Death) -> Vec<String> {
    let mut remarks = vec![format!("that was {}, process {}", crash.program, crash.pid)];
    remarks.extend(crash.address.filter(|_| !crash.stack_overflow).map(|address| {
        let kind = if address < FIRST_PAGE { ", as through a null pointer" } else { "" };
        format!("it could not use the address {address:#x}{kind}")
    }));
    if crash.signal.as_deref() == Some("SIGKILL") && !has_aborted(crash) {
        remarks.push("SIGKILL does not say who sent it; the kernel does so when memory runs out".into());
    }
    remarks
}

/// A launcher or a script passes a signal on as 128 and its number, and a script may go on after it.
fn has_crashed(facts: &Facts, finding: &Finding) -> bool {
    let job = &facts.job;
    let signal = job.signal.or(job.exit_code.map(|code| code.saturating_sub(128))).and_then(Signal::from_number);
    let names_crash = |text: &String| CRASH_WORDS.iter().any(|words| text.contains(words));
    let is_told = signal.is_some_and(|signal| names_crash(&format!("SIG{signal}")))
        || facts.log.iter().flat_map(|log| &log.lines).any(names_crash);
    let has_failed = job.state == State::Failed && matches!(finding.cause, Cause::Signal | Cause::ExitCode);
    (has_failed && is_told) || (job.state == State::Completed && facts.insight.failed_steps.iter().any(names_crash))
}

/// Hydra exits with the bare number of SIGABRT or SIGSEGV, and says so only on standard output.
fn may_be_hydras_signal(facts: &Facts) -> bool {
    let tasks = facts.spec.as_ref().and_then(|spec| spec.tasks.or(spec.tasks_per_node));
    matches!(facts.job.exit_code, Some(6 | 11)) && tasks.is_some_and(|tasks| tasks.get() > 1)
}

fn offer(facts: &Facts, finding: &mut Finding) {
    if facts.spec.is_none() || facts.job.holds.is_some() {
        return;
    }
    let again = |lead| facts.again(lead, Change::Backtrace);
    if has_crashed(facts, finding) {
        finding.advice.insert(0, again("to see the rank and the line:"));
        finding.suggested = Change::Backtrace.fields(None);
    } else if finding.cause == Cause::TimeLimit && finding.suggested.is_some() {
        finding.advice.push(again("if it hung, to see where:"));
    } else if finding.cause == Cause::ExitCode && may_be_hydras_signal(facts) {
        finding.advice.push(again("MPICH gives that code for a crash too; to see where:"));
    }
}
