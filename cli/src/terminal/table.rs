//! Aligned columns.

use super::{BOLD, text};
use anstyle::Style;
use std::fmt::Display;
use unicode_width::UnicodeWidthStr;

const GAP: usize = 2;

/// Text that is safe to print. An empty cell shows as `-`.
#[derive(Default)]
pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(value: impl Display) -> Self {
        Self { text: text::line(&value.to_string()), style: Style::new() }
    }

    pub(crate) fn maybe(value: Option<impl Display>) -> Self {
        value.map(Self::new).unwrap_or_default()
    }

    pub(crate) fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// Keeps one long value from pushing the later columns off the screen.
    pub(crate) fn at_most(mut self, characters: usize) -> Self {
        if self.text.chars().count() > characters {
            self.text = self.text.chars().take(characters - 1).chain(['…']).collect();
        }
        self
    }

    fn shown(&self) -> &str {
        if self.text.is_empty() { "-" } else { &self.text }
    }
}

/// A column that is empty in every row is left out.
pub(crate) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [Cell; N]>) -> String {
    table_of(&headings, rows.into_iter().map(Vec::from).collect())
}

/// Like `table`, for any number of columns. Each row has a cell for each heading.
pub(crate) fn table_of(headings: &[&str], mut rows: Vec<Vec<Cell>>) -> String {
    let is_used = |column: &usize| rows.is_empty() || rows.iter().any(|row| !row[*column].text.is_empty());
    let columns: Vec<_> = (0..headings.len()).filter(is_used).collect();
    rows.insert(0, headings.iter().map(|heading| Cell::new(heading).styled(BOLD)).collect());
    align(&rows, &columns)
}

/// A label and a value on each line. Those without a value are left out.
pub(crate) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Cell)>) -> String {
    let known = fields.into_iter().filter(|(_, value)| !value.text.is_empty());
    let rows: Vec<_> = known.map(|(label, value)| vec![Cell::new(label).styled(BOLD), value]).collect();
    align(&rows, &[0, 1])
}

fn align(rows: &[Vec<Cell>], columns: &[usize]) -> String {
    let width = |column: &usize| rows.iter().map(|row| row[*column].shown().width()).max().unwrap_or(0);
    let widths: Vec<_> = columns.iter().map(width).collect();
    let line = |row: &Vec<Cell>| {
        let padded = columns.iter().zip(&widths).map(|(&column, width)| {
            let (text, style) = (row[column].shown(), row[column].style);
            format!("{style}{text}{style:#}{}", " ".repeat(width + GAP - text.width()))
        });
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;

    #[test]
    fn columns_align_whatever_they_hold() {
        let names = ["日本語", "e\u{301}te\u{301}", "a\nb\x1b[A", "", "a name that goes on and on"];
        let rows = names.map(|name| [Cell::new(name).at_most(14), Cell::default(), Cell::new(1)]);
        expect![[r#"
            NAME            N
            日本語          1
            été             1
            a\nb\u{1b}[A    1
            -               1
            a name that g…  1"#]]
        .assert_eq(&anstream::adapter::strip_str(&table(["NAME", "UNUSED", "N"], rows)).to_string());
    }
}
