//! Gives each rank the same variables under every launcher: its rank, the size, both on its node, and the first host.
//!
//! Launchers have their own names for these, so a shell translates them in each rank and then becomes the program.

use super::{
    choice::{launcher_name, own_launcher},
    launch::Launch,
    ranks::{Ranks, has_option},
    torch,
};
use crate::{
    elastic,
    shell::{ShellFile, quote},
};

const NAMES: &str = "RMPROXY_RANK RMPROXY_SIZE RMPROXY_LOCAL_RANK RMPROXY_LOCAL_SIZE";
const LONE_RANK: &str = "export RMPROXY_RANK=0 RMPROXY_SIZE=1 RMPROXY_LOCAL_RANK=0 RMPROXY_LOCAL_SIZE=1";

const THIS_HOST: &str = "read -r RMPROXY_FIRST_HOST 2>/dev/null </proc/sys/kernel/hostname || \
    RMPROXY_FIRST_HOST=$(command -p uname -n)";

const CHOOSE_SHELL: ShellFile = ShellFile(include_str!("choose_shell.sh"));

/// srun and Open MPI also look for a program in the current folder, and a shell does not.
const START: &str = r#"command -v -- "$1" >/dev/null || [ ! -f "./$1" ] || { rmproxy_file=./$1; shift; set -- "$rmproxy_file" "$@"; }; exec "$@""#;

/// Options with which a launcher does not simply run the first word: it reads it as a list, or copies or seeks it.
const INDIRECT: [&str; 7] = ["multi-prog", "bcast", "app", "configfile", "path", "preload-binary", "xterm"];

/// How one launcher tells a rank who it is.
struct Source {
    /// A variable that only its ranks have.
    mark: &'static str,
    /// Shell code that sets those of `NAMES` that it knows.
    code: &'static str,
}

const OPEN_MPI: Source = Source {
    mark: "OMPI_COMM_WORLD_RANK",
    code: "RMPROXY_RANK=$OMPI_COMM_WORLD_RANK RMPROXY_SIZE=${OMPI_COMM_WORLD_SIZE-} \
        RMPROXY_LOCAL_RANK=${OMPI_COMM_WORLD_LOCAL_RANK-} RMPROXY_LOCAL_SIZE=${OMPI_COMM_WORLD_LOCAL_SIZE-}",
};
const HYDRA: Source = Source {
    mark: "MPI_LOCALRANKID",
    code: "RMPROXY_RANK=${PMI_RANK-${PMI_ID-}} RMPROXY_SIZE=${PMI_SIZE-} \
        RMPROXY_LOCAL_RANK=$MPI_LOCALRANKID RMPROXY_LOCAL_SIZE=${MPI_LOCALNRANKS-}",
};
const PALS: Source = Source {
    mark: "PALS_RANKID",
    code: "RMPROXY_RANK=$PALS_RANKID RMPROXY_LOCAL_RANK=${PALS_LOCAL_RANKID-} RMPROXY_LOCAL_SIZE=${PALS_LOCAL_SIZE-}",
};
const JSRUN: Source = Source {
    mark: "JSM_NAMESPACE_RANK",
    code: "RMPROXY_RANK=$JSM_NAMESPACE_RANK \
        RMPROXY_LOCAL_RANK=${JSM_NAMESPACE_LOCAL_RANK-} RMPROXY_LOCAL_SIZE=${JSM_NAMESPACE_LOCAL_SIZE-}",
};
const APRUN: Source = Source { mark: "ALPS_APP_PE", code: "RMPROXY_RANK=$ALPS_APP_PE" };
const FLUX: Source =
    Source { mark: "FLUX_TASK_RANK", code: "RMPROXY_RANK=$FLUX_TASK_RANK RMPROXY_LOCAL_RANK=${FLUX_TASK_LOCAL_ID-}" };
const SRUN: Source = Source {
    mark: "SLURM_STEP_ID",
    code: "RMPROXY_RANK=${SLURM_PROCID-} RMPROXY_SIZE=${SLURM_STEP_NUM_TASKS-} RMPROXY_LOCAL_RANK=${SLURM_LOCALID-}; \
        rmproxy_count() { RMPROXY_LOCAL_SIZE=$#; }; IFS=,; rmproxy_count ${SLURM_GTIDS-}",
};

/// An MPI's daemons may be the tasks of a scheduler, so its own variables come first.
const ANY: [Source; 7] = [OPEN_MPI, HYDRA, PALS, JSRUN, APRUN, FLUX, SRUN];

/// Adds the variables to what the launcher `name` does.
pub(super) fn add(ranks: &Ranks, name: &str, launch: &mut Launch) {
    if name == "bluegene" {
        return;
    }
    // A job that was submitted from a rank has inherited that rank's.
    let mut lines = vec![format!("unset {NAMES}"), first_host(ranks, name)];
    lines.push(format!("export RMPROXY_FIRST_HOST RMPROXY_LAUNCHER={}", quote(name)));
    lines.extend(ranks.is_torch.then(|| torch::preparation(ranks, name)));
    if name == "none" && is_lone_rank(ranks) {
        lines.push(LONE_RANK.into());
    } else if can_start_a_shell(ranks, name, launch) {
        lines.extend([CHOOSE_SHELL.code(), format!("rmproxy_rank={}", quote(&in_each_rank(ranks, name)))]);
        // A step is named after its program, which is now the shell. A run in an allocation has a name already.
        let names_step = name == "srun" && !ranks.input.shell.shares_job;
        lines.extend(names_step.then(|| r#"set -- --job-name="${SLURM_JOB_NAME-}" "$@""#.into()));
        launch.rank_shell_at = Some(launch.command.len() - ranks.command.len());
    }
    launch.preparation.splice(..0, lines);
}

/// Whether the command, which runs once, is the job's only rank, and starts no others.
fn is_lone_rank(ranks: &Ranks) -> bool {
    let is_users = !elastic::holds_nodes(ranks.input.work, ranks.input.elastic_folder);
    ranks.count == 1 && is_users && own_launcher(ranks).is_none()
}

/// A profile's launcher may be one that takes only a certain kind of program, or that joins the words into one line.
fn can_start_a_shell(ranks: &Ranks, name: &str, launch: &Launch) -> bool {
    let Some(program) = launch.launcher.first() else { return false };
    let is_known = !ranks.input.profile.launchers.contains_key(name)
        || launcher_name(program).is_some()
        || program.rsplit('/').next() == Some("flux");
    is_known && !has_option(&launch.launcher, &INDIRECT) && !ranks.has_option(&INDIRECT)
}

/// Shell code that sets the host of rank 0. An MPI starts that rank beside the script, unless this is a run in an allocation.
fn first_host(ranks: &Ranks, name: &str) -> String {
    let shell = ranks.input.shell;
    let may_be_elsewhere = match name {
        "none" | "fork" => false,
        "mpirun" | "openmpi" | "hydra" => shell.shares_job,
        _ => shell.shares_job || ranks.count > 1,
    };
    if !may_be_elsewhere {
        return THIS_HOST.into();
    }
    format!(
        "RMPROXY_FIRST_HOST=$({{ {}; }} </dev/null 2>/dev/null | command -p awk -F '[ ,:]' 'NR == 1 {{ print $1 }}')\n\
         [ -n \"$RMPROXY_FIRST_HOST\" ] || {THIS_HOST}",
        shell.hosts.list
    )
}

/// The code of the shell that each rank starts as. It is one line.
fn in_each_rank(ranks: &Ranks, name: &str) -> String {
    let sources: &[Source] = match name {
        "srun" => &[SRUN],
        "openmpi" => &[OPEN_MPI],
        "hydra" => &[HYDRA],
        "mpirun" => &[OPEN_MPI, HYDRA, PALS],
        _ => &ANY,
    };
    let branches = sources.iter().map(|Source { mark, code }| format!("[ -n \"${{{mark}-}}\" ]; then {code}; "));
    let mut parts = vec![format!("if {}fi", Vec::from_iter(branches).join("elif "))];
    let starter = ranks.input.shell.rank_starter.as_ref().filter(|_| name == "native");
    parts.extend(starter.map(|starter| format!("RMPROXY_RANK=${{{}?}}", starter.rank_variable)));
    parts.push(format!(": \"${{RMPROXY_SIZE:={}}}\"", ranks.count));
    parts.extend((sources.len() == ANY.len()).then(|| from_the_shape(ranks)).flatten());
    parts.push(format!("export {NAMES}"));
    parts.extend(ranks.is_torch.then(|| torch::in_each_rank(ranks, name)));
    parts.push(START.into());
    parts.join("; ")
}

/// Shell code for a launcher that does not say which ranks share a node, if the job's size tells.
fn from_the_shape(ranks: &Ranks) -> Option<String> {
    let nodes = ranks.attributes.nodes.map(u32::from);
    let each = ranks.on_each_node().or((nodes == Some(ranks.count)).then_some(1));
    let (local_rank, each) = match each {
        _ if nodes == Some(1) || ranks.count == 1 => ("${RMPROXY_RANK-}", ranks.count),
        Some(1) => ("0", 1),
        each => ("", each?),
    };
    Some(format!(": \"${{RMPROXY_LOCAL_RANK:={local_rank}}}\" \"${{RMPROXY_LOCAL_SIZE:={each}}}\""))
}
