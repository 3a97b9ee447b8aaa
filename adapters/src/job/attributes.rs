//! The part of a job that a scheduler is told about.

use rmproxy_protocol::{ArraySpec, BlueGeneOptions, Memory, Spec, Walltime};
use serde::Serialize;
use std::{collections::BTreeMap, num::NonZeroU32};

/// What a job asks of a scheduler, under the names that a spec uses.
///
/// `None` leaves the matter to the job's script or to the site, which is not the same as any value: `hold: false`
/// contradicts a directive.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
pub struct Attributes {
    pub name: Option<String>,
    pub nodes: Option<NonZeroU32>,
    pub tasks: Option<NonZeroU32>,
    pub tasks_per_node: Option<NonZeroU32>,
    pub cpus_per_task: Option<NonZeroU32>,
    pub gpus_per_node: Option<NonZeroU32>,
    pub gpus_per_task: Option<NonZeroU32>,
    pub gpu_type: Option<String>,
    pub time: Option<Walltime>,
    pub memory: Option<Memory>,
    pub memory_per_cpu: Option<Memory>,
    pub queue: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub reservation: Option<String>,
    pub constraint: Option<String>,
    pub exclusive: Option<bool>,
    pub hold: Option<bool>,
    pub env: BTreeMap<String, String>,
    pub inherit_env: Option<bool>,
    pub array: Option<ArraySpec>,
    pub bluegene: Option<BlueGeneOptions>,
    pub scheduler_args: Vec<String>,
}

impl Attributes {
    pub(crate) fn of(spec: &Spec) -> Self {
        Self {
            name: spec.name.clone(),
            nodes: spec.nodes,
            tasks: spec.tasks,
            tasks_per_node: spec.tasks_per_node,
            cpus_per_task: spec.cpus_per_task,
            gpus_per_node: spec.gpus_per_node,
            gpus_per_task: spec.gpus_per_task,
            gpu_type: spec.gpu_type.clone(),
            time: spec.time,
            memory: spec.memory,
            memory_per_cpu: spec.memory_per_cpu,
            queue: spec.queue.clone(),
            account: spec.account.clone(),
            qos: spec.qos.clone(),
            reservation: spec.reservation.clone(),
            constraint: spec.constraint.clone(),
            exclusive: spec.exclusive,
            hold: spec.hold,
            env: spec.env.clone(),
            inherit_env: spec.inherit_env,
            array: spec.array.clone(),
            bluegene: spec.bluegene.clone(),
            scheduler_args: spec.scheduler_args.clone(),
        }
    }
}
