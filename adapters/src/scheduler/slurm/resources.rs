//! The options for a job's size, time, memory and place.

use super::{bluegene, installation::Slurm, request::SbatchOptions, rivals::is_gpu, user_options::UserOptions};
use crate::{job::Attributes, scheduler::Submission};
use rmproxy_protocol::{Diagnostic, ErrorKind, Result, Walltime, reading::quoted};

pub(super) fn add_options(
    request: &mut SbatchOptions,
    slurm: &Slurm,
    job: &Submission,
    user: &UserOptions,
) -> Result<()> {
    let attributes = job.attributes;
    add_sizes(request, slurm, job)?;
    add_gpus(request, attributes, user)?;
    if let Some(time) = attributes.time {
        add_time(request, time)?;
    }
    // `scheduler_args` override the fields, and sbatch takes only one of the three.
    let has_rival =
        |own| ["mem", "mem-per-cpu", "mem-per-gpu"].into_iter().any(|it| it != own && user.argument(it).is_some());
    request.set_some("memory", "mem", attributes.memory.filter(|_| !has_rival("mem")))?;
    request.set_some(
        "memory_per_cpu",
        "mem-per-cpu",
        attributes.memory_per_cpu.filter(|_| !has_rival("mem-per-cpu")),
    )?;
    request.set_some("queue", "partition", attributes.queue.as_ref())?;
    request.set_some("account", "account", attributes.account.as_ref())?;
    request.set_some("qos", "qos", attributes.qos.as_ref())?;
    request.set_some("reservation", "reservation", attributes.reservation.as_ref())?;
    add_constraint(request, job, user)?;
    for (option, wanted) in [("exclusive", attributes.exclusive), ("hold", attributes.hold)] {
        match wanted {
            Some(true) => request.flag(option),
            Some(false) if user.directive(option).is_some() => {
                let problem = format!("no option of sbatch undoes the script's --{option}");
                return Err(ErrorKind::InvalidSpec
                    .in_field(option, problem)
                    .hint("remove the directive from the script"));
            }
            Some(false) => request.hide_variables(option),
            None => {}
        }
    }
    if slurm.takes_bluegene_jobs {
        let is_held = attributes.hold == Some(true) || user.effective("hold", None).is_some();
        bluegene::add_options(request, slurm, attributes, is_held)?;
    }
    Ok(())
}

fn add_sizes(request: &mut SbatchOptions, slurm: &Slurm, job: &Submission) -> Result<()> {
    let attributes = job.attributes;
    request.set_some("nodes", "nodes", attributes.nodes)?;
    // On a BlueGene, a number of tasks shrinks the block. The launcher places the ranks.
    if slurm.generation.is_some() && attributes.nodes.is_some() {
        if job.script.is_some() && attributes.tasks.or(attributes.tasks_per_node).or(attributes.cpus_per_task).is_some()
        {
            let message = "a BlueGene job asks only for `nodes`: give the number of tasks to the script's launcher";
            request.diagnostics.push(Diagnostic::warning("tasks_left_out", message));
        }
        return Ok(());
    }
    // sbatch wants to be told the number of tasks that --gpus-per-task multiplies.
    let must_count = job.script.is_none() && attributes.gpus_per_task.is_some() && attributes.tasks_per_node.is_none();
    let one_per_node = must_count.then(|| attributes.nodes.unwrap_or(std::num::NonZeroU32::MIN));
    request.set_some("tasks", "ntasks", attributes.tasks.or(one_per_node))?;
    request.set_some("tasks_per_node", "ntasks-per-node", attributes.tasks_per_node)?;
    request.set_some("cpus_per_task", "cpus-per-task", attributes.cpus_per_task)
}

fn add_gpus(request: &mut SbatchOptions, attributes: &Attributes, user: &UserOptions) -> Result<()> {
    let invalid = |message: String| Err(ErrorKind::InvalidSpec.error(message).field("gpu_type"));
    let kind = match &attributes.gpu_type {
        Some(_) if attributes.gpus_per_node.or(attributes.gpus_per_task).is_none() => {
            return invalid("`gpu_type` needs `gpus_per_node` or `gpus_per_task`".into());
        }
        Some(kind) if kind.is_empty() || kind.contains([',', ':']) => {
            return invalid(format!("`gpu_type`: {} is not one name, such as a100", quoted(kind)));
        }
        Some(kind) => format!("{kind}:"),
        None => String::new(),
    };
    // --gpus-per-node would need 19.05 and select/cons_tres.
    let gpus = attributes.gpus_per_node.map(|count| format!("gpu:{kind}{count}"));
    let own = user.argument("gres").or(user.directive("gres")).unwrap_or_default();
    let others: Vec<_> = own.split(',').filter(|item| !is_gpu(item) && !["", "none", "NONE"].contains(item)).collect();
    let is_overridden = user.argument("gres").is_some_and(|own| own.split(',').any(is_gpu));
    if others.is_empty() || is_overridden {
        request.set_some("gpu_type", "gres", gpus)?;
    } else if gpus.is_some() || attributes.gpus_per_task.is_some() {
        // The fields replace only the GPUs in the user's list.
        let all: Vec<_> = gpus.as_deref().into_iter().chain(others).collect();
        request.set_merged("gpu_type", "gres", all.join(","), user)?;
    }
    request.set_some("gpu_type", "gpus-per-task", attributes.gpus_per_task.map(|count| format!("{kind}{count}")))
}

fn add_time(request: &mut SbatchOptions, time: Walltime) -> Result<()> {
    let minutes = time.seconds().div_ceil(60);
    let rounded = Walltime::from_seconds(minutes * 60);
    if rounded != time {
        let message = format!("Slurm counts whole minutes: the time limit of {time} becomes {rounded}");
        request.diagnostics.push(Diagnostic::note("time_rounded", message));
    }
    let days = if minutes < 1_440 { String::new() } else { format!("{}-", minutes / 1_440) };
    request.set("time", "time", format!("{days}{:02}:{:02}:00", minutes / 60 % 24, minutes % 60))
}

fn add_constraint(request: &mut SbatchOptions, job: &Submission, user: &UserOptions) -> Result<()> {
    let from_spec = job.attributes.constraint.as_deref();
    let interconnect = match job.interconnects {
        [] => return request.set_some("constraint", "constraint", from_spec),
        [only] => only.clone(),
        // The brackets make Slurm choose one feature for all nodes.
        several => format!("[{}]", several.join("|")),
    };
    let constraint = match user.effective("constraint", from_spec).filter(|own| !own.is_empty()) {
        None => interconnect,
        Some(own) if own.contains('[') && job.interconnects.len() > 1 => {
            let problem = format!("Slurm takes one pair of brackets, and `interconnect` needs {interconnect}");
            let hint = format!("name one interconnect, or write {} without brackets", quoted(own));
            return Err(ErrorKind::InvalidSpec.in_field("constraint", problem).hint(hint));
        }
        Some(own) if own.contains('|') && !own.contains(['(', '[']) => format!("({own})&{interconnect}"),
        Some(own) => format!("{own}&{interconnect}"),
    };
    request.set_merged("constraint", "constraint", constraint, user)
}
