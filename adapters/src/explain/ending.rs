//! Jobs that ended without completing.

use super::{
    advice::{Advice, Change},
    facts::Facts,
    finding::Finding,
    log,
    usage::span,
    waiting::{disappointment, retry_of_parent},
};
use rmproxy_protocol::{
    JobKind, Memory, Signal, State, Walltime,
    explain::{Action, ActionKind, Cause},
};

/// Phrases in the reasons that schedulers give for an end, in their own words.
const SCHEDULERS_WORDS: [(&str, Cause); 15] = [
    ("out of memory", Cause::OutOfMemory),
    ("term_memlimit", Cause::OutOfMemory),
    ("memory usage limit", Cause::OutOfMemory),
    ("mem job total", Cause::OutOfMemory),
    ("kb exceeded limit", Cause::OutOfMemory),
    ("node failed", Cause::NodeFailure),
    ("preempt", Cause::Preempted),
    ("opening input/output file", Cause::OutputUnwritable),
    ("open output file", Cause::OutputUnwritable),
    ("as stdout_path", Cause::OutputUnwritable),
    ("as stderr_path", Cause::OutputUnwritable),
    ("orphan", Cause::DependencyFailed),
    ("could not start", Cause::Unknown),
    ("could not run", Cause::Unknown),
    ("deadline", Cause::TimeLimit),
];

pub(super) fn find(facts: &Facts) -> Finding {
    let job = &facts.job;
    let reason = job.reason.as_deref().unwrap_or_default().to_ascii_lowercase();
    let said = (job.reason.as_deref().and_then(crate::reason::cause_of))
        .or_else(|| SCHEDULERS_WORDS.iter().find(|(phrase, _)| reason.contains(phrase)).map(|(_, cause)| *cause));
    // A job that the scheduler has forgotten may have run unseen, and left its output.
    let ran_unseen = said == Some(Cause::Cancelled) || (job.native_state.is_none() && facts.log.is_some());
    let has_started = job.started_at.is_some() || (job.state == State::Cancelled && ran_unseen);
    let never_ran = !has_started || facts.never_began;
    let let_down = disappointment(facts).filter(|_| never_ran && !job.cancel_requested);
    let mut finding = match (job.state, said) {
        (State::Lost, _) => {
            let is_unseen = reason == crate::reason::ENDED_UNSEEN;
            let why = if is_unseen { &reason } else { "it is gone, and nothing says how it ended" };
            Finding::new(Cause::Lost, format!("was lost: {why}")).advise(
                facts
                    .again("see from its output whether it finished; if it did not,", Change::Force)
                    .with([facts.action(ActionKind::ShowOutput, "Show Output")]),
            )
        }
        (state, _) if job.within.is_some() && reason.starts_with(crate::reason::ALLOCATION_ENDED) => {
            let cause = match state {
                State::Timeout => Cause::TimeLimit,
                State::Cancelled => Cause::Cancelled,
                _ => Cause::Unknown,
            };
            Finding::new(cause, format!("{}: {reason}", if never_ran { "never ran" } else { "was cut short" }))
                .advise(facts.again("run it in a new allocation, or through the queue:", Change::None))
        }
        (State::Failed, _) if facts.never_began && job.within.is_some() => {
            let advice = job.within.as_ref().map(|allocation| {
                let rest = "says why; if the nodes cannot write there, choose a folder with --cwd";
                Advice::new(format!("`proxyctl logs {allocation}` {rest}"), &format!("the allocation's output {rest}"))
                    .with([Action::new(ActionKind::ShowOutput, "Show Output", allocation.into())])
            });
            Finding::new(Cause::Unknown, "failed before it had opened its output files").advise_if(advice)
        }
        (State::Timeout, Some(Cause::TimeLimit)) => Finding::new(Cause::TimeLimit, "missed its deadline"),
        (State::Timeout, _) if job.exit_code == Some(crate::report::UNFINISHED_CODE) => {
            Finding::new(Cause::TimeLimit, format!("ran out of time in attempt {}", job.attempt))
                .advise(facts.again("to go on from its last checkpoint:", Change::None))
        }
        (State::Timeout, _) => out_of_time(facts),
        _ if said == Some(Cause::DependencyFailed) || let_down.is_some() => {
            let why = let_down.unwrap_or("a job that it waited for did not end as required".into());
            Finding::new(Cause::DependencyFailed, format!("never ran: {why}"))
                .advise_if(retry_of_parent(facts))
                .advise(facts.again("to run it without that job:", Change::None))
        }
        (State::Cancelled, _) if !has_started => Finding::new(Cause::Cancelled, "was cancelled before it started"),
        (State::Cancelled, Some(Cause::Cancelled)) => Finding::new(Cause::Cancelled, "was cancelled while it ran"),
        (State::Cancelled, _) => Finding::new(Cause::Cancelled, "was cancelled"),
        _ => failure(facts, said),
    };
    let reason = job.reason.as_ref().filter(|reason| !finding.words.contains(reason.trim_start_matches("it ")));
    finding.details.extend(reason.map(|reason| format!("the reason on record: {reason}")));
    finding
}

fn out_of_time(facts: &Facts) -> Finding {
    let Some(limit) = facts.job.time_limit_seconds else {
        return Finding::new(Cause::TimeLimit, "ran out of time").advise("ask for more with --time");
    };
    let change = Change::Time(Walltime::from_seconds(limit.saturating_mul(2)));
    let finding = Finding::new(Cause::TimeLimit, format!("ran out of time: its limit was {}", span(limit)));
    Finding { suggested: change.fields(None), ..finding.advise(facts.again("try twice the time:", change)) }
}

/// Adds the advice to double the memory, if it is known how much the job had.
pub(super) fn with_more_memory(facts: &Facts, finding: Finding) -> Finding {
    let double = |memory: Memory| Memory::from_mebibytes(memory.mebibytes().saturating_mul(2));
    let (per_node, per_cpu) = facts.spec.as_ref().map_or((None, None), |spec| (spec.memory, spec.memory_per_cpu));
    let change = match (per_node.or(facts.insight.usage.requested_memory).map(double), per_cpu.map(double)) {
        (_, Some(more)) => Change::MemoryPerCpu(more),
        (Some(more), _) => Change::Memory(more),
        _ => return finding.advise(facts.again("ask for more memory:", Change::SomeMemory)),
    };
    Finding { suggested: change.fields(None), ..finding.advise(facts.again("try twice the memory:", change)) }
}

fn failure(facts: &Facts, said: Option<Cause>) -> Finding {
    let (job, again) = (&facts.job, |lead| facts.again(lead, Change::None));
    let did_not_start = facts.never_began || said == Some(Cause::Unknown);
    match said {
        Some(cause @ Cause::OutOfMemory) => return with_more_memory(facts, Finding::new(cause, "ran out of memory")),
        Some(cause @ Cause::NodeFailure) => {
            let nodes = job.node_list.as_ref().map(|nodes| format!(" (it had {nodes})")).unwrap_or_default();
            return Finding::new(cause, format!("ended because a node failed{nodes}"))
                .advise(again("run it again as it is:"));
        }
        Some(cause @ Cause::Preempted) => {
            return Finding::new(cause, "was preempted, to make room for another job")
                .advise(again("run it again, perhaps in another queue:"));
        }
        _ => {}
    }
    if said == Some(Cause::OutputUnwritable) || (did_not_start && facts.output_obstacle.is_some()) {
        let why = facts.output_obstacle.as_deref().unwrap_or("the scheduler could not open its files");
        return Finding::new(Cause::OutputUnwritable, format!("could not write its output: {why}")).advise(again(
            "create the folder or make it writable, or choose another with --stdout and --stderr; then",
        ));
    }
    if let Some(finding) = log::find(facts) {
        return finding;
    }
    match (job.signal, job.exit_code) {
        (Some(number), _) => signalled(facts, number, "was killed by"),
        // A command job would have reported a signal. But its program may be a script, which only passes on a code.
        (_, Some(code @ 129..=159)) if job.kind == JobKind::Command => Finding {
            details: vec![signalled(facts, code - 128, "a script gives that code if its last command died of").words],
            ..Finding::new(Cause::ExitCode, format!("failed with exit code {code}"))
        },
        (_, Some(code @ 129..=159)) => {
            signalled(facts, code - 128, &format!("failed with exit code {code}, which a shell gives after"))
        }
        (_, Some(code)) if said.is_none() => {
            let hint = match code {
                126 => ", which a shell gives for a file that it cannot execute",
                127 => ", which a shell gives for a command that it cannot find",
                _ => "",
            };
            Finding::new(Cause::ExitCode, format!("failed with exit code {code}{hint}"))
        }
        _ => {
            let why = job.reason.as_deref().unwrap_or("nothing says why");
            let mut finding = Finding::new(Cause::Unknown, format!("failed: {why}"));
            // From here its folder looks fine, which at many sites says nothing about the nodes.
            let folder = job.stderr.as_deref().and_then(|file| file.rsplit_once('/'));
            if let Some((folder, _)) = folder.filter(|_| why == crate::reason::SLURM_NOT_STARTED) {
                let check = format!("proxyctl doctor --run --folder {}", crate::shell::quote(folder));
                let doubt = "the nodes may lack that folder, or be unable to write it";
                finding.advice.push(Advice::new(format!("{doubt}: `{check}` tells"), doubt));
            }
            finding
        }
    }
}

/// What a signal means, to follow its name, and what to do about it.
pub(super) fn about_signal(name: &str) -> (&'static str, Option<&'static str>) {
    let debug = "build the program with -g for `proxyctl debug`, or with -fsanitize=address";
    match name {
        "SIGKILL" => (", perhaps for using too much memory", None),
        "SIGSEGV" => (" (a segmentation fault)", Some(debug)),
        "SIGBUS" => (" (a bad memory access, or a mapped file that changed)", Some(debug)),
        "SIGABRT" => (" (the program aborted)", Some("its last lines of output usually say why")),
        "SIGFPE" => (" (an arithmetic error)", Some(debug)),
        "SIGILL" => (" (an illegal instruction)", Some("build it for the compute nodes' processors")),
        "SIGXCPU" => (" (a limit on CPU time, or a warning of the time limit)", None),
        "SIGXFSZ" => (" (a limit on the size of files)", None),
        "SIGPIPE" => (" (it wrote to a closed pipe)", None),
        _ => ("", None),
    }
}

fn signalled(facts: &Facts, number: i32, how: &str) -> Finding {
    let name = Signal::from_number(number).map_or(format!("signal {number}"), |signal| format!("SIG{signal}"));
    let (meaning, advice) = about_signal(&name);
    let mut finding = Finding::new(Cause::Signal, format!("{how} {name}{meaning}"));
    finding.advice.extend(advice.map(Advice::from));
    if name == "SIGKILL" {
        return finding.advise(facts.again("if nobody killed it, try more memory:", Change::SomeMemory));
    }
    finding
}
