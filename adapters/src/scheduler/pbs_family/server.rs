//! What `qstat -B -f` says about the server.

use super::{
    id::{NativeId, is_number},
    record::Record,
};
use crate::{
    query::{Output, Query},
    scheduler::probe::unless_withheld,
};
use rmproxy_protocol::{ErrorKind, Result};

/// The 15 characters that `qstat -a` has for an id, less those of `[NN]` and the `*` that marks the cut.
const SHORTEST_CUT_ID: usize = 10;

pub(crate) struct Server {
    pub user: String,
    /// Empty if the site keeps them from its users.
    pub settings: Record,
}

/// `records` are those in `output`.
pub(crate) fn settings(records: Vec<Record>, output: &Output) -> Result<Record> {
    let settings = records.into_iter().next().filter(|_| output.succeeded());
    settings.ok_or_else(|| output.failure(ErrorKind::SchedulerUnavailable))
}

impl Server {
    pub(crate) fn open<J: 'static>(
        user: String,
        ask_settings: impl Fn() -> Query<Record> + Send + 'static,
        list_jobs: impl FnOnce() -> Query<J> + Send + 'static,
    ) -> Query<Self> {
        if is_number(&user) {
            // Every job would seem to be gone.
            let message = format!("the user {user} has no login name, by which the scheduler lists jobs");
            return Query::Done(Err(ErrorKind::SchedulerUnavailable
                .error(message)
                .hint("make `id -un` work on this host")));
        }
        unless_withheld(ask_settings, list_jobs).map(|settings| Self { user, settings: settings.unwrap_or_default() })
    }

    pub(crate) fn hides_settings(&self) -> bool {
        self.settings.name.is_empty()
    }

    pub(crate) fn version(&self) -> Option<String> {
        self.settings.text("pbs_version")
    }

    pub(crate) fn owns(&self, job: &Record) -> bool {
        job.get("Job_Owner").is_some_and(|owner| owner.split('@').next() == Some(&self.user))
    }

    /// Drops the server's name from an id, unless it is another server's. qstat's tables cut a long name short.
    pub(crate) fn plain_id<'a>(&self, copied: &'a str) -> &'a str {
        let host = |name: &str| name.split(['.', ':', '@']).next().unwrap_or(name).to_ascii_lowercase();
        let names = [Some(self.settings.name.as_str()), self.settings.get("server_host")];
        let may_be_cut = copied.len() >= SHORTEST_CUT_ID;
        let is_it = |ours: String, given: &str| ours == given || (may_be_cut && ours.starts_with(given));
        let is_ours =
            |given: String| self.hides_settings() || names.into_iter().flatten().any(|name| is_it(host(name), &given));
        NativeId::parse(copied).filter(|id| id.server.map(host).is_some_and(is_ours)).map_or(copied, |id| id.number)
    }
}
