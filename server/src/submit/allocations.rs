//! `job.allocate`, and the checks on a job that is to run in an allocation.

use super::{state_folder, submit};
use crate::{
    cluster::Cluster,
    daemon::{Daemon, allocations, find, node_binary, stored_spec},
    sys::process::Caller,
};
use rmproxy_adapters::{
    allocation::{self, Settings, USUAL_IDLE},
    profile::inside::Ability,
};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Job, JobKey, JobRef, Result, Spec, State, Walltime,
    allocation::{AllocateParams, Holding},
    messages::SubmitParams,
};
use std::sync::Arc;

pub(crate) async fn allocate(daemon: &Daemon, caller: Caller, params: AllocateParams) -> Result<Job> {
    let AllocateParams { cluster: named, key, spec: asked, idle, no_lint } = params;
    let catalog = daemon.catalog.current().await?;
    let locks = catalog.locks().inside;
    locks.allow_any(&[Ability::Allocations])?;
    let cluster = catalog.resolve_for_submit(named.as_deref(), &caller).await?;
    let backend = cluster.backend().await?;
    if backend.capabilities.bluegene.is_some() {
        return Err(ErrorKind::Unsupported.error("a BlueGene has no allocations").hint("submit each run by itself"));
    } else if idle.is_some_and(|idle| idle.seconds() == 0) {
        return Err(ErrorKind::InvalidParams.in_field("idle", "it would end at once").hint("give a time such as 30m"));
    }
    let name = key.unwrap_or_else(JobKey::generate);
    let (idle, overruled) = locks.cap_idle(idle, USUAL_IDLE);
    let state = state_folder(daemon);
    let asked = catalog.target(&cluster)?.apply_overrides(&asked)?;
    let sizes = allocation::with_defaults(&asked, &backend.profile.defaults)?;
    let holding = Holding { name: name.clone(), idle };
    let settings = Settings::new(holding, state, backend.profile.scheduler.name(), &*backend.scheduler, &sizes);
    let binary = node_binary(&backend, false).await?;
    let mut spec = settings.spec(asked, &binary)?;
    spec.name.get_or_insert_with(|| "allocation".into());
    // A process has one tracer, and each run brings its own.
    spec.backtrace = backend.profile.defaults.backtrace.map(|_| false);

    // Two requests for one name must not both find it free.
    let _only_one = daemon.allocating.lock().await;
    let key = key_for(daemon, &name, &spec).await?;
    let request = SubmitParams {
        cluster: named,
        key: Some(key),
        spec,
        no_lint,
        built: None,
        freeze: None,
        fresh: None,
        origin: None,
        within: None,
    };
    let mut job = Box::pin(submit(daemon, caller, request)).await?;
    job.diagnostics.extend(overruled);
    Ok(job)
}

/// The key of the allocation that has this name now, or else one for a new allocation.
async fn key_for(daemon: &Daemon, name: &JobKey, spec: &Spec) -> Result<JobKey> {
    daemon.catch_up().await;
    let Some(latest) = allocations::named(daemon, name.as_str()).or(daemon.jobs.load(name).await?) else {
        return Ok(name.clone());
    };
    let cluster = daemon.catalog.of_job(&latest).await?;
    if !latest.tracked().is_final() {
        cluster.refresh(cluster.poll_settings().min_interval).await;
    }
    let job = latest.describe(None, false);
    let conflict =
        |what: &str, hint: String| Err(ErrorKind::KeyConflict.error(format!("the key {name} names {what}")).hint(hint));
    if job.holds.is_none() {
        conflict("a job that is no allocation", "choose another key".into())
    } else if job.is_final || job.cancel_requested {
        Ok(JobKey::generate())
    } else if stored_spec(daemon, &latest).await?.as_ref() != Some(spec) {
        conflict(
            "an allocation with other settings",
            format!("use it as it is, or end it with `proxyctl cancel {name}`"),
        )
    } else {
        Ok(job.key.unwrap_or_else(|| name.clone()))
    }
}

/// A running allocation that a job is submitted to.
#[derive(Clone)]
pub(super) struct Allocation {
    pub key: JobKey,
    pub job: Job,
    pub cluster: Arc<Cluster>,
}

/// The allocation that a request's `in` names. `named` is the request's cluster.
pub(super) async fn running(
    daemon: &Daemon,
    named: Option<&str>,
    within: Option<&JobRef>,
) -> Result<Option<Allocation>> {
    let (catalog, Some(name)) = (&daemon.catalog, within) else { return Ok(None) };
    catalog.locks().inside.allow_any(&[Ability::Allocations])?;
    let found = find(daemon, named, name).await?;
    if found.describe().state != State::Running {
        daemon.catch_up().await;
    }
    let job = found.describe();
    let (Some(key), Some(holds)) = (job.key.clone(), &job.holds) else {
        let hint = format!("`proxyctl alloc` makes one; `proxyctl exec {name} -- PROGRAM` runs a program in any job");
        return Err(ErrorKind::InvalidParams.in_field("in", format!("job {name} is not an allocation")).hint(hint));
    };
    let again = String::from("`proxyctl alloc` makes a new one, also with the same --key");
    let (problem, hint) = match job.state {
        _ if named.is_some_and(|named| !crate::cluster::is_named_by(&job.cluster, named)) => {
            (format!("is on the cluster {}", job.cluster), "leave out --cluster".into())
        }
        State::Running => return Ok(Some(Allocation { cluster: catalog.of_job(&found.job).await?, key, job })),
        State::Completed => (format!("has ended, because it was idle for {}", holds.idle), again),
        state if state.is_final() => (format!("has ended ({state})"), again),
        state => (format!("is {state}"), format!("`proxyctl explain {name}` says why")),
    };
    Err(ErrorKind::InvalidState.error(format!("the allocation {name} {problem}")).hint(hint))
}

impl Allocation {
    /// Refuses what no run can do, and warns if the allocation may end before the run does.
    pub(super) fn check(&self, spec: &Spec) -> Result<Option<Diagnostic>> {
        let refuse = |field, problem: &str| Err(ErrorKind::Unsupported.in_field(field, problem).hint("leave out --in"));
        if spec.elastic == Some(true) {
            return refuse("elastic", "a run in an allocation cannot grow");
        } else if Settings::of(spec).is_some() {
            return refuse("in", "an allocation cannot hold another");
        }
        let Some(left) = allocations::time_left(&self.job) else { return Ok(None) };
        let left = Walltime::from_seconds(left.as_secs());
        let message = |time| format!("the run may take {time}, and its allocation has {left} left");
        Ok(spec.time.filter(|time| *time > left).map(|time| Diagnostic::warning("allocation_shorter", message(time))))
    }
}
