//! The script of a spec's `build`: the job's own set-up, then the build's commands.

use super::environment::{DEFINE_MODULE, exports, set_up};
use crate::{job::ResolvedBuild, profile::Profile, shell::quote};

/// Code for bash, or else `sh`. It starts in the job's directory.
pub fn build_script(build: &ResolvedBuild, profile: &Profile) -> String {
    let mut lines = vec![
        "rmproxy_newline='\n' rmproxy_cwd=$PWD".into(),
        r#"rmproxy_end() { printf 'the set-up failed at: %s\n' "$rmproxy_step"; exit "$1"; }"#.into(),
    ];
    lines.extend(set_up(profile, &build.setup, r#""$rmproxy_cwd""#, None));
    lines.push("set +eu; unset IFS; set --".into());
    let commands = build.build.commands();
    // A script job has no `modules`, so its build loads its own.
    lines.extend(commands.iter().any(|code| code.contains("module ")).then(|| DEFINE_MODULE.code()));
    lines.extend(exports(&build.env));
    // Without pipefail, `make | tee log` would always pass.
    lines.push(r#"set -e; [ -z "${BASH_VERSION-}" ] || set -o pipefail"#.into());
    lines.extend(commands.iter().map(|code| format!("eval {}", quote(code))));
    lines.join("\n") + "\n"
}
