//! Shows an MPI hosts that it cannot find or reach by itself: a host file, and a stand-in for rsh.
//!
//! Both are set through the environment, so they also hold for an `mpirun` that the user's command starts.

use super::hydra::FORGET_SRUN;
use crate::{
    mpi::MpiFamily,
    shell::{Hosts, ShellFile, quote},
};

impl MpiFamily {
    /// The name of its host file, and what stands between a host and its slots there.
    fn host_file(self) -> (&'static str, &'static str) {
        match self {
            Self::OpenMpi => ("openmpi", " slots="),
            Self::Hydra => ("hydra", ":"),
        }
    }

    fn host_settings(self) -> &'static str {
        match self {
            Self::OpenMpi => {
                r#"export OMPI_MCA_orte_default_hostfile="$rmproxy_mpi/openmpi" PRTE_MCA_prte_default_hostfile="$rmproxy_mpi/openmpi""#
            }
            Self::Hydra => r#"export HYDRA_HOST_FILE="$rmproxy_mpi/hydra" HYDRA_RMK=user"#,
        }
    }

    /// The stand-in exists only on this host, so daemons must not start each other. Nor may they
    /// detach: a scheduler kills what is left when the process that it started ends.
    fn rsh_settings(self) -> String {
        match self {
            Self::OpenMpi => ShellFile(include_str!("openmpi_rsh.sh")).code(),
            Self::Hydra => r#"export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC="$rmproxy_mpi/agent""#.into(),
        }
    }
}

/// Shell code for when the ranks have ended.
pub(crate) const CLEANUP: &str = r#"[ -z "$rmproxy_mpi" ] || command -p rm -r "$rmproxy_mpi""#;

/// Turns any such list into a host file. This host comes first, so that rank 0 is here under every MPI.
const COUNT_SLOTS: &str = include_str!("count_slots.awk");

/// A shell word for code that gives another host's shell this one's stack limit and umask.
const SAME_LIMITS: &str = r#""ulimit -S -s $(ulimit -S -s) 2>/dev/null; umask $(umask);""#;

const FALLBACK_HOSTS: ShellFile = ShellFile(include_str!("fallback_hosts.sh"));
const FALLBACK_RSH: ShellFile = ShellFile(include_str!("fallback_rsh.sh"));
const USE_EVERY_HOST: ShellFile = ShellFile(include_str!("use_every_host.sh"));

/// Shell code that writes a host file for each of `families`.
fn write_host_files(hosts: &Hosts, families: &[MpiFamily], ranks: u32) -> Vec<String> {
    let spread = if hosts.spread { ranks } else { 0 };
    let mut lines = vec![
        "rmproxy_step='listing the hosts of the job'".into(),
        format!(r#"rmproxy_mpi=$(command -p mktemp -d "${{TMPDIR:-/tmp}}{}XXXXXX") || rmproxy_end $?"#, Hosts::FOLDER),
        format!("{} </dev/null >\"$rmproxy_mpi/hosts\" || rmproxy_end $?", hosts.list),
        format!("rmproxy_count_slots='{}'", COUNT_SLOTS.trim_end()),
    ];
    for family in families {
        let (file, between) = family.host_file();
        lines.push(format!(
            "command -p awk -v spread={spread} -v between='{between}' -v here=\"$(command -p uname -n)\" \
                 \"$rmproxy_count_slots\" \"$rmproxy_mpi/hosts\" >\"$rmproxy_mpi/{file}\" || rmproxy_end $?"
        ));
    }
    lines.push("rmproxy_step=".into());
    lines
}

/// Shell code for an MPI that may find `hosts` by itself, or may not. Their list has a line for each host.
/// It changes nothing for a job on one host.
pub(super) fn fallback(hosts: &Hosts, ranks: u32) -> Vec<String> {
    let are_several = "command -p awk '!seen[$1]++ { n++ } END { exit n < 2 }'";
    let mut lines = vec!["rmproxy_mpi=".into(), format!("if {} </dev/null | {are_several}; then", hosts.list)];
    lines.extend(write_host_files(hosts, &MpiFamily::ALL, ranks));
    lines.push(FALLBACK_HOSTS.code());
    if let Some(start) = &hosts.start {
        lines.extend(write_rsh(start, SAME_LIMITS));
        lines.push(FALLBACK_RSH.code());
    }
    lines.push("fi".into());
    lines
}

/// Shell code that makes `families` start `ranks` ranks on `hosts`.
pub(crate) fn preparation(hosts: &Hosts, families: &[MpiFamily], ranks: u32) -> Vec<String> {
    let mut lines = write_host_files(hosts, families, ranks);
    lines.extend(families.iter().map(|family| family.host_settings().into()));
    let hide = hide(hosts);
    if families.contains(&MpiFamily::Hydra) && (hosts.start.is_some() || !hide.is_empty()) {
        lines.push(FORGET_SRUN.code());
    }
    if let Some(start) = &hosts.start {
        lines.extend(write_rsh(start, &quote(&hide)));
        lines.extend(families.iter().map(|family| family.rsh_settings()));
    }
    lines.extend((!hide.is_empty()).then_some(hide));
    lines
}

/// Shell code to follow `fallback` or `preparation`, so that no host is left without a rank while another has two.
pub(crate) fn use_every_host(ranks: u32) -> String {
    format!("rmproxy_ranks={ranks}\n{}", USE_EVERY_HOST.code())
}

fn hide(hosts: &Hosts) -> String {
    let names: Vec<_> = hosts.hidden.iter().map(|name| name.replace('*', "[A-Za-z0-9_]*")).collect();
    let list = format!("awk 'BEGIN {{ for (name in ENVIRON) if (name ~ /^({})$/) print name }}'", names.join("|"));
    if names.is_empty() { String::new() } else { format!("unset rmproxy_none $(command -p {list});") }
}

/// Writes the stand-in for rsh, which takes a host and words for a shell there.
/// The scheduler's command gets back the variables that were hidden. `first` is one shell word: code to run there first.
fn write_rsh(start: &str, first: &str) -> [String; 3] {
    let script = [
        "#!/bin/sh".into(),
        r#"command . "${0%/*}/variables""#.into(),
        // Hydra passes `-x` when it is told that this is ssh.
        r#"while [ "${1#-}" != "$1" ]; do shift; done"#.into(),
        format!("host=$1; shift; line={first}\" $*\""),
        format!("exec {start} </dev/null"),
    ];
    let lines: Vec<_> = script.iter().map(|line: &String| quote(line)).collect();
    [
        // In `sh`, because bash would write `declare`.
        r#"/bin/sh -c 'export -p' >"$rmproxy_mpi/variables" || rmproxy_end $?"#.into(),
        format!("printf '%s\\n' {} >\"$rmproxy_mpi/agent\" || rmproxy_end $?", lines.join(" ")),
        r#"command -p chmod u+x "$rmproxy_mpi/agent""#.into(),
    ]
}
