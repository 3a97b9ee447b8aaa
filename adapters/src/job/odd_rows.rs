//! Rows of a sweep's table that are no cases: units under the header, the header again, and totals at the end.

use rmproxy_protocol::{Diagnostic, reading::quoted};

/// How many of the last rows may be summaries, as a total, a mean and a deviation are.
const LAST_ROWS: usize = 4;

const UNITS: &str = "% - ° °c °f k s sec secs seconds ms us µs ns ps fs min minutes h hr hours d days yr years m km cm mm \
    um µm nm å angstrom g kg mg mol mmol l ml pa kpa mpa gpa bar atm psi j kj kcal ev kev mev gev n kn w kw v mv a ma hz \
    khz mhz ghz rad deg degc kelvin rpm kb mb gb steps unit units";
/// Words that programs take in the place of a number.
const KEYWORDS: &str = "auto default none null na n/a all off on no yes true false max min random full baseline";
const TOTALS: &str = "total totals subtotal gesamt summe totale totaal somme suma";
/// These may also be values, as in a column `pooling`.
const STATISTICS: &str = "sum mean average avg median min max count std stdev mittelwert";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn number(cell: &str) -> Option<f64> {
    let cell = cell.trim();
    cell.parse().or_else(|_| cell.replace(',', ".").replace(['d', 'D'], "e").parse()).ok()
}

/// Such as `[m]`, `K` or `kg/m^3`.
fn is_unit(cell: &str) -> bool {
    let cell = cell.trim().to_lowercase();
    let is_bracketed = cell.starts_with(['[', '(']) && cell.ends_with([']', ')']) && !cell.contains(',');
    let mut factors = cell.split(|c: char| "/*·^²³ ".contains(c) || c.is_ascii_digit()).filter(|it| !it.is_empty());
    let is_composed = !cell.starts_with(|c: char| c.is_ascii_digit()) || cell.starts_with("1/");
    is_bracketed || (is_composed && factors.clone().next().is_some() && factors.all(|factor| is_in(UNITS, factor)))
}

/// The positions of the columns in which all of `rows` have a number.
fn numeric_columns(rows: &[Vec<String>]) -> Vec<usize> {
    let width = rows.first().map_or(0, Vec::len);
    (0..width).filter(|at| rows.iter().all(|row| number(&row[*at]).is_some())).collect()
}

fn has_units(row: &[String], below: &[Vec<String>]) -> bool {
    let cells: Vec<_> = numeric_columns(below).into_iter().map(|at| row[at].trim()).collect();
    let is_word = |cell: &&&str| {
        !cell.is_empty() && !cell.contains(|c: char| c.is_ascii_digit()) && !is_in(KEYWORDS, &cell.to_lowercase())
    };
    cells.iter().all(|cell| number(cell).is_none())
        && (cells.iter().any(|cell| *cell != "-" && is_unit(cell)) || cells.iter().filter(is_word).count() > 1)
}

fn has_totals(row: &[String], above: &[Vec<String>]) -> bool {
    let numeric = numeric_columns(above);
    let sum = |at: usize| above.iter().filter_map(|row| number(&row[at])).sum::<f64>();
    let is_sum =
        |at: &usize| number(&row[*at]).is_some_and(|cell| cell != 0.0 && (cell - sum(*at)).abs() <= 1e-6 * cell.abs());
    let is_blank = |at: usize| row[at].trim().is_empty() && above.iter().all(|row| !row[at].trim().is_empty());
    let (has_sum, has_blank) = (numeric.iter().any(is_sum), (0..row.len()).any(is_blank));
    let is_label = |(at, cell): (usize, &String)| {
        let label = cell.trim().trim_end_matches(':').to_lowercase();
        let label = label.strip_prefix("grand ").unwrap_or(&label);
        let is_among_its_kind = || above.iter().any(|row| is_in(STATISTICS, &row[at].trim().to_lowercase()));
        let is_total = is_in(TOTALS, label) && !numeric.is_empty();
        let is_statistic = is_in(STATISTICS, label)
            && (has_sum || has_blank || (numeric.contains(&at) && !is_in(KEYWORDS, label)))
            && !is_among_its_kind();
        (is_total || is_statistic) && above.iter().all(|row| row[at] != *cell)
    };
    above.len() > 1 && (row.iter().enumerate().any(is_label) || (has_sum && has_blank))
}

/// Each such row's element, with a warning. `place` gives the file and line of a row, which counts from 0.
pub(super) fn find(
    columns: &[String],
    rows: &[Vec<String>],
    place: impl Fn(usize) -> String,
) -> Vec<(u32, Diagnostic)> {
    let Some(first) = rows.first() else { return Vec::new() };
    // Each kind of row would hide the columns of numbers from the search for the other.
    let start = usize::from(
        has_units(first, &rows[1..rows.len().saturating_sub(LAST_ROWS).max(3).min(rows.len())])
            || has_units(first, &rows[1..rows.len().min(2)]) && first.iter().any(|cell| is_unit(cell)),
    );
    let mut last = rows.len().saturating_sub(LAST_ROWS).max(start)..rows.len();
    let totals = last.find(|at| has_totals(&rows[*at], &rows[start..*at]));
    let header = rows.iter().position(|row| row.iter().map(|cell| cell.trim()).eq(columns));
    let units = Some(0).filter(|_| start == 1 && header != Some(0));
    let warn = |(row, what): (Option<usize>, &str)| {
        let (row, cells) = (row? + 1, quoted(&rows[row?].join(", ")));
        let message = format!("`parameters`: {}: row {row} ({cells}) {what}, and runs as an element", place(row - 1));
        let hint = Some("remove it from the table, or choose the rows to run with --array".into());
        Some((
            row as u32,
            Diagnostic { hint, field: Some("parameters".into()), ..Diagnostic::warning("odd_row", message) },
        ))
    };
    let found = [(units, "looks like units"), (header, "repeats the header"), (totals, "looks like totals")];
    found.into_iter().filter_map(warn).collect()
}

#[cfg(test)]
mod tests {
    use crate::job::table::Table;

    fn odd(text: &str) -> Vec<u32> {
        let table = Table::parse(&text.replace(' ', "\n"), "t.csv").unwrap();
        table.odd_rows.iter().map(|(row, _)| *row).collect()
    }

    #[test]
    fn units_totals_and_a_second_header_are_found() {
        for (text, rows) in [
            ("dt,speed s,m/s 1,2 3,4", &[1][..]),
            ("case,dt ,[s] a,1", &[1]),
            ("case;rho -;kg/m^3 a;0,5 b;1,5", &[1]),
            ("t,p Celsius,Pascal 1,2 3,4", &[1]),
            ("case,n a,1 b,2 Total,3", &[3]),
            ("case,n a,1 b,2 ,3", &[3]),
            ("case,n a,1 b,2 Sum:,3 Mean,1.5", &[3]),
            ("n,m 1,1 2,5 average,3", &[3]),
            ("dt,n s,steps 1,10 2,20 total,30", &[1, 4]),
            ("a,b 1,2 a,b 3,4", &[2]),
        ] {
            assert_eq!(odd(text), rows, "{text}");
        }
    }

    #[test]
    fn cases_are_left_alone() {
        for text in [
            "n 1 2 3",
            "n,m 1,1 1,1 2,2 4,4",
            "dt,n auto,default 1,2 3,4",
            "dt,n auto,5 1,2 3,4",
            "pooling,n min,1 max,2 sum,3",
            "kind,n partial,1 total,2",
            "name,n a,1 b,2 max,7",
            "size 1k 2 3",
            "unit,n m,1 s,2 kg,3",
            "seed,note 1,x 2,y 4,",
            "a x",
        ] {
            assert!(odd(text).is_empty(), "{text}");
        }
    }
}
