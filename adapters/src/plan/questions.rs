//! What the server must find out before a job can be planned, and what it found.

use crate::{
    job::ResolvedJob,
    launcher::{self, is_container},
    mpi::LinkedMpi,
    profile::Profile,
    scheduler::{MpiPlugins, Scheduler},
};
use rmproxy_protocol::Node;
use std::collections::BTreeMap;

/// How far into a command the real program may be.
const WORDS_BEFORE_PROGRAM: usize = 16;

/// A job of one rank on one CPU has none, unless it names an interconnect.
#[derive(Default)]
pub struct Questions {
    /// The program whose MPI matters.
    pub program: Option<Program>,
    /// Whether the cluster's nodes matter.
    pub nodes: bool,
    /// Whether the MPI plug-ins of the scheduler's launcher matter.
    pub mpi_plugins: bool,
    /// Whether the ranks start under the shim.
    pub shim: bool,
}

/// A job's program, and what decides which libraries it gets.
pub struct Program {
    pub name: String,
    /// Words that may name the real program, if `name` only starts it, as `env` and `numactl` do.
    pub arguments: Vec<String>,
    pub is_in_container: bool,
    pub inherits_env: bool,
    pub modules: Vec<String>,
    /// The job runs shell code first, which may change its search paths.
    pub has_setup: bool,
    pub env: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Answers {
    pub mpi: Option<LinkedMpi>,
    /// Why there is no `mpi`.
    pub no_linkage: Option<String>,
    /// Empty if they are not known.
    pub nodes: Vec<Node>,
    pub mpi_plugins: Option<MpiPlugins>,
    /// The path of `proxyctl` on the nodes.
    pub shim_binary: Option<String>,
}

pub fn questions(job: &ResolvedJob, profile: &Profile, scheduler: &dyn Scheduler) -> Questions {
    let mut words = job.command_job().into_iter().flat_map(|work| work.command.iter().chain(&work.launcher_args));
    let names_plugin =
        words.any(|word| word.contains("--mpi")) || job.script().is_some_and(|it| it.text.contains("--mpi"));
    let questions = about_ranks(job, profile, scheduler);
    let shim = job.backtrace || job.has("wait_for_debugger");
    Questions { mpi_plugins: names_plugin || questions.program.is_some(), shim, ..questions }
}

fn about_ranks(job: &ResolvedJob, profile: &Profile, scheduler: &dyn Scheduler) -> Questions {
    let Some(work) = job.command_job() else { return Questions::default() };
    let [name, arguments @ ..] = &work.command[..] else { return Questions::default() };
    let mut attributes = job.attributes.clone();
    // `plan` says what is wrong with the sizes.
    let ranks = launcher::count_ranks(&mut attributes).unwrap_or(1);
    let has_world = ranks > 1 || work.elastic;
    let is_large = has_world || attributes.cpus_per_task.is_some_and(|cpus| cpus.get() > 1);
    if !is_large || launcher::bluegene::generation(profile, &scheduler.capabilities()).is_some() {
        return Questions { nodes: work.interconnect.is_some(), ..Questions::default() };
    }
    let keeps_libraries = |word: &&String| !is_container(word) && !word.starts_with("LD_LIBRARY_PATH=");
    let arguments = arguments.iter().take(WORDS_BEFORE_PROGRAM).take_while(keeps_libraries);
    let is_launched = has_world && work.launcher != "none" && !launcher::torch::is_named(&work.launcher, profile);
    Questions {
        nodes: work.interconnect.is_some(),
        mpi_plugins: false,
        shim: false,
        program: is_launched.then(|| Program {
            name: name.clone(),
            arguments: arguments.cloned().collect(),
            is_in_container: work.wrapper.iter().chain([name]).any(|word| is_container(word)),
            inherits_env: attributes.inherit_env.unwrap_or_else(|| scheduler.passes_environment()),
            has_setup: !work.setup.code.is_empty(),
            modules: work.setup.modules.clone(),
            env: attributes.env,
        }),
    }
}
