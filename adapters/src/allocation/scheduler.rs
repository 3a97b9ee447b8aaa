//! An allocation's queue as a scheduler. It takes the requests of `local`, and its jobs reach other nodes in the way of
//! the scheduler that the allocation is a job of.

use super::variables::HOSTS;
use crate::{
    job::{Attributes, fields_of},
    output_path::OutputFiles,
    query::{Command, Output, Query},
    scheduler::{
        Control, HistoryQuery, ListedJob, Meaning, Prepared, Scheduler, Submission, Submitted,
        local::{self, Local, Shape},
    },
    shell::{Hosts, JobShell},
};
use rmproxy_protocol::{Capabilities, Diagnostic, ErrorKind, Job, Node, Queue, Result, Verb, explain::Cause};
use std::{num::NonZeroU32, sync::Arc};

/// The fields that choose among a cluster's nodes, which the allocation has done for its runs.
const SETTLED: [&str; 7] = ["gpu_type", "queue", "account", "qos", "reservation", "constraint", "scheduler_args"];

pub struct InAllocation {
    outer: Arc<dyn Scheduler>,
    queue: Local,
    /// As far as is known.
    has_one_node: bool,
}

impl InAllocation {
    pub fn new(outer: Arc<dyn Scheduler>, has_one_node: bool) -> Self {
        Self { outer, queue: Local::default(), has_one_node }
    }

    /// Tells the allocation that it is in use.
    pub fn keep_busy() -> Query<()> {
        local::keep_busy()
    }
}

fn shape(job: &Submission) -> Shape {
    let Attributes { nodes, tasks, tasks_per_node, cpus_per_task, gpus_per_node, gpus_per_task, .. } = *job.attributes;
    let count = |value: Option<NonZeroU32>| value.map(NonZeroU32::get);
    Shape {
        nodes: count(nodes),
        ranks: count(tasks).unwrap_or(1),
        ranks_per_node: count(tasks_per_node),
        cpus_per_rank: count(cpus_per_task).unwrap_or(1),
        names_threads: cpus_per_task.is_some(),
        gpus_per_node: count(gpus_per_node).unwrap_or(0),
        gpus_per_rank: count(gpus_per_task).unwrap_or(0),
        memory_per_cpu: job.attributes.memory_per_cpu,
        memory: job.attributes.memory,
        is_exclusive: job.attributes.exclusive == Some(true) || job.script.is_some(),
        takes_all: job.script.is_some(),
        is_on_first_node: false,
    }
}

fn remarks(job: &Submission) -> Vec<Diagnostic> {
    let given = fields_of(job.attributes);
    let is_given =
        |field: &&str| given.get(*field).is_some_and(|value| value.as_array().is_none_or(|list| !list.is_empty()));
    let ignored: Vec<_> = SETTLED.into_iter().filter(is_given).map(|field| format!("`{field}`")).collect();
    let settled = (!ignored.is_empty()).then(|| {
        Diagnostic::note("settled_by_allocation", format!("{}: the allocation's own holds", ignored.join(", ")))
    });
    let whole = job.script.map(|_| {
        let message = "a batch script gets the whole allocation, and its directives are not read";
        Diagnostic::warning("directives_not_read", message)
    });
    settled.into_iter().chain(whole).collect()
}

impl Scheduler for InAllocation {
    fn version(&self) -> Option<String> {
        self.outer.version()
    }

    fn capabilities(&self) -> Capabilities {
        // Stopping a launcher does not stop its ranks on other nodes.
        let verbs = Verb::ALL.iter().copied().filter(|verb| !matches!(verb, Verb::Suspend | Verb::Resume)).collect();
        Capabilities { verbs, unsupported_fields: vec!["bluegene".into()], ..self.queue.capabilities() }
    }

    fn job_shell(&self) -> JobShell {
        let (outer, own) = (self.outer.job_shell(), self.queue.job_shell());
        JobShell {
            mpi_needs_hosts: outer.hosts.start.is_some() || outer.mpi_needs_hosts,
            hosts: Hosts { list: format!("echo \"${HOSTS}\""), spread: false, ..outer.hosts },
            node_features: outer.node_features,
            rank_starter: outer.rank_starter,
            shares_job: true,
            launches_one_rank: !self.has_one_node && self.outer.default_launcher() == "srun",
            ..own
        }
    }

    fn default_launcher(&self) -> &str {
        self.outer.default_launcher()
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        let attributes = Attributes { queue: None, ..job.attributes.clone() };
        let prepared = self.queue.prepare(&Submission { attributes: &attributes, ..*job })?;
        let command = local::change_job(prepared.command, |queued| queued.shape = Some(shape(job)));
        Ok(Prepared { command, diagnostics: remarks(job), ..prepared })
    }

    fn attach_script(&self, command: Command, script: &str) -> Command {
        self.queue.attach_script(command, script)
    }

    fn keep_on_first_node(&self, command: Command) -> Command {
        local::change_job(command, |job| job.shape.iter_mut().for_each(|shape| shape.is_on_first_node = true))
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        match self.queue.read_submit(output) {
            Submitted::Refused(error) if error.kind == ErrorKind::SchedulerRefused => Submitted::Refused(
                error.hint("ask for less, or make a larger allocation: `alloc` takes -N, -n and -c as `run` does"),
            ),
            other => other,
        }
    }

    fn poll(&self, unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
        self.queue.poll(unfinished)
    }

    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        self.queue.history(wanted)
    }

    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        self.queue.locate_output(id, index)
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        let reasons =
            [("Resources", Cause::Resources, "other runs use its allocation, or its array's limit is reached")];
        crate::scheduler::look_up(&reasons, reason).or_else(|| self.queue.decode_reason(reason))
    }

    fn inspect(&self, job: &Job) -> Query<crate::scheduler::Insight> {
        self.queue.inspect(job)
    }

    fn control(&self, control: Control) -> Query<()> {
        self.queue.control(control)
    }

    fn update(&self, update: crate::scheduler::Update) -> Query<crate::scheduler::Setting> {
        if let crate::scheduler::Setting::Queue(_) = update.setting {
            let error = ErrorKind::Unsupported.in_field("queue", "a run in an allocation is in no queue");
            return Query::Done(Err(error.hint("cancel it, and submit it without --in")));
        }
        self.queue.update(update)
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        self.outer.nodes()
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        self.outer.queues()
    }
}
