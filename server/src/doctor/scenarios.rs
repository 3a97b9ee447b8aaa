//! What every scheduler must do. What it says that it cannot do is skipped.

use super::{
    Finding, check, fine,
    folders::state_visible,
    trial::{Trial, defect, summary},
};
use crate::jobs::JobCell;
use rmproxy_adapters::scheduler::ListedJob;
use rmproxy_protocol::{Condition, Dependency, ErrorKind, Result, Spec, State, Verb, doctor::Check};

/// Text that a careless script or directive would change.
const AWKWARD: &str = "a  \"b\" 'c' $HOME %j `d` é";

pub(super) async fn all(trial: &Trial<'_>) -> Vec<Check> {
    let (command, script, cancel, held, array, dependency) = tokio::join!(
        command_job(trial),
        script_job(trial),
        cancel(trial),
        held_job(trial),
        array(trial),
        dependency(trial)
    );
    let others =
        [check("script_job", script), check("cancel", cancel), check("array", array), check("dependency", dependency)];
    command.into_iter().chain(held).chain(others).collect()
}

/// One job answers three questions.
async fn command_job(trial: &Trial<'_>) -> Vec<Check> {
    let mut spec = trial.shell(r#"printf '%s|%s\n' "$0" "$RMPROXY_DOCTOR"; echo to stderr >&2; exit 3"#);
    spec.command.get_or_insert_default().push(AWKWARD.into());
    spec.env.insert("RMPROXY_DOCTOR".into(), AWKWARD.into());
    let ended = async {
        let job = trial.submit(spec).await?;
        Ok((trial.expect(&job, State::Failed, Some(3)).await?, job))
    };
    let (ended, job) = match ended.await {
        Ok(both) => both,
        Err(error) => return vec![check("exit_code", Err(error))],
    };
    let output = async {
        holds(trial, ended.stdout.as_deref(), &format!("{AWKWARD}|{AWKWARD}\n")).await?;
        holds(trial, ended.stderr.as_deref(), "to stderr\n").await?;
        fine("both streams arrived, with arguments and variables as typed")
    };
    vec![
        check(
            "exit_code",
            fine(format!("job {} exited with 3, as it was told to", ended.id.as_deref().unwrap_or_default())),
        ),
        check("output", output.await),
        check("state_visible", state_visible(trial, &job).await),
    ]
}

async fn holds(trial: &Trial<'_>, path: Option<&str>, expected: &str) -> Result<()> {
    let text = trial.read(path, expected).await;
    if text.contains(expected) {
        return Ok(());
    }
    let message = format!("{} should hold {expected:?}", path.unwrap_or("the output file, whose path is unknown,"));
    Err(defect(message).hint("check that the compute nodes share your home folder").scheduler_output(text))
}

async fn script_job(trial: &Trial<'_>) -> Result<Finding> {
    let script_text = Some("#!/bin/sh\necho from the script\nexit 4\n".into());
    let job = trial.submit(Spec { script_text, stdout: Some("script.out".into()), ..trial.base() }).await;
    // Not every scheduler can be told where to write.
    let job = match job {
        Err(error) if error.kind == ErrorKind::Unsupported => {
            trial.submit(Spec { script_text: Some("#!/bin/sh\nexit 4\n".into()), ..trial.base() }).await?
        }
        other => other?,
    };
    if let Some(fix) = trial.backend.scheduler.history_advice().filter(|_| !trial.backend.capabilities.accounting)
        && trial.reach(&job, None).await?.state == State::Lost
    {
        return Ok(Finding::Doubtful("the scheduler forgot a batch script before its exit code was seen".into(), fix));
    }
    let ended = trial.expect(&job, State::Failed, Some(4)).await?;
    if ended.stdout.as_ref().is_some_and(|path| path.ends_with("script.out")) {
        holds(trial, ended.stdout.as_deref(), "from the script\n").await?;
    }
    fine("a batch script ran, and the scheduler gave its exit code")
}

async fn cancel(trial: &Trial<'_>) -> Result<Finding> {
    trial.needs(Verb::Cancel)?;
    let job = trial.submit(trial.shell("trap 'exit 0' TERM; sleep 240 & wait")).await?;
    trial.reach(&job, Some(State::Running)).await?;
    trial.control(&job, Verb::Cancel).await?;
    trial.expect(&job, State::Cancelled, None).await?;
    fine("a running job that traps TERM ended as cancelled")
}

/// A job that stays in the queue is also the one to look up.
async fn held_job(trial: &Trial<'_>) -> [Check; 2] {
    let can_hold = trial.needs(Verb::Release);
    let held = trial.submit(Spec { hold: Some(true), ..trial.shell("true") }).await;
    let lookup = async {
        match &held {
            Ok(job) => lookup_by_key(trial, job).await,
            Err(_) => lookup_by_key(trial, &*trial.submit(trial.shell("sleep 3")).await?).await,
        }
    };
    let lookup = lookup.await;
    let hold = async {
        let job = held?;
        can_hold?;
        let patience = trial.cluster.poll_settings().min_interval + trial.backend.profile.command_timeout;
        trial.cluster.poll_anew(patience).await;
        let listed = job.describe(None, false);
        if listed.state != State::Held {
            return Err(defect(format!("{}, and should be held", summary(&listed))));
        }
        trial.control(&job, Verb::Release).await?;
        trial.expect(&job, State::Completed, Some(0)).await?;
        fine("a held job waited, and ran when released")
    };
    [check("hold", hold.await), check("lookup_by_key", lookup)]
}

/// Looks for a job as if the reply to its submit had been lost.
async fn lookup_by_key(trial: &Trial<'_>, job: &JobCell) -> Result<Finding> {
    let mut unclear = job.tracked().clone();
    let id = unclear.id.take();
    let ids =
        |rows: Vec<ListedJob>| rows.into_iter().filter(|row| unclear.owns(row)).map(|row| row.id).collect::<Vec<_>>();
    let mut found = ids(trial.backend.ask(|scheduler| scheduler.poll(Vec::new())).await?);
    if found.is_empty() {
        found = ids(trial.backend.ask(|scheduler| scheduler.history(unclear.wanted())).await?);
    }
    if !found.is_empty() && found.iter().all(|found| Some(found) == id.as_ref()) {
        return fine("a job was found without its id, as after a submit that times out");
    }
    Err(defect(format!(
        "job {} cannot be found by its key: the scheduler's lists gave {found:?}",
        id.unwrap_or_default()
    )))
}

async fn array(trial: &Trial<'_>) -> Result<Finding> {
    let job =
        trial.submit(Spec { array: "1-2".parse().ok(), ..trial.shell("exit $((RMPROXY_ARRAY_INDEX - 1))") }).await?;
    trial.expect(&job, State::Failed, Some(1)).await?;
    let elements = [1, 2].map(|index| job.describe(Some(index), false));
    if elements.each_ref().map(|element| element.exit_code) == [Some(0), Some(1)] {
        return fine("each element saw its index, and had its own outcome");
    }
    Err(defect(format!("the elements should exit with 0 and 1: {}", elements.each_ref().map(summary).join("; "))))
}

async fn dependency(trial: &Trial<'_>) -> Result<Finding> {
    if trial.backend.capabilities.unsupported_fields.iter().any(|field| field == "after") {
        return Ok(Finding::Skipped("this cluster has no dependencies".into()));
    }
    // The parent ends only when both children wait for it, so that it is the scheduler that is tested.
    let parent = trial.submit(trial.shell("until [ -e children ]; do sleep 1; done; : >parent; exit 5")).await?;
    let child = async |on| {
        let after = vec![Dependency { job: parent.describe(None, false).reference(), on }];
        trial.submit(Spec { after, ..trial.shell("test -e parent") }).await
    };
    let (after_any, after_success) = (child(Condition::Any).await, child(Condition::Success).await);
    let signal = format!("{}/children", trial.base().cwd.unwrap_or_default());
    crate::sys::file_threads::blocking_on(signal.clone(), move || crate::store::replace(signal.as_ref(), b"")).await?;
    let mut worked = Vec::new();
    for (child, state, what) in [
        (after_any, State::Completed, "`on: any` waited for its parent"),
        (after_success, State::Cancelled, "`on: success` was cancelled when its parent failed"),
    ] {
        match child {
            Err(error) if error.kind == ErrorKind::Unsupported => worked.push(error.message),
            child => worked.push(trial.expect(&*child?, state, None).await.map(|_| what.into())?),
        }
    }
    fine(worked.join("; "))
}
