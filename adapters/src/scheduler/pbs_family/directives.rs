//! Reads `#PBS` lines and qsub's arguments as qsub does, for submitting and for linting.

use crate::directive::{
    OptionInfo, ValueKind,
    reading::{GivenOption, Ignored, Mistake, Reading, Word},
    source::lines,
};

pub(crate) const PREFIX: &str = "#PBS";

/// Unlike a shell, qsub leaves a backslash between quotes alone. Also gives the place of a quote left open.
pub(super) fn split(mut characters: impl Iterator<Item = (usize, char)>) -> (Vec<Word>, Option<usize>) {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Word>, None);
    while let Some((at, c)) = characters.next() {
        match (c, quote) {
            (_, Some((_, opening))) if c == opening => quote = None,
            ('"' | '\'', None) => (quote, _) = (Some((at, c)), word.get_or_insert(Word::empty(at))),
            ('\\', None) => word.get_or_insert(Word::empty(at)).push(characters.next().unwrap_or((at, c))),
            ('#', None) if word.is_none() => break,
            (_, None) if c.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push((at, c)),
        }
    }
    words.extend(word);
    (words, quote.map(|(at, _)| at))
}

/// Reads one directive or command line, up to its first mistake.
pub(super) fn add_words(table: &[OptionInfo], words: Vec<Word>, found: &mut Reading) {
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        let letters = word.text.trim_start_matches('-');
        let dashes = word.text.len() - letters.len();
        if dashes == 0 || !letters.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return found.mistakes.push(Mistake::NotAnOption(word));
        }
        for (at, letter) in word.text.char_indices().skip(1) {
            let end = if dashes > 1 { word.text.find('=').unwrap_or(word.text.len()) } else { at + letter.len_utf8() };
            let (name, typed) =
                (format!("-{}", &word.text[at..end]), word.part(if at == 1 { 0..end } else { at..end }));
            let kind = table.iter().find(|option| option.name() == name).map(|option| option.value);
            let mut given = GivenOption { name, typed, values: Vec::new() };
            if kind == Some(ValueKind::None) {
                found.options.push(given);
                continue;
            }
            // What follows an unknown option may be its value, and is then no mistake of its own.
            let attached = (end < word.text.len()).then(|| word.after(end));
            given.values.extend(attached.or_else(|| words.next_if(|it| kind.is_some() || !it.text.starts_with('-'))));
            if kind.is_some() && given.values.is_empty() {
                return found.mistakes.push(Mistake::MissingValue(given));
            }
            found.options.push(given);
            break;
        }
    }
}

pub(crate) fn read(table: &[OptionInfo], script: &str, prefix: &str) -> Reading {
    let (mut found, mut lines, mut first_command) = (Reading::default(), lines(script), None);
    while let Some(line) = lines.next() {
        let text = line.text.trim_ascii_start();
        match (text.strip_prefix(prefix), first_command) {
            (Some(_), Some(command_line)) => found.ignored.push((line.number, Ignored::AfterCommand { command_line })),
            (Some(rest), None) => {
                let mut span = line.start_of(rest)..line.span().end;
                let mut characters: Vec<_> = line.characters(rest).collect();
                while characters.pop_if(|(_, c)| *c == '\\').is_some() {
                    let Some(next) = lines.next() else { break };
                    characters.extend(next.characters(next.text));
                    span.end = next.span().end;
                }
                found.directives.push(span);
                let (words, open_quote) = split(characters.into_iter());
                add_words(table, words, &mut found);
                found.mistakes.extend(open_quote.map(Mistake::OpenQuote));
            }
            (None, None) if line.is_command() && !text.starts_with(':') => first_command = Some(line.number),
            (None, _) => {}
        }
    }
    found
}
