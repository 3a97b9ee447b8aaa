//! The scheduler's own command for starting ranks, as a custom profile describes it.

use super::{launch::Launch, ranks::Ranks};
use crate::job::invalid;
use rmproxy_protocol::{Diagnostic, MpiKind, Result};

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let missing = || invalid("launcher", "this cluster has no command of its own for ranks", "use mpirun");
    let starter = ranks.input.shell.rank_starter.as_ref().ok_or_else(missing)?;
    let gpus = ranks.attributes.gpus_per_task.map(u32::from);
    let words = starter.command(ranks.count, ranks.threads(), nodes(ranks), gpus);
    if ranks.labels() {
        let fix = "give the scheduler's own option in `launcher_args`";
        return Err(invalid("labels", "the launcher `native` cannot label lines", fix));
    }
    // Such commands tend to copy mpirun's `:`.
    let command = ranks.arguments_of("the launcher")?;
    Ok(Launch { launcher: words, command, ..Launch::default() })
}

/// `None` if the job leaves their number to the scheduler.
fn nodes(ranks: &Ranks) -> Option<u32> {
    let filled = ranks.attributes.tasks_per_node.map(|each| ranks.count.div_ceil(each.get()));
    ranks.attributes.nodes.map(u32::from).or(filled)
}

/// Whether the profile says that the ranks of this MPI form one world under the command.
pub(super) fn starts(ranks: &Ranks, kind: MpiKind) -> bool {
    ranks.input.shell.rank_starter.as_ref().is_some_and(|starter| starter.mpis.contains(&kind))
}

/// Whether the job may get several nodes, and the profile has no other way to reach them.
pub(super) fn is_only_way(ranks: &Ranks) -> bool {
    let shell = ranks.input.shell;
    shell.rank_starter.is_some() && shell.hosts_for_mpi().is_none() && ranks.count > 1 && nodes(ranks) != Some(1)
}

/// Warns that an MPI's own `launcher` is not told of the job's other nodes.
pub(super) fn unreached_nodes(ranks: &Ranks, launcher: &str) -> Option<Diagnostic> {
    let message = format!(
        "`{launcher}` keeps all ranks on the first node, unless the MPI knows this scheduler: \
         use the launcher `native`, or add `custom.launch.hosts` to the profile"
    );
    (["mpirun", "openmpi", "hydra"].contains(&launcher) && is_only_way(ranks))
        .then(|| Diagnostic::warning("unreached_nodes", message))
}

/// Whether the job's command is this launcher already, as in `flux run -n 2 ./a`.
pub(super) fn is_the_command(ranks: &Ranks) -> bool {
    ranks.input.shell.rank_starter.as_ref().is_some_and(|starter| starter.begins(&ranks.command))
}
