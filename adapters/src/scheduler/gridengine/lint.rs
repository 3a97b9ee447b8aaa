//! What Grid Engine makes of the values in `#$` lines. qsub checks some as it reads them, and the master
//! checks the others, so that those count only if nothing overrides them.

use super::{directives, option_table::OPTIONS};
use crate::directive::{
    Context, Dialect, Findings, Requested, ValueKind,
    reading::{GivenOption, Reading, Word},
};
use rmproxy_protocol::{
    Memory,
    Severity::{Error, Warning},
    Walltime,
};
use std::{collections::BTreeMap, sync::OnceLock};

pub(super) static DIALECT: Dialect = Dialect {
    title: "Grid Engine",
    prefix: "#$",
    options: OPTIONS,
    submitter: "qsub",
    read: |script| directives::read(script, DIALECT.prefix),
    check,
    recognise: |_| true,
    expands: |option, name| option.value == ValueKind::Path && (name == "~" || EXPANDED.contains(&name)),
    also_reads: &[],
    shell_option: Some("-S"),
    refuses_odd_files: false,
    refuses_mistakes: true,
    index: OnceLock::new(),
};

const EXPANDED: [&str; 6] = ["HOME", "USER", "JOB_ID", "JOB_NAME", "HOSTNAME", "TASK_ID"];
const SWITCHES: [&str; 7] = ["-b", "-j", "-now", "-R", "-r", "-shell", "-sync"];
const TIMES: [&str; 4] = ["h_rt", "s_rt", "h_cpu", "s_cpu"];
const SIZES: [&str; 8] = ["h_vmem", "s_vmem", "h_data", "h_rss", "h_stack", "h_fsize", "mem_free", "virtual_free"];

/// Small letters are powers of 1000, so `10m` is ten million, even of seconds.
fn number(text: &str) -> Option<f64> {
    if let Some(digits) = text.strip_prefix("0x") {
        return u32::from_str_radix(digits, 16).ok().map(f64::from);
    }
    let units = [("kmgt", 1_000_f64), ("KMGT", 1_024.0)];
    let scaled = units.into_iter().find_map(|(letters, base)| {
        letters
            .chars()
            .zip(1..)
            .find_map(|(unit, power)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * base.powi(power)))
    });
    scaled.or_else(|| text.parse().ok())
}

/// Seconds or bytes: one parser reads both.
fn amount(text: &str) -> Option<f64> {
    let field = |text: &str| if text.is_empty() { Some(0.0) } else { number(text) };
    match text.split(':').collect::<Vec<_>>()[..] {
        [all] => number(all),
        [hours, minutes, seconds] => Some(field(hours)? * 3_600.0 + field(minutes)? * 60.0 + field(seconds)?),
        _ => None,
    }
}

/// Each option with whether it is a demand, and not a wish after `-soft`.
fn with_hardness(options: &[GivenOption]) -> impl Iterator<Item = (&GivenOption, bool)> {
    options.iter().scan(true, |is_hard, given| {
        *is_hard = given.name == "-hard" || *is_hard && given.name != "-soft";
        Some((given, *is_hard))
    })
}

/// The last value of each resource, by its name and whether it is a demand.
fn resources(options: &[GivenOption]) -> BTreeMap<(String, bool), Option<Word>> {
    let mut found = BTreeMap::new();
    for (given, is_hard) in with_hardness(options).filter(|(given, _)| given.name == "-l") {
        for item in given.values.iter().flat_map(|list| list.split(',')) {
            for item in item.split(' ') {
                let (name, value) = item.split_once('=').map_or((item, None), |(name, value)| (name, Some(value)));
                found.insert((name.text, is_hard), value);
            }
        }
    }
    found
}

fn check_as_read(given: &GivenOption, value: &Word, findings: &mut Findings) {
    let text = value.text.as_str();
    let is_range = text.starts_with(|c: char| c.is_ascii_digit() || "-+.".contains(c));
    let (code, what, hint) = match given.name.as_str() {
        name if SWITCHES.contains(&name) && !["y", "yes", "n", "no"].contains(&&*text.to_ascii_lowercase()) => {
            ("invalid_value", "yes or no", "write y or n")
        }
        "-m" if !text.chars().all(|c| "beasn, ".contains(c)) => {
            ("invalid_value", "a list of mail events", "use the letters b, e, a and s, or n")
        }
        "-N" if text.contains('/') => ("invalid_name", "a job name", "leave out the /"),
        "-t" if !is_range || text.contains('%') => {
            ("invalid_value", "a range of indices", "write it as in 1-9:2, and limit how many run with -tc")
        }
        "-pe" if !is_range => ("invalid_count", "a count of slots", "write a number, or a range: 2-4"),
        "-tc" if !is_range => ("invalid_count", "a count", "write a whole number"),
        _ => return,
    };
    findings.bad_value(Error, code, value, what, hint);
}

fn check_resource(name: &str, value: &Word, findings: &mut Findings) {
    let (is_time, hint) = (TIMES.contains(&name), "write seconds, or h:m:s with both colons");
    match amount(&value.text) {
        None if is_time => findings.bad_value(Error, "invalid_time", value, "a time", hint),
        None if SIZES.contains(&name) => {
            findings.bad_value(Error, "invalid_size", value, "a size", "write a number and K, M or G, as in 4G");
        }
        Some(_) if is_time && value.text.ends_with(['m', 'M']) => {
            findings.bad_value(Warning, "invalid_time", value, "minutes, but millions of seconds", hint);
        }
        _ => {}
    }
}

/// Only a warning, because we submit such a job under a legal name.
fn check_name(name: &Word, findings: &mut Findings) {
    let text = name.text.as_str();
    let is_illegal = text.chars().next().is_none_or(|first| first.is_ascii_digit())
        || text.contains(|c: char| !c.is_ascii_graphic() || ":@\\*?".contains(c))
        || ["none", "all", "template"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_illegal && !text.contains('/') {
        let hint = "start with a letter, use ASCII without spaces or : @ \\ * ?, and avoid none, all and template";
        findings.bad_value(Warning, "invalid_name", name, "a name that plain qsub takes", hint);
    }
}

fn check_braces(path: &Word, findings: &mut Findings) {
    for name in EXPANDED {
        let braced = format!("${{{name}}}");
        if let Some(at) = path.text.find(&braced) {
            let span = path.part(at..at + braced.len()).span;
            let message = format!("Grid Engine expands ${name} only without braces");
            findings.add(Warning, "unexpanded_variable", &span, message).hint(format!("write ${name}"));
        }
    }
}

fn check(reading: &Reading, context: &Context, findings: &mut Findings) -> Requested {
    for (given, value) in reading.options.iter().filter_map(|given| Some((given, given.values.last()?))) {
        check_as_read(given, value, findings);
    }
    let options = directives::in_force(reading);
    let last = |name: &str| options.iter().rfind(|given| given.name == name).and_then(|given| given.values.last());
    let resources = resources(options);
    for (name, value) in resources.iter().filter_map(|((name, _), value)| Some((name, value.as_ref()?))) {
        check_resource(name, value, findings);
    }
    if let Some(name) = last("-N") {
        check_name(name, findings);
    }
    if let Some(range) = last("-t").filter(|range| range.text.starts_with("0-") && !range.text.contains('%')) {
        findings.bad_value(Error, "invalid_value", range, "a range of indices", "start at 1");
    }
    // Without -cwd or -wd, a relative path starts at the home folder.
    let has_base = options.iter().any(|given| ["-cwd", "-wd"].contains(&&*given.name));
    for file in ["-o", "-e"].into_iter().filter_map(last) {
        check_braces(file, findings);
        if has_base || file.text.starts_with('/') {
            findings.output_folder(context, last("-wd"), file, "the job will stay in an error state");
        }
    }

    let demand = |name: &str| resources.get(&(name.into(), true)).and_then(Option::as_ref);
    let whole = |text: &str| amount(text).filter(|it| it.is_finite() && *it >= 1.0).map(|it| it as u64);
    // Several -q add up to a list.
    let queues: Vec<_> = with_hardness(options).filter(|(given, is_hard)| given.name == "-q" && *is_hard).collect();
    Requested {
        queue: findings.asked_name(queues.first().filter(|_| queues.len() == 1).and_then(|(given, _)| given.value())),
        time: findings.asked(demand("h_rt"), |text| whole(text).map(Walltime::from_seconds)),
        tasks: findings.asked(last("-pe"), |text| text.split('-').next()?.parse().ok().filter(|slots| *slots > 0)),
        memory_per_cpu: findings.asked(demand("h_vmem"), |text| {
            whole(text).map(|bytes| bytes >> 20).filter(|size| *size > 0).map(Memory::from_mebibytes)
        }),
        ..Requested::default()
    }
}
