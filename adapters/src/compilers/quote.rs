//! The line of source that a compiler shows with a message. It tells files of one name apart, and gives true columns.

const TAB_STOP: usize = 8;

#[derive(Debug)]
pub struct Quote {
    text: String,
    /// How many characters of `text` are before the compiler's mark.
    mark: Option<usize>,
}

fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}

impl Quote {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.into(), mark: None }
    }

    /// `marks` is the line below the quote. gfortran marks with a digit.
    pub(super) fn mark(&mut self, marks: &str) {
        self.mark = self.mark.or_else(|| marks.chars().position(|c| c == '^' || c == '1'));
    }

    /// Compilers change the blanks of what they quote.
    pub fn is_of(&self, source: &str) -> bool {
        visible(&self.text).eq(visible(source))
    }

    /// The index of the marked character in `source`.
    fn marked_in(&self, source: &str) -> Option<usize> {
        let mut quoted = self.text.chars();
        let before = quoted.by_ref().take(self.mark?).filter(|c| !c.is_whitespace()).count();
        let mut indices = source.chars().enumerate().filter(|(_, c)| !c.is_whitespace()).map(|(index, _)| index);
        match quoted.next() {
            Some(marked) if !marked.is_whitespace() => indices.nth(before),
            _ => Some(indices.nth(before.checked_sub(1)?)? + 1),
        }
    }
}

/// The column in characters. GCC counts a tab up to its stop since release 11, and others count bytes.
pub fn true_column(source: &str, column: u32, quote: Option<&Quote>) -> u32 {
    if source.is_ascii() && !source.contains('\t') {
        return column;
    }
    let offset = column.saturating_sub(1) as usize;
    let counted = || {
        if offset <= source.len() {
            return source.char_indices().take_while(|(byte, _)| *byte < offset).count();
        }
        let widths = source.chars().scan(0, |width, c| {
            *width += if c == '\t' { TAB_STOP - *width % TAB_STOP } else { 1 };
            Some(*width)
        });
        widths.take_while(|width| *width <= offset).count()
    };
    let marked = quote.filter(|quote| quote.is_of(source)).and_then(|quote| quote.marked_in(source));
    u32::try_from(marked.unwrap_or_else(counted) + 1).unwrap_or(column)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tab_or_an_accent_is_one_column() {
        let column = |source, said, quoted: &str, marks| {
            let mut quote = Quote::new(quoted);
            quote.mark(marks);
            true_column(source, said, Some(&quote))
        };
        assert_eq!(column("\tx = y;", 13, "        x = y;", "            ^"), 6);
        assert_eq!(column("\tx = y;", 6, " x = y;", "     ^"), 6);
        assert_eq!(column("\tf()", 12, "        f()", "           ^"), 5);
        assert_eq!(true_column("\tx = y;", 6, None), 6);
        assert_eq!(true_column("\t\tx", 17, None), 3);
        assert_eq!(true_column("\"é\" + y", 8, None), 7);
    }
}
