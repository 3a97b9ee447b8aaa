//! The steps of a job that failed. A script carries on after one, and may complete all the same.

use super::way_in::STEP_NAME;
use rmproxy_protocol::Signal;

/// From a step's row in sacct. Slurm itself ends with TERM and KILL the steps that a job leaves running.
pub(super) fn failure(step: &str, name: &str, state: &str, exit: &str) -> Option<String> {
    let (code, signal) = exit.split_once(':')?;
    let how = match (state, signal.parse().ok().and_then(Signal::from_number)) {
        _ if ["batch", "extern"].contains(&step) || name == STEP_NAME => return None,
        ("OUT_OF_MEMORY", _) => "ran out of memory".into(),
        (_, Some(Signal::TERM | Signal::KILL)) if state != "FAILED" => return None,
        (_, Some(signal)) => format!("was killed by SIG{signal}"),
        ("FAILED", None) => format!("exited with code {code}"),
        _ => return None,
    };
    Some(format!("step {step} ({name}) {how}"))
}

/// From lines such as `srun: error: n1: tasks 0-1: Segmentation fault`. They name no step, so TERM and KILL, with which
/// Slurm ends any that is left, do not count.
pub(super) fn failures_in_log(tail: &str) -> Vec<String> {
    let failure = |line: &str| {
        let (nodes, rest) = line.trim_end().rsplit_once("srun: error: ")?.1.split_once(": ")?;
        let (tasks, how) = rest.split_once(": ").filter(|(tasks, _)| tasks.starts_with("task"))?;
        let clause = format!("srun's {tasks} on {nodes}: {how}");
        (!["Terminated", "Killed"].contains(&how)).then(|| clause.chars().take(200).collect())
    };
    tail.lines().filter_map(failure).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_failures_count() {
        for (row, expected) in [
            (["0", "solver", "FAILED", "3:0"], Some("step 0 (solver) exited with code 3")),
            (["1", "solver", "CANCELLED", "0:11"], Some("step 1 (solver) was killed by SIGSEGV")),
            (["2", "solver", "OUT_OF_MEMORY", "0:125"], Some("step 2 (solver) ran out of memory")),
            (["3", "monitor", "CANCELLED", "0:9"], None),
            (["4", "rmproxy-agent", "FAILED", "1:0"], None),
            (["batch", "batch", "FAILED", "1:0"], None),
        ] {
            assert_eq!(failure(row[0], row[1], row[2], row[3]).as_deref(), expected);
        }
        let log = "srun: error: n1: task 0: Killed\nsrun: error: n2: tasks 1-2: Aborted\nsrun: error: Timed out: x\n";
        assert_eq!(failures_in_log(log), ["srun's tasks 1-2 on n2: Aborted"]);
    }
}
