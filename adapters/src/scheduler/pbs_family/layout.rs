//! A job's size as both schedulers ask for it: groups of equal chunks, each chunk on one node.

use super::{options::Source, request::QsubOptions};
use crate::job::{fields_of, invalid};
use rmproxy_protocol::Result;
use std::num::NonZeroU32;

/// The fields that go into the request for chunks.
const SIZE_FIELDS: [&str; 9] = [
    "nodes",
    "tasks",
    "tasks_per_node",
    "cpus_per_task",
    "gpus_per_node",
    "gpus_per_task",
    "gpu_type",
    "constraint",
    "interconnect",
];

pub(crate) struct Chunks {
    pub count: u64,
    /// This and the rest are for each chunk.
    pub ranks: u64,
    pub cpus: u64,
    pub gpus: Option<u64>,
}

pub(crate) struct Layout {
    pub groups: Vec<Chunks>,
    /// Each chunk has a node of its own. Otherwise a chunk is a rank, which may go anywhere.
    pub is_by_node: bool,
}

impl Layout {
    /// `None` for a job that leaves its size to its script or to the site. `more_fields` go into the chunks
    /// too, and `resources` are those with which a script states its size.
    pub(crate) fn of(request: &QsubOptions, more_fields: &[&str], resources: &[&str]) -> Result<Option<Self>> {
        let attributes = request.job.attributes;
        let given = fields_of(attributes);
        let has_interconnect = !request.job.interconnects.is_empty();
        let is_given = |field: &str| given.contains_key(field) || (field == "interconnect" && has_interconnect);
        let Some(field) = SIZE_FIELDS.iter().chain(more_fields).find(|field| is_given(field)) else {
            return Ok(None);
        };
        let is_in_script = |name: &&&str| matches!(request.options.setting('l', name), Some((Source::Directive, _)));
        if let Some(resource) = resources.iter().find(is_in_script) {
            let problem = format!("it would replace all of the script's `-l {resource}`");
            return Err(invalid(
                field,
                problem,
                format!("edit the script, or put -l {resource}=... in `scheduler_args`"),
            ));
        }
        let count = |value: Option<NonZeroU32>| value.map(|value| u64::from(value.get()));
        let (nodes, each) = (count(attributes.nodes), count(attributes.tasks_per_node));
        let tasks = count(attributes.tasks).unwrap_or(nodes.unwrap_or(1) * each.unwrap_or(1));
        let nodes = nodes.or(each.map(|each| tasks.div_ceil(each))).or((tasks == 1).then_some(1));
        let per_node = ["memory", "gpus_per_node"].into_iter().find(|field| given.contains_key(*field));
        if let (None, Some(field)) = (nodes, per_node) {
            let problem = "it is for each node, and the job does not say how many it has";
            return Err(invalid(field, problem, "add `nodes` or `tasks_per_node`"));
        }
        if attributes.gpu_type.is_some() && attributes.gpus_per_node.or(attributes.gpus_per_task).is_none() {
            return Err(invalid("gpu_type", "the job asks for no GPU", "add `gpus_per_node` or `gpus_per_task`"));
        }
        let chunks = nodes.unwrap_or(tasks);
        let sizes = [(tasks % chunks, tasks / chunks + 1), (chunks - tasks % chunks, tasks / chunks)];
        let groups = sizes.into_iter().filter(|size| size.0 > 0).map(|(chunks, ranks)| Chunks {
            count: chunks,
            ranks: ranks.max(1),
            cpus: ranks.max(1).saturating_mul(count(attributes.cpus_per_task).unwrap_or(1)),
            gpus: count(attributes.gpus_per_node)
                .or(count(attributes.gpus_per_task).map(|each| each.saturating_mul(ranks))),
        });
        Ok(Some(Self { groups: groups.collect(), is_by_node: nodes.is_some() }))
    }

    pub(crate) fn chunks(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }
}
