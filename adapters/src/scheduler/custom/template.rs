//! Words with `{placeholders}`. A value is put in once, and never splits or joins words.

use crate::{query::Command, shell::quote};

pub(super) enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

/// `{{` is a brace, and so is a `{` that does not enclose a name.
///
/// `}}` is one brace where that makes the word's braces pair up, as in `{{id}}`. Where they pair up as they stand,
/// as in `${A:-${{B}}`, it is two.
pub(super) fn pieces(word: &str) -> Vec<Piece<'_>> {
    let as_written = split(word);
    let halved: Vec<_> = split(word).into_iter().flat_map(halve_closing_braces).collect();
    if !braces_pair_up(&as_written) && braces_pair_up(&halved) { halved } else { as_written }
}

fn split(mut word: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = word.split_once('{') {
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let (piece, rest) = match rest.split_once('}') {
            Some((name, rest)) if is_name(name) => (Piece::Placeholder(name), rest),
            _ => (Piece::Text("{"), rest.strip_prefix('{').unwrap_or(rest)),
        };
        pieces.push(piece);
        word = rest;
    }
    pieces.extend((!word.is_empty()).then_some(Piece::Text(word)));
    pieces
}

fn halve_closing_braces(piece: Piece<'_>) -> Vec<Piece<'_>> {
    let Piece::Text(text) = piece else { return vec![piece] };
    let parts = text.split_inclusive("}}");
    parts.map(|part| Piece::Text(if part.ends_with("}}") { &part[..part.len() - 1] } else { part })).collect()
}

fn braces_pair_up(pieces: &[Piece]) -> bool {
    let texts = pieces.iter().filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None });
    let depth = texts.flat_map(|text| text.chars()).try_fold(0_usize, |depth, c| match c {
        '{' => Some(depth + 1),
        '}' => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

pub(super) fn placeholders(words: &[String]) -> impl Iterator<Item = &str> {
    let name = |piece| if let Piece::Placeholder(name) = piece { Some(name) } else { None };
    words.iter().flat_map(|word| pieces(word)).filter_map(name)
}

pub(super) fn mentions(words: &[String], placeholder: &str) -> bool {
    placeholders(words).any(|name| name == placeholder)
}

pub(super) fn try_fill<E>(word: &str, value: impl Fn(&str) -> Result<String, E>) -> Result<String, E> {
    let filled = pieces(word).into_iter().map(|piece| match piece {
        Piece::Text(text) => Ok(text.into()),
        Piece::Placeholder(name) => value(name),
    });
    filled.collect()
}

fn fill_with(word: &str, values: &[(&str, &str)], literal: fn(&str) -> String) -> String {
    let filled = pieces(word).into_iter().map(|piece| match piece {
        Piece::Text(text) => literal(text),
        Piece::Placeholder(name) => values.iter().filter(|value| value.0 == name).map(|value| value.1).collect(),
    });
    filled.collect()
}

pub(super) fn fill(word: &str, values: &[(&str, &str)]) -> String {
    fill_with(word, values, str::to_owned)
}

pub(super) fn command_of(words: impl IntoIterator<Item = String>) -> Command {
    let mut words = words.into_iter();
    Command::new(words.next().unwrap_or_default(), words)
}

pub(super) fn command(words: &[String], values: &[(&str, &str)]) -> Command {
    command_of(words.iter().map(|word| fill(word, values)))
}

/// The command as a line of `sh`. The `values` are shell code already.
pub(super) fn shell_line(words: &[String], values: &[(&str, &str)]) -> String {
    let word = |word: &String| if word.is_empty() { quote(word) } else { fill_with(word, values, quote) };
    words.iter().map(word).collect::<Vec<_>>().join(" ")
}
