//! What the queue has in an allocation that it has not on a plain machine: nodes, and a memory of its runs.

use super::run::Run;
use crate::limits;
use rmproxy_adapters::{
    allocation::{Nodes, Placement, Settings, variables},
    scheduler::{ListedJob, local::LocalJob},
};
use std::{collections::VecDeque, io, path::Path};

pub(super) struct Placer {
    pub nodes: Nodes,
    pub settings: Settings,
    pub id_prefix: String,
    /// The last runs that have ended, for nodes that cannot write their reports.
    pub ended: VecDeque<ListedJob>,
}

impl Placer {
    /// Gives the job its id's prefix, or refuses it.
    pub(super) fn admit(&self, job: &mut LocalJob) -> Result<(), String> {
        job.id_prefix.clone_from(&self.id_prefix);
        let obstacle = job.shape.as_ref().and_then(|shape| self.nodes.obstacle(shape));
        obstacle.map_or(Ok(()), |obstacle| Err(format!("the run does not fit: {obstacle}")))
    }

    /// `None` if the job has to wait.
    pub(super) fn place(&self, job: &LocalJob, runs: &[Run]) -> Option<Placement> {
        self.nodes.place(job.shape.as_ref()?, runs.iter().flat_map(|run| &run.placement))
    }

    /// Writes a run's host file, and puts its place into its environment.
    pub(super) fn show(
        &self,
        job: &LocalJob,
        placement: &Placement,
        host_file: &Path,
        command: &mut std::process::Command,
    ) -> io::Result<()> {
        let lines = placement.iter().map(|share| format!("{}\n", share.host).repeat(share.ranks as usize));
        std::fs::write(host_file, lines.collect::<String>())?;
        let shape = job.shape.clone().unwrap_or_default();
        for (name, value) in variables(&self.settings, &shape, placement, &host_file.to_string_lossy()) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(())
    }

    pub(super) fn remember(&mut self, run: ListedJob) {
        self.ended.push_front(run);
        self.ended.truncate(limits::ENDED_RUNS_KEPT);
    }
}
