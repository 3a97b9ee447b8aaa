//! From a table of parameters to an array.

use super::{
    error::invalid,
    gaps::{Piece, pieces},
    table::Table,
};
use rmproxy_protocol::{ArraySpec, Diagnostic, Indices, Result, Spec, reading::quoted};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ksh", "zsh", "tcsh"];

/// How many words before its code a shell is looked for.
const SHELL_OPTIONS: usize = 8;

/// The job's table, and the array that runs its rows.
pub(crate) fn read(spec: &Spec) -> Result<Option<(Table, ArraySpec)>> {
    let Some(text) = &spec.parameters_text else { return Ok(None) };
    let name = spec.parameters.as_deref().unwrap_or("the table");
    let mut table = Table::parse(text, name)?;
    let count = table.rows.len() as u32;
    let all = Indices::new(1..=count).map(|indices| ArraySpec { indices, throttle: None });
    let Some(array) = spec.array.clone().or(all) else { return Ok(None) };
    if let Some(index) = array.indices.as_slice().iter().find(|index| table.row(**index).is_none()) {
        let fix = format!("its rows are 1-{count}; leave `array` out to run them all");
        return Err(invalid("array", format!("{name} has no row {index}"), fix));
    }
    if let Some(column) = table.columns.iter().find(|column| spec.env.contains_key(*column)) {
        return Err(invalid("env", format!("{column} is also a column of {name}"), "set it in only one of the two"));
    }
    let odd_rows = std::mem::take(&mut table.odd_rows).into_iter();
    table.diagnostics.extend(odd_rows.filter(|(row, _)| array.indices.as_slice().contains(row)).map(|(_, it)| it));
    let chosen = array.indices.as_slice().len();
    if chosen < table.rows.len() {
        let message = format!("`array` chooses {chosen} of the {count} rows of {name}");
        table.diagnostics.push(Diagnostic::note("rows_left_out", message));
    }
    check_gaps(&[&spec.wrapper, spec.command.as_deref().unwrap_or_default()].concat(), &mut table)?;
    check_paths(spec, &mut table)?;
    Ok(Some((table, array)))
}

/// The scheduler and the daemon must know these paths without reading a row.
fn check_paths(spec: &Spec, table: &mut Table) -> Result<()> {
    let streams = [("stdout", &spec.stdout), ("stderr", &spec.stderr)];
    let streams = streams.into_iter().filter_map(|(field, path)| Some((field, path.as_ref()?)));
    for (field, path) in streams.chain(spec.outputs.iter().map(|path| ("outputs", path))) {
        for piece in pieces(path, &table.columns) {
            let Piece::Cell(column) = piece else { continue };
            if field == "outputs" || !["index", "id"].contains(&column) {
                let fix = if field == "outputs" { "write * in its place" } else { "write {index}, the row's number" };
                return Err(invalid(field, format!("{{{column}}} cannot stand for a cell here"), fix));
            }
            let message = format!("`{field}`: {{{column}}} is the job's own here, and not the column of that name");
            table.diagnostics.push(Diagnostic::warning("column_not_used", message));
        }
    }
    Ok(())
}

/// Whether the word after these is the code of a shell, as after `bash -e -c` or `sh -cx`.
fn is_code_after(words: &[String]) -> bool {
    let is_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
    let takes_code = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let mut options = words.iter().rev().take_while(|word| word.starts_with('-'));
    options.any(takes_code) && words.iter().any(is_shell)
}

fn check_gaps(command: &[String], table: &mut Table) -> Result<()> {
    for (position, word) in command.iter().enumerate() {
        let is_shell_code =
            word.contains('{') && is_code_after(&command[position.saturating_sub(SHELL_OPTIONS)..position]);
        for piece in pieces(word, &table.columns) {
            match piece {
                Piece::Cell(column) if is_shell_code => {
                    let problem = format!("the shell would run the text of {{{column}}} as code");
                    return Err(invalid("command", problem, format!("write \"${column}\" there")));
                }
                Piece::Unknown(gap)
                    if !is_shell_code && table.diagnostics.iter().all(|it| it.code != "unknown_column") =>
                {
                    let columns = quoted(&table.columns.join(", "));
                    let message = format!("`command`: {gap} stays as it is, because the columns are {columns}");
                    table.diagnostics.push(Diagnostic::warning("unknown_column", message));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// A launcher would take an argument that is just `:` for the start of a second program.
pub(crate) fn refuse_colons(command: &[String], table: &Table) -> Result<()> {
    for (position, column) in table.columns.iter().enumerate().filter(|(_, it)| command.contains(&format!("{{{it}}}")))
    {
        if let Some(row) = table.rows.iter().position(|row| row[position] == ":") {
            let problem = format!("in row {}, the launcher would read \":\" as the start of a second program", row + 1);
            return Err(invalid("parameters", problem, format!("let the program read the variable {column}")));
        }
    }
    Ok(())
}
