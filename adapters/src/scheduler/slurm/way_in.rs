//! The way into a running job: one more step, which shares all that the job has and takes none of it.

use super::{installation::Slurm, table::Table};
use crate::{
    query::{Command, Query},
    scheduler::entry::{Entry, WayIn, array_id, nodes_of},
};
use rmproxy_protocol::{ErrorKind, Job};

/// The step's name in `squeue -s` and `sacct`. Such a step is none of the user's work.
pub(super) const STEP_NAME: &str = "rmproxy-agent";

pub(super) fn entry(slurm: &Slurm, job: &Job) -> Query<Entry> {
    if slurm.generation.is_some() {
        return Query::Done(Err(ErrorKind::Unsupported.error("a BlueGene's compute nodes run no other programs")));
    }
    let name = job.index.map_or(array_id(job).into(), |index| format!("{}_{index}", array_id(job)));
    let (table, job, release, binds) = (Table::new(), job.clone(), slurm.release, slurm.binds_steps);
    let format = format!("--format={}", table.format(["%A", "%B", "%N"]));
    let command = Command::new("squeue", [format!("--jobs={name}"), "--states=RUNNING".into(), format]);
    Query::read(Command { unset: vec!["SQUEUE_*".into()], ..command }, move |output| {
        let mut rows = Vec::new();
        table.rows(&output, 3, |row| {
            rows.push([row[0], row[1], row[2]].map(|field| field.trim().to_owned()));
            Some(())
        })?;
        // An element has an id of its own, which is the one that srun takes and the job's processes have.
        let [id, first, list] =
            rows.first().ok_or_else(|| ErrorKind::InvalidState.error(format!("job {name} is no longer running")))?;
        let mut nodes = nodes_of(&job, list)?;
        nodes.sort_by_key(|node| node != first);
        Ok(step(id, nodes, release, binds))
    })
}

/// `None` for an element, whose own id a poll does not give.
pub(super) fn polled_entry(slurm: &Slurm, job: &Job) -> Option<Entry> {
    let is_plain = |id: &&str| job.index.is_none() && slurm.generation.is_none() && id.parse::<u32>().is_ok();
    let (id, nodes) = (job.id.as_deref().filter(is_plain)?, nodes_of(job, job.node_list.as_deref()?).ok()?);
    Some(step(id, nodes, slurm.release, slurm.binds_steps))
}

fn step(id: &str, nodes: Vec<String>, release: (u32, u32), binds: bool) -> Entry {
    let (way, marks) = (WayIn::Step(srun(id, nodes.len(), release, binds)), vec![("SLURM_JOB_ID".into(), id.into())]);
    Entry { nodes, way, marks, node_variable: Some("SLURMD_NODENAME".into()) }
}

fn srun(id: &str, nodes: usize, release: (u32, u32), binds: bool) -> Command {
    let mut args = vec![format!("--jobid={id}"), format!("--nodes={nodes}"), format!("--ntasks={nodes}")];
    args.push(format!("--job-name={STEP_NAME}"));
    // With one agent gone, the others must go too, or nobody would learn of it. `--wait=0` outlasts the site's WaitTime.
    let always = "--ntasks-per-node=1 --mem=0 --mpi=none --export=ALL --chdir=/ --input=all \
        --kill-on-bad-exit=1 --wait=0 --quiet";
    args.extend(always.split(' ').map(String::from));
    args.extend(binds.then(|| "--cpu-bind=none".into()));
    args.extend((release >= (20, 11)).then(|| "--overlap".into()));
    // Before 22.05, a step kept its GPUs from the job's later steps.
    args.extend((release < (22, 5)).then(|| "--gres=none".into()));
    // srun reads most of its options from variables too, such as those of a job that the daemon was started in.
    Command { unset: ["SLURM_*", "SLURMD_*", "SRUN_*"].map(String::from).into(), ..Command::new("srun", args) }
}
