//! An LSF that answers from text.

use crate::support::output;
use rmproxy_adapters::{
    profile::Profile,
    scheduler::{HistoryQuery, ListedJob, Scheduler, Site},
};
use rmproxy_protocol::Result;
use std::sync::Arc;

pub(crate) const LSID: &str = "IBM Spectrum LSF Standard 10.1.0.9, Oct 16 2019\nMy cluster name is main\n";

pub(crate) const QUEUES: &str = "
QUEUE: normal
  -- For most jobs.  This is the default queue.
PRIO NICE STATUS          MAX
 30    0  Open:Active       -
DEFAULT LIMITS:
 RUNLIMIT
 60.0 min of head
MAXIMUM LIMITS:
 CPULIMIT                 RUNLIMIT
 10.0 min of head         1440.0 min of head
REQUEUE_EXIT_VALUES:  99 EXCLUDE(9)

QUEUE: night
PRIO NICE STATUS          MAX
 40    0  Open:Inact_Win    -
";

pub(crate) fn profile() -> Profile {
    Profile::detected("lsf".parse().unwrap())
}

pub(crate) fn open_with(profile: &Profile, lsid: &str, parameters: &str) -> Result<Arc<dyn Scheduler>> {
    profile.scheduler.open(&Site { profile, user: "me" }).answer_with(|command| match command.program.as_str() {
        "lsid" => output("lsid", 0, lsid, ""),
        "bparams" => output("bparams", 0, parameters, ""),
        other => output(other, 0, QUEUES, ""),
    })
}

pub(crate) fn lsf() -> Arc<dyn Scheduler> {
    open_with(&profile(), LSID, "RESOURCE_RESERVE_PER_TASK = N").unwrap()
}

pub(crate) fn poll(code: i32, stdout: &str, stderr: &str) -> Result<Vec<ListedJob>> {
    lsf().poll(Vec::new()).answer_with(|_| output("bjobs", code, stdout, stderr))
}

pub(crate) fn history(id: &str, stdout: &str) -> Result<Vec<ListedJob>> {
    let wanted = HistoryQuery { id: Some(id.into()), ..HistoryQuery::default() };
    lsf().history(vec![wanted]).answer_with(|_| output("bhist", 0, stdout, ""))
}
