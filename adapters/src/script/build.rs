//! The script of a spec's `build`: the job's own set-up, then the build's commands.

use super::environment::{DEFINE_MODULE, exports, set_up};
use crate::{job::ResolvedBuild, profile::Profile, shell::quote};

/// The arms of a `case` that say how to get past each step that may need what the build is yet to make.
fn advice(build: &ResolvedBuild) -> String {
    let arm = |step: &String| {
        let step = step.trim_end_matches('\n');
        let hint = format!("hint: `setup` runs before `build` too. {}", way_past(step)?);
        Some(format!("{}) printf '%s\\n' {} ;;", quote(step), quote(&hint)))
    };
    Vec::from_iter(build.setup.code.iter().filter_map(arm)).join(" ")
}

fn way_past(step: &str) -> Option<String> {
    let words: Vec<_> = step.split([' ', '\n', ';', '"', '\'']).collect();
    if let Some(folder) = words.iter().find_map(|word| word.strip_suffix("/bin/activate")) {
        return Some(format!(
            "To make the environment, put this step before that one in `setup`, and leave only the installing to \
             `build`:\n  test -d {folder} || python3 -m venv {folder}"
        ));
    }
    words.iter().any(|word| ["activate", "source", ".", "cd"].contains(word)).then(|| {
        format!(
            "If this step needs what the build makes, keep it for the job alone:\n  \
             if [ -n \"$RMPROXY_JOB_ID\" ]; then {step}; fi"
        )
    })
}

/// Code for bash, or else `sh`. It starts in the job's directory.
pub fn build_script(build: &ResolvedBuild, profile: &Profile) -> String {
    let mut lines = vec![
        "rmproxy_newline='\n' rmproxy_cwd=$PWD".into(),
        format!("rmproxy_advise() {{ case $rmproxy_step in {} esac; }}", advice(build)),
        r#"rmproxy_end() { printf 'the set-up failed at: %s\n' "$rmproxy_step"; rmproxy_advise; exit "$1"; }"#.into(),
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
