//! Reads bsub's options: the `#BSUB` lines of a script, or a command line.

use super::lint::DIALECT;
use crate::directive::{
    ValueKind,
    reading::{GivenOption, Mistake, Reading, Word},
    source::{Line, lines},
};

/// Options whose value may be attached, as in `-n4`, because no longer name begins with them.
const ATTACHABLE: [&str; 3] = ["-n", "-M", "-W"];

/// What follows the prefix. bsub allows spaces around the `#`, but `# BSUB options` is only a remark.
fn body<'a>(line: &Line<'a>) -> Option<&'a str> {
    let rest = line.text.trim_start().strip_prefix('#')?.trim_start().strip_prefix("BSUB")?;
    let is_plain = line.text.starts_with(DIALECT.prefix) && !rest.starts_with(char::is_alphanumeric);
    (is_plain || rest.trim_start().starts_with('-')).then_some(rest)
}

/// The words, and the place of a quote that is never closed. bsub knows quotes but no escapes.
fn split(characters: impl Iterator<Item = (usize, char)>) -> (Vec<Word>, Option<usize>) {
    let (mut words, mut characters) = (Vec::new(), characters.peekable());
    loop {
        while characters.next_if(|(_, c)| c.is_ascii_whitespace()).is_some() {}
        let Some((start, _)) = characters.peek().copied().filter(|(_, c)| *c != '#') else { return (words, None) };
        let quote = characters.next_if(|(_, c)| matches!(c, '"' | '\'')).map(|(_, quote)| quote);
        let mut word = Word::empty(start);
        while let Some(next) = characters.next_if(|(_, c)| quote.map_or(!c.is_ascii_whitespace(), |it| *c != it)) {
            word.push(next);
        }
        words.push(word);
        if quote.is_some() && characters.next().is_none() {
            return (words, Some(start));
        }
    }
}

/// Options end at the first word that is neither one nor a value: bsub takes that for the command.
pub(super) fn read_words(words: impl IntoIterator<Item = Word>, found: &mut Reading) {
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next_if(|word| word.text.starts_with('-')) {
        let is_attached =
            |(name, value): (&str, &str)| ATTACHABLE.contains(&name) && value.starts_with(|c: char| c.is_ascii_digit());
        let takes_value = DIALECT.option(&word.text).map(|option| option.value != ValueKind::None);
        let (typed, value) = if word.text.split_at_checked(2).is_some_and(is_attached) {
            (word.part(0..2), Some(word.after(2)))
        } else {
            // `-gpu -` asks for the site's default.
            let is_value = |next: &Word| next.text == "-" || !next.text.starts_with('-');
            (word, words.next_if(|next| takes_value != Some(false) && is_value(next)))
        };
        let given = GivenOption { name: typed.text.clone(), typed, values: Vec::from_iter(value) };
        if takes_value == Some(true) && given.values.is_empty() {
            found.mistakes.push(Mistake::MissingValue(given.clone()));
        }
        found.options.push(given);
    }
    found.mistakes.extend(words.next().map(Mistake::NotAnOption));
}

/// Some releases read on after the first command, so every directive may count.
pub(super) fn read(script: &str) -> Reading {
    let mut found = Reading::default();
    for (rest, line) in lines(script).filter_map(|line| Some((body(&line)?, line))) {
        found.directives.push(line.start_of(rest)..line.span().end);
        let (words, open_quote) = split(line.characters(rest));
        read_words(words, &mut found);
        found.mistakes.extend(open_quote.map(Mistake::OpenQuote));
    }
    found
}
