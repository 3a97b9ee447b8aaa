//! The `mpirun` on the job's PATH, which reads the allocation from the scheduler, or is shown it.

use super::{hosts, hydra, launch::Launch, openmpi, ranks::Ranks};
use crate::{elastic, mpi::MpiFamily, shell::quote_all};
use rmproxy_protocol::Result;

/// With these, of either MPI, the user says where the ranks go.
const PLACING_OPTIONS: [&str; 13] = [
    "map-by",
    "N",
    "npernode",
    "npersocket",
    "rankfile",
    "ppn",
    "perhost",
    "H",
    "host",
    "hosts",
    "hostfile",
    "machinefile",
    "f",
];

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let branch = |mut lines: Vec<String>, options: Vec<String>| {
        lines.extend((!options.is_empty()).then(|| format!("set -- {} \"$@\"", quote_all(&options))));
        lines.iter().map(|line| format!("{line}\n")).collect::<String>()
    };
    // Which MPI it is can depend on the job's modules.
    let choice = format!(
        "case $(mpirun --version 2>&1) in\n*'Open MPI'* | *OpenRTE*)\n{};;\n*)\n{};;\nesac",
        branch(openmpi::preparation(ranks), openmpi::options(ranks)),
        branch(hydra::preparation(ranks), hydra::options(ranks)),
    );
    let launch = Launch {
        preparation: vec![choice],
        launcher: vec!["mpirun".into(), "-n".into(), ranks.count.to_string()],
        command: ranks.arguments_of("mpirun")?,
        signals: Some("USR1"),
        label_formats: vec![openmpi::LABEL.into(), hydra::LABEL.into()],
        ..Launch::default()
    };
    Ok(on_hosts(ranks, &MpiFamily::ALL, launch))
}

/// Shows these MPIs the job's hosts, under a scheduler that they do not know, or know only in some builds.
pub(super) fn on_hosts(ranks: &Ranks, families: &[MpiFamily], mut launch: Launch) -> Launch {
    if let Some(hosts) = elastic::hosts_for_mpi(ranks.input.work, ranks.input.shell, ranks.input.elastic_folder) {
        launch.preparation.extend(hosts::preparation(&hosts, families, ranks.count));
    } else if let Some(hosts) = ranks.input.shell.fallback_hosts.as_ref().filter(|_| ranks.count > 1) {
        launch.preparation.extend(hosts::fallback(hosts, ranks.count));
    } else {
        return launch;
    }
    // An elastic job keeps its free slots for the ranks that it spawns.
    if ranks.count > 1 && !ranks.is_elastic() && ranks.on_each_node().is_none() && !ranks.has_option(&PLACING_OPTIONS) {
        launch.preparation.push(hosts::use_every_host(ranks.count));
    }
    Launch { cleanup: Some(hosts::CLEANUP), ..launch }
}
