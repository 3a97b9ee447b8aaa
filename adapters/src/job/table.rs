//! The table of a sweep: CSV as spreadsheets save it, with a variable for each column and an element for each row.

use super::odd_rows;
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, Indices, Result, reading::quoted};
use std::collections::HashSet;

/// A job's script holds its rows, and Slurm takes a script of 4 MiB.
pub const MAX_BYTES: usize = 2 << 20;
const MAX_COLUMNS: usize = 256;
/// Linux passes no variable of 128 KiB to a program.
const MAX_CELL_BYTES: usize = 64 << 10;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// A last line that no table has. The parser takes a quote that is never closed to reach the end, and swallows it.
const END: &str = "\0";

/// Variables that the shell, the loader or a scheduler acts on. A final `*` matches any rest of a name.
const RESERVED: &str = "_ PATH HOME USER LOGNAME SHELL PWD OLDPWD TMPDIR IFS ENV CDPATH LANG LC_ALL HOSTNAME PS4 \
    UID EUID PPID GROUPS RANDOM SRANDOM SECONDS LINENO OPTIND SHLVL SHELLOPTS TMOUT FUNCNAME PIPESTATUS DIRSTACK \
    HISTCMD EPOCHSECONDS EPOCHREALTIME POSIXLY_CORRECT BASH BASHOPTS BASHPID BASH_* LD_* MODULEPATH RMPROXY_* rmproxy_* \
    SLURM_* SGE_* PBS_* LSB_* PMI_* PMIX_* JOB_ID NSLOTS PE PE_HOSTFILE";

#[derive(Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    /// Each has a cell for every column. The first is the element 1.
    pub rows: Vec<Vec<String>>,
    pub diagnostics: Vec<Diagnostic>,
    /// Rows that seem to be no cases, such as one of totals: the element, and the warning for a job that runs it.
    pub(super) odd_rows: Vec<(u32, Diagnostic)>,
}

fn mistake(name: &str, line: usize, problem: impl AsRef<str>, fix: &str) -> Error {
    ErrorKind::InvalidSpec.in_field("parameters", format!("{name}:{line}: {}", problem.as_ref())).hint(fix)
}

fn refusal(name: &str, problem: impl AsRef<str>, fix: &str) -> Error {
    ErrorKind::InvalidSpec.in_field("parameters", format!("{name} {}", problem.as_ref())).hint(fix)
}

fn check_size(bytes: usize, name: &str) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let fix = "split it, or keep large values in files that the table names";
    Err(refusal(name, format!("is larger than {} MiB", MAX_BYTES >> 20), fix))
}

/// What can be said of a table's text without reading its rows.
pub(crate) fn check_text(text: &str) -> Result<()> {
    check_size(text.len(), "the table")?;
    match text.contains('\0') {
        true => {
            Err(refusal("the table", "holds a NUL character", "send it as text, decoded from UTF-16 if it is that"))
        }
        false => Ok(()),
    }
}

/// The text of the file `name`, which is UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    const FIX: &str = "save it as \"CSV UTF-8\"";
    check_size(bytes.len(), name)?;
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(refusal(name, "is a workbook, not a text file", FIX));
    }
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (has_errors && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => {
            let problem = "this is not UTF-8; the file may be in an older encoding, such as Windows-1252";
            Err(mistake(name, 1 + text[..at].matches('\n').count(), problem, FIX))
        }
        None => Ok(text.into()),
    }
}

/// The rows that hold anything, each with its line.
fn records(text: &str, name: &str) -> Result<Vec<(usize, Vec<String>)>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let stated = first.trim_matches('"').to_ascii_lowercase().strip_prefix("sep=").and_then(|rest| rest.chars().next());
    // No name holds a separator, so the header shows which one it is.
    let separator = stated.or_else(|| first.chars().find(|c| SEPARATORS.contains(c))).filter(char::is_ascii);
    let text = format!("{}\n{END}", if stated.is_some() { text.replacen(first, "", 1) } else { text.clone() });
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator.unwrap_or(',') as u8);
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    for record in reader.from_reader(text.as_bytes()).into_records() {
        let record = record.map_err(|error| mistake(name, line, error.to_string(), "save it as CSV"))?;
        let after_last = record.position().map_or(counted, |position| position.byte() as usize);
        let start = after_last + text.bytes().skip(after_last).take_while(|byte| *byte == b'\n').count();
        line += text.bytes().take(start).skip(counted).filter(|byte| *byte == b'\n').count();
        counted = start;
        if record.iter().eq([END]) {
            return Ok(records);
        } else if records.len() > Indices::MAX_ELEMENTS {
            return Err(refusal(name, format!("has over {} rows", Indices::MAX_ELEMENTS), "split it"));
        } else if record.iter().any(|cell| !cell.trim().is_empty()) {
            records.push((line, record.iter().map(String::from).collect()));
        }
    }
    Err(mistake(name, line, "a quote in this row is never closed", "close it; inside quotes, write a quote as \"\""))
}

/// Letters, digits and `_`, and no digit first.
pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn check_header(header: &[&str], name: &str, line: usize) -> Result<()> {
    let mut seen = HashSet::new();
    for column in header.iter().filter(|column| !column.is_empty()) {
        let matches = |word: &str| word.strip_suffix('*').map_or(word == *column, |start| column.starts_with(start));
        let (problem, fix) = if !is_variable(column) {
            let fix =
                "the first row names the columns, with no title above it: use letters, digits and _, as in step_2";
            ("is not a variable's name", fix)
        } else if RESERVED.split(' ').any(matches) {
            ("would replace a variable that the job itself needs", "rename it, for example in lower case")
        } else if !seen.insert(column) {
            ("is there twice", "rename or remove one of them")
        } else if seen.len() > MAX_COLUMNS {
            ("is past the limit of 256 columns", "keep the rest in files that the table names")
        } else {
            continue;
        };
        return Err(mistake(name, line, format!("the column {} {problem}", quoted(column)), fix));
    }
    Ok(())
}

/// Such as `0,5`, `-1.234,5` or `1,5E-03`.
fn has_decimal_comma(cell: &str) -> bool {
    cell.split_once(',').is_some_and(|(whole, fraction)| {
        let has_digits =
            whole.ends_with(|c: char| c.is_ascii_digit()) && fraction.starts_with(|c: char| c.is_ascii_digit());
        has_digits && format!("{}.{fraction}", whole.replace('.', "")).parse::<f64>().is_ok()
    })
}

impl Table {
    /// `name` is what messages call the table.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        check_size(text.len(), name)?;
        let mut records = records(text, name)?.into_iter();
        let no_rows = || refusal(name, "has no rows", "write a line of names, and below it a line for each element");
        let (header_line, typed) = records.next().ok_or_else(no_rows)?;
        let header: Vec<_> = typed.iter().map(|column| column.trim()).collect();
        check_header(&header, name, header_line)?;
        // Who types `a, b` in the header means no space in the cells either.
        let is_padded = typed.iter().skip(1).any(|column| column.starts_with(' '));
        let width = header.iter().rposition(|column| !column.is_empty()).map_or(0, |last| last + 1);
        let is_named = |position: usize| header.get(position).is_some_and(|column| !column.is_empty());
        let columns = header.iter().filter(|column| !column.is_empty()).map(|column| (*column).into()).collect();
        let mut table = Self { columns, ..Self::default() };
        let mut lines = Vec::new();
        for (line, cells) in records {
            lines.push(line);
            if cells.len() < width {
                let problem = format!("the row has {} of the {width} cells that the header names", cells.len());
                return Err(mistake(name, line, problem, "fill it up; an empty cell needs its separator too"));
            }
            let mut row = Vec::new();
            for (position, cell) in cells.into_iter().enumerate() {
                if cell.len() > MAX_CELL_BYTES {
                    let problem = format!("the cell {} is larger than {} KiB", quoted(&cell), MAX_CELL_BYTES >> 10);
                    return Err(mistake(name, line, problem, "keep it in a file that the table names"));
                } else if is_named(position) {
                    row.push(if is_padded { cell.trim().into() } else { cell });
                } else if !cell.trim().is_empty() {
                    let (cell, column) = (quoted(&cell), position + 1);
                    let problem = format!("{cell} is in column {column}, which has no name on line {header_line}");
                    let fix = "name the column; or, if a cell holds a separator or a decimal comma, put it in quotes";
                    return Err(mistake(name, line, problem, fix));
                }
            }
            if let Some(cell) = row.iter().find(|cell| table.diagnostics.is_empty() && has_decimal_comma(cell)) {
                let message = format!(
                    "`parameters`: {name}:{line}: {} is passed on with its comma; most programs need a decimal point",
                    quoted(cell)
                );
                table.diagnostics.push(Diagnostic::warning("decimal_comma", message));
            }
            table.rows.push(row);
        }
        table.odd_rows = odd_rows::find(&table.columns, &table.rows, |row| format!("{name}:{}", lines[row]));
        if table.rows.is_empty() { Err(no_rows()) } else { Ok(table) }
    }

    pub fn row(&self, index: u32) -> Option<&[String]> {
        self.rows.get((index as usize).checked_sub(1)?).map(Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn read(bytes: &[u8]) -> Result<Table> {
        Table::parse(&decode(bytes, "t.csv")?, "t.csv")
    }

    #[test]
    fn what_spreadsheets_save_reads_like_the_clean_table() {
        let clean = read("a,b\n1,é\n2,\"x\ny\"\n".as_bytes()).unwrap();
        assert_eq!(clean.rows, [["1", "é"], ["2", "x\ny"]]);
        let utf16 = "\u{feff}a\tb\r\n1\té\r\n2\t\"x\ny\"\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(read(&utf16.collect::<Vec<_>>()).unwrap(), clean);
        for text in [
            "\u{feff}a;b\r\n1;é\r\n2;\"x\r\ny\"",
            "sep=;\r\na;b\r\n1;é\r\n2;\"x\ny\"\r\n",
            "\n;;;\n;a;b;\n;1;é;\n;;;\n \n;2;\"x\ny\";\n;;;\n",
            "\"a\",\"b\"\r\"1\",\"é\"\r2,\"x\ry\"\r",
            "a, b\n1, é\n2,\"x\ny\"",
        ] {
            assert_eq!(read(text.as_bytes()).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn mistakes_name_their_cause_and_line() {
        let tables: [&[u8]; 13] = [
            b"a,b\n",
            b"a\n1\nK\xf6ln\n",
            b"a\0\n\x001\0",
            b"PK\x03\x04",
            b"My sweep\na,b\n1,2",
            b"1,2\n3,4",
            b"a,b,a\n1,2,3",
            b"\r\n\r\nPATH\r\n/x",
            b"LD_PRELOAD\nx",
            b"a,b\n\"1\n\",2\n\n3\n",
            b"a\n0,5",
            b"a,b\n1,\"2\n3,4\n",
            b"a;b\n1;2\n0,5;1,5",
        ];
        let said = tables
            .map(|table| read(table).map_or_else(|error| error.message, |mut it| it.diagnostics.remove(0).message));
        expect![[r#"
            `parameters`: t.csv has no rows
            `parameters`: t.csv:3: this is not UTF-8; the file may be in an older encoding, such as Windows-1252
            `parameters`: t.csv:1: this is not UTF-8; the file may be in an older encoding, such as Windows-1252
            `parameters`: t.csv is a workbook, not a text file
            `parameters`: t.csv:1: the column "My sweep" is not a variable's name
            `parameters`: t.csv:1: the column "1" is not a variable's name
            `parameters`: t.csv:1: the column "a" is there twice
            `parameters`: t.csv:3: the column "PATH" would replace a variable that the job itself needs
            `parameters`: t.csv:1: the column "LD_PRELOAD" would replace a variable that the job itself needs
            `parameters`: t.csv:5: the row has 1 of the 2 cells that the header names
            `parameters`: t.csv:2: "5" is in column 2, which has no name on line 1
            `parameters`: t.csv:2: a quote in this row is never closed
            `parameters`: t.csv:3: "0,5" is passed on with its comma; most programs need a decimal point"#]]
        .assert_eq(&said.join("\n"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_even_rows_or_an_error(text in "(sep=.\n)?(a,b\n)?[ab1é,;\t\" \r\n]{0,30}") {
            if let Ok(table) = read(text.as_bytes()) {
                prop_assert!(table.rows.iter().all(|row| row.len() == table.columns.len()));
            }
        }

        #[test]
        fn a_quoted_cell_stays_as_it_is(cell in "[a$`é,;\t\"' \n]{0,12}") {
            let table = read(format!("n;v\n1;\"{}\"\n", cell.replace('"', "\"\"")).as_bytes()).unwrap();
            prop_assert_eq!(&table.rows[0][1], &cell);
        }
    }
}
