//! What the last lines of a failed job's error file show.

use super::{advice::Change, ending::with_more_memory, facts::Facts, finding::Finding};
use rmproxy_protocol::explain::Cause;

/// A program's complaint counts only this near the end: it may have carried on after an earlier one.
const LAST_WORDS: usize = 6;

/// The text between two marks.
fn between<'a>(line: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(line.split_once(before)?.1.split_once(after)?.0)
}

/// The name in `sh: 1: NAME: COMPLAINT` or `env: 'NAME': COMPLAINT`.
fn subject<'a>(line: &'a str, complaint: &str) -> Option<&'a str> {
    let name = line.strip_suffix(complaint)?.strip_suffix(": ")?.rsplit(": ").next()?;
    Some(name.trim_matches(['\'', '‘', '’']))
}

pub(super) fn find(facts: &Facts) -> Option<Finding> {
    let lines = &facts.log.as_ref()?.lines;
    let newest_first = || lines.iter().rev().map(|line| line.trim_end());
    let finding = newest_first().find_map(|line| failed_step(facts, line));
    finding
        .or_else(|| newest_first().find_map(|line| other_saved_code(facts, line)))
        .or_else(|| newest_first().find_map(|line| killed_for_memory(facts, line)))
        .or_else(|| newest_first().find_map(|line| not_started(facts, line)))
        .or_else(|| newest_first().take(LAST_WORDS).find_map(|line| complaint(facts, line)))
        .or_else(|| ended_by_srun(facts, lines))
}

/// Our own script names the step at which it ended.
fn failed_step(facts: &Facts, line: &str) -> Option<Finding> {
    let (code, step) = line.split_once("rmproxy: the job ended with code ")?.1.split_once(" at: ")?;
    Some(match step.strip_prefix("module load ") {
        Some(module) => {
            Finding::new(Cause::ModuleFailed, format!("could not load the module {module}")).advise(match code {
                "127" => "the job found no `module` command: define it under `setup` in the cluster's profile".into(),
                _ => facts.again("`module avail` lists the names; then", Change::Modules),
            })
        }
        None => Finding::new(Cause::SetupFailed, format!("failed with exit code {code} in its set-up, at: {step}"))
            .advise("the program did not start; that step has to succeed on a compute node"),
    })
}

/// Our own script says that the program answered the checkpoint's signal with a code that was not expected.
fn other_saved_code(facts: &Facts, line: &str) -> Option<Finding> {
    let code = between(line.strip_prefix("rmproxy: attempt ")?, "give --saved-exit-code ", ";")?;
    let code = code.parse::<u8>().ok().filter(|code| *code < 128)?;
    Some(
        Finding::new(Cause::ExitCode, format!("failed with exit code {code} after the signal to save"))
            .advise(facts.again("if that is how the program ends when it has saved:", Change::SavedExitCode(code))),
    )
}

/// With `--kill-on-bad-exit`, srun gives the code of the ranks that it ended, and not of the one that failed.
fn ended_by_srun(facts: &Facts, lines: &[String]) -> Option<Finding> {
    let end = lines.iter().position(|line| line.starts_with("srun: ") && line.contains("Terminating "))?;
    let (place, code) = lines[..end].iter().find_map(|line| line.split_once(": Exited with exit code "))?;
    let ranks = place.rsplit(": ").next()?.replace("task", "rank");
    let words = format!("failed: {ranks} exited with code {}, and srun ended the others", code.trim());
    // A rank that is a shell exits with 128 and the signal's number if its command gets the signal first.
    let signal = facts.job.signal.or(facts.job.exit_code.map(|code| code.saturating_sub(128)));
    matches!(signal, Some(9 | 15)).then(|| Finding::new(Cause::ExitCode, words))
}

fn killed_for_memory(facts: &Facts, line: &str) -> Option<Finding> {
    let marks = ["oom-kill event", "oom_kill event", ": Out Of Memory", " exceeded memory limit"];
    (line.contains("error: ") && marks.iter().any(|mark| line.contains(mark)))
        .then(|| with_more_memory(facts, Finding::new(Cause::OutOfMemory, "ran out of memory")))
}

fn not_started(facts: &Facts, line: &str) -> Option<Finding> {
    if let Some(library) = between(line, "error while loading shared libraries: ", ": cannot open shared object") {
        let lead = "load the modules that the program was built with, or set LD_LIBRARY_PATH:";
        return Some(
            Finding::new(Cause::LibraryNotFound, format!("failed: the library {library} was not found"))
                .advise(facts.again(lead, Change::Modules)),
        );
    }
    // A shell carries on after such a line, so its code must agree. A launcher has codes of its own.
    let is_launcher = line.contains("execve(): ");
    let ended_with = |code| is_launcher || facts.job.exit_code == Some(code);
    let complaints = ["command not found", "not found", "No such file or directory"];
    let missing = complaints.iter().find_map(|complaint| subject(line, complaint)).filter(|_| ended_with(127));
    let said = |words| facts.log.iter().flat_map(|log| &log.lines).any(|line| line.contains(words));
    let of_open_mpi = line.strip_prefix("Executable: ").map(str::trim);
    let missing = missing
        .or(between(line, "rmproxy: cannot run ", ": No such file"))
        .or(between(line, "execvp error on file ", " (No such file"))
        .or(of_open_mpi.filter(|_| said("unable to find the specified executable")));
    if let Some(program) = missing {
        return Some(
            Finding::new(Cause::CommandNotFound, format!("failed: the command {program} was not found"))
                .advise("check its spelling, and that the compute nodes have it: give its path, or load its module"),
        );
    }
    let refused = subject(line, "Permission denied").filter(|_| ended_with(126));
    let refused = refused.or(between(line, "rmproxy: cannot run ", ": Permission denied"));
    let program = refused.or(of_open_mpi.filter(|_| said("could not access")))?;
    Some(
        Finding::new(Cause::NotExecutable, format!("failed: {program} could not be executed"))
            .advise("check that it is a program, and that you may execute it (`chmod +x`)"),
    )
}

fn complaint(facts: &Facts, line: &str) -> Option<Finding> {
    if let Some(package) = line.strip_prefix("ModuleNotFoundError: No module named ") {
        return Some(
            Finding::new(Cause::LibraryNotFound, format!("failed: Python did not find the module {package}"))
                .advise("activate the environment that has it, with --module or --setup"),
        );
    }
    if line.starts_with("MemoryError") || line.contains("std::bad_alloc") {
        let finding = Finding::new(Cause::OutOfMemory, "failed after the program could not allocate memory");
        return Some(with_more_memory(facts, finding));
    }
    let words = ["No space left on device", "Disk quota exceeded"].into_iter().find(|words| line.contains(words))?;
    Some(
        Finding::new(Cause::DiskFull, format!("failed after it printed \"{words}\""))
            .advise(facts.again("free some space, then", Change::None)),
    )
}
