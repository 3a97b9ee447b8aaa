//! Slurm's own launcher.

use super::{Launch, Ranks};
use rmproxy_protocol::Result;

/// Without a PMI, each rank of an MPI program forms a world of its own. A site that has chosen one knows best.
const CHOOSE_PMI: &str = r#"if [ -z "${SLURM_MPI_TYPE-}" ] && srun --mpi=list 2>&1 | grep -q pmix &&
    scontrol show config | grep -Eq '^MpiDefault *= *(none|\(null\))'; then
    set -- --mpi=pmix "$@"
fi"#;

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    // Slurm 22.05 stopped passing the job's value on to its steps.
    let threads = ranks.spec.cpus_per_task.map(|cpus| format!("--cpus-per-task={cpus}"));
    let mut launch = step(ranks, threads)?;
    if !ranks.spec.launcher_args.iter().any(|option| option == "--mpi" || option.starts_with("--mpi=")) {
        launch.preparation.push(CHOOSE_PMI.into());
    }
    Ok(launch)
}

/// A job step with all the ranks, and more `options`.
pub(super) fn step(ranks: &Ranks, options: impl IntoIterator<Item = String>) -> Result<Launch> {
    let mut launcher = vec!["srun".into(), format!("--ntasks={}", ranks.count)];
    launcher.extend(options);
    launcher.extend(ranks.labels().then(|| "--label".into()));
    // One element has the id of the array itself, which would name all of them.
    let job = if ranks.spec.array.is_some() { "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" } else { "$SLURM_JOB_ID" };
    Ok(Launch {
        // After `sbatch --export=NONE`, srun would hide the script's own variables too.
        preparation: vec!["export SLURM_EXPORT_ENV=ALL".into()],
        launcher,
        command: ranks.arguments_of("srun")?,
        // srun itself answers TERM, HUP and QUIT by killing the ranks, and keeps INT to itself.
        forward: Some(format!("scancel --signal=\"$1\" \"{job}\"")),
        ..Launch::default()
    })
}
