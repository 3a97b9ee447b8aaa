//! PyTorch's distributed start. The cluster's usual launcher starts the ranks, with the variables that `env://` reads.
//!
//! `torchrun` takes the defaults of its options from `PET_` variables, so a rank may also be one node's `torchrun`.

use super::ranks::{LaunchInput, Ranks};
use crate::{
    job::{Attributes, invalid, is_torchrun},
    profile::Profile,
    shell::{ShellFile, quote},
};
use rmproxy_protocol::{Diagnostic, Result};
use std::num::NonZeroU32;

pub(super) const NAME: &str = "torch";

/// What the script sets for all ranks.
pub(super) const SHARED: [&str; 2] = ["MASTER_ADDR", "MASTER_PORT"];

/// A rank that fails must end the others, which would wait for it for half an hour.
pub(super) const SRUN_OPTION: &str = "--kill-on-bad-exit=1";

const CHOOSE_PORT: ShellFile = ShellFile(include_str!("choose_port.sh"));

/// Whether `launcher` is this one. A profile may have its own of that name.
pub(crate) fn is_named(launcher: &str, profile: &Profile) -> bool {
    launcher.trim().eq_ignore_ascii_case(NAME) && !profile.launchers.contains_key(NAME)
}

/// Gives every node the same number of ranks where that is possible, as PyTorch's programs expect. The `tasks` are settled.
pub(super) fn shape(input: &LaunchInput, attributes: &mut Attributes, diagnostics: &mut Vec<Diagnostic>) -> Result<()> {
    let unsupported = input.scheduler.capabilities().unsupported_fields;
    let supports = |field: &str| !unsupported.iter().any(|it| it == field);
    let tasks = attributes.tasks.map_or(1, u32::from);
    if is_torchrun(&input.work.command) {
        return one_for_each_node(attributes, tasks, supports("cpus_per_task"));
    }
    let each = attributes.nodes.filter(|nodes| tasks.is_multiple_of(nodes.get())).map(|nodes| tasks / nodes);
    if attributes.tasks_per_node.is_none() && supports("tasks_per_node") {
        attributes.tasks_per_node = each.filter(|each| *each > 1).and_then(NonZeroU32::new);
    }
    if let Some(gpus) = attributes.gpus_per_node.filter(|gpus| gpus.get() > each.unwrap_or(tasks)) {
        let message = format!("a node has more GPUs than ranks: for a rank on each GPU, give --tasks-per-node {gpus}");
        diagnostics.push(Diagnostic::note("fewer_ranks_than_gpus", message));
    }
    if attributes.gpus_per_task == Some(NonZeroU32::MIN) && tasks > 1 && supports("gpus_per_node") {
        share_gpus(attributes, each, diagnostics);
    }
    Ok(())
}

/// Asks for the ranks' GPUs by the node. Slurm would show each rank only its own, as number 0, where PyTorch picks one
/// by LOCAL_RANK and NCCL needs to see the others. (`--gpu-bind=none` leaves CUDA_VISIBLE_DEVICES empty in Slurm 22.05.)
fn share_gpus(attributes: &mut Attributes, each: Option<u32>, diagnostics: &mut Vec<Diagnostic>) {
    match attributes.tasks_per_node.or(each.and_then(NonZeroU32::new)) {
        Some(each) => (attributes.gpus_per_node, attributes.gpus_per_task) = (Some(each), None),
        None => {
            let message = "each rank may see only its own GPU, as number 0, and not as number LOCAL_RANK";
            let hint = Some("give --nodes and --tasks-per-node".into());
            diagnostics.push(Diagnostic { hint, ..Diagnostic::warning("gpus_bound_to_ranks", message) });
        }
    }
}

/// Turns the ranks of each node into one `torchrun`, which has all their CPUs and GPUs and starts them as its workers.
fn one_for_each_node(attributes: &mut Attributes, tasks: u32, can_ask_for_cpus: bool) -> Result<()> {
    let filled = attributes.tasks_per_node.map(|each| tasks.div_ceil(each.get()));
    let nodes = attributes.nodes.map(u32::from).or(filled).unwrap_or(1);
    let Some(each) = NonZeroU32::new(tasks / nodes).filter(|_| tasks.is_multiple_of(nodes)) else {
        let problem = format!("torchrun cannot share {tasks} workers evenly among {nodes} nodes");
        return Err(invalid("tasks", problem, "give `nodes` and `tasks_per_node`"));
    };
    let workers = if each.get() > 1 { each } else { attributes.gpus_per_node.unwrap_or(each) };
    if each.get() > 1 {
        let cpus = each.saturating_mul(attributes.cpus_per_task.unwrap_or(NonZeroU32::MIN));
        attributes.cpus_per_task = can_ask_for_cpus.then_some(cpus);
        attributes.gpus_per_task = attributes.gpus_per_task.map(|gpus| gpus.saturating_mul(each));
        attributes.tasks_per_node = attributes.tasks_per_node.and(Some(NonZeroU32::MIN));
        attributes.tasks = NonZeroU32::new(nodes);
    }
    attributes.env.entry("PET_NPROC_PER_NODE".into()).or_insert(workers.to_string());
    if let Some(cpus) = attributes.cpus_per_task.filter(|_| workers.get() > 1) {
        attributes.env.entry("OMP_NUM_THREADS".into()).or_insert((cpus.get() / workers).max(1).to_string());
    }
    Ok(())
}

/// The launcher that starts the ranks. A job on one node needs no MPI for that.
pub(super) fn starter(ranks: &Ranks, available: &[&str]) -> String {
    let LaunchInput { job, profile, scheduler, .. } = *ranks.input;
    let has_one_node = ranks.count == 1 || ranks.attributes.nodes == Some(NonZeroU32::MIN);
    let is_plain = !job.is_explicit("bind") && !job.is_explicit("launcher_args");
    let is_usable = |name: &&str| available.contains(name) && !["auto", "none", NAME].contains(name);
    match scheduler.default_launcher() {
        "mpirun" if has_one_node && is_plain => "fork",
        "mpirun" => profile.fallback_launcher.as_deref().filter(is_usable).unwrap_or("mpirun"),
        own => own,
    }
    .into()
}

/// Shell code for the script. The job's `env` and `setup` may choose the address and port, but the submitter's shell
/// does not: there they are left from some other run.
pub(super) fn preparation(ranks: &Ranks, starter: &str) -> String {
    let inherited = SHARED.into_iter().filter(|name| !ranks.attributes.env.contains_key(*name)).filter_map(|name| {
        Some(format!("[ \"${{{name}-}}\" != {} ] || unset {name}", quote(ranks.input.client_env.get(name)?)))
    });
    // A laptop's name often has no address.
    let address = if starter == "fork" { "127.0.0.1" } else { "$RMPROXY_FIRST_HOST" };
    let mut lines: Vec<_> = inherited.chain([CHOOSE_PORT.code()]).collect();
    lines.push(format!("export MASTER_PORT MASTER_ADDR=\"${{MASTER_ADDR:-{address}}}\""));
    // As torchrun does: each rank would start a thread for every core.
    lines.extend((ranks.count > 1).then(|| r#"export OMP_NUM_THREADS="${OMP_NUM_THREADS:-1}""#.into()));
    lines.join("\n")
}

/// One line of shell code for each rank, once it has our own variables.
pub(super) fn in_each_rank(ranks: &Ranks, starter: &str) -> String {
    let node = match (starter, ranks.on_each_node()) {
        ("srun", _) => Some("${SLURM_NODEID-}".into()),
        ("fork", _) => Some("0".into()),
        (_, Some(each)) => Some(format!("$((RMPROXY_RANK / {each}))")),
        _ => ranks.attributes.nodes.filter(|nodes| nodes.get() == ranks.count).map(|_| "$RMPROXY_RANK".to_owned()),
    };
    format!(
        "export RANK=$RMPROXY_RANK WORLD_SIZE=$RMPROXY_SIZE LOCAL_RANK=${{RMPROXY_LOCAL_RANK-}} \
         LOCAL_WORLD_SIZE=${{RMPROXY_LOCAL_SIZE-}} PET_NODE_RANK=$RMPROXY_RANK PET_NNODES=$RMPROXY_SIZE \
         PET_MASTER_ADDR=\"${{MASTER_ADDR-}}\" PET_MASTER_PORT=\"${{MASTER_PORT-}}\"{}",
        node.map(|node| format!(" GROUP_RANK={node} NODE_RANK={node}")).unwrap_or_default()
    )
}
