//! What starts a job's ranks, once the scheduler has given it nodes.

pub(crate) mod bluegene;
mod fork;
pub(crate) mod hosts;
mod mpirun;
mod native;
mod none;
mod srun;

pub use hosts::Hosts;
pub use native::RankStarter;

use crate::{
    plan::{Request, invalid},
    profile::Generation,
    scheduler::Scheduler,
};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Result, Spec,
    reading::{near_match, quoted},
};
use std::num::NonZeroU32;

/// A command that starts with one of these starts its own ranks.
const LAUNCHER_PROGRAMS: [&str; 7] = ["srun", "mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun"];

/// What a launcher is asked to start.
struct Ranks<'a> {
    request: &'a Request<'a>,
    /// With the profile's defaults.
    spec: &'a Spec,
    count: u32,
    /// The wrapper, the program and its arguments.
    command: Vec<String>,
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
pub(crate) fn names(bluegene: Option<Generation>, scheduler: &dyn Scheduler) -> Vec<&'static str> {
    match bluegene {
        Some(_) => vec!["auto", "none", "bluegene"],
        None if scheduler.default_launcher() == "srun" => vec!["auto", "none", "fork", "srun", "mpirun"],
        None if scheduler.rank_starter(1, 1).is_some() => vec!["auto", "none", "fork", "mpirun", "native"],
        None => vec!["auto", "none", "fork", "mpirun"],
    }
}

/// Chooses the launcher, and leaves in `spec` the sizes that the scheduler is to be asked for.
pub(crate) fn launch(request: &Request, spec: &mut Spec, diagnostics: &mut Vec<Diagnostic>) -> Result<Launch> {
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
    let ranks = Ranks { request, spec, count, command };
    match (choose(&ranks, machine, diagnostics)?, block) {
        (name @ ("bluegene" | "fork" | "srun" | "native"), _) if spec.elastic == Some(true) => {
            let problem = format!("the launcher `{name}` cannot start ranks on hosts that come later");
            Err(invalid("elastic", problem, "use the MPI's own launcher, or leave `elastic` out"))
        }
        ("bluegene", Some(block)) => block.launch(&ranks),
        ("fork", _) => fork::launch(&ranks, diagnostics),
        ("srun", _) => srun::launch(&ranks),
        ("mpirun", _) => mpirun::launch(&ranks),
        ("native", _) => native::launch(&ranks),
        // The command may start an `mpirun` of its own.
        _ if count > 1 || spec.elastic == Some(true) => {
            none::launch(&ranks).map(|launch| mpirun::on_hosts(&ranks, launch))
        }
        _ => none::launch(&ranks),
    }
}

/// Fills in `tasks`: one on each node, unless the spec says more.
fn count_ranks(spec: &mut Spec) -> Result<u32> {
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

/// Options that only an MPI's own launcher knows, in the spec or for an interconnect that the job may get.
fn has_mpirun_options(ranks: &Ranks) -> Result<bool> {
    let interconnects = crate::plan::acceptable_interconnects(ranks.spec.interconnect.as_ref(), ranks.request.profile)?;
    let mut options = interconnects.iter().flat_map(|(_, found)| &found.launcher_args).chain(&ranks.spec.launcher_args);
    Ok(options.any(|option| ["mca", "map-by", "bind-to", "genv"].contains(&option.trim_start_matches('-'))))
}

fn choose<'a>(ranks: &Ranks<'a>, machine: Option<Generation>, diagnostics: &mut Vec<Diagnostic>) -> Result<&'a str> {
    let scheduler = ranks.request.scheduler;
    let wanted = ranks.spec.launcher.as_deref().unwrap_or("auto").trim().to_ascii_lowercase();
    let wanted = if machine == Some(Generation::Q) && wanted == "srun" { "bluegene" } else { &wanted };
    let names = names(machine, scheduler);
    let program = ranks.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let stem = program.strip_suffix(".openmpi").or(program.strip_suffix(".mpich")).or(program.strip_suffix(".hydra"));
    match names.iter().find(|name| **name == wanted) {
        Some(&"auto") if LAUNCHER_PROGRAMS.contains(&stem.unwrap_or(program)) => {
            let message = format!("the command is run once, because {program} starts the ranks itself");
            diagnostics.push(Diagnostic::note("own_launcher", message));
            Ok("none")
        }
        Some(&"auto") if machine.is_some() => Ok("bluegene"),
        Some(&"auto") if ranks.spec.elastic == Some(true) || has_mpirun_options(ranks)? => Ok("mpirun"),
        Some(&"auto") if ranks.count == 1 && !ranks.labels() && ranks.request.spec.launcher_args.is_empty() => {
            Ok("none")
        }
        Some(&"auto") => Ok(scheduler.default_launcher()),
        Some(name) => Ok(name),
        None => {
            let meant = near_match(wanted, names.iter().copied());
            let question = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            let message = format!("`launcher`: this cluster has no launcher {}{question}", quoted(wanted));
            let exists = ["fork", "srun", "mpirun", "native", "bluegene"].contains(&wanted);
            let kind = if exists { ErrorKind::Unsupported } else { ErrorKind::InvalidSpec };
            Err(kind.error(message).hint(format!("use one of: {}", names.join(", "))))
        }
    }
}
