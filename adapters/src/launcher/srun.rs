//! Slurm's own launcher.

use super::{
    launch::{Launch, PLAIN_LABEL},
    pmi,
    ranks::{Ranks, has_option},
    torch,
};
use crate::shell::{ShellFile, quote};
use rmproxy_protocol::{Binding, Result};

/// Without a PMI, each rank of an MPI program forms a world of its own. Where the MPI is not known,
/// a site that has chosen one knows best.
const CHOOSE_PMI: ShellFile = ShellFile(include_str!("choose_pmi.sh"));

const SIGNAL_JOB: &str = r#"scancel --signal="$1" "$SLURM_JOB_ID""#;
/// One element has the id of the array itself, which would name all of them. While other elements wait, scancel would
/// send the signal again after five seconds, ten times over.
const SIGNAL_ELEMENT: &str = r#"timeout 4 scancel --signal="$1" "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID""#;
/// The runs in an allocation are one job to Slurm, so each names its step, and signals only that.
const NAME_STEP: &str = r#"rmproxy_step_name=$RMPROXY_JOB_ID${RMPROXY_ARRAY_INDEX:+_$RMPROXY_ARRAY_INDEX}; set -- --job-name="$rmproxy_step_name" "$@""#;
const SIGNAL_STEP: &str = r#"squeue -h -s -j "$SLURM_JOB_ID" -o '%i %j' | awk -v name="${rmproxy_step_name-}" '$2 == name { print $1 }' | xargs -r scancel --signal="$1""#;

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
    let pmi = pmi::choose(ranks)?.map(|plugin| format!("--mpi={plugin}"));
    let for_torch = ranks.is_torch.then(|| torch::SRUN_OPTION.into());
    let mut launch = step(ranks, [each, threads, bind, pmi, for_torch].into_iter().flatten())?;
    if ranks.mpi().is_none() && !has_option(&ranks.input.work.launcher_args, &["mpi"]) {
        let program = quote(ranks.input.work.command.first().map_or("", String::as_str));
        launch.preparation.push(format!("rmproxy_bin={program}\n{}", CHOOSE_PMI.code()));
    }
    Ok(launch)
}

/// A job step with all the ranks, and more `options`.
pub(super) fn step(ranks: &Ranks, options: impl IntoIterator<Item = String>) -> Result<Launch> {
    let mut launcher = vec!["srun".into(), format!("--ntasks={}", ranks.count)];
    launcher.extend(options);
    launcher.extend(ranks.labels().then(|| "--label".into()));
    let (naming, forward) = match ranks.attributes.array {
        _ if ranks.input.shell.shares_job => (Some(NAME_STEP), SIGNAL_STEP),
        Some(_) => (None, SIGNAL_ELEMENT),
        None => (None, SIGNAL_JOB),
    };
    Ok(Launch {
        // After `sbatch --export=NONE`, srun would hide the script's own variables too.
        preparation: ["export SLURM_EXPORT_ENV=ALL"].into_iter().chain(naming).map(String::from).collect(),
        launcher,
        command: ranks.arguments_of("srun")?,
        // srun itself answers TERM, HUP and QUIT by killing the ranks, and keeps INT to itself.
        forward: Some(forward.into()),
        label_formats: vec![PLAIN_LABEL.into()],
        ..Launch::default()
    })
}
