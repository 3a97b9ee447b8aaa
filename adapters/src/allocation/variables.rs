//! The variables that keep a run on its part of an allocation.

use super::{Settings, nodes::Share};
use crate::scheduler::local::Shape;

/// Each of the run's hosts with its ranks, as in `n1:4,n2:2`.
pub(super) const HOSTS: &str = "RMPROXY_HOSTS";

/// What srun would take from the whole allocation.
const OF_THE_WHOLE: [&str; 6] = [
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_GPUS_PER_TASK",
];

/// What to change in the allocation's environment, in order; `None` unsets. `host_file` has a line with the host of each rank.
pub fn variables(
    settings: &Settings,
    shape: &Shape,
    shares: &[Share],
    host_file: &str,
) -> Vec<(&'static str, Option<String>)> {
    let hosts: Vec<_> = shares.iter().map(|share| format!("{}:{}", share.host, share.ranks)).collect();
    let (mut set, mut unset) = (vec![(HOSTS, hosts.join(","))], Vec::new());
    if !shape.takes_all {
        // Open MPI would prefer the scheduler's list of all the nodes to its host file.
        set.push(("OMPI_MCA_ras", "^slurm,tm,gridengine,lsf".into()));
        set.push(("PRTE_MCA_ras", "^slurm,pbs,gridengine,lsf".into()));
        // The run's own script sets it from its `cpus_per_task`.
        unset.extend(shape.names_threads.then_some("OMP_NUM_THREADS"));
    }
    if shares.iter().any(|share| share.is_partial) {
        // Launchers know nothing of each other, and would all bind their ranks to the first cores.
        let unbound = ["OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"];
        set.extend(unbound.map(|name| (name, "none".into())));
        set.extend(settings.binds_steps.then(|| ("SLURM_CPU_BIND", "none".into())));
        set.push(("I_MPI_PIN", "off".into()));
    }
    if settings.scheduler == "slurm" && !shape.takes_all {
        // The queue has made room for the run, so its steps must not wait for others.
        set.extend([("SLURM_OVERLAP", "1".into()), ("SLURM_HOSTFILE", host_file.into())]);
        set.extend(["SLURM_NTASKS", "SLURM_NPROCS"].map(|name| (name, shape.ranks.to_string())));
        set.extend(["SLURM_NNODES", "SLURM_JOB_NUM_NODES"].map(|name| (name, shares.len().to_string())));
        unset.extend(OF_THE_WHOLE);
        if shape.has_gpus() {
            unset.extend(["SLURM_GPUS", "SLURM_GPUS_PER_NODE"]);
            let asked = [("SLURM_GPUS_PER_NODE", shape.gpus_per_node), ("SLURM_GPUS_PER_TASK", shape.gpus_per_rank)];
            set.extend(asked.into_iter().filter(|(_, gpus)| *gpus > 0).map(|(name, gpus)| (name, gpus.to_string())));
        }
    }
    unset.into_iter().map(|name| (name, None)).chain(set.into_iter().map(|(name, value)| (name, Some(value)))).collect()
}
