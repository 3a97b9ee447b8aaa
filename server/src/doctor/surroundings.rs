//! The checks of what a job gets from the user's shell, and of where that shell sends it.

use super::{Finding, check, fine};
use crate::{cluster::Cluster, daemon::Daemon, sys::process::Caller};
use rmproxy_adapters::scheduler::SchedulerKind;
use rmproxy_protocol::doctor::{Check, CheckStatus};

/// Nothing for a user who sits at the machine, and whose shell agrees with the profile.
pub(super) fn of_caller(daemon: &Daemon, is_named: bool, cluster: Option<&Cluster>, caller: &Caller) -> Vec<Check> {
    let mut checks = Vec::new();
    if caller.is_remote() && caller.origin.login_warnings.is_empty() {
        checks.push(check("login_shell", fine("jobs get its variables, limits and umask")));
    }
    let Some((cluster, backend)) = cluster.and_then(|cluster| Some((cluster, cluster.open_backend()?))) else {
        return checks;
    };
    checks.extend(cluster.remarks(&backend, caller).into_iter().map(|remark| Check {
        name: remark.code,
        status: CheckStatus::Warning,
        message: remark.message,
        hint: remark.hint,
        scheduler_output: None,
    }));
    if backend.profile.scheduler == SchedulerKind::LOCAL && caller.is_remote() && !is_named && !backend.profile.default
    {
        let trouble = format!("no scheduler was found, so jobs would run on {} itself", daemon.places.host);
        let fix = "on a login node, load the scheduler in your login files or in a profile's `setup`; \
                   elsewhere, give `local` a profile with `default: true`";
        checks.push(check("no_scheduler", Ok(Finding::Doubtful(trouble, fix))));
    }
    checks
}
