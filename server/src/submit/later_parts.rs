//! Submits the parts of an array that follow the first.
//!
//! Each is claimed on disk before its command runs, so none runs twice. The client's environment is never stored, so
//! only a repeat of the request can go on with a submit that died. Without one, the poller gives the rest up.

use super::{
    drafting::{Draft, DraftInput, Purpose},
    finish, freezing, lineage, look_up, note_hold, run_command,
};
use crate::{
    cluster::{Backend, Cluster},
    daemon::{Daemon, stored_spec},
    jobs::JobCell,
    limits,
    runs::Run,
    state::{Fact, Observation},
    store::Claim,
    sys::process::Caller,
};
use rmproxy_adapters::{Command, job::CheckedSpec, plan::with_ids, scheduler::Submitted};
use rmproxy_protocol::{Diagnostic, Error, Indices, Job, Result, Spec};
use std::sync::Arc;

pub(super) async fn submit(
    daemon: &Daemon,
    cluster: &Cluster,
    backend: &Backend,
    caller: &Caller,
    job: &Arc<JobCell>,
    spec: &Spec,
    commands: Vec<Command>,
) {
    let Some(token) = job.tracked().intent.token.clone() else { return };
    for (part, command) in (1..).zip(commands) {
        _ = daemon.jobs.save(job).await;
        let ids: Vec<_> = (0..part).map(|earlier| job.tracked().part_id(earlier).cloned()).collect();
        let Some(command) = with_ids(command, &token, &ids).filter(|_| !daemon.stopping.is_cancelled()) else { return };
        let submitted = match daemon.jobs.claim_part(job, part).await {
            Ok(Claim::Won) => match run_command(backend, command, caller).await {
                Submitted::RefusedUnlessListed(error) => look_up(cluster, job, part, error).await,
                submitted => submitted,
            },
            Ok(Claim::Taken) => continue,
            Err(error) => return give_up(daemon, job, part, &error).await,
        };
        match submitted {
            Submitted::Accepted { id, .. } => {
                tracing::info!(key = %token.key, part, id, "submitted");
                daemon.jobs.observe(job, [Observation::now(None, Fact::accepted(part, id))]);
                note_hold(daemon, job, spec, part);
            }
            // The scheduler is in trouble, and a poll goes first.
            Submitted::Unclear(reason) | Submitted::RefusedUnlessListed(Error { message: reason, .. }) => {
                return daemon.jobs.observe(job, [Observation::now(None, Fact::Unclear { reason })]);
            }
            Submitted::Refused(error) => {
                daemon.jobs.never_submitted(job, part, &error.message);
                return give_up(daemon, job, part, &error).await;
            }
        }
    }
}

/// The parts before `first` may be running, so the job stays.
async fn give_up(daemon: &Daemon, job: &Arc<JobCell>, first: usize, error: &Error) {
    let count = job.tracked().part_count();
    for part in first..count {
        _ = daemon.jobs.give_up_part(job, part, &error.message).await;
    }
    let tracked = job.tracked();
    let left_out =
        (first..count).filter(|part| tracked.part_id(*part).is_none()).flat_map(|part| tracked.units_in(part));
    let Some(indices) = Indices::new(left_out.filter_map(|unit| unit.index)) else { return };
    let (count, id) = (indices.as_slice().len(), tracked.id.clone().unwrap_or_default());
    let message = format!("the last {count} elements, from {} on, were not submitted: {error}", indices.as_slice()[0]);
    let hint = Some(format!("the others run; when they have ended, `proxyctl resubmit {id} --failed` submits these"));
    drop(tracked);
    let note = Diagnostic { hint, ..Diagnostic::warning("elements_not_submitted", message) };
    daemon.jobs.observe(job, [Observation::now(None, Fact::Noted(note))]);
}

/// Submits any parts that nobody has claimed, and gives the answer to the request. The caller holds the job's key.
pub(super) async fn complete(daemon: &Daemon, job: &Arc<JobCell>, caller: Caller) -> Job {
    let is_cut_short = || job.tracked().part_count() > 1 && job.tracked().unplaced_parts().next().is_some();
    if is_cut_short()
        && let Err(error) = daemon.submits.track_future(go_on(daemon, job, caller)).await
    {
        tracing::warn!(key = ?job.key, "cannot go on with the submit: {error}");
    }
    if is_cut_short() && daemon.stopping.is_cancelled() {
        // The connection is about to close, and the client will ask the next daemon.
        return std::future::pending().await;
    }
    let mut answer = job.describe(None, false);
    if let Some(key) = job.key.as_ref().filter(|_| is_cut_short()) {
        let hint = Some(format!("repeat the submit with the key {key}: that sends what is missing, and nothing twice"));
        let message = "the scheduler has not confirmed all parts of the array";
        answer.diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("parts_unconfirmed", message) });
    }
    answer
}

async fn go_on(daemon: &Daemon, job: &Arc<JobCell>, mut caller: Caller) -> Result<()> {
    let cluster = daemon.catalog.current().await?.of_job(job).await?;
    // The part that was under way may have arrived, and later ones may have to wait for it.
    daemon.jobs.reload(std::slice::from_ref(job)).await;
    cluster.poll_anew(cluster.poll_settings().min_interval + limits::PATIENCE).await;
    let intent = job.tracked().intent.clone();
    let (Some(spec), Some(token)) = (stored_spec(daemon, job).await?, intent.token) else { return Ok(()) };
    let mut spec = CheckedSpec::new(&Arc::new(Spec { cwd: intent.cwd, ..spec }), None)?;
    if let Some(frozen) = &intent.frozen {
        freezing::move_again(daemon, &cluster, Run::of(frozen), &mut spec, &mut caller).await?;
    }
    let goes_on = intent.frozen.as_deref().filter(|_| !intent.goes_on_from.is_empty());
    let first_call = goes_on.map(|frozen| lineage::script_path(&Run::of(frozen)));
    let input = DraftInput { allocation: None, first_call, spec, token, purpose: Purpose::Submit, lints: false };
    let draft = Draft::new(daemon, &cluster, caller, input).await?;
    // The site or the profile may have changed since.
    if draft.plan.part_size != intent.part_size || draft.plan.output != intent.output {
        return Ok(());
    }
    let _slot = cluster.submit_slots.acquire().await;
    job.bookkeeping().submitting = true;
    submit(daemon, &cluster, &draft.backend, &draft.caller, job, &draft.job.spec, draft.plan.later_parts).await;
    finish(daemon, &cluster, &draft.backend, job).await;
    Ok(())
}
