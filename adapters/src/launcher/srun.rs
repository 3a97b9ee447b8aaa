//! Slurm's own launcher.

use super::{
    launch::{Launch, PLAIN_LABEL},
    ranks::{Ranks, has_option},
};
use crate::{mpi::LinkedMpi, shell::ShellFile};
use rmproxy_protocol::{Binding, MpiKind, Result};

/// Without a PMI, each rank of an MPI program forms a world of its own. Where the MPI is not known,
/// a site that has chosen one knows best.
const CHOOSE_PMI: ShellFile = ShellFile(include_str!("choose_pmi.sh"));

const SIGNAL_JOB: &str = r#"scancel --signal="$1" "$SLURM_JOB_ID""#;
/// One element has the id of the array itself, which would name all of them. While other elements wait, scancel would
/// send the signal again after five seconds, ten times over.
const SIGNAL_ELEMENT: &str = r#"timeout 4 scancel --signal="$1" "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID""#;

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    // Slurm 22.05 stopped passing the job's value on to its steps.
    let threads = ranks.attributes.cpus_per_task.map(|cpus| format!("--cpus-per-task={cpus}"));
    let each = ranks.on_each_node().map(|each| format!("--ntasks-per-node={each}"));
    let bind = ranks.input.work.bind.map(|bind| match bind {
        Binding::None => "--cpu-bind=none".into(),
        Binding::Core => "--cpu-bind=cores".into(),
        Binding::Socket => "--cpu-bind=sockets".into(),
        Binding::Numa => "--cpu-bind=ldoms".into(),
    });
    let needed = ranks.mpi().and_then(needed_pmi);
    let pmi = needed.filter(|_| users_pmi(ranks).is_none()).map(|pmi| format!("--mpi={pmi}"));
    let mut launch = step(ranks, [each, threads, bind, pmi].into_iter().flatten())?;
    if ranks.mpi().is_none() && !has_option(&ranks.input.work.launcher_args, &["mpi"]) {
        launch.preparation.push(CHOOSE_PMI.code());
    }
    Ok(launch)
}

/// Cray's MPICH comes with a Slurm that is set up for it.
fn needed_pmi(mpi: &LinkedMpi) -> Option<&'static str> {
    (mpi.kind != MpiKind::CrayMpich).then_some(if mpi.speaks_pmix { "pmix" } else { "pmi2" })
}

fn variable<'a>(ranks: &Ranks<'a>, name: &str) -> Option<&'a str> {
    let inherited = ranks.input.client_env.get(name).filter(|_| ranks.attributes.inherit_env != Some(false));
    ranks.attributes.env.get(name).or(inherited).map(String::as_str)
}

fn users_pmi<'a>(ranks: &Ranks<'a>) -> Option<&'a str> {
    let options = &ranks.input.work.launcher_args;
    let given = options.iter().enumerate().rev().find_map(|(at, option)| match option.as_str() {
        "--mpi" => options.get(at + 1).map(String::as_str),
        option => option.strip_prefix("--mpi="),
    });
    given.or_else(|| variable(ranks, "SLURM_MPI_TYPE"))
}

/// Why srun and this MPI will not understand each other.
pub(super) fn wrong_pmi(ranks: &Ranks, mpi: &LinkedMpi) -> Option<String> {
    let needed = needed_pmi(mpi)?;
    if mpi.kind == MpiKind::IntelMpi {
        // That library decides which PMI it speaks.
        let is_unset = variable(ranks, "I_MPI_PMI_LIBRARY").is_none();
        return is_unset.then(|| "under srun it needs I_MPI_PMI_LIBRARY, the path of Slurm's libpmi2.so".into());
    }
    let given = users_pmi(ranks).filter(|given| !given.starts_with(needed))?;
    Some(format!("it needs --mpi={needed} where srun is given {}", rmproxy_protocol::reading::quoted(given)))
}

/// A job step with all the ranks, and more `options`.
pub(super) fn step(ranks: &Ranks, options: impl IntoIterator<Item = String>) -> Result<Launch> {
    let mut launcher = vec!["srun".into(), format!("--ntasks={}", ranks.count)];
    launcher.extend(options);
    launcher.extend(ranks.labels().then(|| "--label".into()));
    let forward = if ranks.attributes.array.is_some() { SIGNAL_ELEMENT } else { SIGNAL_JOB };
    Ok(Launch {
        // After `sbatch --export=NONE`, srun would hide the script's own variables too.
        preparation: vec!["export SLURM_EXPORT_ENV=ALL".into()],
        launcher,
        command: ranks.arguments_of("srun")?,
        // srun itself answers TERM, HUP and QUIT by killing the ranks, and keeps INT to itself.
        forward: Some(forward.into()),
        label_formats: vec![PLAIN_LABEL.into()],
        ..Launch::default()
    })
}
