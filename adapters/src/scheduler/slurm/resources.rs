//! The options for a job's size, time, memory and place.

use super::{bluegene, installation::Slurm, request::Request, user_options::UserOptions};
use crate::scheduler::Submission;
use rmproxy_protocol::{Diagnostic, ErrorKind, Result, Spec, Walltime, reading::quoted};

pub(super) fn add_options(request: &mut Request, slurm: &Slurm, job: &Submission, user: &UserOptions) -> Result<()> {
    let spec = job.spec;
    add_sizes(request, slurm, job)?;
    add_gpus(request, spec)?;
    if let Some(time) = spec.time {
        add_time(request, time)?;
    }
    request.set_some("memory", "mem", spec.memory)?;
    request.set_some("memory_per_cpu", "mem-per-cpu", spec.memory_per_cpu)?;
    request.set_some("queue", "partition", spec.queue.as_ref())?;
    request.set_some("account", "account", spec.account.as_ref())?;
    request.set_some("qos", "qos", spec.qos.as_ref())?;
    request.set_some("reservation", "reservation", spec.reservation.as_ref())?;
    add_constraint(request, job, user)?;
    for (option, wanted) in [("exclusive", spec.exclusive), ("hold", spec.hold)] {
        match wanted {
            Some(true) => request.flag(option),
            Some(false) if user.directive(option).is_some() => {
                let message = format!("`{option}`: no option of sbatch undoes the script's --{option}");
                return Err(ErrorKind::InvalidSpec.error(message).hint("remove the directive from the script"));
            }
            Some(false) => request.hide_variables(option),
            None => {}
        }
    }
    if slurm.takes_bluegene_jobs {
        let is_held = spec.hold == Some(true) || user.effective("hold", None).is_some();
        bluegene::add_options(request, slurm, spec, is_held)?;
    }
    Ok(())
}

fn add_sizes(request: &mut Request, slurm: &Slurm, job: &Submission) -> Result<()> {
    let spec = job.spec;
    request.set_some("nodes", "nodes", spec.nodes)?;
    // On a BlueGene, a number of tasks shrinks the block. The launcher places the ranks.
    if slurm.generation.is_some() && spec.nodes.is_some() {
        if job.script.is_some() && spec.tasks.or(spec.tasks_per_node).or(spec.cpus_per_task).is_some() {
            let message = "a BlueGene job asks only for `nodes`: give the number of tasks to the script's launcher";
            request.diagnostics.push(Diagnostic::warning("tasks_left_out", message));
        }
        return Ok(());
    }
    // sbatch wants to be told the number of tasks that --gpus-per-task multiplies.
    let must_count = job.script.is_none() && spec.gpus_per_task.is_some() && spec.tasks_per_node.is_none();
    let one_per_node = must_count.then(|| spec.nodes.unwrap_or(std::num::NonZeroU32::MIN));
    request.set_some("tasks", "ntasks", spec.tasks.or(one_per_node))?;
    request.set_some("tasks_per_node", "ntasks-per-node", spec.tasks_per_node)?;
    request.set_some("cpus_per_task", "cpus-per-task", spec.cpus_per_task)
}

fn add_gpus(request: &mut Request, spec: &Spec) -> Result<()> {
    let invalid = |message: String| Err(ErrorKind::InvalidSpec.error(message));
    let kind = match &spec.gpu_type {
        Some(_) if spec.gpus_per_node.or(spec.gpus_per_task).is_none() => {
            return invalid("`gpu_type` needs `gpus_per_node` or `gpus_per_task`".into());
        }
        Some(kind) if kind.is_empty() || kind.contains([',', ':']) => {
            return invalid(format!("`gpu_type`: {} is not one name, such as a100", quoted(kind)));
        }
        Some(kind) => format!("{kind}:"),
        None => String::new(),
    };
    // --gpus-per-node would need 19.05 and select/cons_tres.
    request.set_some("gpu_type", "gres", spec.gpus_per_node.map(|count| format!("gpu:{kind}{count}")))?;
    request.set_some("gpu_type", "gpus-per-task", spec.gpus_per_task.map(|count| format!("{kind}{count}")))
}

fn add_time(request: &mut Request, time: Walltime) -> Result<()> {
    let minutes = time.seconds().div_ceil(60);
    let rounded = Walltime::from_seconds(minutes * 60);
    if rounded != time {
        let message = format!("Slurm counts whole minutes: the time limit of {time} becomes {rounded}");
        request.diagnostics.push(Diagnostic::note("time_rounded", message));
    }
    let days = if minutes < 1_440 { String::new() } else { format!("{}-", minutes / 1_440) };
    request.set("time", "time", format!("{days}{:02}:{:02}:00", minutes / 60 % 24, minutes % 60))
}

fn add_constraint(request: &mut Request, job: &Submission, user: &UserOptions) -> Result<()> {
    let from_spec = job.spec.constraint.as_deref();
    let interconnect = match job.interconnects {
        [] => return request.set_some("constraint", "constraint", from_spec),
        [only] => only.clone(),
        // The brackets make Slurm choose one feature for all nodes.
        several => format!("[{}]", several.join("|")),
    };
    let constraint = match user.effective("constraint", from_spec).filter(|own| !own.is_empty()) {
        None => interconnect,
        Some(own) if own.contains('[') && job.interconnects.len() > 1 => {
            let message =
                format!("`constraint`: Slurm takes one pair of brackets, and `interconnect` needs {interconnect}");
            let hint = format!("name one interconnect, or write {} without brackets", quoted(own));
            return Err(ErrorKind::InvalidSpec.error(message).hint(hint));
        }
        Some(own) if own.contains('|') && !own.contains(['(', '[']) => format!("({own})&{interconnect}"),
        Some(own) => format!("{own}&{interconnect}"),
    };
    request.set_merged("constraint", "constraint", constraint, user)
}
