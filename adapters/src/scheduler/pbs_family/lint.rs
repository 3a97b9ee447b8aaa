//! The checks of `#PBS` values that PBS Pro and Torque share, and what tells their scripts apart.

use super::directives;
use crate::directive::{
    Context, Findings, Requested,
    reading::{GivenOption, Reading, Word},
    source::Span,
};
use rmproxy_protocol::{
    Memory,
    Severity::{self, Note, Warning},
    Walltime,
    reading::quoted,
};

const TIMES: [&str; 5] = ["walltime", "cput", "pcput", "min_walltime", "max_walltime"];
const SIZES: [&str; 4] = ["mem", "vmem", "pmem", "pvmem"];
const COUNTS: [&str; 5] = ["ncpus", "ngpus", "mpiprocs", "ompthreads", "ppn"];

/// The names and values in all `-l` lists.
fn resources(reading: &Reading) -> impl Iterator<Item = (Word, Word)> {
    reading.values("-l").flat_map(|list| list.split(',')).filter_map(|item| item.split_once('='))
}

pub(crate) fn resource(reading: &Reading, name: &str) -> Option<Word> {
    resources(reading).filter(|(key, _)| key.text.trim() == name).last().map(|(_, value)| value)
}

/// The names and values in all chunks of a `select` or `nodes`.
fn settings(chunks: &Word) -> Vec<(Word, Word)> {
    let parts = chunks.split('+').flat_map(|chunk| chunk.split(':').collect::<Vec<_>>());
    parts.filter_map(|part| part.split_once('=')).collect()
}

/// The value of the chunk that asks for most. One host must be able to give that much.
pub(crate) fn largest(chunks: Option<&Word>, name: &str) -> Option<Word> {
    let named = settings(chunks?).into_iter().filter(|(key, _)| key.text == name);
    named.map(|(_, value)| value).max_by_key(|value| bytes(&value.text))
}

/// An `-l nodes=…:ppn=…`, and the options that only Torque has.
pub(crate) fn torque_marks(reading: &Reading) -> (Option<Word>, Vec<&GivenOption>) {
    let options = reading.options.iter().filter(|given| ["-t", "-d", "-F"].contains(&&*given.name));
    (resource(reading, "nodes").filter(|nodes| nodes.text.contains(":ppn=")), options.collect())
}

/// An `-l select=…`, and a `-J` with a range. Torque's own `-J` takes a job's id.
pub(crate) fn pro_marks(reading: &Reading) -> (Option<Word>, Option<&Word>) {
    let is_range = |value: &&Word| value.text.split_once('-').is_some_and(|(first, _)| number(first).is_some());
    (resource(reading, "select"), reading.value("-J").filter(is_range))
}

pub(crate) fn is_for_pro(reading: &Reading) -> bool {
    !matches!(pro_marks(reading), (None, None))
}

pub(crate) fn is_for_torque(reading: &Reading) -> bool {
    let (nodes, options) = torque_marks(reading);
    (nodes.is_some() || !options.is_empty()) && !is_for_pro(reading)
}

fn number(text: &str) -> Option<u64> {
    text.bytes().all(|b| b.is_ascii_digit()).then(|| text.parse().ok()).flatten()
}

/// The last field is seconds, however many there are. Torque takes a fourth, for days.
fn seconds(text: &str) -> Option<u64> {
    let whole = text.split_once('.').filter(|(_, part)| number(part).is_some()).map_or(text, |(whole, _)| whole);
    let fields: Vec<_> = whole.trim().rsplit(':').map(number).collect::<Option<_>>()?;
    let parts = fields.iter().zip([1, 60, 3_600, 86_400]).map(|(field, unit)| field.saturating_mul(unit));
    (fields.len() <= 4).then(|| parts.fold(0, u64::saturating_add))
}

fn bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &text[digits.len()..];
    let scale = unit.strip_suffix(['b', 'w']).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == scale)?;
    Some(number(digits)?.saturating_mul(if unit.ends_with('w') { 8 } else { 1 } << (10 * power)))
}

pub(crate) fn memory(text: &str) -> Option<Memory> {
    bytes(text).map(|bytes| bytes >> 20).filter(|size| *size > 0).map(Memory::from_mebibytes)
}

fn check_time(value: &Word, refusal: Severity, findings: &mut Findings) {
    let (severity, unit) = match (seconds(&value.text), value.text.matches(':').count()) {
        (None, _) => {
            // Whether an empty field is refused is not known.
            let severity =
                if value.text.chars().all(|c| c.is_ascii_digit() || ":.".contains(c)) { Warning } else { refusal };
            return findings.bad_value(severity, "invalid_time", value, "a time", "write h:m:s, as in 36:00:00");
        }
        (Some(1..300), 0) => (Warning, "seconds"),
        (Some(1..), 1) => (Note, "minutes and seconds"),
        _ => return,
    };
    let message = format!("qsub reads {} as {unit}", quoted(&value.text));
    findings.add(severity, "bare_time", &value.span, message).hint("write h:m:s, as in 1:30:00");
}

fn check_resource(name: &str, value: &Word, refusal: Severity, findings: &mut Findings) {
    let refusal = if value.text.is_empty() { Warning } else { refusal };
    if TIMES.contains(&name) {
        check_time(value, refusal, findings);
    } else if COUNTS.contains(&name) && value.text.trim().parse::<i64>().is_err() {
        findings.bad_value(refusal, "invalid_count", value, "a count", "write a whole number");
    } else if SIZES.contains(&name) && bytes(&value.text).is_none() {
        let hint = "write a whole number and kb, mb, gb or tb, as in 1500mb";
        findings.bad_value(refusal, "invalid_size", value, "a size", hint);
    } else if SIZES.contains(&name) && number(&value.text).is_some_and(|bytes| (1..1 << 20).contains(&bytes)) {
        let message = format!("qsub reads {} as bytes", quoted(&value.text));
        findings.add(Warning, "bare_size", &value.span, message).hint("add a unit: mb or gb");
    }
}

/// Where the remark at the end of each directive stands.
pub(crate) fn remarks(reading: &Reading, script: &str) -> Vec<Span> {
    let remark = |directive: &Span| {
        let characters = script[directive.clone()].char_indices().map(|(at, c)| (directive.start + at, c));
        let end = directives::split(characters).0.last().map_or(directive.start, |word| word.span.end);
        script[end..directive.end].find('#').map(|at| end + at..directive.end)
    };
    reading.directives.iter().filter_map(remark).collect()
}

fn check_output(reading: &Reading, context: &Context, findings: &mut Findings) {
    let value = |name| reading.value(name).map_or("", |value| value.text.as_str());
    let has_own_folder = reading.has("-d") || reading.has("-w");
    for (name, stream, joined) in [("-o", 'o', "eo"), ("-e", 'e', "oe")] {
        let is_unused = value("-j") == joined || value("-k").contains(stream) && !value("-k").contains('d');
        if let Some(file) = reading.value(name).filter(|it| !is_unused && (!has_own_folder || it.text.starts_with('/')))
        {
            findings.output_folder(context, None, file, "the job's output cannot be delivered");
        }
    }
}

/// `refusal` is the severity of a value that the manual rules out.
pub(crate) fn check(reading: &Reading, context: &Context, refusal: Severity, findings: &mut Findings) -> Requested {
    for (name, value) in resources(reading) {
        match name.text.trim() {
            "select" | "nodes" => {
                settings(&value).iter().for_each(|(name, value)| check_resource(&name.text, value, refusal, findings));
            }
            name => check_resource(name, &value, refusal, findings),
        }
    }
    for value in reading.values("-j").filter(|value| !["oe", "eo", "n"].contains(&&*value.text)) {
        findings.bad_value(Warning, "invalid_value", value, "a way to join the output", "write oe, eo or n");
    }
    for value in reading.values("-m").filter(|value| !value.text.chars().all(|c| "abefjnp".contains(c))) {
        let hint = "write n, or some of a (abort), b (begin) and e (end); the address goes after -M";
        findings.bad_value(Warning, "invalid_value", value, "a list of mail events", hint);
    }
    check_output(reading, context, findings);
    let time = resource(reading, "min_walltime").or_else(|| resource(reading, "walltime"));
    Requested {
        queue: findings.asked_name(reading.value("-q")),
        account: findings.asked_name(reading.value("-A")),
        time: findings.asked(time.as_ref(), |text| seconds(text).filter(|it| *it > 0).map(Walltime::from_seconds)),
        ..Requested::default()
    }
}
