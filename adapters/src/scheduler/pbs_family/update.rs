//! qalter and qmove. The token is among qsub's arguments, which neither changes.

use super::{
    client,
    control::TOO_LATE,
    id::native,
    request::{legal_name, word},
};
use crate::{
    query::{Ending, Query},
    scheduler::{Setting, Update, update::clock},
};
use rmproxy_protocol::ErrorKind;

pub(crate) fn apply(Update { id, is_array, setting }: Update, longest_name: usize) -> Query<Setting> {
    let id = native(&id, is_array, None);
    let setting =
        if let Setting::Name(name) = &setting { Setting::Name(legal_name(name, longest_name)) } else { setting };
    let command = match &setting {
        Setting::Time(time) => client("qalter", ["-l".into(), format!("walltime={}", clock(*time)), id]),
        Setting::Name(name) => client("qalter", ["-N".into(), name.clone(), id]),
        Setting::Queue(queue) => match word("queue", queue) {
            Ok(queue) => client("qmove", [queue.into(), id]),
            Err(error) => return Query::Done(Err(error)),
        },
    };
    Query::read(command, move |output| {
        let said = output.stderr_text();
        let kind = match output.ending {
            Ending::Exited(0) => return Ok(setting),
            Ending::Exited(_) if TOO_LATE.iter().any(|words| said.contains(words)) => ErrorKind::InvalidState,
            Ending::Exited(_) if !said.contains("annot connect") => ErrorKind::SchedulerRefused,
            _ => ErrorKind::SchedulerUnavailable,
        };
        Err(output.failure(kind))
    })
}
