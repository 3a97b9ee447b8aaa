//! Reads the `#$` lines of a script, and qsub's command line, as qsub does.

use super::lint::DIALECT;
use crate::directive::{
    ValueKind,
    reading::{GivenOption, Ignored, Mistake, Reading, Word},
    source::lines,
};

/// A `#` ends the line even inside quotes, a quote need not be closed, and a backslash protects nothing.
fn split(characters: impl Iterator<Item = (usize, char)>) -> Vec<Word> {
    let (mut words, mut word, mut quote) = (Vec::new(), None, None);
    for (at, c) in characters.take_while(|(_, c)| *c != '#') {
        if quote.is_none() && c.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_with(|| Word::empty(at));
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => word.push((at, c)),
        }
    }
    words.extend(word);
    words
}

/// Adds the options of one line: none takes a value from the next.
pub(super) fn read_words(words: impl IntoIterator<Item = Word>, found: &mut Reading) {
    let mut words = words.into_iter().peekable();
    let is_plain = |word: &Word| !word.text.starts_with('-');
    while let Some(typed) = words.next() {
        let name = typed.text.clone();
        let wanted = DIALECT.option(&name).map(|option| match name.as_str() {
            "-pe" => 2,
            "-binding" if words.peek().is_some_and(|it| ["env", "pe", "set"].contains(&&*it.text)) => 2,
            _ => usize::from(option.value != ValueKind::None),
        });
        let values = match wanted {
            Some(count) => words.by_ref().take(count).collect(),
            None => std::iter::from_fn(|| words.next_if(is_plain)).collect(),
        };
        let given = GivenOption { name, typed, values };
        if is_plain(&given.typed) {
            found.mistakes.push(Mistake::NotAnOption(given.typed));
        } else if wanted.is_some_and(|count| given.values.len() < count) {
            found.mistakes.push(Mistake::MissingValue(given));
        } else {
            found.options.push(given);
        }
    }
}

/// Unlike other schedulers, Grid Engine reads on after the first command. An empty prefix turns that off.
pub(super) fn read(script: &str, prefix: &str) -> Reading {
    let mut found = Reading::default();
    for line in lines(script).filter(|_| !prefix.is_empty()) {
        if let Some(rest) = line.text.strip_prefix(prefix) {
            found.directives.push(line.start_of(rest)..line.span().end);
            read_words(split(line.characters(rest)), &mut found);
        } else if line.text.trim_ascii_start().starts_with(prefix) {
            found.ignored.push((line.number, Ignored::Indented));
        }
    }
    found
}

/// The options that no `-clear` undoes.
pub(super) fn in_force(reading: &Reading) -> &[GivenOption] {
    reading.options.rsplit(|given| given.name == "-clear").next().unwrap_or_default()
}
