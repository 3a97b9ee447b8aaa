//! The rules for the words of a directive that hold under every scheduler.

use crate::directive::{
    Dialect, Findings, MOST_DIAGNOSTICS, OptionInfo, ValueKind,
    reading::{GivenOption, Mistake, Reading, Word},
};
use regex::Regex;
use rmproxy_protocol::{
    Severity::{Error, Warning},
    reading::quoted,
};
use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{?([A-Za-z_][A-Za-z0-9_]*|[0-9(])\}?").expect("the pattern is valid"));

pub(super) fn check(dialect: &Dialect, reading: &Reading, version: Option<&str>, findings: &mut Findings) {
    let reported: HashSet<_> = findings.found.iter().map(|finding| finding.span.start).collect();
    let is_new = |word: &&Word| !reported.contains(&word.span.start);
    let mut unknown = Vec::new();
    for given in &reading.options {
        match dialect.option(&given.name) {
            Some(option) => {
                other_release(dialect, option, given, version, findings);
                given.values.iter().filter(is_new).for_each(|it| unexpanded(dialect, option, it, findings));
            }
            None => unknown.extend(Some(given).filter(|given| is_new(&&given.typed))),
        }
    }
    // The search for the name that was meant is slow, and a script may hold any number of names.
    let mut meant = HashMap::new();
    for given in unknown {
        if meant.len() < MOST_DIAGNOSTICS {
            meant.entry(&given.name).or_insert_with(|| nearest(dialect, &given.name));
        }
        unknown_option(dialect, given, meant.get(&given.name).copied().flatten(), findings);
    }
    reading.mistakes.iter().for_each(|mistake| report(dialect, reading, mistake, findings));
}

fn report(dialect: &Dialect, reading: &Reading, mistake: &Mistake, findings: &mut Findings) {
    let severity = if dialect.refuses_mistakes { Error } else { Warning };
    match mistake {
        Mistake::NotAnOption(word) => {
            let message = format!("{} is not an option of {}", quoted(&word.text), dialect.submitter);
            if reading.directives.binary_search_by_key(&word.span.start, |directive| directive.start).is_ok() {
                let message = format!("{message}, which reads every line that starts with {}", dialect.prefix);
                findings
                    .add(severity, "accidental_directive", &word.span, message)
                    .hint("if the line is a comment, put a space after its `#`");
            } else {
                findings
                    .add(severity, "stray_word", &word.span, message)
                    .hint("put `#` before a remark, quotes around a value with spaces, and no space around `=` or `,`");
            }
        }
        Mistake::MissingValue(given) => {
            let message = format!("{} lacks a value", quoted(&given.typed.text));
            findings.add(severity, "missing_value", &given.typed.span, message).hint("add it, or remove the option");
        }
        Mistake::OpenQuote(at) => {
            let message = "this quote is never closed".into();
            findings.add(severity, "unclosed_quote", &(*at..at + 1), message).hint("close it on the same line");
        }
    }
}

/// The only name that is nearest to `typed`, and by how many slips it differs.
fn nearest(dialect: &Dialect, typed: &str) -> Option<(usize, &'static str)> {
    let plain = |name: &str| name.trim_start_matches('-').to_ascii_lowercase().replace('_', "-");
    // Nearly any short name is one slip from another.
    let typed = Some(plain(typed)).filter(|typed| (3..40).contains(&typed.len()))?;
    let names = dialect.options.iter().flat_map(OptionInfo::names).filter(|name| plain(name).len() >= 3);
    let mut scored: Vec<_> = names.map(|name| (strsim::osa_distance(&typed, &plain(name)), name)).collect();
    scored.sort_unstable();
    let (best, second) = (*scored.first()?, scored.get(1)?);
    (best.0 < second.0 && best.0 <= (typed.len() / 3).min(3)).then_some(best)
}

fn unknown_option(
    dialect: &Dialect,
    GivenOption { name, typed, .. }: &GivenOption,
    nearest: Option<(usize, &str)>,
    findings: &mut Findings,
) {
    let message = format!("{} is not a known option of {}", quoted(name), dialect.submitter);
    let finding = findings.add(Warning, "unknown_option", &typed.span, message);
    let Some((slips, meant)) = nearest else {
        finding.hint(format!("unless your site or release adds it, {} will refuse the script", dialect.submitter));
        return;
    };
    finding.hint(format!("did you mean `{meant}`?"));
    if slips <= 1 && typed.span.len() == typed.text.len() {
        finding.fix(format!("Write `{meant}`"), [(typed.span.clone(), meant.into())]);
    }
}

fn other_release(
    dialect: &Dialect,
    option: &OptionInfo,
    given: &GivenOption,
    version: Option<&str>,
    findings: &mut Findings,
) {
    if let Some(why) = option.lacking_in(version) {
        findings
            .add(Warning, "unknown_option", &given.typed.span, format!("`{}` {why}", option.name()))
            .hint(format!("remove it: unless your site adds it, {} will refuse or misread it", dialect.submitter));
    }
}

fn unexpanded(dialect: &Dialect, option: &OptionInfo, value: &Word, findings: &mut Findings) {
    let is_literal = |name: &str| !(dialect.expands)(option, name);
    let (code, part, hint) = if option.value == ValueKind::Path && value.text.starts_with('~') && is_literal("~") {
        ("unexpanded_tilde", value.part(0..1), "write the full path")
    } else if let Some(found) = VARIABLE.captures_iter(&value.text).find(|found| is_literal(&found[1])) {
        let part = value.part(found.get(0).map_or(0..0, |whole| whole.range()));
        ("unexpanded_variable", part, "write the value itself, or give the option when you submit")
    } else {
        return;
    };
    let message =
        format!("{} takes {} as it stands: no shell reads a directive", dialect.submitter, quoted(&part.text));
    findings.add(Warning, code, &part.span, message).hint(hint);
}
