//! Makes sure that a job does not run in another place, or with less, than its user thinks.

use super::drafting::Draft;
use crate::{cluster::Cluster, daemon::Daemon};
use rmproxy_adapters::{lint::dialect, scheduler::SchedulerKind};
use rmproxy_protocol::{Diagnostic, ErrorKind, Result};

/// Refuses a cluster's job that would run on a login node, and adds warnings to others. `named` is the request's cluster.
pub(super) fn check(daemon: &Daemon, named: Option<&str>, cluster: &Cluster, draft: &mut Draft) -> Result<()> {
    if draft.allocation.is_some() {
        return Ok(());
    }
    let (profile, host) = (&draft.backend.profile, &daemon.places.host);
    let mut warnings = cluster.remarks(&draft.backend, &draft.caller);
    if profile.scheduler == SchedulerKind::LOCAL && named.is_none() && !profile.default && draft.caller.is_remote() {
        let hint = "if there is a scheduler, load it in your login files or in a profile's `setup`; \
                    to use this machine, pass `--cluster local` or give `local` a profile with `default: true`";
        let no_scheduler = format!("no scheduler was found on {host}");
        if let Some(sign) = sign_of_a_cluster_job(draft) {
            let message = format!("the job was not submitted: {sign}, but {no_scheduler}, so it would run there");
            return Err(ErrorKind::UnknownCluster.error(message).hint(hint));
        }
        let message = format!("{no_scheduler}, so the job runs on that machine itself");
        warnings.push(Diagnostic { hint: Some(hint.into()), ..Diagnostic::warning("no_scheduler", message) });
    }
    draft.plan.diagnostics.extend(warnings);
    Ok(())
}

fn sign_of_a_cluster_job(draft: &Draft) -> Option<String> {
    let directives = draft.job.script().and_then(|script| dialect(&script.text, None));
    let nodes = draft.job.attributes.nodes.filter(|nodes| nodes.get() > 1);
    let cpus = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
    let ranks = draft.job.attributes.tasks.or(draft.job.attributes.tasks_per_node);
    let ranks = ranks.filter(|ranks| ranks.get() as usize > cpus);
    directives
        .map(|dialect| format!("its script has {} lines", dialect.prefix))
        .or(nodes.map(|nodes| format!("it asks for {nodes} nodes")))
        .or(draft.job.attributes.queue.as_ref().map(|queue| format!("it asks for the queue {queue}")))
        .or(ranks.map(|ranks| format!("it asks for {ranks} ranks, more than the machine has CPUs ({cpus})")))
}
