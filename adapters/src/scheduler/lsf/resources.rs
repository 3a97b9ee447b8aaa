//! The options for a job's size, time, memory and place. LSF counts slots, and each CPU takes one.

use super::{
    installation::{Lsf, MemoryScope},
    interconnect,
    request::BsubOptions,
};
use crate::{
    job::{Attributes, invalid},
    scheduler::Submission,
};
use rmproxy_protocol::{Diagnostic, Result, Walltime, reading::quoted};
use std::num::NonZeroU32;

struct Layout {
    tasks: u64,
    cpus_per_task: u64,
    /// `None` leaves it to LSF.
    tasks_per_host: Option<u64>,
}

impl Layout {
    fn slots(&self) -> u64 {
        self.tasks.saturating_mul(self.cpus_per_task)
    }

    fn slots_per_host(&self) -> Option<u64> {
        self.tasks_per_host.map(|tasks| tasks.min(self.tasks).saturating_mul(self.cpus_per_task))
    }

    fn most_hosts(&self) -> u64 {
        self.tasks.div_ceil(self.tasks_per_host.unwrap_or(1))
    }
}

/// Sections of the resource requirement, each with the field that it comes from.
type Requirements = Vec<(&'static str, String)>;

fn count(number: Option<NonZeroU32>) -> Option<u64> {
    number.map(|number| number.get().into())
}

pub(super) fn add_options(request: &mut BsubOptions, lsf: &Lsf, job: &Submission) -> Result<()> {
    let attributes = job.attributes;
    let mut requirements = Requirements::new();
    let layout = add_layout(request, job, &mut requirements)?;
    add_memory(request, lsf, attributes, &layout, &mut requirements)?;
    request.set("gpu_type", "-gpu", gpus(attributes, &layout)?)?;
    if let Some(time) = attributes.time {
        let minutes = time.seconds().div_ceil(60);
        let rounded = Walltime::from_seconds(minutes * 60);
        if rounded != time {
            let message = format!("LSF counts whole minutes: the time limit of {time} becomes {rounded}");
            request.diagnostics.push(Diagnostic::note("time_rounded", message));
        }
        request.set("time", "-W", Some(format!("{}:{:02}", minutes / 60, minutes % 60)))?;
    }
    request.set("queue", "-q", attributes.queue.as_ref())?;
    request.set("account", "-P", attributes.account.as_ref())?;
    request.set("reservation", "-U", attributes.reservation.as_ref())?;
    for (field, flag, wanted) in [("exclusive", "-x", attributes.exclusive), ("hold", "-H", attributes.hold)] {
        if wanted == Some(true) {
            request.flag(flag);
        } else if wanted == Some(false) && request.user.has_directive(flag) {
            let problem = format!("no option of bsub undoes the script's {flag}");
            return Err(invalid(field, problem, "remove the directive from the script"));
        }
    }
    if let Some(constraint) = &attributes.constraint {
        if constraint.contains(['[', ']']) || constraint.trim().is_empty() {
            let problem = format!("{} is not what stands inside select[]", quoted(constraint));
            return Err(invalid("constraint", problem, "write it as `avx2 && ncpus>8`; other sections go in -R"));
        }
        requirements.push(("constraint", format!("select[{constraint}]")));
    }
    let sections = interconnect::requirements(lsf, job.interconnects)?;
    requirements.extend(sections.into_iter().map(|section| ("interconnect", section)));
    add_requirements(request, requirements)
}

/// A script's resource requirement without the `span` or the `mem` that `section` overrides. One with alternatives or
/// several parts stays as it is.
fn without(requirement: &str, section: &str) -> String {
    let name = section.split_inclusive('[').next().filter(|name| ["span[", "rusage["].contains(name));
    let found = name
        .and_then(|name| requirement.split_once(name))
        .and_then(|(before, rest)| Some((before, rest.split_once(']')?)));
    let Some((before, (items, after))) =
        found.filter(|(_, (items, _))| !items.contains("||") && !requirement.contains('{'))
    else {
        return requirement.into();
    };
    let is_kept = |item: &&str| name == Some("rusage[") && !item.trim().starts_with("mem=");
    let kept = items.split([':', ',']).filter(is_kept).collect::<Vec<_>>().join(":");
    let kept = if kept.is_empty() { kept } else { format!("rusage[{kept}]") };
    let parts = [before.trim(), &kept, after.trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

fn add_requirements(request: &mut BsubOptions, requirements: Requirements) -> Result<()> {
    let mut own: Vec<String> = request.user.values("-R").into_iter().map(String::from).collect();
    if !requirements.is_empty() && !request.user.has_argument("-R") {
        for (_, section) in &requirements {
            own = own.iter().map(|text| without(text, section)).filter(|text| !text.is_empty()).collect();
        }
        // Ours would replace all of the script's.
        own.iter().try_for_each(|text| request.add("script", "-R", text))?;
    }
    for (field, section) in requirements {
        let clashes = |text: &&String| match section.split('[').next() {
            Some("span") => text.contains("span["),
            Some("rusage") => text.split("rusage[").skip(1).any(|rest| {
                rest.split(']').next().unwrap_or(rest).split([':', ',']).any(|item| item.trim().starts_with("mem="))
            }),
            _ => false,
        };
        if let Some(text) = own.iter().find(clashes) {
            let problem = format!("its {section} cannot be combined with -R {}", quoted(text));
            return Err(invalid(field, problem, "use either the field or that section of -R"));
        }
        request.add(field, "-R", section)?;
    }
    Ok(())
}

fn add_layout(request: &mut BsubOptions, job: &Submission, requirements: &mut Requirements) -> Result<Layout> {
    let attributes = job.attributes;
    let (nodes, each, cpus) =
        (count(attributes.nodes), count(attributes.tasks_per_node), count(attributes.cpus_per_task));
    let own = request.user.value("-n").and_then(|range| count(range.split(',').next()?.parse().ok()));
    let tasks =
        count(attributes.tasks).or(nodes.zip(each).map(|(nodes, each)| nodes * each)).or(own).or(nodes).or(each);
    let tasks = tasks.unwrap_or(1);
    let tasks_per_host = nodes.map(|nodes| tasks.div_ceil(nodes)).or(each).or((tasks == 1).then_some(1));
    let layout = Layout { tasks, cpus_per_task: cpus.unwrap_or(1), tasks_per_host };
    if let Some(nodes) = nodes.filter(|nodes| *nodes != layout.most_hosts()) {
        let problem =
            format!("LSF fills hosts evenly, and {tasks} tasks would take {}, not {nodes}", layout.most_hosts());
        return Err(invalid("nodes", problem, "make `tasks` a multiple of `nodes`"));
    }
    if [count(attributes.tasks), nodes, each, cpus].iter().all(Option::is_none) {
        return Ok(layout);
    }
    request.set("tasks", "-n", Some(layout.slots()))?;
    let span = match layout.slots_per_host() {
        _ if layout.slots() == 1 => None,
        Some(_) if layout.most_hosts() == 1 => Some("hosts=1".into()),
        Some(slots) => Some(format!("ptile={slots}")),
        // A task's CPUs must be on one host.
        None => cpus.filter(|cpus| *cpus > 1).map(|cpus| format!("block={cpus}")),
    };
    let field = if nodes.is_some() { "nodes" } else { each.map_or("cpus_per_task", |_| "tasks_per_node") };
    requirements.extend(span.map(|span| (field, format!("span[{span}]"))));
    let is_placed = each.is_some() || job.has_launcher_args;
    if job.script.is_none() && layout.cpus_per_task > 1 && layout.most_hosts() > 1 && !is_placed {
        let message = "an Open MPI that was built for LSF puts a rank on each slot, and so crowds the first hosts: \
            set `tasks_per_node`";
        request.diagnostics.push(Diagnostic::warning("ranks_fill_slots", message));
    }
    Ok(layout)
}

fn add_memory(
    request: &mut BsubOptions,
    lsf: &Lsf,
    attributes: &Attributes,
    layout: &Layout,
    requirements: &mut Requirements,
) -> Result<()> {
    let (field, given, given_per) = match (attributes.memory, attributes.memory_per_cpu) {
        (Some(memory), _) => ("memory", memory.mebibytes(), MemoryScope::Host),
        (_, Some(memory)) => ("memory_per_cpu", memory.mebibytes(), MemoryScope::Slot),
        _ => return Ok(()),
    };
    // A bare number would be in the site's unit, which may be KB, MB or GB.
    let amount = |scope| match (given_per, scope, layout.slots_per_host()) {
        _ if scope == given_per => format!("{given}MB"),
        (MemoryScope::Slot, MemoryScope::Host, Some(slots)) => format!("{}MB", given.saturating_mul(slots)),
        (MemoryScope::Slot, ..) => format!("{}MB", given.saturating_mul(layout.slots())),
        (_, MemoryScope::Slot, slots) => format!("{}MB", given.div_ceil(slots.unwrap_or(layout.cpus_per_task))),
        _ => format!("{}MB", given.saturating_mul(layout.most_hosts())),
    };
    // With no known number of slots on a host, those amounts are only upper bounds: good for a limit alone.
    let reserved = match (layout.slots_per_host(), given_per) {
        (None, MemoryScope::Slot) if lsf.reserves_memory_per != given_per => format!("{given}MB/task"),
        (None, MemoryScope::Host) if lsf.reserves_memory_per != given_per => format!("{given}MB/host"),
        _ => amount(lsf.reserves_memory_per),
    };
    requirements.push((field, format!("rusage[mem={reserved}]")));
    request.set(field, "-M", Some(amount(lsf.profile.limit_memory_per.unwrap_or(MemoryScope::Job))))
}

fn gpus(attributes: &Attributes, layout: &Layout) -> Result<Option<String>> {
    let number = match (count(attributes.gpus_per_node), count(attributes.gpus_per_task), layout.tasks_per_host) {
        (Some(gpus), ..) => format!("{gpus}/host"),
        (_, Some(gpus), Some(tasks)) => format!("{}/host", gpus.saturating_mul(tasks.min(layout.tasks))),
        (_, Some(gpus), None) if layout.cpus_per_task == 1 => format!("{gpus}/task"),
        (_, Some(_), None) => {
            return Err(invalid("gpus_per_task", "LSF would give that many for each CPU", "set `tasks_per_node` too"));
        }
        _ if attributes.gpu_type.is_some() => {
            return Err(invalid("gpu_type", "the job asks for no GPUs", "set `gpus_per_node` or `gpus_per_task`"));
        }
        _ => return Ok(None),
    };
    match &attributes.gpu_type {
        Some(model) if model.is_empty() || model.contains([':', ',', '=', ' ']) => {
            Err(invalid("gpu_type", format!("{} is not one name", quoted(model)), "`lshosts -gpu` lists the models"))
        }
        Some(model) => Ok(Some(format!("num={number}:gmodel={model}"))),
        None => Ok(Some(format!("num={number}"))),
    }
}
