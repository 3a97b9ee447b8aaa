//! What the server must find out before a job can be planned, and what it found.

use super::fields::with_defaults;
use crate::{launcher, mpi::LinkedMpi, profile::Profile, scheduler::Scheduler};
use rmproxy_protocol::{Node, Spec};
use std::collections::BTreeMap;

/// A program under one of these is in an image, with libraries of its own.
const CONTAINERS: [&str; 9] =
    ["apptainer", "singularity", "podman", "podman-hpc", "docker", "shifter", "ch-run", "enroot", "sarus"];

/// How far into a command the real program may be.
const WORDS_BEFORE_PROGRAM: usize = 16;

/// A job of one rank on one CPU has none.
#[derive(Default)]
pub struct Questions {
    /// The program whose MPI matters.
    pub program: Option<Program>,
    /// Whether the cluster's nodes matter.
    pub nodes: bool,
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
pub struct Findings {
    pub mpi: Option<LinkedMpi>,
    /// Why there is no `mpi`.
    pub no_linkage: Option<String>,
    /// Empty if they are not known.
    pub nodes: Vec<Node>,
}

pub fn questions(spec: &Spec, profile: &Profile, scheduler: &dyn Scheduler) -> Questions {
    let Some(name) = spec.command.iter().flatten().next() else { return Questions::default() };
    // `plan` says what is wrong with a spec.
    let Ok(mut spec) = with_defaults(spec, &profile.defaults) else { return Questions::default() };
    let ranks = launcher::count_ranks(&mut spec).unwrap_or(1);
    let has_world = ranks > 1 || spec.elastic == Some(true);
    let is_large = has_world || spec.cpus_per_task.is_some_and(|cpus| cpus.get() > 1);
    if !is_large || launcher::bluegene::generation(profile, &scheduler.capabilities()).is_some() {
        return Questions::default();
    }
    let is_container = |word: &String| word.rsplit('/').next().is_some_and(|name| CONTAINERS.contains(&name));
    let keeps_libraries = |word: &&String| !is_container(word) && !word.starts_with("LD_LIBRARY_PATH=");
    let arguments = spec.command.iter().flatten().skip(1).take(WORDS_BEFORE_PROGRAM).take_while(keeps_libraries);
    let is_launched = has_world && spec.launcher.as_deref() != Some("none");
    Questions {
        nodes: spec.interconnect.is_some(),
        program: (is_launched && super::check_values(&spec).is_ok()).then(|| Program {
            name: name.clone(),
            arguments: arguments.cloned().collect(),
            is_in_container: spec.wrapper.iter().chain([name]).any(is_container),
            inherits_env: spec.inherit_env.unwrap_or_else(|| scheduler.passes_environment()),
            has_setup: !spec.setup.is_empty(),
            modules: spec.modules,
            env: spec.env,
        }),
    }
}

/// Code for bash that loads the modules named in `"$@"`, as a job does after the profile's `setup`.
pub fn module_loader(profile: &Profile) -> String {
    let setup: String = profile.setup.iter().map(|code| format!("eval {}\n", crate::script::quote(code))).collect();
    let load = r#"for rmproxy_module in "${rmproxy_modules[@]}"; do module load "$rmproxy_module" || exit; done"#;
    format!("rmproxy_modules=(\"$@\") rmproxy_newline='\n'; set --\n{setup}{}\n{load}", crate::script::DEFINE_MODULE)
}
