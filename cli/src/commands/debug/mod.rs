//! `debug`: the terminal's view of a debug session.

mod breakpoints;
mod conversation;
mod input;
mod language;
mod motion;
mod output;
mod session;
mod source;
mod view;

use super::{
    explain,
    inside::{told_to_end, until_started},
    interruptible, submit,
};
use crate::{
    arguments::{Options, Submission},
    exit::{self, Exit, Outcome},
    terminal::{self, spinner},
    watch::Watch,
};
use clap::Args;
use conversation::{Conversation, Ending};
use input::Input;
use output::Output;
use rmproxy_client::{link::Link, project::Sources};
use rmproxy_protocol::{
    ErrorKind, Job, JobRef, Ranks, Walltime,
    debug::{DebugOpening, DebugQuitParams},
    messages::{Feature, JobParams},
    methods::{DebugQuit, JobCancel},
};
use session::Session;
use tokio::sync::Mutex;

/// How long a launched rank waits for its gdb, which the daemon starts as soon as the job runs.
pub(super) const RANKS_WAIT: Walltime = Walltime::from_seconds(600);

const USAGE: &str = "proxyctl debug [OPTIONS] -- PROGRAM [ARGS]...
       proxyctl debug [OPTIONS] SPEC.yaml
       proxyctl debug [OPTIONS] SCRIPT [ARGS]...
       proxyctl debug --attach JOB";

const EXAMPLES: &str = r"Examples:
  proxyctl debug -n 4 -- ./heat input.dat
  proxyctl debug --in 4711 job.yaml
  proxyctl debug --attach 4712
  printf 'break heat.c:88\ncontinue\nprint residual\n' | proxyctl debug job.yaml

At its prompt, `help` lists the commands. Ctrl-C pauses the ranks.
`quit` ends a job that was launched here, and lets an attached one run on.
The exit code is the job's if it failed, 1 if a command from a pipe failed, and else 0.";

#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = USAGE)]
pub(crate) struct Debug {
    /// Debug this running job, or come back to its session
    #[arg(long, value_name = "JOB", conflicts_with_all = ["file", "after_dashes", "key", "within", "dry_run"])]
    attach: Option<JobRef>,
    /// With --attach, debug only these ranks, as in 0-3,8; the others run on
    #[arg(long, value_name = "RANKS", requires = "attach")]
    ranks: Option<Ranks>,
    #[command(flatten)]
    submission: Submission,
}

pub(super) async fn debug(options: &Options, Debug { attach, ranks, submission }: Debug) -> Outcome {
    if options.json {
        let hint = "for a program, there are `proxyctl dap` and the methods `debug.*`";
        return Err(ErrorKind::InvalidParams.error("this command has no --json").hint(hint).into());
    } else if submission.dry_run {
        return submit::preview(options, submission, Some(RANKS_WAIT)).await;
    }
    let (launched, fetches) = (attach.is_none(), attach.is_none() && !submission.steps.no_fetch);
    let force = submission.steps.force;
    let (mut link, job, has_outputs) = match attach {
        Some(job) => interruptible(find(options, job, submission)).await?,
        None => submit::for_debugger(options, submission, RANKS_WAIT).await?,
    };
    let sources = Sources::find(options.project.as_ref(), &link).await;
    let (cluster, reference) = (Some(job.cluster.clone()), job.reference());
    let opening = DebugOpening { cluster, job: reference, launched, ranks, linger_seconds: None };
    let (session, input) = (Session::new(link.share(), opening), Mutex::new(Input::open()?));
    let output = Output::new(link.share(), &job, launched);
    let mut conversation = Conversation::new(&session, &input, &output, sources, job.clone());
    let ending = tokio::select! {
        ending = conversation.hold() => ending,
        failure = session.follow() => Err(failure.into()),
        failure = output.follow() => Err(failure),
        failure = keep_up(&mut link, &input) => Err(failure),
        exit = told_to_end() => Err(exit),
    };
    input.lock().await.withdraw().await;
    let label = job.label();
    match ending {
        Ok(Ending::Left) => conversation.verdict(),
        Ok(Ending::JobIsEnding) => {
            let mut watch = Watch::new(job);
            interruptible(watch.wait(&mut link)).await?;
            explain::briefly(options, &mut link, &watch.job, false).await;
            if let Some(project) = options.project.as_ref().filter(|_| fetches && has_outputs) {
                interruptible(super::fetch::bring(&mut link, project, &watch.job, force)).await?;
            }
            exit::like(&watch.job).and(conversation.verdict())
        }
        // As with `| head`. Nobody will come back for the stopped ranks.
        Err(closed @ Exit::Code(exit::PIPE_CLOSED)) => {
            let params = DebugQuitParams { session: session.key(), cancel: None };
            interruptible(async { Ok(link.insist::<DebugQuit>(&params).await?) }).await.and(Err(closed))
        }
        Err(exit) => {
            spinner::hide();
            if session.is_open() {
                terminal::note(&format!(
                    "the session waits for a while: `proxyctl debug --attach {label}` returns to it"
                ));
            } else if launched && session.end().is_none() {
                let params = JobParams { cluster: Some(job.cluster.clone()), job: job.reference() };
                if interruptible(async { Ok(link.call::<JobCancel>(&params).await?) }).await.is_err() {
                    terminal::warn(&format!(
                        "the job may still wait for a debugger; `proxyctl cancel {label}` ends it"
                    ));
                }
            }
            Err(exit)
        }
    }
}

async fn find(options: &Options, job: JobRef, submission: Submission) -> Outcome<(Link, Job, bool)> {
    let mut spec = rmproxy_protocol::Spec::default();
    submission.flags.apply(&mut spec)?;
    if spec != Default::default() {
        let hint = "give --attach to debug a running job, or job flags and a program to launch one";
        return Err(ErrorKind::InvalidParams.error("a running job takes no job flags").hint(hint).into());
    }
    let mut link = options.connect().await?;
    link.require(Feature::Debug)?;
    let job = until_started(options, &mut link, &job).await?.job;
    Ok((link, job, false))
}

/// Like `Link::keep_up`, but it waits until the prompt has let go of the terminal, on which ssh may ask for a password.
async fn keep_up(link: &mut Link, input: &Mutex<Input>) -> Exit {
    loop {
        let cause = link.client().broken().await;
        let _terminal = input.lock().await;
        match interruptible(async { Ok(link.recover(cause).await?) }).await {
            Ok(()) => terminal::note("connected again"),
            Err(exit) => return exit,
        }
    }
}
