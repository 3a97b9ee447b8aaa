//! `{COLUMN}` and `{index}` in the words of an array's command.

use super::table::is_variable;

#[derive(Debug, PartialEq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Cell(&'a str),
    Index,
    /// It looks like a gap, names no column, and stays as it is.
    Unknown(&'a str),
}

/// `${NAME}` is a shell's, and `{{NAME}}` gives `{NAME}`.
pub(crate) fn pieces<'a>(word: &'a str, columns: &[String]) -> Vec<Piece<'a>> {
    let (mut pieces, mut taken) = (Vec::new(), 0);
    for (open, _) in word.match_indices('{') {
        let Some(length) = word[open + 1..].find(['{', '}']) else { break };
        let (name, end) = (&word[open + 1..][..length], open + length + 2);
        if !word[..end].ends_with('}') || !is_variable(name) || word[..open].ends_with('$') {
            continue;
        }
        let (start, end, piece) = match columns.iter().any(|column| column == name) {
            false if name != "index" => (open, end, Piece::Unknown(&word[open..end])),
            _ if word[..open].ends_with('{') && word[end..].starts_with('}') => {
                (open - 1, end + 1, Piece::Text(&word[open..end]))
            }
            true => (open, end, Piece::Cell(name)),
            false => (open, end, Piece::Index),
        };
        pieces.extend([Piece::Text(&word[taken..start]), piece]);
        taken = end;
    }
    pieces.push(Piece::Text(&word[taken..]));
    pieces.retain(|piece| *piece != Piece::Text("") || word.is_empty());
    pieces
}

/// Whether a word is code with a variable `index` of its own, as in Python's `for index in a: print(f"{index}")`.
pub(crate) fn has_own_index(word: &str) -> bool {
    word.match_indices("index").any(|(at, name)| {
        let (before, after) = (&word[..at], word[at + name.len()..].trim_start());
        let is_assigned = after.starts_with('=') && !after.starts_with("={");
        (before.is_empty() || before.ends_with([' ', '\n', '\t', ';', '(']))
            && (is_assigned || after.starts_with(',') || after.starts_with("in "))
    })
}

#[cfg(test)]
mod tests {
    use super::{Piece::*, *};
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn only_columns_and_the_index_are_gaps() {
        let found = pieces("-x={a}{index}.{b} ${a} {{a}} {1}", &["a".into()]);
        let expected =
            [Text("-x="), Cell("a"), Index, Text("."), Unknown("{b}"), Text(" ${a} "), Text("{a}"), Text(" {1}")];
        assert_eq!(found, expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_is_lost(word in "[{}$aé]{0,16}") {
            let text = |piece| if let Text(text) | Unknown(text) = piece { text } else { "?" };
            prop_assert_eq!(pieces(&word, &[]).into_iter().map(text).collect::<String>(), word.as_str());
            pieces(&word, &["a".into()]);
        }
    }
}
