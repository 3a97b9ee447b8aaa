//! What a launcher is asked to start, and where.

use crate::{
    job::{Attributes, CommandJob, ResolvedJob, invalid},
    mpi::{LinkedMpi, MpiFamily, OwnLauncher},
    profile::{InterconnectProfile, Profile},
    scheduler::{MpiPlugins, Scheduler, SchedulerKind},
    shell::JobShell,
};
use rmproxy_protocol::{Result, shim::Mode};
use std::collections::BTreeMap;

/// A program under one of these is in an image, with libraries of its own.
const CONTAINERS: [&str; 9] =
    ["apptainer", "singularity", "podman", "podman-hpc", "docker", "shifter", "ch-run", "enroot", "sarus"];

pub(crate) fn is_container(program: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| CONTAINERS.contains(&name))
}

/// A command job, and all that the choice of its launcher depends on.
#[derive(Clone, Copy)]
pub(crate) struct LaunchInput<'a> {
    pub job: &'a ResolvedJob,
    /// That of `job`.
    pub work: &'a CommandJob,
    pub profile: &'a Profile,
    pub scheduler: &'a dyn Scheduler,
    pub shell: &'a JobShell,
    /// Where the job keeps what it shares with its companions.
    pub elastic_folder: &'a str,
    /// The path of `proxyctl` on the nodes, if the ranks start under its shim.
    pub shim_binary: Option<&'a str>,
    /// The shim's work for `backtrace`.
    pub recording: &'a Mode,
    pub client_env: &'a BTreeMap<String, String>,
    /// The MPI that the program is linked with.
    pub mpi: Option<&'a LinkedMpi>,
    /// Why there is no `mpi`.
    pub no_linkage: Option<&'a str>,
    /// Those of `srun`, if they are known.
    pub mpi_plugins: Option<&'a MpiPlugins>,
}

/// The ranks of a job, once their number is settled.
pub(super) struct Ranks<'a> {
    pub input: &'a LaunchInput<'a>,
    /// With the sizes that the scheduler is asked for.
    pub attributes: &'a Attributes,
    pub count: u32,
    /// The wrapper, the program and its arguments.
    pub command: Vec<String>,
    /// Those that the job may get.
    pub interconnects: Vec<(&'a String, &'a InterconnectProfile)>,
    /// They get PyTorch's variables.
    pub is_torch: bool,
}

impl Ranks<'_> {
    pub(super) fn labels(&self) -> bool {
        self.input.work.labels
    }

    pub(super) fn threads(&self) -> u32 {
        self.attributes.cpus_per_task.map_or(1, u32::from)
    }

    pub(super) fn is_elastic(&self) -> bool {
        self.input.work.elastic
    }

    pub(super) fn is_local(&self) -> bool {
        self.input.profile.scheduler == SchedulerKind::LOCAL
    }

    /// The ranks on a node, if all nodes have the same number. Otherwise the allocation decides.
    pub(super) fn on_each_node(&self) -> Option<u32> {
        let each = self.attributes.tasks_per_node?.get();
        let is_even = self.count.is_multiple_of(each)
            && self.attributes.nodes.is_none_or(|nodes| nodes.get() == self.count / each);
        (is_even && !self.is_local()).then_some(each)
    }

    pub(super) fn mpi(&self) -> Option<&LinkedMpi> {
        self.input.mpi
    }

    /// The path of the launcher that was installed with the program's MPI, if it is of this family.
    pub(super) fn own_launcher(&self, family: MpiFamily) -> Option<&str> {
        match &self.mpi().filter(|mpi| MpiFamily::of(mpi.kind) == Some(family))?.launcher {
            OwnLauncher::At(path) => Some(path),
            OwnLauncher::OnJobsPath | OwnLauncher::Missing | OwnLauncher::Stub(_) => None,
        }
    }

    /// A variable that the job sets or inherits.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let inherited = self.input.client_env.get(name).filter(|_| self.attributes.inherit_env != Some(false));
        self.attributes.env.get(name).or(inherited).map(String::as_str)
    }

    /// The spec's `launcher_args`, and those of each interconnect that the job may get.
    pub(super) fn option_lists(&self) -> impl Iterator<Item = &[String]> {
        let of_interconnects = self.interconnects.iter().map(|(_, interconnect)| &interconnect.launcher_args[..]);
        [&self.input.work.launcher_args[..]].into_iter().chain(of_interconnects)
    }

    pub(super) fn has_option(&self, names: &[&str]) -> bool {
        self.option_lists().any(|options| has_option(options, names))
    }

    /// The user's options and the command, for a launcher that reads `:` as the start of another program.
    pub(super) fn arguments_of(&self, launcher: &str) -> Result<Vec<String>> {
        if self.command.iter().any(|word| word == ":") {
            let problem = format!("{launcher} would read the argument \":\" as the start of a second program");
            return Err(invalid("command", problem, "start the program from a script of your own"));
        }
        Ok([&self.input.work.launcher_args[..], &self.command].concat())
    }

    /// For launchers with no options. Those of the profile are meant for another, and are left out.
    pub(super) fn refuse_launcher_args(&self, launcher: &str) -> Result<()> {
        if !self.input.job.is_explicit("launcher_args") {
            return Ok(());
        }
        let problem = format!("the launcher `{launcher}` takes no arguments");
        Err(invalid("launcher_args", problem, "leave them out, or choose a `launcher` such as mpirun"))
    }
}

/// Whether one of `words` is an option with one of these names, after one dash or two.
pub(super) fn has_option(words: &[String], names: &[&str]) -> bool {
    let options = words.iter().filter(|word| word.starts_with('-'));
    options.filter_map(|word| word.trim_start_matches('-').split('=').next()).any(|name| names.contains(&name))
}

/// The value of the last option of this name, after `=` or in the next word.
pub(super) fn option_value<'a>(words: &'a [impl AsRef<str>], name: &str) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(at, word)| {
        match word.as_ref().strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
            "" => words.get(at + 1).map(AsRef::as_ref),
            rest => rest.strip_prefix('='),
        }
    })
}
