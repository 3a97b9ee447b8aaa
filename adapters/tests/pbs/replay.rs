//! A PBS and a Torque that answer from text.

use crate::support::*;
use rmproxy_adapters::{
    Output, Query,
    profile::Profile,
    scheduler::{HistoryQuery, Scheduler, Site},
};
use rmproxy_protocol::Result;
use std::sync::Arc;

pub(crate) fn capture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/pbs/captures/{name}", env!("CARGO_MANIFEST_DIR"))).expect(name)
}

pub(crate) fn text(name: &str) -> String {
    String::from_utf8_lossy(&capture(name)).into()
}

pub(crate) fn says(stdout: impl Into<Vec<u8>>) -> Output {
    Output { stdout: stdout.into(), ..output("", 0, "", "") }
}

pub(crate) fn fails(code: i32, stdout: &str, stderr: &str) -> Output {
    output("", code, stdout, stderr)
}

/// Answers each command with the next of `replies`, all of which must be used. Returns the commands too.
pub(crate) fn ask<T: 'static>(query: Query<T>, replies: impl IntoIterator<Item = Output>) -> (String, Result<T>) {
    let (mut commands, mut replies) = (String::new(), replies.into_iter());
    let result = query.answer_with(|command| {
        commands += &format!("$ {}\n", command.argv().join(" "));
        Output { program: command.program.clone(), ..replies.next().expect(&commands) }
    });
    assert!(replies.next().is_none(), "a reply is left after:\n{commands}");
    (commands, result)
}

pub(crate) struct Cluster {
    pub profile: Profile,
    pub scheduler: Arc<dyn Scheduler>,
}

impl Cluster {
    pub(crate) fn open(profile: &str, user: &str, replies: impl IntoIterator<Item = Output>) -> Self {
        let profile = Profile::load(&[("profile".into(), profile.into())]).unwrap();
        let scheduler = ask(profile.scheduler.open(&Site { profile: &profile, user }), replies).1.unwrap();
        Self { profile, scheduler }
    }

    pub(crate) fn pbs(more_profile: &str) -> Self {
        let replies = ["qstat-version.txt", "qstat-B-json.json"].map(capture).map(says);
        Self::open(&format!("scheduler: pbs\n{more_profile}"), "alice", replies)
    }

    /// A PBS from before JSON.
    pub(crate) fn old_pbs() -> Self {
        let replies = ["pbs_version = PBSPro_13.1.2\n", "Server: pbs1\n    server_state = Active\n"].map(says);
        Self::open("scheduler: pbs", "alice", replies)
    }

    pub(crate) fn torque(more_profile: &str, user: &str) -> Self {
        let server = "Server: head.example\n    default_queue = batch\n    pbs_version = 6.1.2\n";
        Self::open(&format!("scheduler: torque\n{more_profile}"), user, [says(server), says("/opt/moab/bin/showq\n")])
    }

    /// The commands of a poll, and its rows or its error.
    pub(crate) fn poll(&self, replies: impl IntoIterator<Item = Output>) -> String {
        let (commands, rows) = ask(self.scheduler.poll(Vec::new()), replies);
        commands + &rows.map_or_else(|error| show_error(&error), |rows| show_jobs(&rows))
    }

    pub(crate) fn show(&self, job: Job) -> String {
        job.show(&*self.scheduler, &self.profile)
    }
}

pub(crate) fn wanted(id: &str, is_array: bool) -> HistoryQuery {
    HistoryQuery { id: Some(id.into()), is_array, since: Some(jiff::Timestamp::UNIX_EPOCH), ..HistoryQuery::default() }
}
