//! Tells which rank each of a job's processes belongs to.

use crate::{proc, processes::Process};
use std::collections::{HashMap, HashSet};

/// What MPIs and our own launchers give a rank, the surest first.
const RANK_VARIABLES: [&str; 5] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "RMPROXY_RANK"];
/// The daemons that start an MPI's ranks on a node. To Slurm, each of them is a rank itself.
const DAEMONS: [&str; 4] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_pr"];
/// How the names begin of the commands that start those daemons, or ranks. Process names are cut to 15 bytes.
const LAUNCHERS: [&str; 5] = ["srun", "mpirun", "mpiexec", "orterun", "prterun"];
/// What gives the number of ranks, the surest first.
const SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// The rank of each process, in their order, which has parents first. Scripts and launchers have none.
pub(crate) fn assign(processes: &[Process]) -> Vec<Option<u32>> {
    let parents: HashMap<_, _> = processes.iter().map(|process| (process.stat.pid, process.stat.parent)).collect();
    let mut launchers = HashSet::new();
    for daemon in processes.iter().filter(|process| starts_ranks(process)) {
        let mut pid = Some(daemon.stat.pid);
        while let Some(new) = pid.filter(|pid| launchers.insert(*pid)) {
            pid = parents.get(&new).copied();
        }
    }
    let mut ranks = HashMap::new();
    let assign_one = |Process { stat, env }: &Process| {
        let number = |name: &str| env.get(name)?.parse::<u32>().ok();
        // A batch script has SLURM_PROCID too.
        let of_step = || number("SLURM_PROCID").filter(|_| env.contains_key("SLURM_STEP_ID"));
        let own =
            RANK_VARIABLES.into_iter().find_map(number).or_else(of_step).filter(|_| !launchers.contains(&stat.pid));
        let rank = own.or(ranks.get(&stat.parent).copied());
        ranks.extend(rank.map(|rank| (stat.pid, rank)));
        rank
    };
    processes.iter().map(assign_one).collect()
}

/// What one of `DAEMONS` is for.
#[derive(PartialEq)]
enum Daemon {
    StartsRanks,
    ServesLoneRank,
}

fn daemon(Process { stat, .. }: &Process) -> Option<Daemon> {
    let is_lone = || proc::command_line(stat.pid).iter().any(|word| word.starts_with("--singleton"));
    DAEMONS.contains(&stat.name.as_str()).then(|| if is_lone() { Daemon::ServesLoneRank } else { Daemon::StartsRanks })
}

fn starts_ranks(process: &Process) -> bool {
    daemon(process) == Some(Daemon::StartsRanks)
}

/// Whether it is the daemon that a program of Open MPI starts for itself when it has no launcher.
pub(crate) fn serves_lone_rank(process: &Process) -> bool {
    daemon(process) == Some(Daemon::ServesLoneRank)
}

/// Whether ranks are to be expected from it, here or on other nodes.
pub(crate) fn is_launcher(process: &Process) -> bool {
    LAUNCHERS.iter().any(|name| process.stat.name.starts_with(name)) || starts_ranks(process)
}

/// How many ranks there are on all nodes, by the variables of one of them.
pub(crate) fn size(Process { env, .. }: &Process, rank: u32) -> Option<u32> {
    let of_step = || env.get("SLURM_STEP_NUM_TASKS").filter(|_| env.get("SLURM_PROCID") == Some(&rank.to_string()));
    SIZE_VARIABLES.iter().find_map(|name| env.get(*name)).or_else(of_step)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{messages::Environment, proc::Stat};

    #[test]
    fn launchers_are_no_ranks_and_children_belong_to_theirs() {
        let step = "SLURM_STEP_ID=0 SLURM_PROCID=1";
        let processes = [
            (2, 1, "sh", "SLURM_PROCID=0"),
            (3, 1, "sh", step),
            (4, 3, "orted", step),
            (5, 4, "heat", "SLURM_STEP_ID=0 SLURM_PROCID=1 OMPI_COMM_WORLD_RANK=7"),
            (6, 5, "gzip", ""),
            (7, 1, "python", step),
        ];
        let processes = processes.map(|(pid, parent, name, env)| {
            let env = env.split(' ').filter_map(|pair| pair.split_once('='));
            let env: Environment = env.map(|(name, value)| (name.into(), value.into())).collect();
            Process { stat: Stat { pid, parent, name: name.into(), ..Stat::default() }, env: env.into() }
        });
        assert_eq!(assign(&processes), [None, None, None, Some(7), Some(7), Some(1)]);
    }
}
