//! An invented scheduler, `grid`, against written replies. The real ones are in the `real` suite.

mod loading;
mod replies;
mod submitting;

use crate::{
    profile::Profile,
    query::{Ending, Output},
    scheduler::{Scheduler, Site},
};
use rmproxy_protocol::Result;
use std::sync::Arc;

/// The site's file, with `changes` to its `custom` section in the user's.
fn load(changes: &str) -> Result<Profile> {
    let user = format!("# Mine.\ncustom:\n  {}\n", changes.replace('\n', "\n  "));
    Profile::load(&[("site.yaml".into(), include_str!("grid.yaml").into()), ("user.yaml".into(), user.into())])
}

fn open(changes: &str) -> (Profile, Arc<dyn Scheduler>) {
    let profile = load(changes).unwrap();
    let scheduler = profile.scheduler.open(&Site { profile: &profile, user: "me" }).answer_with(|_| unreachable!());
    (profile, scheduler.unwrap())
}

/// A code below 0 stands for a command that was killed.
fn said(code: i32, stdout: &str, stderr: &str) -> Output {
    let ending = if code < 0 { Ending::Interrupted("did not answer".into()) } else { Ending::Exited(code) };
    Output { program: "grid".into(), ending, stdout: stdout.into(), stderr: stderr.into() }
}
