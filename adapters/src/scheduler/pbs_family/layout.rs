//! A job's size as both schedulers ask for it: groups of equal chunks, each chunk on one node.

use super::{options::Source, own_size::OwnChunks, request::QsubOptions};
use crate::job::{fields_of, invalid};
use rmproxy_protocol::Result;
use std::num::NonZeroU32;

/// The fields that go into the request for chunks. The first four count chunks, ranks and CPUs.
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
    /// What the script's own directive asks of these chunks.
    pub own: Vec<String>,
}

pub(crate) struct Layout {
    pub groups: Vec<Chunks>,
    /// Each chunk has a node of its own. Otherwise a chunk is a rank, which may go anywhere.
    pub is_by_node: bool,
    /// The counts of chunks, ranks and CPUs are the script's own.
    pub is_scripts: bool,
}

impl Layout {
    /// `None` for a job that leaves its size to its script or to the site. `more_fields` go into the chunks
    /// too. `resources` are those with which a script states its size, and the first of them lists chunks.
    pub(crate) fn of(request: &QsubOptions, more_fields: &[&str], resources: &[&str]) -> Result<Option<Self>> {
        let attributes = request.job.attributes;
        let given = fields_of(attributes);
        let has_interconnect = !request.job.interconnects.is_empty();
        let is_given = |field: &str| given.contains_key(field) || (field == "interconnect" && has_interconnect);
        let Some(field) = SIZE_FIELDS.iter().chain(more_fields).find(|field| is_given(field)) else {
            return Ok(None);
        };
        if attributes.gpu_type.is_some() && attributes.gpus_per_node.or(attributes.gpus_per_task).is_none() {
            return Err(invalid("gpu_type", "the job asks for no GPU", "add `gpus_per_node` or `gpus_per_task`"));
        }
        let count = |value: Option<NonZeroU32>| value.map(|value| u64::from(value.get()));
        let chunks_of = |chunks, ranks: u64, cpus, own: &[String]| Chunks {
            count: chunks,
            ranks,
            cpus,
            gpus: count(attributes.gpus_per_node)
                .or(count(attributes.gpus_per_task).map(|each| each.saturating_mul(ranks))),
            own: own.into(),
        };
        let is_resized = SIZE_FIELDS[..4].iter().any(|field| is_given(field));
        let own = own_chunks(request, field, resources, is_resized)?;
        if !own.is_empty() && !is_resized {
            let groups = own.iter().map(|own| chunks_of(own.count, own.ranks().unwrap_or(1), own.cpus(), &own.items));
            return Ok(Some(Self { groups: groups.collect(), is_by_node: true, is_scripts: true }));
        }
        let (mut nodes, mut each) = (count(attributes.nodes), count(attributes.tasks_per_node));
        let (tasks, mut threads) = (count(attributes.tasks), count(attributes.cpus_per_task));
        if let Some(own) = own.first() {
            // CPUs without a number of ranks are the chunk's, and not each rank's.
            let ranks = own.ranks().or(tasks.or(each).is_none().then_some(1));
            threads = threads.or(ranks.map(|ranks| (own.cpus() / ranks).max(1)));
            nodes = nodes.or(tasks.and(each).is_none().then(|| own.count.min(tasks.unwrap_or(u64::MAX))));
            each = each.or(ranks);
        }
        let tasks = tasks.unwrap_or(nodes.unwrap_or(1) * each.unwrap_or(1));
        let nodes = nodes.or(each.map(|each| tasks.div_ceil(each))).or((tasks == 1).then_some(1));
        let per_node = ["memory", "gpus_per_node"].into_iter().find(|field| given.contains_key(*field));
        if let (None, Some(field)) = (nodes, per_node) {
            let problem = "it is for each node, and the job does not say how many it has";
            return Err(invalid(field, problem, "add `nodes` or `tasks_per_node`"));
        }
        let chunks = nodes.unwrap_or(tasks);
        let sizes = [(tasks % chunks, tasks / chunks + 1), (chunks - tasks % chunks, tasks / chunks)];
        let items = own.first().map_or(&[][..], |own| &own.items);
        let groups = sizes.into_iter().filter(|size| size.0 > 0).map(|(chunks, ranks)| {
            chunks_of(chunks, ranks.max(1), ranks.max(1).saturating_mul(threads.unwrap_or(1)), items)
        });
        Ok(Some(Self { groups: groups.collect(), is_by_node: nodes.is_some(), is_scripts: false }))
    }

    pub(crate) fn chunks(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }
}

/// The chunks in a script's directives. It refuses `field` where no option can override them in part.
fn own_chunks(request: &QsubOptions, field: &str, resources: &[&str], is_resized: bool) -> Result<Vec<OwnChunks>> {
    let mut own = Vec::new();
    for resource in resources {
        let Some((Source::Directive, list)) = request.options.setting('l', resource) else { continue };
        let chunks = Some(&list).filter(|_| *resource == resources[0]).and_then(|list| OwnChunks::parse_all(list));
        own = chunks.filter(|chunks| chunks.len() == 1 || !is_resized).ok_or_else(|| {
            let problem = format!("it cannot be combined with the script's `-l {resource}={list}`");
            invalid(field, problem, format!("edit the script, or put -l {resource}=... in `scheduler_args`"))
        })?;
    }
    Ok(own)
}
