//! What a command job's script must do that only Grid Engine needs.

use super::{installation::GridEngine, slots::Slots};
use crate::{scheduler::Submission, shell::ShellFile};
use rmproxy_protocol::Condition;

/// What Grid Engine is told in place of 99 and 100.
pub(super) const STAND_IN_CODES: [i32; 2] = [227, 228];

const HIDE_SPECIAL_CODES: ShellFile = ShellFile(include_str!("hide_special_codes.sh"));

const CHECK_PARENT: ShellFile = ShellFile(include_str!("check_parent.sh"));

pub(super) fn prologue(engine: &GridEngine, job: &Submission, slots: &Slots) -> Vec<String> {
    let mut lines = vec![HIDE_SPECIAL_CODES.code()];
    if slots.per_task > 1 && slots.count > slots.per_task {
        lines.push(format!(
            "# MPI would start a rank on every slot of the first hosts.\n\
             awk '{{ $2 = int($2 / {}); if ($2) print }}' \"$PE_HOSTFILE\" >\"$TMPDIR/rmproxy-hosts\" &&\n    \
             export PE_HOSTFILE=\"$TMPDIR/rmproxy-hosts\"",
            slots.per_task
        ));
    }
    let option = if engine.can_list_masters { " -m" } else { "" };
    let checks = job.after.iter().filter_map(|parent| match parent.on {
        Condition::Success => Some(format!("rmproxy_require {} success{option}", parent.id)),
        Condition::Failure => Some(format!("rmproxy_require {} failure{option}", parent.id)),
        Condition::Any => None,
    });
    let checks: Vec<_> = checks.collect();
    if !checks.is_empty() {
        lines.push(CHECK_PARENT.code());
    }
    [lines, checks].concat()
}
