//! An invented scheduler, `grid`, against written replies, and the shipped profiles against captured ones.

mod launching;
mod loading;
mod replies;
mod shipped;
mod submitting;

use crate::{
    plan::{
        Answers, Plan, PlanInput,
        fixture::{resolve, spec},
        plan,
    },
    profile::Profile,
    query::{Ending, Output},
    report::Token,
    scheduler::{Parent, Scheduler, Site},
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

/// What a plan depends on, beside its spec.
#[derive(Default)]
struct Around<'a> {
    /// The text of a script job.
    script: &'a str,
    after: &'a [Parent],
    answers: Answers,
}

/// `job` is a spec in YAML. It runs `a`, unless it says what to run.
fn planned((profile, scheduler): &(Profile, Arc<dyn Scheduler>), job: &str, around: &Around) -> Result<Plan> {
    let has_program = job.contains("script") || job.contains("command");
    let spec = spec(&if has_program { job.into() } else { format!("command: [a], {job}") });
    plan(&PlanInput {
        job: &resolve(&spec, profile, "/run", around.script)?,
        profile,
        scheduler: &**scheduler,
        token: &Token { key: "key".parse().unwrap(), nonce: 1 },
        inbox: "/inbox",
        after: around.after,
        client_env: &Default::default(),
        umask: 0o022,
        has_bash: false,
        answers: &around.answers,
        warns_of_directives: true,
    })
}
