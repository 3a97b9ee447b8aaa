//! Starts the ranks as children of the job's script, which needs no MPI.

use super::{Launch, Ranks};
use crate::{plan::invalid, scheduler::SchedulerKind};
use rmproxy_protocol::{Diagnostic, Result};

/// A slip of the finger must not fill the process table of a shared machine.
const MAX_RANKS: u32 = 1_024;

/// `sed` would hold lines back until its buffer is full. The filter outlives a cancel, to pass on last words.
const LABELLER: &str = r#"rmproxy_label() {
    trap '' TERM
    while IFS= read -r line || [ -n "$line" ]; do printf '%s: %s\n' "$RMPROXY_RANK" "$line"; done
}
rmproxy_filters=
rmproxy_pipes=$(command -p mktemp -d) || rmproxy_end $?"#;

/// Named pipes keep the rank a child of the script, with a pid to signal and a code to wait for.
const START_LABELLED: &str = r#"rmproxy_pipe=$rmproxy_pipes/$RMPROXY_RANK
    command -p mkfifo "$rmproxy_pipe.out" "$rmproxy_pipe.err" || return
    rmproxy_label <"$rmproxy_pipe.out" &
    rmproxy_filters="$rmproxy_filters $!"
    rmproxy_label <"$rmproxy_pipe.err" >&2 &
    rmproxy_filters="$rmproxy_filters $!"
    rmproxy_start >"$rmproxy_pipe.out" 2>"$rmproxy_pipe.err""#;

pub(super) fn launch(ranks: &Ranks, diagnostics: &mut Vec<Diagnostic>) -> Result<Launch> {
    ranks.refuse_launcher_args("fork")?;
    let count = ranks.count;
    if count > MAX_RANKS {
        let problem = format!("the launcher `fork` starts at most {MAX_RANKS} ranks, and the job has {count}");
        return Err(invalid("tasks", problem, "ask for fewer, or choose a cluster"));
    }
    if count > 1 && ranks.request.profile.scheduler != SchedulerKind::LOCAL {
        diagnostics.push(Diagnostic::warning("first_node_only", "`fork` starts all ranks on the job's first node"));
    }
    let start = if ranks.labels() { START_LABELLED } else { "rmproxy_start" };
    Ok(Launch {
        preparation: ranks.labels().then(|| LABELLER.into()).into_iter().collect(),
        command: ranks.command.clone(),
        start: Some(format!(
            "export RMPROXY_SIZE={count} RMPROXY_RANK=0\n\
             while [ \"$RMPROXY_RANK\" -lt {count} ]; do\n    \
                 {start}\n    \
                 RMPROXY_RANK=$((RMPROXY_RANK + 1))\n\
             done"
        )),
        cleanup: ranks.labels().then_some(
            "for rmproxy_pid in $rmproxy_filters; do until rmproxy_wait; do :; done; done; command -p rm -r \"$rmproxy_pipes\"",
        ),
        label_formats: vec![super::PLAIN_LABEL.into()],
        ..Launch::default()
    })
}
