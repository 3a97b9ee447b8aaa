//! The steps between a job's start and its launch: directory, modules, set-up and variables.

use super::job_script::JobScript;
use crate::{
    job::Setup,
    profile::Profile,
    shell::{ShellFile, quote},
};
use std::collections::BTreeMap;

/// `module` is a function that only a login shell defines.
pub(super) const DEFINE_MODULE: ShellFile = ShellFile(include_str!("define_module.sh"));

/// `conda activate` needs a function that only an interactive shell defines.
const DEFINE_CONDA: &str =
    r#"[ "$(command -v conda)" = conda ] || eval "$("${CONDA_EXE:-conda}" shell.posix hook 2>/dev/null)""#;

impl JobScript<'_> {
    pub(super) fn has_shell_code(&self) -> bool {
        !(self.profile.setup.is_empty() && self.work.setup.is_empty())
    }

    /// `row` is the code that sets a sweep's cells.
    pub(super) fn environment(&self, row: Option<String>) -> Vec<String> {
        let (attributes, cwd) = (self.attributes, quote(&self.job.cwd));
        let mut lines = vec![r#"export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}""#.into()];
        lines.extend(set_up(self.profile, &self.work.setup, &cwd, row));
        if self.has_shell_code() {
            lines.push("set +eu; unset IFS".into());
        }
        lines.push("rmproxy_step=; set --".into());
        lines.extend(self.interconnect_settings());
        lines.extend(exports(&attributes.env));
        lines.extend(
            attributes.cpus_per_task.map(|cpus| format!("export OMP_NUM_THREADS=\"${{OMP_NUM_THREADS:-{cpus}}}\"")),
        );
        lines
    }
}

/// What a job and its build share. `cwd` is a word of shell code, and `row` the code that sets a sweep's cells.
pub(super) fn set_up(profile: &Profile, setup: &Setup, cwd: &str, mut row: Option<String>) -> Vec<String> {
    let mut lines: Vec<_> = with_module_defined(&profile.setup, step).collect();
    lines.push(step(&format!("cd {cwd}")));
    let loads = setup.modules.iter().map(|module| format!("module load {}", quote(module)));
    let mut definitions = vec![("module", DEFINE_MODULE.code()), ("conda", DEFINE_CONDA.into())];
    for (position, code) in loads.chain(setup.code.iter().cloned()).enumerate() {
        // After the modules, which might replace a cell, and before the code that may read one.
        lines.extend(row.take_if(|_| position == setup.modules.len()));
        // Just before the first use, because a module may be what provides conda.
        let is_used = |(name, _): &mut (&str, String)| uses(&code, name);
        lines.extend(definitions.extract_if(.., is_used).map(|(_, definition)| definition));
        lines.push(step(&code));
    }
    lines.extend(row);
    lines
}

fn uses(code: &str, command: &str) -> bool {
    code.split([' ', '\n', ';', '&']).any(|word| word == command)
}

/// Each of a profile's steps as `render` writes it, with the definition of `module` before the first that uses it.
fn with_module_defined(steps: &[String], render: fn(&str) -> String) -> impl Iterator<Item = String> {
    let first = steps.iter().position(|code| uses(code, "module"));
    steps.iter().enumerate().flat_map(move |(position, code)| {
        (first == Some(position)).then(|| DEFINE_MODULE.code()).into_iter().chain([render(code)])
    })
}

/// Code that runs a profile's `setup` on the login node, prints to stderr only, and exits if a step fails.
pub fn setup_script(profile: &Profile) -> String {
    with_module_defined(&profile.setup, |code| format!("{{ {code}\n}} >&2 || exit")).collect::<Vec<_>>().join("\n")
}

/// Not in a function, where `declare` in a sourced file would make local variables.
fn step(code: &str) -> String {
    format!("rmproxy_step={}; eval \"$rmproxy_step\" || rmproxy_end $?", quote(code.trim_end_matches('\n')))
}

pub(super) fn exports(variables: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    variables.iter().map(|(name, value)| format!("export {name}={} || rmproxy_end $?", quote(value)))
}

/// Code for bash that loads the modules named in `"$@"`, as a job does after the profile's `setup`.
pub fn module_loader(profile: &Profile) -> String {
    let setup: String =
        with_module_defined(&profile.setup, |code| format!("eval {}", quote(code))).map(|line| line + "\n").collect();
    let load = r#"for rmproxy_module in "${rmproxy_modules[@]}"; do module load "$rmproxy_module" || exit; done"#;
    format!("rmproxy_modules=(\"$@\") rmproxy_newline='\n'; set --\n{setup}{}\n{load}", DEFINE_MODULE.code())
}
