//! All the shell text that a scheduler contributes to the inside of a job.

use super::{hosts::Hosts, rank_starter::RankStarter};

/// Pieces of POSIX `sh` for a command job's script, which differ by scheduler. The words are expanded inside double quotes.
#[derive(Clone, Debug, Default)]
pub struct JobShell {
    /// A word that gives the id as `read_submit` does; in an element, that of its array.
    pub id: String,
    /// A word that gives the index of an element. It is used only in arrays.
    pub index: String,
    /// A word that gives the number of earlier attempts.
    pub restarts: String,
    /// A command that prints one line for each node of the job, with the node's features
    /// separated by commas, as the `match` of an interconnect names them.
    pub node_features: Option<String>,
    /// Exit codes that the scheduler reads as a request, such as to requeue. They settle nothing.
    pub special_exit_codes: Vec<i32>,
    /// The body of a function with which a running job has itself run again, once its script has ended. It returns 2
    /// if the job is being ended anyway. Without it, the scheduler refuses `checkpoint`.
    pub requeue: Option<String>,
    /// The body of a function that ends this job's processes on its first node, of those that have the variable `$1`
    /// (`NAME=VALUE`), and gives them `$2` seconds between TERM and KILL. For a scheduler that can lose sight of some.
    pub end_processes: Option<String>,
    /// How a job lists and reaches its own hosts.
    pub hosts: Hosts,
    /// An MPI cannot find the hosts by itself, and must be shown `hosts`.
    pub mpi_needs_hosts: bool,
    /// What an MPI is shown in case it was built without support for this scheduler.
    pub fallback_hosts: Option<Hosts>,
    /// Any user may ask for whole nodes. Without that, a companion's nodes may be ones that its main job has already.
    pub has_whole_nodes: bool,
    /// The command behind the launcher `native`.
    pub rank_starter: Option<RankStarter>,
    /// `srun` can bind ranks to cores. Where it cannot, it complains of any option about that.
    pub binds_steps: bool,
    /// To the scheduler, this job and others are one: they are runs in an allocation.
    pub shares_job: bool,
    /// Even one rank is started by the default launcher, since its place may be on another node than the script's.
    pub launches_one_rank: bool,
}

impl JobShell {
    /// Where ranks go and how to get there, if an MPI cannot find that out by itself.
    pub fn hosts_for_mpi(&self) -> Option<&Hosts> {
        self.mpi_needs_hosts.then_some(&self.hosts)
    }
}
