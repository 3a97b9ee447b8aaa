//! What a failure means for a job in a frozen run.

use rmproxy_protocol::explain::{Cause, Explanation, NextStep};

/// Most files of a run are read-only, which its job's user did not choose.
pub(super) fn with_advice(mut explanation: Explanation) -> Explanation {
    let was_denied = explanation.log.iter().flat_map(|log| &log.lines).any(|line| line.contains("Permission denied"));
    if explanation.job.frozen.is_some() && was_denied && explanation.cause == Cause::ExitCode {
        let advice = "if it rewrites a file of the project, list that under `writable` in .rmproxy.yaml: \
                      most files of a frozen run are read-only";
        explanation.advice.insert(0, advice.into());
        explanation.next_steps.insert(0, NextStep { text: advice.into(), actions: Vec::new() });
    }
    explanation
}
