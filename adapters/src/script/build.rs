//! The script of a spec's `build`: the job's own set-up, then the build's commands.

use super::{
    environment::{DEFINE_MODULE, exports, set_up},
    quote,
};
use crate::{plan::with_defaults, profile::Profile};
use rmproxy_protocol::{Result, Spec};

pub struct BuildScript {
    /// For bash, or else `sh`.
    pub text: String,
    /// The job's, before it is made absolute.
    pub cwd: Option<String>,
    pub inherit_env: Option<bool>,
}

/// The script starts in the job's directory.
pub fn build_script(spec: &Spec, profile: &Profile) -> Result<BuildScript> {
    let spec = if spec.command.is_some() { with_defaults(spec, &profile.defaults)? } else { spec.clone() };
    let mut lines = vec![
        "rmproxy_newline='\n' rmproxy_cwd=$PWD".into(),
        r#"rmproxy_end() { printf 'the set-up failed at: %s\n' "$rmproxy_step"; exit "$1"; }"#.into(),
    ];
    lines.extend(set_up(profile, &spec, r#""$rmproxy_cwd""#, None));
    lines.push("set +eu; unset IFS; set --".into());
    let commands = spec.build.as_ref().map_or(&[][..], |build| build.commands());
    // A script job has no `modules`, so its build loads its own.
    lines.extend(commands.iter().any(|code| code.contains("module ")).then(|| DEFINE_MODULE.into()));
    lines.extend(exports(&spec.env));
    // Without pipefail, `make | tee log` would always pass.
    lines.push(r#"set -e; [ -z "${BASH_VERSION-}" ] || set -o pipefail"#.into());
    lines.extend(commands.iter().map(|code| format!("eval {}", quote(code))));
    Ok(BuildScript { text: lines.join("\n") + "\n", cwd: spec.cwd, inherit_env: spec.inherit_env })
}
