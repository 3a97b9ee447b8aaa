//! `status --csv`. Quotes do not keep a spreadsheet from running or rewriting a cell, but an apostrophe before it does.

use crate::{exit::Outcome, terminal};
use rmproxy_protocol::{
    ErrorKind,
    sweep::{Sweep, SweepRow},
};

const BEFORE: [&str; 1] = ["index"];
const AFTER: [&str; 8] = ["state", "job", "tries", "exit_code", "signal", "elapsed_seconds", "reason", "error_line"];

/// A spreadsheet shows a longer whole number with an exponent, and saves it so.
const WHOLE_DIGITS: usize = 11;
const SIGNIFICANT_DIGITS: usize = 15;

const MONTHS: &str = "january february march april may june july august september october november december";

pub(super) fn print(sweep: &Sweep) -> Outcome {
    let csv = write(sweep).map_err(|error| ErrorKind::Internal.error(format!("cannot write the table: {error}")))?;
    // Without a byte-order mark, Excel takes UTF-8 for the system's old encoding.
    let mark = if csv.is_ascii() { "" } else { "\u{feff}" };
    terminal::print_file(&format!("{mark}{}", String::from_utf8_lossy(&csv)))
}

fn write(sweep: &Sweep) -> csv::Result<Vec<u8>> {
    // All text is quoted, for the spreadsheets that would split it at a semicolon.
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    // A parameter keeps its name, and a column of ours makes way.
    let own = |name: &str| {
        let mut name = name.to_owned();
        while sweep.columns.contains(&name) {
            name.push('_');
        }
        name
    };
    csv.write_record(BEFORE.map(own).iter().chain(&sweep.columns).chain(&AFTER.map(own)).map(|name| as_text(name)))?;
    for row in &sweep.rows {
        csv.write_record(record(row).map(|cell| as_text(&cell)))?;
    }
    csv.into_inner().map_err(|error| error.into_error().into())
}

fn record(row: &SweepRow) -> impl Iterator<Item = String> {
    let after: [_; AFTER.len()] = [
        Some(row.state.to_string()),
        Some(row.job.clone()),
        Some(row.tries.to_string()),
        row.exit_code.map(|code| code.to_string()),
        row.signal.map(|signal| signal.to_string()),
        row.elapsed_seconds.map(|seconds| seconds.to_string()),
        row.reason.clone(),
        row.error_line.clone(),
    ];
    [row.index.to_string()].into_iter().chain(row.cells.clone()).chain(after.map(Option::unwrap_or_default))
}

/// Ordinary numbers stay numbers, so that they can be plotted.
fn as_text(cell: &str) -> String {
    let is_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠']);
    if (is_formula || looks_like_value(cell)) && !is_ordinary_number(cell) { format!("'{cell}") } else { cell.into() }
}

/// Such as `007`, `1-2`, `12:30`, `5%`, `mar1` or `true`.
fn looks_like_value(cell: &str) -> bool {
    let lower = cell.trim().to_lowercase();
    let is_part_of_one = |word: &str| {
        ["", "e", "t", "z", "am", "pm"].contains(&word)
            || (word.len() >= 3 && MONTHS.split(' ').any(|it| it.starts_with(word)))
    };
    ["true", "false"].contains(&lower.as_str())
        || (lower.contains(|c: char| c.is_ascii_digit())
            && !lower.starts_with(['e', 't', 'z'])
            && lower.split(|c: char| !c.is_alphabetic()).all(is_part_of_one))
}

/// One that loses no digit and no zero, such as `42`, `-0.5` or `1e-3`. `3.10` may be a version, and `12e4` a hash.
fn is_ordinary_number(cell: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(a, b)| (a, Some(b)));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let is_small = |power: &str| is_digits(power) && power.len() <= 2;
    is_digits(whole)
        && is_digits(fraction)
        && (whole == "0" || !whole.starts_with('0'))
        && (fraction == "0" || !fraction.ends_with('0'))
        && whole.len() <= WHOLE_DIGITS
        && whole.len() + fraction.len() <= SIGNIFICANT_DIGITS
        && exponent.is_none_or(|power| whole.len() == 1 && is_small(power.strip_prefix(['-', '+']).unwrap_or(power)))
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn what_a_spreadsheet_would_run_or_rewrite_is_marked_as_text() {
        let formulas = ["=1+1", "+1", "-a", "@SUM(A1)", " =A1", "\tx", "-2+3", "'a", "＝1"];
        let numbers = ["007", "123456789012", "0.1234567890123456", "3.10", "12e4", "1e999", ".5", "1,5", "5%"];
        for cell in formulas.iter().chain(&numbers).chain(&["1-2", "3/4", "12:30", "MARCH1", "2026-03-01", "true"]) {
            assert_eq!(as_text(cell), format!("'{cell}"));
        }
        for cell in ["", "0", "42", "-0.5", "1.0", "1e-3", "2.5E+10", "fine", "4G", "64x64", "t1", "a=1", "may"] {
            assert_eq!(as_text(cell), cell);
        }
    }
}
