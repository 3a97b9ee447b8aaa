//! What Torque's qsub makes of the values in `#PBS` lines. No refusal of a value has been observed, so all are warnings.

use super::option_table::OPTIONS;
use crate::{
    directive::{Context, Dialect, Findings, Requested, reading::Reading},
    scheduler::pbs_family::{
        directives::{self, PREFIX},
        lint::{self, largest, resource},
    },
};
use rmproxy_protocol::Severity::Warning;
use std::sync::OnceLock;

pub(super) static DIALECT: Dialect = Dialect {
    title: "Torque",
    prefix: PREFIX,
    options: OPTIONS,
    submitter: "qsub",
    read: |script| directives::read(OPTIONS, script, PREFIX),
    check,
    recognise: lint::is_for_torque,
    // The node expands these paths, with the job's own variables.
    expands: |option, name| {
        ["-o", "-e"].contains(&option.name()) && (name.starts_with("PBS_") || ["HOME", "USER"].contains(&name))
    },
    also_reads: &[],
    shell_option: Some("-S"),
    refuses_odd_files: true,
    refuses_mistakes: false,
    index: OnceLock::new(),
};

fn check(reading: &Reading, context: &Context, findings: &mut Findings) -> Requested {
    let (select, array) = lint::pro_marks(reading);
    for (word, what, hint) in [
        (select.as_ref(), "`select`", "write it as in nodes=2:ppn=8"),
        (array, "an array with -J", "write it as in -t 1-9"),
    ] {
        if let Some(word) = word {
            let message = format!("{what} is PBS Pro's way, and this is Torque");
            findings.add(Warning, "other_pbs", &word.span, message).hint(hint);
        }
    }
    for array in reading.values("-t").filter(|it| !it.text.chars().all(|c| c.is_ascii_digit() || "-,%".contains(c))) {
        findings.bad_value(Warning, "invalid_value", array, "a list of indices", "write them as in 1-9,20%4");
    }
    let shared = lint::check(reading, context, Warning, findings);
    // The count of nodes is left out: Maui and Moab may pack several onto one host.
    let nodes = resource(reading, "nodes");
    Requested {
        cpus_per_node: findings.asked_count(largest(nodes.as_ref(), "ppn").as_ref()),
        gpus_per_node: findings.asked_count(largest(nodes.as_ref(), "gpus").as_ref()),
        ..shared
    }
}
