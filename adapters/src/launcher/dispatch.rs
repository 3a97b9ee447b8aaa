//! Settles a job's size, and hands it to the launcher that is chosen.

use super::{
    bluegene, choice, defined, fork, hydra, identity,
    launch::Launch,
    mpirun, native, none, openmpi,
    ranks::{LaunchInput, Ranks},
    shim, srun, torch,
};
use crate::{
    job::{Attributes, invalid},
    labels::Labels,
    mpi::MpiFamily,
    profile::interconnects,
};
use rmproxy_protocol::{Binding, Diagnostic, Result};
use std::num::NonZeroU32;

/// Chooses the launcher, and leaves in `attributes` the sizes that the scheduler is to be asked for.
pub(crate) fn launch(
    input: &LaunchInput,
    attributes: &mut Attributes,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Launch> {
    let machine = bluegene::machine(input.profile, input.scheduler, attributes)?;
    let block =
        machine.map(|generation| bluegene::Block::fit(generation, input, attributes, diagnostics)).transpose()?;
    let count = match &block {
        Some(block) => block.ranks,
        None if torch::is_named(&input.work.launcher, input.profile) => {
            count_ranks(attributes)?;
            torch::shape(input, attributes, diagnostics)?;
            count_ranks(attributes)?
        }
        None => count_ranks(attributes)?,
    };
    let from_home = |words: &[String]| {
        let mut words = words.to_vec();
        if let Some(program) = words.first_mut().filter(|program| program.starts_with("~/")) {
            *program = input.job.absolute(program);
        }
        words
    };
    let command = [from_home(&input.work.wrapper), from_home(&input.work.command)].concat();
    let interconnects = interconnects::acceptable(input.work.interconnect.as_ref(), input.profile)?;
    let mut ranks = Ranks { input, attributes, count, command, interconnects, is_torch: false };
    let choice::Choice { mut name, mut reason } = choice::choose(&ranks, machine, diagnostics)?;
    if ranks.is_elastic() && !["none", "mpirun", "openmpi", "hydra"].contains(&&*name) {
        let problem = format!("the launcher `{name}` cannot start ranks on hosts that come later");
        return Err(invalid("elastic", problem, "use the MPI's own launcher, or leave `elastic` out"));
    }
    if torch::is_named(&name, input.profile) {
        ranks.is_torch = true;
        name = torch::starter(&ranks, &choice::names(machine, input.profile, input.scheduler));
        reason = "`torch` starts this job's ranks with it".into();
    }
    let cannot_bind = ["none", "fork", "native", "bluegene"].contains(&&*name);
    if cannot_bind && input.job.is_explicit("bind") && input.work.bind.is_some_and(|bind| bind != Binding::None) {
        let fix = "leave it out, or choose a `launcher` that can, such as srun or mpirun";
        return Err(invalid("bind", format!("the launcher `{name}` cannot bind ranks"), fix));
    }
    // After the choice, which goes by the user's own words.
    ranks.command = shim::around(&ranks, &name)?;
    let mut launch = match (&*name, block) {
        ("bluegene", Some(block)) => block.launch(&ranks),
        ("fork", _) => fork::launch(&ranks, diagnostics),
        ("srun", _) => srun::launch(&ranks),
        ("mpirun", _) => mpirun::launch(&ranks),
        ("openmpi", _) => openmpi::launch(&ranks),
        ("hydra", _) => hydra::launch(&ranks),
        ("native", _) => native::launch(&ranks),
        (name, _) => match input.profile.launchers.get(name) {
            Some(defined) => defined::launch(defined, name, &ranks),
            // The command may start an `mpirun` of its own.
            None if count > 1 || ranks.is_elastic() => {
                none::launch(&ranks).map(|launch| mpirun::on_hosts(&ranks, &MpiFamily::ALL, launch))
            }
            None => none::launch(&ranks),
        },
    }?;
    identity::add(&ranks, &name, &mut launch);
    diagnostics.extend(ranks.mpi().and_then(|mpi| choice::mismatch(&ranks, &name, mpi)));
    diagnostics.extend(native::unreached_nodes(&ranks, &name));
    launch.foreign_interconnects = check_options(&ranks, &name, diagnostics);
    launch.labels = (ranks.labels() && !launch.label_formats.is_empty())
        .then(|| Labels { formats: launch.label_formats.clone(), ranks: count });
    launch.explanation = ((count > 1 || ranks.is_elastic()) && name != "none")
        .then(|| Diagnostic::note("launcher_choice", format!("the launcher is `{name}`, because {reason}")));
    Ok(launch)
}

/// Warns of options that `launcher` will not understand. Returns the interconnects that have such.
fn check_options(ranks: &Ranks, launcher: &str, diagnostics: &mut Vec<Diagnostic>) -> Vec<String> {
    let mut warn = |options: &[String], subject: &str| {
        let meant = choice::meant_for_another(launcher, options)?;
        let message = format!("{subject}: they are for `{meant}`, and the launcher is `{launcher}`");
        diagnostics.push(Diagnostic::warning("foreign_launcher_args", message));
        Some(())
    };
    warn(&ranks.input.work.launcher_args, "`launcher_args` may be refused");
    let foreign = ranks.interconnects.iter().filter(|(name, interconnect)| {
        warn(&interconnect.launcher_args, &format!("the `launcher_args` of the interconnect {name} are left out"))
            .is_some()
    });
    foreign.map(|(name, _)| name.to_string()).collect()
}

/// Fills in `tasks`: one on each node, unless the job says more.
pub(crate) fn count_ranks(attributes: &mut Attributes) -> Result<u32> {
    match (attributes.tasks, attributes.nodes, attributes.tasks_per_node) {
        (Some(tasks), Some(nodes), _) if tasks < nodes => {
            let problem = format!("{nodes} nodes need at least {nodes} tasks, and the job has {tasks}");
            return Err(invalid("nodes", problem, "ask for fewer nodes or more tasks"));
        }
        (Some(_), ..) | (None, None, None) => {}
        (None, nodes, each) => {
            let (nodes, each) = (nodes.unwrap_or(NonZeroU32::MIN), each.unwrap_or(NonZeroU32::MIN));
            let too_many = || invalid("nodes", format!("{nodes} nodes x {each} tasks is too many"), "ask for fewer");
            (attributes.nodes, attributes.tasks) = (Some(nodes), Some(nodes.checked_mul(each).ok_or_else(too_many)?));
        }
    }
    Ok(attributes.tasks.map_or(1, NonZeroU32::get))
}
