//! `cluster.doctor`: checks a cluster from its profile to, on request, real jobs. Those jobs are
//! also the conformance suite that every scheduler's adapter must pass.

mod folders;
mod inspection;
mod mpi;
mod scenarios;
mod surroundings;
mod trial;

use crate::{cluster::Cluster, daemon::Daemon, sys::process::Caller};
use rmproxy_protocol::{
    ErrorKind, Result, VERSION,
    doctor::{Check, CheckStatus, DoctorParams, DoctorReport},
};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// With `abandoned`, the jobs are cancelled without waiting for their results.
pub(crate) async fn doctor(
    daemon: &Daemon,
    caller: Caller,
    params: DoctorParams,
    abandoned: &CancellationToken,
) -> Result<DoctorReport> {
    if let Some(odd) = params.modules.iter().find(|name| name.trim().is_empty() || name.starts_with('-')) {
        let message = format!("`modules`: {} is not a module", rmproxy_protocol::reading::quoted(odd));
        return Err(ErrorKind::InvalidParams.error(message).hint("name one, as in openmpi/5"));
    }
    let looked = abandoned.run_until_cancelled(look(daemon, &caller, &params)).await;
    let (cluster, survey, mut checks) = looked.ok_or_else(|| ErrorKind::Connection.error("the client has left"))??;
    let passed = |checks: &[Check]| checks.iter().all(|check| check.status != CheckStatus::Failed);
    let backend = cluster.as_ref().and_then(|cluster| cluster.open_backend());
    match cluster.as_ref().zip(backend.as_ref()).filter(|_| passed(&checks)) {
        Some((cluster, backend)) if params.run => {
            checks.extend(trial::run(daemon, caller, cluster, backend, &params, &survey, abandoned).await);
        }
        None if params.run => {
            checks.push(check("jobs", Ok(Finding::Skipped("none was submitted: mend the above first".into()))))
        }
        _ => {}
    }
    let system = rustix::system::uname();
    Ok(DoctorReport {
        cluster: cluster.as_ref().map(|cluster| cluster.name.clone()),
        scheduler: cluster.and_then(|cluster| cluster.profile().ok()).map(|profile| profile.scheduler.to_string()),
        scheduler_version: backend.and_then(|backend| backend.scheduler.version()),
        version: VERSION.into(),
        system: [system.sysname(), system.release(), system.machine()].map(|part| part.to_string_lossy()).join(" "),
        ok: passed(&checks),
        checks,
        mpi: survey.installed,
    })
}

/// The checks that submit nothing, and so can be dropped at any point.
async fn look(
    daemon: &Daemon,
    caller: &Caller,
    params: &DoctorParams,
) -> Result<(Option<Arc<Cluster>>, mpi::Survey, Vec<Check>)> {
    let cluster = daemon.catalog.current().await?.resolve(params.cluster.as_deref()).await;
    let mut checks = Vec::new();
    match &cluster {
        Ok(cluster) => checks.extend(inspection::of_cluster(daemon, cluster).await),
        Err(error) if params.cluster.is_some() => return Err(error.clone()),
        Err(error) => checks.push(check("profile", Err(error.clone()))),
    }
    checks.extend(surroundings::of_caller(daemon, params.cluster.is_some(), cluster.as_deref().ok(), caller));
    checks.extend(inspection::of_locks(daemon, cluster.as_deref().ok(), caller));
    checks.push(check("state_directory", inspection::of_state_directory(daemon).await));
    let cluster = cluster.ok();
    let (survey, of_mpi) = match cluster.as_ref().and_then(|cluster| cluster.open_backend()) {
        Some(backend) => mpi::Survey::new(&backend, caller, &params.modules).await,
        None => Default::default(),
    };
    checks.extend(of_mpi);
    Ok((cluster, survey, checks))
}

/// What a check found, if it did not fail.
enum Finding {
    Fine(String),
    /// The trouble, and its fix.
    Doubtful(String, &'static str),
    Skipped(String),
}

fn fine(message: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Fine(message.into()))
}

fn check(name: &str, result: Result<Finding>) -> Check {
    let (status, message, hint, scheduler_output) = match result {
        Ok(Finding::Fine(message)) => (CheckStatus::Ok, message, None, None),
        Ok(Finding::Doubtful(message, hint)) => (CheckStatus::Warning, message, Some(hint.into()), None),
        Ok(Finding::Skipped(message)) => (CheckStatus::Skipped, message, None, None),
        Err(error) if error.kind == ErrorKind::Unsupported => (CheckStatus::Skipped, error.message, None, None),
        Err(error) => (CheckStatus::Failed, error.message, error.hint, error.scheduler_output),
    };
    Check { name: name.into(), status, message, hint, scheduler_output }
}
