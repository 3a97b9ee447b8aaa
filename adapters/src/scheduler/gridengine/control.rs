//! The control verbs.

use super::client::{client, everything_said, is_unreachable, unavailable};
use crate::{
    query::{Ending, Query},
    scheduler::Control,
};
use rmproxy_protocol::{ErrorKind, Indices, Verb};

/// The job, or ranges of its elements, as the commands name them.
pub(super) fn targets(id: &str, indices: Option<&Indices>) -> Vec<String> {
    let range = |(first, last, step)| {
        if first == last { format!("{id}.{first}") } else { format!("{id}.{first}-{last}:{step}") }
    };
    indices.map_or_else(|| vec![id.into()], |indices| indices.runs().into_iter().map(range).collect())
}

pub(super) fn apply(control: &Control) -> Query<()> {
    let verb = control.verb;
    let (program, option) = match verb {
        Verb::Cancel => ("qdel", None),
        Verb::Hold => ("qhold", None),
        Verb::Release => ("qrls", None),
        Verb::Suspend => ("qmod", Some("-sj")),
        Verb::Resume => ("qmod", Some("-usj")),
        Verb::Requeue => ("qmod", Some("-rj")),
        Verb::Signal => return Query::Done(Err(ErrorKind::Unsupported.error("Grid Engine cannot signal a job"))),
    };
    let targets = targets(&control.id, Indices::new(control.indices.iter().copied()).as_ref());
    Query::read(client(program, option.map(String::from).into_iter().chain(targets)), move |output| {
        let said = everything_said(&output);
        if !matches!(output.ending, Ending::Exited(_)) || is_unreachable(&said) || said.contains("gdi request") {
            Err(unavailable(&output))
        } else if said.contains("not rerunable") {
            // qmod exits with 0 all the same.
            let hint =
                "only a job submitted with the qsub option `-r y`, or to a queue that reruns jobs, can be requeued";
            Err(output.failure(ErrorKind::SchedulerRefused).hint(hint))
        } else if output.succeeded() || (verb == Verb::Cancel && said.contains("already in deletion")) {
            Ok(())
        } else if said.contains("does not exist") {
            Err(output.failure(ErrorKind::InvalidState).hint("the job has just ended"))
        } else {
            Err(output.failure(ErrorKind::SchedulerRefused))
        }
    })
}
