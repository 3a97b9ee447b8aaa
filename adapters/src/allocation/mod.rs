//! Allocations. An allocation is a plain command job whose program is our own queue. That queue starts each run beside
//! itself on the first node, in the job's environment, and tells it which of the nodes to use.

mod nodes;
mod scheduler;
mod variables;

pub use nodes::{Nodes, Placement};
pub use scheduler::InAllocation;
pub use variables::variables;

use crate::{
    job::{ALLOCATION_ROLE, fields_of, invalid},
    scheduler::Scheduler,
};
use rmproxy_protocol::{Memory, Result, Spec, Walltime, allocation::Holding};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;

pub const USUAL_IDLE: Walltime = Walltime::from_seconds(30 * 60);
const LOG: &str = "allocation-{id}.log";

/// The fields that say what runs, and not on what.
const OF_A_RUN: [&str; 19] = [
    "backtrace",
    "command",
    "script",
    "script_text",
    "script_name",
    "script_args",
    "array",
    "parameters",
    "parameters_text",
    "checkpoint",
    "build",
    "outputs",
    "stdin",
    "wrapper",
    "launcher",
    "launcher_args",
    "labels",
    "bind",
    "elastic",
];

/// What an allocation's queue is told, as its one argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub holding: Holding,
    /// The state directory.
    pub state: String,
    /// The scheduler's name.
    pub scheduler: String,
    /// Shell code that lists the job's hosts.
    pub list_hosts: String,
    /// How many were asked for, in all. `None` is whatever the nodes have.
    pub cpus: Option<u32>,
    pub has_gpus: bool,
    pub gpus_per_node: Option<u32>,
    /// Those of each rank, and its CPUs.
    pub gpus_per_task: Option<(u32, u32)>,
    pub memory: Option<Memory>,
    pub memory_per_cpu: Option<Memory>,
    /// Slurm would bind the ranks of its steps.
    pub binds_steps: bool,
}

impl Settings {
    /// `asked` is the request with the profile's defaults.
    pub fn new(holding: Holding, state: String, name: &str, scheduler: &dyn Scheduler, asked: &Spec) -> Self {
        let count = |value: Option<NonZeroU32>| value.map_or(1, NonZeroU32::get);
        let ranks = asked.tasks.map_or(count(asked.nodes).saturating_mul(count(asked.tasks_per_node)), NonZeroU32::get);
        // Only the scheduler knows what its own arguments have asked for.
        let may_have_gpus = !asked.scheduler_args.is_empty() || asked.exclusive == Some(true);
        Self {
            holding,
            state,
            scheduler: name.into(),
            list_hosts: scheduler.job_shell().hosts.list,
            cpus: (asked.exclusive != Some(true)).then(|| ranks.saturating_mul(count(asked.cpus_per_task))),
            has_gpus: asked.gpus_per_node.or(asked.gpus_per_task).is_some() || may_have_gpus,
            gpus_per_node: asked.gpus_per_node.map(NonZeroU32::get),
            gpus_per_task: asked.gpus_per_task.map(|gpus| (gpus.get(), count(asked.cpus_per_task))),
            memory: asked.memory,
            memory_per_cpu: asked.memory_per_cpu,
            binds_steps: scheduler.job_shell().binds_steps,
        }
    }

    /// The job that holds what `asked` asks for. `binary` is proxyctl on the nodes.
    pub fn spec(&self, asked: Spec, binary: &str) -> Result<Spec> {
        let fields = fields_of(&asked);
        if let Some(field) = OF_A_RUN.into_iter().find(|field| fields.contains_key(*field)) {
            let fix = "give it to each run instead, as in `proxyctl run --in NAME`";
            return Err(invalid(field, "an allocation only holds nodes", fix));
        }
        let settings = serde_json::to_string(self).unwrap_or_default();
        Ok(Spec {
            command: Some(vec![binary.into(), ALLOCATION_ROLE.into(), settings]),
            launcher: Some("none".into()),
            elastic: Some(false),
            stdout: asked.stdout.clone().or(Some(LOG.into())),
            stderr: asked.stderr.clone().or(Some(LOG.into())),
            ..asked
        })
    }

    /// `None` for a job that is no allocation.
    pub fn of(spec: &Spec) -> Option<Self> {
        match spec.command.as_deref()? {
            [_, role, settings] if role == ALLOCATION_ROLE => serde_json::from_str(settings).ok(),
            _ => None,
        }
    }
}

/// A request for an allocation, with the sizes that the profile's `defaults` add.
pub fn with_defaults(asked: &Spec, defaults: &Spec) -> Result<Spec> {
    let as_job = Spec { command: Some(Vec::new()), ..asked.clone() };
    crate::job::with_defaults(&as_job, defaults).map(std::borrow::Cow::into_owned)
}
