//! What the qsub of PBS Pro and OpenPBS makes of the values in `#PBS` lines.

use super::option_table::OPTIONS;
use crate::{
    directive::{Context, Dialect, Findings, Requested, reading::Reading},
    scheduler::pbs_family::{
        directives::{self, PREFIX},
        lint::{self, largest, resource},
    },
};
use rmproxy_protocol::Severity::{self, Error, Warning};
use std::sync::OnceLock;

pub(super) static DIALECT: Dialect = Dialect {
    title: "PBS Pro",
    prefix: PREFIX,
    options: OPTIONS,
    submitter: "qsub",
    read: |script| directives::read(OPTIONS, script, PREFIX),
    check,
    recognise: |reading| !lint::is_for_torque(reading),
    expands: |_, _| false,
    also_reads: &[],
    shell_option: Some("-S"),
    refuses_odd_files: true,
    refuses_mistakes: true,
    index: OnceLock::new(),
};

fn check_torque_syntax(reading: &Reading, findings: &mut Findings) {
    let (nodes, options) = lint::torque_marks(reading);
    if let Some(nodes) = nodes {
        let message = "`nodes` with `ppn` is Torque's way, which PBS Pro converts unless the site forbids it".into();
        findings.add(Warning, "other_pbs", &nodes.span, message).hint("write it as in select=2:ncpus=8:mpiprocs=8");
    }
    for given in options {
        let message = format!("{} is an option of Torque, and this is PBS Pro", given.name);
        findings.add(Warning, "other_pbs", &given.typed.span, message).hint(match given.name.as_str() {
            "-t" => "write an array as in -J 1-9",
            "-d" => "use `cd` in the script",
            _ => "pass values to the script with -v",
        });
    }
}

fn check_name_and_array(reading: &Reading, refusal: Severity, findings: &mut Findings) {
    if let Some(name) = reading.value("-N").filter(|name| !name.text.chars().all(super::DIALECT.allows_in_name)) {
        // Which other signs pass depends on the release.
        let severity = if name.text.contains([' ', '/']) { refusal } else { Warning };
        findings.bad_value(severity, "invalid_value", name, "a job name", "use letters, digits, _, -, . and +");
    }
    let Some(array) = reading.value("-J") else { return };
    let range = array.text.split([':', '%']).next().and_then(|range| range.split_once('-'));
    let ends = range.and_then(|(first, last)| first.trim().parse::<u64>().ok().zip(last.trim().parse::<u64>().ok()));
    if ends.is_none_or(|(first, last)| first >= last) {
        findings.bad_value(refusal, "invalid_value", array, "a range of two or more indices", "write 1-9 or 1-9:2");
    }
    if let Some(rerun) = reading.value("-r").filter(|rerun| rerun.text == "n") {
        let message = "PBS refuses an array that is not rerunnable".into();
        findings.add(refusal, "conflicting_options", &rerun.span, message).hint("write -r y");
    }
}

fn check(reading: &Reading, context: &Context, findings: &mut Findings) -> Requested {
    // With no cluster and no sign of PBS Pro, the script may be one for Torque.
    let refusal = if context.has_cluster || lint::is_for_pro(reading) { Error } else { Warning };
    check_torque_syntax(reading, findings);
    check_name_and_array(reading, refusal, findings);
    for remark in lint::remarks(reading, findings.source.text) {
        let message = "some releases of PBS Pro refuse a remark after a directive".into();
        findings.add(Warning, "trailing_remark", &remark, message).hint("put it on a line of its own");
    }
    let shared = lint::check(reading, context, refusal, findings);
    let select = resource(reading, "select");
    let most = |name| largest(select.as_ref(), name);
    // Unless they are scattered, chunks may share a host.
    let is_scattered = resource(reading, "place").is_some_and(|place| place.text.split(':').any(|it| it == "scatter"));
    let chunks = |text: &str| {
        let count = |chunk: &str| chunk.split(':').next().and_then(|count| count.parse().ok()).unwrap_or(1);
        text.split('+').map(count).try_fold(0, u32::checked_add)
    };
    Requested {
        nodes: findings.asked(select.as_ref().filter(|_| is_scattered), chunks),
        cpus_per_node: findings.asked_count(most("ncpus").as_ref()),
        memory_per_node: findings.asked(most("mem").as_ref(), lint::memory),
        gpus_per_node: findings.asked_count(most("ngpus").as_ref()),
        ..shared
    }
}
