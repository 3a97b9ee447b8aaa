//! Shows an MPI hosts that it cannot find or reach by itself: a host file, and an agent in the place of ssh.
//!
//! Both are set through the environment, so they also hold for an `mpirun` that the user's command starts.

use crate::{mpi::MpiFamily, script::quote};

/// Hosts, and the way to them. The fields are POSIX `sh`.
#[derive(Clone, Debug)]
pub struct Hosts {
    /// Prints `HOST`, `HOST:SLOTS`, `HOST SLOTS` or `HOST slots=SLOTS` for each. Repeats add up.
    pub list: String,
    /// Share the ranks out evenly, whatever `list` says about slots.
    pub spread: bool,
    /// Has a shell on `$host` run `$line`, and waits. Without it, the MPI goes its usual way.
    pub start: Option<String>,
    /// Variables that only `list` and `start` may see. A final `*` matches any rest of a name.
    pub hidden: Vec<String>,
}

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

    /// The agent exists only on this host, so daemons must not start each other. Nor may they
    /// detach: a scheduler kills what is left when the process that it started ends.
    fn agent_settings(self) -> &'static str {
        match self {
            Self::OpenMpi => {
                r#"export OMPI_MCA_plm=rsh OMPI_MCA_plm_rsh_agent="$rmproxy_mpi/agent" OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_orte_leave_session_attached=1
export PRTE_MCA_plm=ssh PRTE_MCA_plm_ssh_agent="$rmproxy_mpi/agent" PRTE_MCA_plm_ssh_no_tree_spawn=1 PRTE_MCA_prte_leave_session_attached=1"#
            }
            Self::Hydra => r#"export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC="$rmproxy_mpi/agent""#,
        }
    }
}

/// Shell code for when the ranks have ended.
pub(crate) const CLEANUP: &str = r#"command -p rm -r "$rmproxy_mpi""#;

/// Turns any such list into a host file. This host comes first, so that rank 0 is here under every MPI.
const COUNT_SLOTS: &str = include_str!("count_slots.awk");

impl Hosts {
    /// Shell code that makes `families` start `ranks` ranks on these hosts.
    pub(crate) fn preparation(&self, families: &[MpiFamily], ranks: u32) -> Vec<String> {
        let spread = if self.spread { ranks } else { 0 };
        let mut lines = vec![
            "rmproxy_step='listing the hosts of the job'".into(),
            "rmproxy_mpi=$(command -p mktemp -d) || rmproxy_end $?".into(),
            format!("{} </dev/null >\"$rmproxy_mpi/hosts\" || rmproxy_end $?", self.list),
            format!("rmproxy_count_slots='{}'", COUNT_SLOTS.trim_end()),
        ];
        for family in families {
            let (file, between) = family.host_file();
            lines.push(format!(
                "command -p awk -v spread={spread} -v between='{between}' -v here=\"$(command -p uname -n)\" \
                 \"$rmproxy_count_slots\" \"$rmproxy_mpi/hosts\" >\"$rmproxy_mpi/{file}\" || rmproxy_end $?"
            ));
            lines.push(family.host_settings().into());
        }
        lines.push("rmproxy_step=".into());
        let hide = self.hide();
        if let Some(start) = &self.start {
            lines.extend(agent(start, &hide));
            lines.extend(families.iter().map(|family| family.agent_settings().into()));
        }
        lines.extend((!hide.is_empty()).then_some(hide));
        lines
    }

    fn hide(&self) -> String {
        let names: Vec<_> = self.hidden.iter().map(|name| name.replace('*', "[A-Za-z0-9_]*")).collect();
        let list = format!("awk 'BEGIN {{ for (name in ENVIRON) if (name ~ /^({})$/) print name }}'", names.join("|"));
        if names.is_empty() { String::new() } else { format!("unset rmproxy_none $(command -p {list});") }
    }
}

/// It is called like ssh: a host, then words for a shell there. The scheduler's command gets back
/// the variables that were hidden, and what it sets on the other host is hidden again.
fn agent(start: &str, hide: &str) -> [String; 3] {
    let script = [
        "#!/bin/sh".into(),
        r#"command . "${0%/*}/variables""#.into(),
        format!("host=$1; shift; line={}\" $*\"", quote(hide)),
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
