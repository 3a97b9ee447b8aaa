//! Starts the ranks as children of the job's script, which needs no MPI.

use super::{
    launch::{Launch, PLAIN_LABEL},
    ranks::Ranks,
    torch,
};
use crate::{job::invalid, scheduler::SchedulerKind, shell::ShellFile};
use rmproxy_protocol::{Diagnostic, Result};

/// A slip of the finger must not fill the process table of a shared machine.
const MAX_RANKS: u32 = 1_024;

/// `sed` would hold lines back until its buffer is full. The filter outlives a cancel, to pass on last words.
const LABELLER: ShellFile = ShellFile(include_str!("label_lines.sh"));

/// Named pipes keep the rank a child of the script, with a pid to signal and a code to wait for.
const START_LABELLED: ShellFile = ShellFile(include_str!("start_labelled.sh"));

pub(super) fn launch(ranks: &Ranks, diagnostics: &mut Vec<Diagnostic>) -> Result<Launch> {
    ranks.refuse_launcher_args("fork")?;
    let count = ranks.count;
    if count > MAX_RANKS {
        let problem = format!("the launcher `fork` starts at most {MAX_RANKS} ranks, and the job has {count}");
        return Err(invalid("tasks", problem, "ask for fewer, or choose a cluster"));
    }
    let has_one_node = ranks.attributes.nodes.is_some_and(|nodes| nodes.get() == 1);
    if count > 1 && !has_one_node && ranks.input.profile.scheduler != SchedulerKind::LOCAL {
        diagnostics.push(Diagnostic::warning("first_node_only", "`fork` starts all ranks on the job's first node"));
    }
    let start = if ranks.labels() { START_LABELLED.code() } else { "rmproxy_start".into() };
    let for_torch = if ranks.is_torch { format!("; {}", torch::in_each_rank(ranks, "fork")) } else { String::new() };
    Ok(Launch {
        preparation: ranks.labels().then(|| LABELLER.code()).into_iter().collect(),
        command: ranks.command.clone(),
        start: Some(format!(
            "export RMPROXY_SIZE={count} RMPROXY_LOCAL_SIZE={count} RMPROXY_RANK=0\n\
             while [ \"$RMPROXY_RANK\" -lt {count} ]; do\n    \
                 export RMPROXY_LOCAL_RANK=$RMPROXY_RANK{for_torch}\n    \
                 {start}\n    \
                 RMPROXY_RANK=$((RMPROXY_RANK + 1))\n\
             done"
        )),
        cleanup: ranks.labels().then_some(
            "for rmproxy_pid in $rmproxy_filters; do until rmproxy_wait; do :; done; done; command -p rm -r \"$rmproxy_pipes\"",
        ),
        label_formats: vec![PLAIN_LABEL.into()],
        ..Launch::default()
    })
}
