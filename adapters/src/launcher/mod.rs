//! What starts a job's ranks, once the scheduler has given it nodes.

pub(crate) mod bluegene;
mod choice;
mod defined;
mod fork;
pub(crate) mod hosts;
mod hydra;
mod mpirun;
mod native;
mod none;
mod openmpi;
mod srun;
mod variables;

pub use defined::LauncherProfile;
pub use hosts::Hosts;
pub use native::RankStarter;

use crate::{
    Labels,
    mpi::{LinkedMpi, MpiFamily, OwnLauncher},
    plan::{Request, acceptable_interconnects, invalid},
    profile::{Generation, InterconnectProfile, Profile},
    scheduler::{Scheduler, SchedulerKind},
};
use rmproxy_protocol::{Binding, Diagnostic, Result, Spec};
use std::num::NonZeroU32;

pub(crate) const BUILT_IN: [&str; 9] =
    ["auto", "none", "fork", "srun", "mpirun", "openmpi", "hydra", "native", "bluegene"];

/// The label of `srun` and `fork`.
const PLAIN_LABEL: &str = "{rank}: ";

/// What a launcher is asked to start.
struct Ranks<'a> {
    request: &'a Request<'a>,
    /// With the profile's defaults.
    spec: &'a Spec,
    count: u32,
    /// The wrapper, the program and its arguments.
    command: Vec<String>,
    /// The variables that a sweep's table sets.
    columns: &'a [String],
    /// Those that the job may get.
    interconnects: Vec<(&'a String, &'a InterconnectProfile)>,
}

/// A launcher's part of the job's script.
#[derive(Default)]
pub(crate) struct Launch {
    /// Shell code to run first. It may add options for the launcher to `"$@"`.
    pub preparation: Vec<String>,
    /// The launcher and its options, which `"$@"` follows. Empty if the script starts the ranks itself.
    pub launcher: Vec<String>,
    /// The user's options for the launcher, and what it is to run.
    pub command: Vec<String>,
    /// Shell code that starts each rank with `rmproxy_start`, instead of starting the command once.
    pub start: Option<String>,
    /// Shell code to run when the ranks have ended.
    pub cleanup: Option<&'static str>,
    /// Shell code that sends the signal `$1` to the ranks, if signalling what was started will not do.
    pub forward: Option<String>,
    /// The signals that the launcher passes on to the ranks and survives, if not all.
    pub signals: Option<&'static str>,
    /// `preparation` sets `$rmproxy_launcher`, which is run in the place of the first word of `launcher`.
    pub finds_launcher: bool,
    /// What its lines start with when it labels them.
    pub label_formats: Vec<String>,
    /// The interconnects whose `launcher_args` are for another launcher.
    pub foreign_interconnects: Vec<String>,
    pub labels: Option<Labels>,
    /// Which launcher this is and why, for a job with several ranks.
    pub explanation: Option<Diagnostic>,
}

impl Launch {
    pub(crate) fn argv(&self) -> Vec<String> {
        [&self.launcher[..], &self.command].concat()
    }
}

impl Ranks<'_> {
    fn labels(&self) -> bool {
        self.spec.labels == Some(true)
    }

    fn threads(&self) -> u32 {
        self.spec.cpus_per_task.map_or(1, u32::from)
    }

    fn is_elastic(&self) -> bool {
        self.spec.elastic == Some(true)
    }

    fn is_local(&self) -> bool {
        self.request.profile.scheduler == SchedulerKind::LOCAL
    }

    /// The ranks on a node, if all nodes have the same number. Otherwise the allocation decides.
    fn on_each_node(&self) -> Option<u32> {
        let each = self.spec.tasks_per_node?.get();
        let is_even =
            self.count.is_multiple_of(each) && self.spec.nodes.is_none_or(|nodes| nodes.get() == self.count / each);
        (is_even && !self.is_local()).then_some(each)
    }

    fn mpi(&self) -> Option<&LinkedMpi> {
        self.request.findings.mpi.as_ref()
    }

    /// The path of the launcher that was installed with the program's MPI, if it is of this family.
    fn own_launcher(&self, family: MpiFamily) -> Option<&str> {
        match &self.mpi().filter(|mpi| MpiFamily::of(mpi.kind) == Some(family))?.launcher {
            OwnLauncher::At(path) => Some(path),
            OwnLauncher::OnJobsPath | OwnLauncher::Missing => None,
        }
    }

    /// The spec's `launcher_args`, and those of each interconnect that the job may get.
    fn option_lists(&self) -> impl Iterator<Item = &[String]> {
        let of_interconnects = self.interconnects.iter().map(|(_, interconnect)| &interconnect.launcher_args[..]);
        [&self.spec.launcher_args[..]].into_iter().chain(of_interconnects)
    }

    fn has_option(&self, names: &[&str]) -> bool {
        self.option_lists().any(|options| choice::has_option(options, names))
    }

    /// The user's options and the command, for a launcher that reads `:` as the start of another program.
    fn arguments_of(&self, launcher: &str) -> Result<Vec<String>> {
        if self.command.iter().any(|word| word == ":") {
            let problem = format!("{launcher} would read the argument \":\" as the start of a second program");
            return Err(invalid("command", problem, "start the program from a script of your own"));
        }
        Ok([&self.spec.launcher_args[..], &self.command].concat())
    }

    /// For launchers with no options. Those of the profile are meant for another, and are left out.
    fn refuse_launcher_args(&self, launcher: &str) -> Result<()> {
        if self.request.spec.launcher_args.is_empty() {
            return Ok(());
        }
        let problem = format!("the launcher `{launcher}` takes no arguments");
        Err(invalid("launcher_args", problem, "leave them out, or choose a `launcher` such as mpirun"))
    }
}

/// The launchers that work on a cluster.
pub(crate) fn names<'a>(bluegene: Option<Generation>, profile: &'a Profile, scheduler: &dyn Scheduler) -> Vec<&'a str> {
    let works = |name: &&str| match *name {
        "auto" | "none" => true,
        _ if bluegene.is_some() => *name == "bluegene",
        "srun" => scheduler.default_launcher() == "srun",
        "native" => scheduler.rank_starter(1, 1).is_some(),
        other => other != "bluegene",
    };
    BUILT_IN.into_iter().filter(works).chain(profile.launchers.keys().map(String::as_str)).collect()
}

/// Chooses the launcher, and leaves in `spec` the sizes that the scheduler is to be asked for.
pub(crate) fn launch(
    request: &Request,
    spec: &mut Spec,
    columns: &[String],
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Launch> {
    let machine = bluegene::machine(request, spec)?;
    let block = machine.map(|generation| bluegene::Block::fit(generation, request, spec, diagnostics)).transpose()?;
    let count = match &block {
        Some(block) => block.ranks,
        None => count_ranks(spec)?,
    };
    let from_home = |words: &[String]| {
        let mut words = words.to_vec();
        if let Some(program) = words.first_mut().filter(|program| program.starts_with("~/")) {
            *program = request.absolute(program);
        }
        words
    };
    let command = [from_home(&spec.wrapper), from_home(spec.command.as_deref().unwrap_or_default())].concat();
    let interconnects = acceptable_interconnects(spec.interconnect.as_ref(), request.profile)?;
    let ranks = Ranks { request, spec, count, command, columns, interconnects };
    let choice::Choice { name, reason } = choice::choose(&ranks, machine, diagnostics)?;
    let cannot_bind = ["none", "fork", "native", "bluegene"].contains(&&*name);
    if cannot_bind && request.spec.bind.is_some_and(|bind| bind != Binding::None) {
        let fix = "leave it out, or choose a `launcher` that can, such as srun or mpirun";
        return Err(invalid("bind", format!("the launcher `{name}` cannot bind ranks"), fix));
    }
    if ranks.is_elastic() && !["none", "mpirun", "openmpi", "hydra"].contains(&&*name) {
        let problem = format!("the launcher `{name}` cannot start ranks on hosts that come later");
        return Err(invalid("elastic", problem, "use the MPI's own launcher, or leave `elastic` out"));
    }
    let mut launch = match (&*name, block) {
        ("bluegene", Some(block)) => block.launch(&ranks),
        ("fork", _) => fork::launch(&ranks, diagnostics),
        ("srun", _) => srun::launch(&ranks),
        ("mpirun", _) => mpirun::launch(&ranks),
        ("openmpi", _) => openmpi::launch(&ranks),
        ("hydra", _) => hydra::launch(&ranks),
        ("native", _) => native::launch(&ranks),
        (name, _) => match request.profile.launchers.get(name) {
            Some(defined) => defined.launch(name, &ranks),
            // The command may start an `mpirun` of its own.
            None if count > 1 || ranks.is_elastic() => {
                none::launch(&ranks).map(|launch| mpirun::on_hosts(&ranks, &MpiFamily::ALL, launch))
            }
            None => none::launch(&ranks),
        },
    }?;
    diagnostics.extend(ranks.mpi().and_then(|mpi| choice::mismatch(&ranks, &name, mpi)));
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
    warn(&ranks.spec.launcher_args, "`launcher_args` may be refused");
    let foreign = ranks.interconnects.iter().filter(|(name, interconnect)| {
        warn(&interconnect.launcher_args, &format!("the `launcher_args` of the interconnect {name} are left out"))
            .is_some()
    });
    foreign.map(|(name, _)| name.to_string()).collect()
}

/// Fills in `tasks`: one on each node, unless the spec says more.
pub(crate) fn count_ranks(spec: &mut Spec) -> Result<u32> {
    match (spec.tasks, spec.nodes, spec.tasks_per_node) {
        (Some(tasks), Some(nodes), _) if tasks < nodes => {
            let problem = format!("{nodes} nodes need at least {nodes} tasks, and the job has {tasks}");
            return Err(invalid("nodes", problem, "ask for fewer nodes or more tasks"));
        }
        (Some(_), ..) | (None, None, None) => {}
        (None, nodes, each) => {
            let (nodes, each) = (nodes.unwrap_or(NonZeroU32::MIN), each.unwrap_or(NonZeroU32::MIN));
            let too_many = || invalid("nodes", format!("{nodes} nodes x {each} tasks is too many"), "ask for fewer");
            (spec.nodes, spec.tasks) = (Some(nodes), Some(nodes.checked_mul(each).ok_or_else(too_many)?));
        }
    }
    Ok(spec.tasks.map_or(1, NonZeroU32::get))
}

#[cfg(test)]
mod tests;
