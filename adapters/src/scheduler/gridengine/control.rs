//! The control verbs, and qalter.

use super::{
    client::{answer, client, everything_said, is_unreachable, unavailable, value_of},
    request::legal_name,
    resources::word,
};
use crate::{
    query::{Ending, Output, Query},
    scheduler::{Control, Setting, Update},
};
use rmproxy_protocol::{ErrorKind, Indices, Result, Verb};

/// The job, or ranges of its elements, as the commands name them.
pub(super) fn targets(id: &str, indices: Option<&Indices>) -> Vec<String> {
    let range = |(first, last, step)| {
        if first == last { format!("{id}.{first}") } else { format!("{id}.{first}-{last}:{step}") }
    };
    indices.map_or_else(|| vec![id.into()], |indices| indices.runs().into_iter().map(range).collect())
}

pub(super) fn apply(control: &Control) -> Query<()> {
    send(control.verb, targets(&control.id, Indices::new(control.indices.iter().copied()).as_ref()))
}

pub(super) fn send(verb: Verb, targets: Vec<String>) -> Query<()> {
    let (program, option) = match verb {
        Verb::Cancel => ("qdel", None),
        Verb::Hold => ("qhold", None),
        Verb::Release => ("qrls", None),
        Verb::Suspend => ("qmod", Some("-sj")),
        Verb::Resume => ("qmod", Some("-usj")),
        Verb::Requeue => ("qmod", Some("-rj")),
        Verb::Signal => return Query::Done(Err(ErrorKind::Unsupported.error("Grid Engine cannot signal a job"))),
    };
    Query::read(client(program, option.map(String::from).into_iter().chain(targets)), move |output| {
        read(&output, verb == Verb::Cancel)
    })
}

fn read(output: &Output, is_cancel: bool) -> Result<()> {
    let said = everything_said(output);
    if !matches!(output.ending, Ending::Exited(_)) || is_unreachable(&said) || said.contains("gdi request") {
        Err(unavailable(output))
    } else if said.contains("not rerunable") {
        // qmod exits with 0 all the same.
        let hint = "only a job submitted with the qsub option `-r y`, or to a queue that reruns jobs, can be requeued";
        Err(output.failure(ErrorKind::SchedulerRefused).hint(hint))
    } else if output.succeeded() || (is_cancel && said.contains("already in deletion")) {
        Ok(())
    } else if said.contains("does not exist") {
        Err(output.failure(ErrorKind::InvalidState).hint("the job has just ended"))
    } else {
        Err(output.failure(ErrorKind::SchedulerRefused))
    }
}

pub(super) fn update(Update { id, setting, .. }: Update) -> Query<Setting> {
    let details = client("qstat", ["-j", id.as_str()]);
    let qalter = move |option: &str, value: &str, setting: Setting| {
        Query::read(client("qalter", [option, value, id.as_str()]), |output| read(&output, false).map(|()| setting))
    };
    match setting {
        Setting::Name(name) => qalter("-N", &legal_name(&name), Setting::Name(legal_name(&name))),
        Setting::Queue(queue) => match word("queue", &queue) {
            Ok(legal) => qalter("-q", &legal, Setting::Queue(queue)),
            Err(error) => Query::Done(Err(error)),
        },
        // -l replaces the whole list, so the job's other requests are given again.
        Setting::Time(time) => Query::read(details, |output| answer(&output)).and_then(move |details| {
            let listed = value_of(&details, "hard resource_list:").or(value_of(&details, "hard_resource_list:"));
            let others = listed.into_iter().flat_map(|list| list.split(',')).filter(|it| !it.starts_with("h_rt="));
            let limit = format!("h_rt={}", time.seconds());
            qalter("-l", &others.chain([limit.as_str()]).collect::<Vec<_>>().join(","), Setting::Time(time))
        }),
    }
}
