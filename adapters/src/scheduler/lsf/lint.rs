//! What bsub makes of the values in `#BSUB` lines. An error is what its manual, or Lava's source, rules out.

use super::{directives, option_table::OPTIONS};
use crate::directive::{
    Context, Dialect, Findings, Requested, ValueKind,
    reading::{Reading, Word},
    source::{Span, lines},
};
use regex::Regex;
use rmproxy_protocol::{
    Severity::{self, Error, Note, Warning},
    Walltime,
    reading::quoted,
};
use std::sync::{LazyLock, OnceLock};

pub(super) static DIALECT: Dialect = Dialect {
    title: "LSF",
    prefix: "#BSUB",
    options: OPTIONS,
    submitter: "bsub",
    read: directives::read,
    check,
    recognise: |_| true,
    expands: |option, _| ["-E", "-Ep", "-env", "-rnc"].contains(&option.name()),
    also_reads: &[],
    shell_option: None,
    refuses_odd_files: false,
    refuses_mistakes: false,
    index: OnceLock::new(),
};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static SIZE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[0-9]+(\.[0-9]+)? ?([KMGTPEZ]B?)?!?$"));
static RESERVED_MEMORY: LazyLock<Regex> = LazyLock::new(|| pattern(r"rusage\s*\[(?:[^\]]*[\s,:])?mem\s*=\s*([\w.]+)"));
static INDEX_RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*([0-9]+)(\s*-\s*[0-9]+(\s*:\s*[0-9]+)?)?\s*$"));

fn number(text: &str) -> Option<u32> {
    text.trim().parse().ok()
}

fn minutes(text: &str) -> Option<u64> {
    let (hours, minutes) = text.split_once(':').unwrap_or(("0", text));
    Some(u64::from(number(hours)?) * 60 + u64::from(number(minutes)?))
}

fn check_time(value: &Word, worst: Severity, findings: &mut Findings) {
    // A host or model may follow, whose speed scales the limit.
    let clock = value.text.split('/').next().unwrap_or_default();
    if minutes(clock).is_none() {
        // The manual has no seconds, but does not say that they are refused.
        let may_pass = clock.chars().all(|c| c.is_ascii_digit() || ":.".contains(c));
        let hint = "write minutes or hours:minutes, without seconds: 1:30 is 90 minutes";
        findings.bad_value(if may_pass { Warning } else { worst }, "invalid_time", value, "a time for LSF", hint);
    }
}

fn check_unit(size: &Word, findings: &mut Findings) {
    if number(&size.text).is_some_and(|size| size > 0) {
        let message = format!("{} has no unit, so its size depends on the site", quoted(&size.text));
        findings
            .add(Note, "missing_unit", &size.span, message)
            .hint("write the unit, as in 4000MB: LSF_UNIT_FOR_LIMITS decides otherwise");
    }
}

/// The array is part of the name: `NAME[INDICES]%THROTTLE`.
fn check_array(name: &Word, worst: Severity, findings: &mut Findings) {
    let Some((_, rest)) = name.split_once('[') else { return };
    let hint = "write the name in quotes, as in \"name[1-9:2,20]%4\"";
    let Some((indices, _)) = rest.split_once(']') else {
        return findings.bad_value(Warning, "invalid_value", name, "a name with an array", hint);
    };
    let first = |range: &Word| INDEX_RANGE.captures(&range.text).map(|found| number(&found[1]));
    if indices.split(',').any(|range| first(&range).is_none()) {
        findings.bad_value(worst, "invalid_value", &indices, "a list of indices", hint);
    } else if let Some(range) = indices.split(',').find(|range| first(range) == Some(Some(0))) {
        findings
            .add(worst, "invalid_value", &range.span, "LSF counts the elements of an array from 1".into())
            .hint("start at 1, and subtract 1 from $LSB_JOBINDEX in the script");
    }
}

fn check_value(name: &str, value: &Word, worst: Severity, findings: &mut Findings) {
    let text = value.text.as_str();
    match (name, DIALECT.option(name).map(|option| option.value)) {
        (_, Some(ValueKind::Time)) => check_time(value, worst, findings),
        (_, Some(ValueKind::Memory)) if !SIZE.is_match(text) => {
            findings.bad_value(Warning, "invalid_size", value, "a size", "write a number and KB, MB, GB or TB");
        }
        ("-M" | "-v", _) => check_unit(value, findings),
        ("-R", _) => {
            for size in RESERVED_MEMORY.captures_iter(text).filter_map(|found| found.get(1)) {
                check_unit(&value.part(size.range()), findings);
            }
        }
        ("-J", _) => check_array(value, worst, findings),
        ("-n", _) if !text.splitn(2, ',').all(|count| number(count).is_some_and(|count| count > 0)) => {
            let severity = if text.starts_with(|c: char| c.is_ascii_digit()) { Warning } else { worst };
            findings.bad_value(severity, "invalid_count", value, "a count", "write a whole number from 1, or min,max");
        }
        _ => {}
    }
}

/// Warns of directives after the first command, and gives the lines that every release reads.
fn check_places(reading: &Reading, findings: &mut Findings) -> Vec<Span> {
    let (mut certain, mut first_command) = (Vec::new(), None);
    for line in lines(findings.source.text) {
        first_command = first_command.or(line.is_command().then_some(line.number));
        let is_directive = reading.directives.binary_search_by_key(&line.span().end, |span| span.end).is_ok();
        match first_command.filter(|_| is_directive) {
            Some(command) => {
                let message = format!("only some releases of LSF read this, after the command on line {command}");
                findings.add(Warning, "misplaced_directive", &line.span(), message).hint(format!(
                    "move it above line {command}; if it is for another job, give it to that job's bsub"
                ));
            }
            None if is_directive && line.text.starts_with(DIALECT.prefix) => certain.push(line.span()),
            None if is_directive && !line.text.trim_start().starts_with(DIALECT.prefix) => {
                let message = "bsub may read this line, in spite of the space after `#`".into();
                findings
                    .add(Warning, "accidental_directive", &line.span(), message)
                    .hint("write ##BSUB to turn it off, or #BSUB to keep it");
            }
            None => {}
        }
    }
    certain
}

fn check(reading: &Reading, context: &Context, findings: &mut Findings) -> Requested {
    let certain = check_places(reading, findings);
    let is_certain = |word: &Word| {
        let line = certain.get(certain.partition_point(|line| line.end <= word.span.start));
        line.is_some_and(|line| line.contains(&word.span.start))
    };
    // The manual does not say which of two values counts.
    let only = |name| reading.value(name).filter(|word| is_certain(word) && reading.values(name).nth(1).is_none());
    for (given, value) in reading.options.iter().filter_map(|given| Some((given, given.value()?))) {
        check_value(&given.name, value, if is_certain(value) { Error } else { Warning }, findings);
    }
    // LSF creates the folder that -cwd or -outdir names, or a path that ends in a slash.
    let is_moved = reading.has("-cwd") || reading.has("-outdir");
    for file in ["-o", "-oo", "-e", "-eo"].into_iter().filter_map(|name| reading.value(name)) {
        if !file.text.ends_with('/') && (!is_moved || file.text.starts_with('/')) {
            findings.output_folder(context, None, file, "the output may be mailed or lost");
        }
    }
    Requested {
        queue: findings.asked_name(only("-q")),
        account: findings.asked_name(only("-P")),
        time: findings.asked(only("-W"), |text| {
            minutes(text).filter(|minutes| *minutes > 0).map(|minutes| Walltime::from_seconds(minutes * 60))
        }),
        nodes: findings.asked_count(only("-nnodes")),
        tasks: findings.asked(only("-n"), |text| number(text.split(',').next()?).filter(|count| *count > 0)),
        // Whether memory and GPUs count for a slot, a host or the job is the site's choice.
        ..Requested::default()
    }
}
