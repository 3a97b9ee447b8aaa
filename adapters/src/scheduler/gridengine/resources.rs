//! The options that say what a job needs and where it is charged.

use super::{
    installation::{GridEngine, Resource},
    slots::Slots,
};
use crate::job::{Attributes, invalid};
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};

/// Grid Engine's names are printable ASCII, and it gives no reason when it refuses another.
pub(super) fn word(field: &str, value: &str) -> Result<String> {
    if value.starts_with('-') || !value.chars().all(|c| c.is_ascii_graphic()) {
        let fix = "use ASCII without spaces, and do not start with -";
        return Err(invalid(field, format!("Grid Engine cannot take {}", quoted(value)), fix));
    }
    Ok(value.into())
}

fn per_host(field: &str, slots: &Slots, fix: &str) -> Result<u64> {
    slots.per_host.ok_or_else(|| invalid(field, "it is not known how many of the job's slots a node will get", fix))
}

fn memory(resource: &Resource, attributes: &Attributes, slots: &Slots) -> Result<Option<String>> {
    let mebibytes = match (attributes.memory, attributes.memory_per_cpu) {
        (Some(all), _) if resource.is_per_slot => {
            all.mebibytes().div_ceil(per_host("memory", slots, "use `memory_per_cpu`")?)
        }
        (_, Some(each)) if !resource.is_per_slot => {
            each.mebibytes().saturating_mul(per_host("memory_per_cpu", slots, "use `memory`")?)
        }
        (Some(amount), _) | (_, Some(amount)) => amount.mebibytes(),
        (None, None) => return Ok(None),
    };
    // A small m would be a million bytes.
    Ok(Some(format!("{}={mebibytes}M", resource.name)))
}

fn gpus(resource: &Resource, attributes: &Attributes, slots: &Slots) -> Result<Option<String>> {
    let (field, count, among) = match (attributes.gpus_per_node, attributes.gpus_per_task) {
        (Some(count), _) if !resource.is_per_slot => ("gpus_per_node", u64::from(count.get()), 1),
        (Some(count), _) => {
            ("gpus_per_node", count.get().into(), per_host("gpus_per_node", slots, "use `gpus_per_task`")?)
        }
        (_, Some(count)) if resource.is_per_slot => ("gpus_per_task", count.get().into(), slots.per_task),
        (_, Some(count)) => {
            let tasks = per_host("gpus_per_task", slots, "use `gpus_per_node`")? / slots.per_task;
            ("gpus_per_task", tasks.saturating_mul(count.get().into()), 1)
        }
        (None, None) => return Ok(None),
    };
    if count % among != 0 {
        let problem = format!("this cluster counts GPUs for each slot, and {count} cannot be shared among {among}");
        return Err(invalid(field, problem, "ask for a whole number of GPUs for each CPU"));
    }
    Ok(Some(format!("{}={}", resource.name, count / among)))
}

pub(super) fn options(engine: &GridEngine, attributes: &Attributes, slots: &Slots) -> Result<Vec<String>> {
    let mut limits = Vec::from_iter(attributes.time.map(|time| format!("h_rt={}", time.seconds())));
    limits.extend(memory(&engine.memory_resource(), attributes, slots)?);
    if let Some(resource) = engine.gpu_resource() {
        limits.extend(gpus(&resource, attributes, slots)?);
    }
    if attributes.exclusive == Some(true) {
        let resource = engine.resources.iter().find(|resource| resource.is_exclusive).ok_or_else(|| {
            let problem = "this cluster has no resource for the exclusive use of a host";
            ErrorKind::Unsupported.in_field("exclusive", problem).hint("leave it out, and ask for all of a node's CPUs")
        })?;
        limits.push(format!("{}=true", resource.name));
    }
    let mut args: Vec<String> = limits.into_iter().flat_map(|limit| ["-l".into(), limit]).collect();
    let named = [
        ("constraint", "-l", &attributes.constraint),
        ("queue", "-q", &attributes.queue),
        ("account", if engine.has_projects { "-P" } else { "-A" }, &attributes.account),
        ("reservation", "-ar", &attributes.reservation),
    ];
    for (field, option, value) in named {
        if let Some(value) = value {
            args.extend([option.into(), word(field, value)?]);
        }
    }
    args.extend((attributes.hold == Some(true)).then(|| "-h".into()));
    Ok(args)
}
