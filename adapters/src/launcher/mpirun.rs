//! The `mpirun` on the job's PATH, which reads the allocation from the scheduler, or is shown it.

use super::{Launch, Ranks, hosts};
use crate::scheduler::SchedulerKind;
use rmproxy_protocol::Result;

/// Which MPI it is can depend on the job's modules.
const CHOOSE_LABEL_OPTION: &str = r#"case $(mpirun --version 2>&1) in
    *'Open MPI'* | *OpenRTE*) set -- --tag-output "$@" ;;
    *) set -- -prepend-rank "$@" ;;
esac"#;

/// The local queue runs a job with more ranks than cores alone, and Open MPI 4 and 5 would refuse it.
const OVERSUBSCRIBE: &str = r#"export OMPI_MCA_rmaps_base_oversubscribe="${OMPI_MCA_rmaps_base_oversubscribe-1}"
export PRTE_MCA_rmaps_default_mapping_policy="${PRTE_MCA_rmaps_default_mapping_policy-:oversubscribe}""#;

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let is_local = ranks.request.profile.scheduler == SchedulerKind::LOCAL;
    let preparation = [is_local.then_some(OVERSUBSCRIBE), ranks.labels().then_some(CHOOSE_LABEL_OPTION)];
    let launch = Launch {
        preparation: preparation.into_iter().flatten().map(String::from).collect(),
        launcher: vec!["mpirun".into(), "-n".into(), ranks.count.to_string()],
        command: ranks.arguments_of("mpirun")?,
        ..Launch::default()
    };
    Ok(on_hosts(ranks, launch))
}

/// Prepares every family, because the job's modules decide which `mpirun` it gets.
pub(super) fn on_hosts(ranks: &Ranks, mut launch: Launch) -> Launch {
    if let Some(hosts) = crate::elastic::hosts_for_mpi(ranks.request, ranks.spec) {
        launch.preparation.extend(hosts.preparation(&hosts::MpiFamily::ALL, ranks.count));
        launch.cleanup = Some(hosts::CLEANUP);
    }
    launch
}
