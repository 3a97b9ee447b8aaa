//! What a job asks for in the end: its directives, and all that overrides them.

use crate::{
    directive::{Asked, Dialect, Requested, ValueKind, reading::Word, source::Source},
    job::Attributes,
};
use rmproxy_protocol::Range;
use std::{collections::BTreeMap, num::NonZeroU32};

#[derive(Clone)]
pub(super) struct Ask<T> {
    pub value: T,
    pub range: Option<Range>,
    /// The spec's field that asks for it, if no directive does.
    pub field: Option<&'static str>,
}

type Amount = Option<Ask<u64>>;

/// Each amount is the least that the job would accept.
#[derive(Default)]
pub(super) struct Asks {
    /// As written, so perhaps a list.
    pub queue: Option<Ask<String>>,
    pub seconds: Amount,
    pub nodes: Amount,
    tasks: Amount,
    cpus_per_task: Amount,
    /// As the directives have it.
    shared_cpus: Amount,
    tasks_per_node: Amount,
    memory: Amount,
    memory_per_cpu: Amount,
    gpus_per_node: Amount,
    pub gpus: Amount,
    pub has_reservation: bool,
    /// It may go to a queue that we cannot name.
    pub is_elsewhere: bool,
    /// Its tasks need no CPU each.
    pub overcommits: bool,
    shortens: bool,
}

fn product(first: &Amount, second: &Amount) -> Amount {
    match (first, second) {
        (Some(first), Some(second)) => Some(Ask {
            value: first.value.saturating_mul(second.value),
            range: first.range.or(second.range),
            field: first.field.or(second.field),
        }),
        _ => first.clone().or(second.clone()),
    }
}

impl Asks {
    /// `placed` says that `text` is the one that diagnostics point into.
    pub(super) fn of_directives(text: &str, dialect: &Dialect, requested: Requested, placed: bool) -> Self {
        fn amount<T>(asked: Option<Asked<T>>, number: fn(T) -> u64, placed: bool) -> Amount {
            asked.map(|asked| Ask { value: number(asked.value), range: placed.then_some(asked.range), field: None })
        }
        let count = |asked| amount::<u32>(asked, u64::from, placed);
        let reading = (dialect.read)(text);
        let has = |names: &[&str]| {
            let mut known = reading.options.iter().filter_map(|given| dialect.option(&given.name));
            known.any(|option| option.names().any(|name| names.contains(&name)))
        };
        let is_queue = |name: &str| dialect.option(name).is_some_and(|option| option.value == ValueKind::Queue);
        let queue = reading.options.iter().rfind(|given| is_queue(&given.name)).and_then(|given| given.values.first());
        // A dialect leaves out one name only if it doubts that the job goes there.
        let is_doubted = queue.is_some_and(Word::is_plain_name) && requested.queue.is_none();
        let is_foreign = |line: &str| dialect.also_reads.iter().any(|prefix| line.starts_with(prefix));
        // The parts of a heterogeneous job have a queue each.
        let is_separator =
            |line: &str| line.starts_with(dialect.prefix) && (line.contains("hetjob") || line.contains("packjob"));
        Self {
            queue: queue.map(|word| Ask {
                value: word.text.clone(),
                range: placed.then(|| Source::new(text).range(&word.span)),
                field: None,
            }),
            seconds: amount(requested.time, |time| time.seconds(), placed),
            nodes: count(requested.nodes),
            tasks: count(requested.tasks),
            cpus_per_task: count(requested.cpus_per_task),
            shared_cpus: count(requested.cpus_per_node),
            tasks_per_node: None,
            memory: amount(requested.memory_per_node, |memory| memory.mebibytes(), placed),
            memory_per_cpu: amount(requested.memory_per_cpu, |memory| memory.mebibytes(), placed),
            gpus_per_node: count(requested.gpus_per_node),
            gpus: count(requested.gpus),
            has_reservation: has(&["--reservation", "-ar", "-U"]),
            is_elsewhere: is_doubted
                || has(&["--clusters", "-clusters"])
                || text.lines().any(|line| is_separator(line) || queue.is_none() && is_foreign(line)),
            overcommits: has(&["--overcommit"]),
            shortens: has(&["--time-min"]),
        }
    }

    pub(super) fn of_attributes(attributes: &Attributes, place: impl Fn(&str) -> Option<Range>) -> Self {
        let amount = |key: &'static str, value: Option<u64>| {
            value.map(|value| Ask { value, range: place(key), field: Some(key) })
        };
        let count = |key, count: Option<NonZeroU32>| amount(key, count.map(|count| count.get().into()));
        Self {
            queue: attributes.queue.clone().map(|value| Ask { value, range: place("queue"), field: Some("queue") }),
            seconds: amount("time", attributes.time.map(|time| time.seconds())),
            nodes: count("nodes", attributes.nodes),
            tasks: count("tasks", attributes.tasks),
            cpus_per_task: count("cpus_per_task", attributes.cpus_per_task),
            tasks_per_node: count("tasks_per_node", attributes.tasks_per_node),
            memory: amount("memory", attributes.memory.map(|memory| memory.mebibytes())),
            memory_per_cpu: amount("memory_per_cpu", attributes.memory_per_cpu.map(|memory| memory.mebibytes())),
            gpus_per_node: count("gpus_per_node", attributes.gpus_per_node)
                .or(count("gpus_per_task", attributes.gpus_per_task)),
            has_reservation: attributes.reservation.is_some(),
            ..Self::default()
        }
    }

    /// sbatch's variables beat directives. Only the queue's is read, and the others make a request unknown.
    pub(super) fn under_variables(self, env: &BTreeMap<String, String>) -> Self {
        let is_set = |start: &str| env.keys().any(|name| name.starts_with(start));
        let unless = |start, amount: Amount| amount.filter(|_| !is_set(start));
        Self {
            queue: env
                .get("SBATCH_PARTITION")
                .map(|queue| Ask { value: queue.clone(), range: None, field: None })
                .or(self.queue),
            seconds: unless("SBATCH_TIMELIMIT", self.seconds),
            memory: unless("SBATCH_MEM_PER", self.memory),
            memory_per_cpu: unless("SBATCH_MEM_PER", self.memory_per_cpu),
            gpus_per_node: unless("SBATCH_G", self.gpus_per_node),
            gpus: unless("SBATCH_G", self.gpus),
            has_reservation: self.has_reservation || is_set("SBATCH_RESERVATION"),
            overcommits: self.overcommits || is_set("SBATCH_OVERCOMMIT"),
            ..self
        }
    }

    pub(super) fn under(self, top: Self) -> Self {
        let keeps_layout = [&top.nodes, &top.tasks, &top.tasks_per_node, &top.cpus_per_task, &top.shared_cpus]
            .iter()
            .all(|it| it.is_none());
        let keeps_memory = top.memory.is_none() && top.memory_per_cpu.is_none();
        let keeps_gpus = top.gpus.is_none() && top.gpus_per_node.is_none();
        Self {
            queue: top.queue.or(self.queue),
            seconds: top.seconds.or(self.seconds),
            nodes: top.nodes.or(self.nodes),
            tasks: top.tasks.or(self.tasks.filter(|_| keeps_layout)),
            cpus_per_task: top.cpus_per_task.or(self.cpus_per_task),
            shared_cpus: top.shared_cpus.or(self.shared_cpus.filter(|_| keeps_layout)),
            tasks_per_node: top.tasks_per_node.or(self.tasks_per_node.filter(|_| keeps_layout)),
            memory: top.memory.or(self.memory.filter(|_| keeps_memory)),
            memory_per_cpu: top.memory_per_cpu.or(self.memory_per_cpu.filter(|_| keeps_memory)),
            gpus_per_node: top.gpus_per_node.or(self.gpus_per_node.filter(|_| keeps_gpus)),
            gpus: top.gpus.or(self.gpus.filter(|_| keeps_gpus)),
            has_reservation: self.has_reservation || top.has_reservation,
            is_elsewhere: self.is_elsewhere || top.is_elsewhere,
            overcommits: self.overcommits || top.overcommits,
            shortens: self.shortens || top.shortens,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        let amounts = [self.time(), self.nodes.clone(), self.cpus(), self.cpus_per_node(), self.mebibytes_per_node()];
        // Any queue has one node with one CPU.
        let is_trivial = amounts.iter().flatten().all(|amount| amount.value <= 1);
        self.is_elsewhere || self.queue.is_none() && is_trivial && self.gpus_per_node().is_none()
    }

    pub(super) fn time(&self) -> Amount {
        self.seconds.clone().filter(|_| !self.shortens)
    }

    pub(super) fn cpus(&self) -> Amount {
        self.tasks.as_ref().and(product(&self.tasks, &self.cpus_per_task)).filter(|_| !self.overcommits)
    }

    pub(super) fn cpus_per_node(&self) -> Amount {
        // Beside a number of tasks, the number per node is only a maximum.
        let tasks_per_node = self.tasks_per_node.clone().filter(|_| self.tasks.is_none());
        self.shared_cpus.clone().or(product(&tasks_per_node, &self.cpus_per_task)).filter(|_| !self.overcommits)
    }

    pub(super) fn mebibytes_per_node(&self) -> Amount {
        let by_cpus = self.memory_per_cpu.as_ref().and(product(&self.memory_per_cpu, &self.cpus_per_node()));
        self.memory.clone().or(by_cpus)
    }

    pub(super) fn gpus_per_node(&self) -> Amount {
        self.gpus_per_node.clone().or(self.gpus.clone().map(|gpus| Ask { value: 1, ..gpus }))
    }
}
