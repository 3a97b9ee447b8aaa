//! What sbatch makes of the values in `#SBATCH` lines.

use super::{directives, option_table::OPTIONS, rivals::is_gpu};
use crate::directive::{
    self, Context, Dialect, Findings, Release, Requested, ValueKind,
    reading::{GivenOption, Reading, Word},
};
use rmproxy_protocol::{
    Memory,
    Severity::{Error, Warning},
    Walltime,
    reading::quoted,
};
use std::sync::OnceLock;

pub(super) static DIALECT: Dialect = Dialect {
    title: "Slurm",
    prefix: "#SBATCH",
    options: OPTIONS,
    submitter: "sbatch",
    read: directives::read,
    check,
    recognise: |_| true,
    expands: |option, _| option.name() == "--wrap",
    also_reads: &["#PBS", "#BSUB"],
    shell_option: None,
    refuses_odd_files: true,
    refuses_mistakes: true,
    index: OnceLock::new(),
};

const COUNTS: [&str; 3] = ["--ntasks", "--cpus-per-task", "--ntasks-per-node"];
const MAIL_TYPES: [&str; 10] =
    ["NONE", "BEGIN", "END", "FAIL", "REQUEUE", "ALL", "INVALID_DEPEND", "STAGE_OUT", "TIME_LIMIT", "ARRAY_TASKS"];

/// Zero is no limit.
pub(super) fn seconds(text: &str) -> Option<u64> {
    if ["-1", "infinite", "unlimited"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Some(0);
    }
    let number = |text: &str| text.bytes().all(|b| b.is_ascii_digit()).then(|| text.parse::<u32>().ok()).flatten();
    let (days, clock) = text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
    let clock = if days.is_some() && clock.is_empty() { "0" } else { clock };
    let fields: Vec<_> = clock.split(':').map(number).collect::<Option<_>>()?;
    let units: &[u64] = if days.is_some() || fields.len() > 2 { &[3_600, 60, 1] } else { &[60, 1] };
    let clock: u64 = fields.iter().zip(units).map(|(field, unit)| u64::from(*field) * unit).sum();
    (fields.len() <= 3).then_some(u64::from(days.map_or(Some(0), number)?) * 86_400 + clock)
}

fn mebibytes(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match text[number.len()..].to_ascii_uppercase().as_str() {
        "K" | "KB" => 0,
        "" | "M" | "MB" => 10,
        "G" | "GB" => 20,
        "T" | "TB" => 30,
        _ => return None,
    };
    Some(number.trim_start().parse::<u64>().ok()?.saturating_mul(1 << shift).div_ceil(1_024))
}

fn release(context: &Context) -> Option<Release> {
    directive::release(context.version?)
}

/// `-time=5` is `-t` with the value `ime=5`.
fn lacks_a_dash(given: &GivenOption, value: &Word, findings: &mut Findings) -> bool {
    let meant = format!("-{}{}", given.typed.text, value.text.split('=').next().unwrap_or_default());
    let lacks = given.typed.span.end == value.span.start && DIALECT.option(&meant).is_some();
    if lacks {
        let start = given.typed.span.start;
        let message = format!("with one dash, sbatch reads this as {} and a value", quoted(&given.typed.text));
        findings
            .add(Warning, "unknown_option", &(start..value.span.end), message)
            .hint(format!("did you mean `{meant}`?"))
            .fix(format!("Write `{meant}`"), [(start..start, "-".into())]);
    }
    lacks
}

fn check_value(given: &GivenOption, value: &Word, context: &Context, findings: &mut Findings) {
    let (name, text) = (given.name.as_str(), value.text.as_str());
    let is_count = |text: &str| text.trim().trim_end_matches(['k', 'K', 'm', 'M']).parse::<u64>().is_ok_and(|n| n > 0);
    let is_mail_type = |text: &str| MAIL_TYPES.iter().any(|known| text.to_ascii_uppercase().starts_with(known));
    match DIALECT.option(name).map(|option| option.value) {
        Some(ValueKind::Time) if seconds(text).is_none() => {
            findings.bad_value(Error, "invalid_time", value, "a time", "write minutes, h:m:s or days-h:m:s");
        }
        Some(ValueKind::Memory) if mebibytes(text).is_none() => {
            // A release that is newer than these may take `GiB`.
            let may_pass = text.to_ascii_lowercase().ends_with("ib") && release(context).is_none_or(|it| it > (26, 5));
            let hint = "write a whole number and K, M, G or T, as in 1500M";
            findings.bad_value(if may_pass { Warning } else { Error }, "invalid_size", value, "a size", hint);
        }
        _ if COUNTS.contains(&name) && !is_count(text) => {
            findings.bad_value(Error, "invalid_count", value, "a count", "write a whole number from 1");
        }
        _ if name == "--nodes" && !text.chars().all(|c| c.is_ascii_digit() || "kKmM-+,: ".contains(c)) => {
            findings.bad_value(Error, "invalid_count", value, "a count of nodes", "write a number, or a range: 2-4");
        }
        _ if name == "--array" && !text.chars().all(|c| c.is_ascii_digit() || "-,:%[] ".contains(c)) => {
            findings.bad_value(Error, "invalid_value", value, "a list of indices", "write them as in 1-9:2,20%4");
        }
        _ if name == "--mail-type" && !text.split(',').any(is_mail_type) => {
            findings.bad_value(Error, "invalid_value", value, "a mail type", "use BEGIN, END, FAIL, ALL or NONE");
        }
        _ => {}
    }
}

fn check(reading: &Reading, context: &Context, findings: &mut Findings) -> Requested {
    for (given, value) in reading.options.iter().filter_map(|given| Some((given, given.value()?))) {
        if !lacks_a_dash(given, value, findings) {
            check_value(given, value, context, findings);
        }
    }
    let mut sizes =
        reading.options.iter().filter(|it| ["--mem", "--mem-per-cpu", "--mem-per-gpu"].contains(&&*it.name));
    if let Some((first, second)) = sizes.next().and_then(|it| Some((it, sizes.find(|other| other.name != it.name)?))) {
        let message = format!("{} does not go with {}", second.name, first.name);
        let severity = if release(context).is_some_and(|it| it < (20, 2)) { Warning } else { Error };
        findings.add(severity, "conflicting_options", &second.typed.span, message).hint("keep one of them");
    }
    check_for_release(reading, context, findings);
    // Later releases make the folder.
    if release(context).is_none_or(|release| release < (23, 2)) {
        for file in ["--output", "--error"].into_iter().filter_map(|name| reading.value(name)) {
            findings.output_folder(context, reading.value("--chdir"), file, "Slurm before 23.02 fails the job");
        }
    }
    requested(reading, findings)
}

/// What earlier releases let pass.
fn check_for_release(reading: &Reading, context: &Context, findings: &mut Findings) {
    let Some(release) = release(context) else { return };
    let has_gres_gpus = reading.value("--gres").is_some_and(|list| list.text.split(',').any(is_gpu));
    let conflicts = [
        ((23, 2), "--oversubscribe", "--exclusive", reading.has("--exclusive")),
        ((23, 11), "--cpus-per-gpu", "--cpus-per-task", reading.has("--cpus-per-task")),
        ((26, 5), "--gpus-per-node", "--gres=gpu", has_gres_gpus),
    ];
    for (_, name, other, _) in conflicts.into_iter().filter(|(since, .., has_other)| *has_other && release >= *since) {
        if let Some(given) = reading.options.iter().find(|given| given.name == name) {
            let message = format!("{name} does not go with {other}");
            findings.add(Error, "conflicting_options", &given.typed.span, message).hint("keep one of them");
        }
    }
    for given in reading.options.iter().filter(|_| release <= (22, 5)) {
        let Some(value) = given.value() else { continue };
        let typed = findings.source.text.get(given.typed.span.start..value.span.end).unwrap_or_default();
        if value.text.contains(' ') && typed.contains("\\ ") && !typed.contains(['"', '\'']) {
            let message = "this cluster's sbatch ends the value at the space, in spite of the backslash";
            findings.add(Warning, "stray_word", &value.span, message.into()).hint("put the value in quotes");
        }
    }
    for given in reading.options.iter().filter(|given| given.typed.text == "--workdir" && release >= (19, 5)) {
        findings
            .add(Warning, "unknown_option", &given.typed.span, "`--workdir` is the old name of `--chdir`".into())
            .hint("this cluster's sbatch knows only the new one")
            .fix("Write `--chdir`", [(given.typed.span.clone(), "--chdir".into())]);
    }
}

fn requested(reading: &Reading, findings: &Findings) -> Requested {
    let value = |name| reading.value(name);
    let memory = |text: &str| mebibytes(text).filter(|size| *size > 0).map(Memory::from_mebibytes);
    let gpus = |text: &str| text.rsplit(':').next()?.parse().ok().filter(|count| *count > 0);
    let gres = value("--gres").and_then(|list| list.split(',').find(|item| item.text.starts_with("gpu:")));
    let cpus_per_task = findings.asked_count(value("--cpus-per-task")).filter(|_| !reading.has("--overcommit"));
    // Beside --ntasks, --ntasks-per-node is only an upper limit.
    let per_node = value("--ntasks-per-node").filter(|_| !reading.has("--ntasks") && !reading.has("--overcommit"));
    let each = cpus_per_task.as_ref().map_or(1, |cpus| cpus.value);
    Requested {
        queue: findings.asked_name(value("--partition")),
        account: findings.asked_name(value("--account")),
        constraint: findings.asked(value("--constraint"), |text| Some(text.into())),
        time: findings.asked(value("--time-min").or(value("--time")), |text| {
            seconds(text).filter(|seconds| *seconds > 0).map(|it| Walltime::from_seconds(it.next_multiple_of(60)))
        }),
        nodes: findings.asked(value("--nodes"), |text| text.split('-').next()?.parse().ok()),
        tasks: findings.asked_count(value("--ntasks").filter(|_| !reading.has("--overcommit"))),
        cpus_per_node: findings.asked(per_node, |text| text.parse::<u32>().ok()?.checked_mul(each)),
        cpus_per_task,
        memory_per_node: findings.asked(value("--mem"), memory),
        memory_per_cpu: findings.asked(value("--mem-per-cpu"), memory),
        gpus: findings.asked(value("--gpus"), gpus),
        gpus_per_node: findings.asked(value("--gpus-per-node").or(gres.as_ref()), gpus),
    }
}
