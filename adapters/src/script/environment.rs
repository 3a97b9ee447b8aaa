//! The steps between a job's start and its launch: directory, modules, set-up and variables.

use super::{JobScript, quote::quote};
use crate::profile::Profile;
use rmproxy_protocol::Spec;
use std::collections::BTreeMap;

/// `module` is a function that only a login shell defines.
pub(crate) const DEFINE_MODULE: &str = r#"for rmproxy_file in "${MODULESHOME-}/init/sh" /etc/profile.d/*lmod.sh /etc/profile.d/*modules.sh; do
    command -v module >/dev/null || [ ! -r "$rmproxy_file" ] || . "$rmproxy_file"
done"#;

/// `conda activate` needs a function that only an interactive shell defines.
const DEFINE_CONDA: &str =
    r#"[ "$(command -v conda)" = conda ] || eval "$("${CONDA_EXE:-conda}" shell.posix hook 2>/dev/null)""#;

impl JobScript<'_> {
    pub(super) fn has_shell_code(&self) -> bool {
        !(self.request.profile.setup.is_empty() && self.spec.modules.is_empty() && self.spec.setup.is_empty())
    }

    /// `row` is the code that sets a sweep's cells.
    pub(super) fn environment(&self, row: Option<String>) -> Vec<String> {
        let (spec, cwd) = (self.spec, quote(self.request.cwd));
        let mut lines = vec![r#"export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}""#.into()];
        lines.extend(set_up(self.request.profile, spec, &cwd, row));
        if self.has_shell_code() {
            lines.push("set +eu; unset IFS".into());
        }
        lines.push("rmproxy_step=; set --".into());
        lines.extend(self.interconnect_settings());
        lines.extend(exports(&spec.env));
        lines.extend(spec.cpus_per_task.map(|cpus| format!("export OMP_NUM_THREADS=\"${{OMP_NUM_THREADS:-{cpus}}}\"")));
        lines
    }
}

/// What a job and its build share. `cwd` is a word of shell code, and `row` the code that sets a sweep's cells.
pub(super) fn set_up(profile: &Profile, spec: &Spec, cwd: &str, mut row: Option<String>) -> Vec<String> {
    let mut lines: Vec<_> = profile.setup.iter().map(|code| step(code)).collect();
    lines.push(step(&format!("cd {cwd}")));
    let loads = spec.modules.iter().map(|module| format!("module load {}", quote(module)));
    let mut definitions = vec![("module", DEFINE_MODULE), ("conda", DEFINE_CONDA)];
    for (position, code) in loads.chain(spec.setup.iter().cloned()).enumerate() {
        // After the modules, which might replace a cell, and before the code that may read one.
        lines.extend(row.take_if(|_| position == spec.modules.len()));
        // Just before the first use, because a module may be what provides conda.
        let is_used = |(name, _): &mut (&str, &str)| code.split([' ', '\n', ';', '&']).any(|word| word == *name);
        lines.extend(definitions.extract_if(.., is_used).map(|(_, definition)| definition.into()));
        lines.push(step(&code));
    }
    lines.extend(row);
    lines
}

/// Not in a function, where `declare` in a sourced file would make local variables.
fn step(code: &str) -> String {
    format!("rmproxy_step={}; eval \"$rmproxy_step\" || rmproxy_end $?", quote(code.trim_end_matches('\n')))
}

pub(super) fn exports(variables: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    variables.iter().map(|(name, value)| format!("export {name}={} || rmproxy_end $?", quote(value)))
}
