//! Reads the `#SBATCH` lines of a script as sbatch does.

use super::{lint::DIALECT, options};
use crate::directive::{
    reading::{Ignored, Mistake, Reading, Word},
    source::lines,
};

const PREFIXES: [&str; 2] = ["#SBATCH", "#SLURM"];

/// An error gives the place of a quote that is never closed.
fn split(characters: impl Iterator<Item = (usize, char)>) -> Result<Vec<Word>, usize> {
    let (mut words, mut characters) = (Vec::new(), characters.peekable());
    loop {
        while characters.next_if(|(_, c)| c.is_ascii_whitespace()).is_some() {}
        let (mut word, mut quote, mut is_last) = (Word::default(), None, false);
        while let Some((at, c)) = characters.next_if(|(_, c)| quote.is_some() || !c.is_ascii_whitespace()) {
            match (c, quote) {
                // In 22.05 it does not protect a space outside quotes, of which the linter warns.
                ('\\', _) => {
                    if let Some(escaped) = characters.next() {
                        word.push(escaped);
                    }
                }
                (_, Some((_, opening))) if c == opening => quote = None,
                ('"' | '\'', None) => quote = Some((at, c)),
                ('#', None) => {
                    is_last = true;
                    break;
                }
                _ => word.push((at, c)),
            }
        }
        if let Some((at, _)) = quote {
            return Err(at);
        }
        // sbatch gives up on the rest of the line after an empty word.
        is_last |= word.text.is_empty();
        words.extend(Some(word).filter(|word| !word.text.is_empty()));
        if is_last {
            return Ok(words);
        }
    }
}

/// The number of the first `#PBS` or `#BSUB` line. sbatch translates those, wherever they are.
pub(super) fn foreign_line(script: &str) -> Option<usize> {
    let found = lines(script).find(|line| DIALECT.also_reads.iter().any(|prefix| line.text.starts_with(prefix)));
    found.map(|line| line.number)
}

/// The options of a heterogeneous job are those of its first part.
pub(super) fn read(script: &str) -> Reading {
    let mut found = Reading::default();
    let (mut first_command, mut is_first_part) = (None, true);
    let words = lines(script).flat_map(|line| {
        let mut words = Vec::new();
        match (PREFIXES.iter().find_map(|prefix| line.text.strip_prefix(prefix)), first_command) {
            (Some(_), Some(command_line)) => found.ignored.push((line.number, Ignored::AfterCommand { command_line })),
            (Some(rest), None) => {
                found.directives.push(line.start_of(rest)..line.span().end);
                match split(line.characters(rest)) {
                    Ok(more) => {
                        let divides = |it: &Word| ["hetjob", "packjob"].iter().any(|w| it.text.eq_ignore_ascii_case(w));
                        is_first_part &= !more.first().is_some_and(divides);
                        words.extend(more.into_iter().filter(|_| is_first_part));
                    }
                    Err(at) => found.mistakes.push(Mistake::OpenQuote(at)),
                }
            }
            (None, _) if line.text.trim_ascii_start().starts_with("#SBATCH") => {
                let after_command = first_command.map(|command_line| Ignored::AfterCommand { command_line });
                found.ignored.push((line.number, after_command.unwrap_or(Ignored::Indented)));
            }
            (None, None) if line.is_command() => first_command = Some(line.number),
            (None, _) => {}
        }
        words
    });
    let (options, mistakes) = options::read(words);
    found.mistakes.extend(mistakes);
    Reading { options, ..found }
}
