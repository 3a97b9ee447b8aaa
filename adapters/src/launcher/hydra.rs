//! Hydra, the `mpiexec` of MPICH and Intel MPI. It passes on the whole environment by itself.

use super::{
    launch::Launch,
    mpirun,
    ranks::{Ranks, option_value},
};
use crate::{mpi::MpiFamily, shell::ShellFile};
use rmproxy_protocol::{Binding, MpiKind, Result};

pub(super) const LABEL: &str = "[{rank}] ";

pub(super) const FORGET_SRUN: ShellFile = ShellFile(include_str!("forget_srun.sh"));

/// The variables that choose how Hydra reaches other hosts.
const BOOTSTRAP_VARIABLES: [&str; 3] = ["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"];

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let program = ranks.own_launcher(MpiFamily::Hydra).unwrap_or("mpiexec.hydra");
    let launch = Launch {
        preparation: preparation(ranks),
        launcher: [program.into(), "-n".into(), ranks.count.to_string()].into_iter().chain(options(ranks)).collect(),
        command: ranks.arguments_of("mpiexec")?,
        signals: Some("USR1"),
        names_signals: true,
        label_formats: vec![LABEL.into()],
        ..Launch::default()
    };
    Ok(mpirun::on_hosts(ranks, &[MpiFamily::Hydra], launch))
}

/// Intel MPI takes its placement from variables, which MPICH ignores.
pub(super) fn preparation(ranks: &Ranks) -> Vec<String> {
    let pinning = ranks.input.work.bind.map(|bind| match bind {
        Binding::None => "I_MPI_PIN=off".into(),
        Binding::Core if ranks.threads() > 1 => format!("I_MPI_PIN_DOMAIN={}", ranks.threads()),
        domain => format!("I_MPI_PIN_DOMAIN={domain}"),
    });
    let placement = ranks.on_each_node().map(|_| "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=0".into());
    let settings = pinning.into_iter().chain(placement).map(|setting: String| format!("export {setting}"));
    settings.chain(without_srun(ranks, &[])).collect()
}

/// Shell code for a job that tells Hydra to reach its hosts in another way than with srun. `launcher` has the words
/// of one that the profile describes.
pub(super) fn without_srun(ranks: &Ranks, launcher: &[String]) -> Option<String> {
    let lists = ranks.option_lists().chain([launcher]);
    let options = lists.flat_map(|words| [option_value(words, "launcher"), option_value(words, "bootstrap")]);
    let variables = BOOTSTRAP_VARIABLES.map(|name| ranks.variable(name));
    options.chain(variables).flatten().any(|way| way != "slurm").then(|| FORGET_SRUN.code())
}

/// Hydra refuses an option that is given twice, so the user's own take the place of ours.
pub(super) fn options(ranks: &Ranks) -> Vec<String> {
    let mut options = Vec::new();
    if let Some(each) = ranks.on_each_node().filter(|_| !ranks.has_option(&["ppn", "perhost"])) {
        options.extend(["-ppn".into(), each.to_string()]);
    }
    let is_intel = ranks.mpi().is_some_and(|mpi| mpi.kind == MpiKind::IntelMpi);
    if let Some(bind) = ranks.input.work.bind.filter(|_| !is_intel && !ranks.has_option(&["bind-to"])) {
        let cores = (bind == Binding::Core && ranks.threads() > 1).then(|| format!(":{}", ranks.threads()));
        options.extend(["-bind-to".into(), format!("{bind}{}", cores.unwrap_or_default())]);
    }
    options.extend((ranks.labels() && !ranks.has_option(&["prepend-rank", "l"])).then(|| "-prepend-rank".into()));
    options
}
