//! Tells which elements of a sweep failed alike.

use super::{ending, facts::Facts};
use crate::scheduler::Insight;
use jiff::Timestamp;
use rmproxy_protocol::{
    Job, Signal, State,
    explain::{Cause, LogTail},
    messages::Stream,
};

const LINE_CHARS: usize = 300;
/// So many of the last lines are searched for a cause.
const READ_LINES: usize = 20;

/// How the lines start that launchers and schedulers add after a program's last words.
const NOT_THE_PROGRAMS: [&str; 9] = [
    "srun: ",
    "slurmstepd",
    "mpirun: ",
    "[mpiexec@",
    "[proxy:",
    "=>> PBS: ",
    "application called MPI_Abort",
    "YOUR APPLICATION TERMINATED",
    "Terminated",
];

/// How an element ended without completing.
pub struct Failure {
    pub cause: Cause,
    /// In a few words.
    pub ending: String,
    /// The error line tells this failure from others with the same ending.
    pub line_matters: bool,
}

/// The program's last line in the end of an error file, or else anybody's.
pub fn error_line(tail: &str) -> Option<String> {
    // A progress bar ends its lines in CR.
    let lines = || tail.split(['\n', '\r']).rev().map(str::trim).filter(|line| !line.is_empty());
    // Open MPI puts its messages between two rules.
    let is_rule = |line: &str| line.len() >= 70 && line.bytes().all(|byte| byte == b'-');
    let mut is_boxed = false;
    let own = lines().find(|line| {
        is_boxed ^= is_rule(line);
        !is_boxed && !is_rule(line) && !NOT_THE_PROGRAMS.iter().any(|start| line.starts_with(start))
    });
    own.or_else(|| lines().find(|line| !is_rule(line))).map(|line| line.chars().take(LINE_CHARS).collect())
}

/// The line without what differs from row to row: the row's own `cells`, and numbers.
pub fn line_pattern(line: &str, cells: &[String]) -> String {
    // A cell without letters goes with the numbers.
    let mut cells: Vec<_> = cells.iter().filter(|cell| cell.contains(char::is_alphabetic)).collect();
    cells.sort_by_key(|cell| std::cmp::Reverse(cell.len()));
    let (mut pattern, mut rest) = (String::new(), line);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let is_whole =
            |cell: &&&String| rest.strip_prefix(cell.as_str()).is_some_and(|it| !it.starts_with(char::is_alphanumeric));
        let number = rest[..word].contains(|c: char| c.is_ascii_digit()).then_some(word);
        match cells.iter().find(is_whole).map(|cell| cell.len()).or(number) {
            Some(length) => {
                // The sign, the point and the exponent belong to the number.
                pattern.truncate(pattern.trim_end_matches(['#', '.', '-', '+']).len());
                pattern.push('#');
                rest = &rest[length..];
            }
            None => {
                let (kept, after) = rest.split_at(word.max(first.len_utf8()));
                pattern.push_str(kept);
                rest = after;
            }
        }
    }
    pattern
}

/// `tail` is the end of the element's error file.
pub fn failure(job: Job, tail: &str) -> Failure {
    let mut lines: Vec<_> = tail.trim_end().lines().rev().take(READ_LINES).map(String::from).collect();
    lines.reverse();
    let facts = Facts {
        job,
        array: None,
        spec: None,
        insight: Insight::default(),
        meaning: None,
        log: (!lines.is_empty()).then(|| LogTail { stream: Stream::Stderr, path: String::new(), lines }),
        output_obstacle: None,
        never_began: false,
        silence: None,
        live: None,
        records: None,
        now: Timestamp::UNIX_EPOCH,
    };
    let (cause, job) = (ending::find(&facts).cause, &facts.job);
    let ending = match (cause, job.signal, job.exit_code) {
        (Cause::TimeLimit, ..) => "out of time".into(),
        (Cause::OutOfMemory, ..) => "out of memory".into(),
        (Cause::NodeFailure, ..) => "a node failed".into(),
        (Cause::Preempted, ..) => "preempted".into(),
        (Cause::DependencyFailed, ..) => "a job that it waited for failed".into(),
        _ if job.state != State::Failed => job.state.to_string(),
        (_, Some(number), _) => Signal::from_number(number).map_or(format!("signal {number}"), |it| format!("SIG{it}")),
        (_, _, Some(code)) => format!("exit code {code}"),
        _ => "failed".into(),
    };
    let is_from_outside = matches!(cause, Cause::Signal | Cause::OutOfMemory | Cause::NodeFailure | Cause::Preempted);
    Failure { cause, ending, line_matters: job.state == State::Failed && !is_from_outside }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn the_error_line_is_the_programs_own() {
        let rule = "-".repeat(74);
        let open_mpi = format!(
            "warming up\nno such mesh\n{rule}\nPrimary job terminated normally\n{rule}\n{rule}\nmpirun detected\n\n{rule}\n"
        );
        assert_eq!(error_line(&open_mpi).unwrap(), "no such mesh");
        assert_eq!(error_line("10%\r20%\rdiverged\n\nsrun: error: n1: task 0: Exited\n").unwrap(), "diverged");
        assert_eq!(error_line("srun: error: n1: task 0: Killed\n").unwrap(), "srun: error: n1: task 0: Killed");
        assert_eq!(error_line(" \n"), None);
    }

    #[test]
    fn lines_that_differ_in_numbers_and_cells_are_alike() {
        let pattern = |line, cell: &str| line_pattern(line, &[cell.into()]);
        assert_eq!(pattern("a: diverged at step 12, dt=-1.5e-3", "a"), "#: diverged at step #, dt=#");
        assert_eq!(pattern("no file fine mesh.h5", "fine mesh"), pattern("no file coarse.h5", "coarse"));
        assert_ne!(pattern("no file", ""), pattern("no memory", ""));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_pattern_has_no_digit(line in "[aé1 .#\n-]{0,12}", cell in "[aé1 -]{0,3}") {
            prop_assert!(!line_pattern(&line, &[cell]).contains('1'));
            prop_assert!(error_line(&line).is_none_or(|found| !found.contains('\n')));
        }
    }
}
