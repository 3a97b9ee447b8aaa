//! The `mpirun` of Open MPI 4 and 5.

use super::{launch::Launch, mpirun, ranks::Ranks, variables};
use crate::{mpi::MpiFamily, shell::ShellFile};
use rmproxy_protocol::{Binding, Result};

pub(super) const LABEL: &str = "[*,{rank}]<*>:";

/// The local queue runs a job with more ranks than cores alone, and Open MPI would refuse it.
const OVERSUBSCRIBE: ShellFile = ShellFile(include_str!("oversubscribe.sh"));

/// Open MPI would bind each rank to one core, whatever its threads need and other jobs on this machine use.
const UNBOUND: ShellFile = ShellFile(include_str!("unbound.sh"));

/// What `modules` and `setup` set has no name that we know.
const EXPORT_ALL: ShellFile = ShellFile(include_str!("export_all.sh"));

/// On Debian, plain `mpirun` may be MPICH's.
const FIND_MPIRUN: ShellFile = ShellFile(include_str!("find_mpirun.sh"));

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let program = ranks.own_launcher(MpiFamily::OpenMpi);
    let start = [program.unwrap_or("mpirun").into(), "-n".into(), ranks.count.to_string()];
    let mut launch = Launch {
        preparation: preparation(ranks),
        launcher: start.into_iter().chain(options(ranks)).collect(),
        finds_launcher: program.is_none(),
        command: ranks.arguments_of("mpirun")?,
        signals: Some("USR1 USR2"),
        label_formats: vec![LABEL.into()],
        ..Launch::default()
    };
    launch.preparation.extend(program.is_none().then(|| FIND_MPIRUN.code()));
    Ok(mpirun::on_hosts(ranks, &[MpiFamily::OpenMpi], launch))
}

pub(super) fn preparation(ranks: &Ranks) -> Vec<String> {
    let is_placed = ranks.input.work.bind.is_some() || ranks.has_option(&["bind-to", "map-by", "rankfile", "cpu-list"]);
    let settings = [
        ranks.is_local().then_some(OVERSUBSCRIBE),
        (!is_placed && (ranks.is_local() || ranks.threads() > 1 || ranks.is_torch)).then_some(UNBOUND),
    ];
    // Over ssh, ranks get only the variables that are named.
    let named = variables::pass_on(ranks, &["-x".into(), "{name}".into()]);
    let may_use_rsh = ranks.count > 1 && ranks.input.shell.fallback_hosts.as_ref().is_some_and(|it| it.start.is_some());
    let others = may_use_rsh.then(|| EXPORT_ALL.code());
    settings.into_iter().flatten().map(ShellFile::code).chain([named]).chain(others).collect()
}

/// Version 5 refuses an option that is given twice, so the user's own take the place of ours.
pub(super) fn options(ranks: &Ranks) -> Vec<String> {
    let mut options = Vec::new();
    let bind = ranks.input.work.bind.filter(|_| !ranks.has_option(&["bind-to"]));
    let cores = (bind == Some(Binding::Core) && ranks.threads() > 1).then(|| format!(":PE={}", ranks.threads()));
    let mapping = match (ranks.on_each_node(), bind) {
        (Some(each), _) => Some(format!("ppr:{each}:node")),
        (None, Some(domain @ (Binding::Socket | Binding::Numa))) => Some(domain.to_string()),
        _ => cores.as_ref().map(|_| "slot".into()),
    };
    if let Some(mapping) = mapping.filter(|_| !ranks.has_option(&["map-by", "N", "npernode", "rankfile"])) {
        let crowding = if ranks.is_local() { ":OVERSUBSCRIBE" } else { "" };
        options.extend(["--map-by".into(), format!("{mapping}{}{crowding}", cores.unwrap_or_default())]);
    }
    options.extend(bind.into_iter().flat_map(|bind| ["--bind-to".into(), bind.to_string()]));
    options.extend(ranks.labels().then(|| "--tag-output".into()));
    options
}
