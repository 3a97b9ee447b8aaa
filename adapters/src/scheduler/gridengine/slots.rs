//! Grid Engine knows only slots. How they lie on hosts is the rule of a parallel environment (PE).

use super::installation::{GridEngine, ParallelEnvironment};
use crate::{job::invalid, scheduler::Submission};
use rmproxy_protocol::{ErrorKind, Result};
use std::{collections::BTreeSet, num::NonZeroU32};

pub(super) struct Slots {
    pub count: u64,
    pub per_task: u64,
    /// Unless the scheduler is free to choose.
    pub per_host: Option<u64>,
    /// A name or a wildcard.
    pub environment: Option<String>,
}

/// The slots that the spec asks for, with `per_host` if it insists on that.
fn wanted(job: &Submission) -> Result<Slots> {
    let number = |value: Option<NonZeroU32>| value.map(|value| u64::from(value.get()));
    let (nodes, each) = (number(job.attributes.nodes), number(job.attributes.tasks_per_node));
    let tasks = number(job.attributes.tasks).unwrap_or(nodes.unwrap_or(1) * each.unwrap_or(1));
    let per_task = number(job.attributes.cpus_per_task).unwrap_or(1);
    let each =
        nodes.map(|nodes| tasks.div_ceil(nodes)).or(each.map(|each| each.min(tasks))).or((tasks == 1).then_some(1));
    if each.is_some_and(|each| tasks % each != 0 || nodes.is_some_and(|nodes| nodes * each != tasks)) {
        let problem = format!("Grid Engine cannot share {tasks} tasks unevenly among nodes");
        return Err(invalid("tasks", problem, "give every node the same number, or ask only for `tasks`"));
    }
    let slots = |tasks: u64| tasks.saturating_mul(per_task);
    Ok(Slots { count: slots(tasks), per_task, per_host: each.map(slots), environment: None })
}

impl Slots {
    /// `own` is the PE that the user's options name.
    pub(super) fn of(engine: &GridEngine, job: &Submission, own: Option<&str>) -> Result<Self> {
        let slots = wanted(job)?;
        let is_on_one_host = slots.per_host == Some(slots.count);
        let name = if !job.interconnects.is_empty() {
            let mut named = engine.environments.iter().filter(|pe| job.interconnects.contains(&pe.name));
            let largest = named.clone().map(|pe| pe.slots.unwrap_or(u64::MAX)).max();
            if let Some(largest) = largest.filter(|largest| *largest < slots.count) {
                let problem = format!("no interconnect has {} slots: the largest has {largest}", slots.count);
                return Err(invalid("interconnect", problem, "ask for a smaller job"));
            }
            if let Some(pe) = named.find(|pe| !slots.fit(engine, pe)) {
                let problem =
                    format!("{} places slots by the rule {}, which does not give this shape", pe.name, pe.rule);
                return Err(invalid("interconnect", problem, "ask only for `tasks`"));
            }
            wildcard(engine, job.interconnects)?
        } else if let Some(own) = own {
            own.into()
        } else if slots.count == 1 {
            return Ok(slots);
        } else if let Some(name) = engine.settings.smp_pe.as_ref().filter(|_| is_on_one_host) {
            name.clone()
        } else {
            slots.choose(engine, job)?
        };
        let given = engine.environments.iter().find(|pe| pe.name == name).and_then(|pe| slots.on_each_host(engine, pe));
        let per_host = slots.per_host.or(given).or(engine.has_one_host.then_some(slots.count));
        Ok(Self { per_host, environment: Some(name), ..slots })
    }

    fn on_each_host(&self, engine: &GridEngine, pe: &ParallelEnvironment) -> Option<u64> {
        let is_on_one_host = pe.rule == "$pe_slots" || engine.has_one_host || self.count == 1;
        pe.rule.parse().ok().filter(|each| *each > 0).or(is_on_one_host.then_some(self.count))
    }

    fn fit(&self, engine: &GridEngine, pe: &ParallelEnvironment) -> bool {
        match (self.on_each_host(engine, pe), self.per_host) {
            (given, Some(wanted)) => given == Some(wanted),
            (Some(given), None) => self.count.is_multiple_of(given) && given % self.per_task == 0,
            // A task's slots could be split between hosts.
            (None, None) => self.per_task == 1,
        }
    }

    fn choose(&self, engine: &GridEngine, job: &Submission) -> Result<String> {
        let is_on_one_host = self.per_host == Some(self.count);
        if let Some(name) = &engine.settings.mpi_pe {
            let known = engine.environments.iter().find(|pe| pe.name == *name);
            if known.map_or(self.per_host.is_none() && self.per_task == 1, |pe| self.fit(engine, pe)) {
                return Ok(name.clone());
            }
        }
        let named = job.attributes.queue.as_deref().and_then(|queue| queue.split('@').next());
        let named = named.filter(|name| engine.queues.iter().any(|queue| queue.name == *name));
        let is_offered = |pe: &ParallelEnvironment| {
            let mut queues = engine.queues.iter().filter(|queue| named.is_none_or(|name| name == queue.name));
            engine.queues.is_empty() || queues.any(|queue| queue.environments.contains(&pe.name))
        };
        let drawbacks = |pe: &&ParallelEnvironment| {
            let usual: &[&str] = if is_on_one_host { &["smp", "thread", "openmp", "shared"] } else { &["mpi", "orte"] };
            let is_local = pe.rule == "$pe_slots";
            let is_unusual = !usual.iter().any(|word| pe.name.contains(word));
            (!is_local && !pe.controls_slaves, is_local != is_on_one_host, !pe.rule.starts_with('$'), is_unusual)
        };
        let best = engine.environments.iter().filter(|pe| is_offered(pe) && self.fit(engine, pe)).min_by_key(drawbacks);
        best.map(|pe| pe.name.clone()).ok_or_else(|| {
            let field = match (job.attributes.tasks_per_node, job.attributes.nodes) {
                (Some(_), _) => "tasks_per_node",
                (_, Some(_)) => "nodes",
                _ if self.per_task > 1 => "cpus_per_task",
                _ => "tasks",
            };
            let shape = self.per_host.map(|each| format!(", {each} on each host")).unwrap_or_default();
            let key = if is_on_one_host { "smp_pe" } else { "mpi_pe" };
            ErrorKind::Unsupported
                .in_field(field, format!("no parallel environment here is sure to give {} slots{shape}", self.count))
                .hint(format!("ask only for `tasks`, or set `gridengine.{key}` to one that `qconf -spl` lists"))
        })
    }
}

/// A pattern for these PEs and no others. `-pe` takes no list.
fn wildcard(engine: &GridEngine, names: &[String]) -> Result<String> {
    let first = names.first().map_or("", String::as_str);
    if names.iter().all(|name| name == first) {
        return Ok(first.into());
    }
    let ends = first.char_indices().map(|(at, _)| at).chain([first.len()]);
    let shared = ends.map(|end| &first[..end]).take_while(|start| names.iter().all(|name| name.starts_with(start)));
    let prefix = shared.last().unwrap_or_default();
    let others = engine.environments.iter().filter(|pe| !names.contains(&pe.name));
    let rivals: Vec<_> = others.filter_map(|pe| pe.name.strip_prefix(prefix)).collect();
    if rivals.is_empty() {
        return Ok(format!("{prefix}*"));
    }
    let next = |name: &String| name[prefix.len()..].chars().next().filter(char::is_ascii_alphanumeric);
    match names.iter().map(next).collect::<Option<BTreeSet<_>>>() {
        Some(letters) if !rivals.iter().any(|rest| rest.starts_with(|c| letters.contains(&c))) => {
            Ok(format!("{prefix}[{}]*", String::from_iter(letters)))
        }
        _ => {
            let problem = format!("no wildcard matches only the parallel environments {}", names.join(", "));
            Err(invalid("interconnect", problem, "name one interconnect"))
        }
    }
}
