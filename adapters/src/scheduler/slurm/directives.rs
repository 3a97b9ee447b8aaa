//! Reads the `#SBATCH` lines of a script as sbatch does.

use super::options::{self, Mistake, Position, SbatchOption, Word};

#[derive(Debug, Default)]
pub(super) struct Directives {
    /// In order. Of a heterogeneous job, those of the first part.
    pub options: Vec<SbatchOption>,
    /// The first thing that sbatch would stumble over.
    pub mistake: Option<Mistake>,
    /// Lines that look like directives, but that sbatch takes for comments.
    pub ignored: Vec<(usize, Ignored)>,
    /// The first `#PBS` or `#BSUB` line. sbatch translates those, wherever they are.
    pub foreign_line: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ignored {
    Indented,
    AfterCommand { command_line: usize },
}

const PREFIXES: [&str; 2] = ["#SBATCH", "#SLURM"];

/// Splits a directive after its prefix. An error gives the place of a quote that is never closed.
fn split(text: &str, line: usize, prefix_length: usize) -> Result<Vec<Word>, Position> {
    let mut words = Vec::new();
    let mut characters = text.chars().zip(1..).skip(prefix_length).peekable();
    loop {
        while characters.next_if(|(c, _)| c.is_ascii_whitespace()).is_some() {}
        let Some(&(_, column)) = characters.peek() else { return Ok(words) };
        let (mut word, mut quote, mut is_last) = (String::new(), None, false);
        while let Some((c, column)) = characters.next_if(|(c, _)| quote.is_some() || !c.is_ascii_whitespace()) {
            match (c, quote) {
                // A backslash does not protect a space outside quotes.
                ('\\', _) => word.extend(characters.next_if(|(c, _)| quote.is_some() || *c != ' ').map(|(c, _)| c)),
                (_, Some((opening, _))) if c == opening => quote = None,
                ('"' | '\'', None) => quote = Some((c, column)),
                ('#', None) => {
                    is_last = true;
                    break;
                }
                _ => word.push(c),
            }
        }
        if let Some((_, column)) = quote {
            return Err(Position { line, column });
        }
        // sbatch gives up on the rest of the line after an empty word.
        is_last |= word.is_empty();
        words.extend((!word.is_empty()).then_some(Word { text: word, at: Some(Position { line, column }) }));
        if is_last {
            return Ok(words);
        }
    }
}

pub(super) fn read(script: &str) -> Directives {
    let mut found = Directives::default();
    let mut words = Vec::new();
    let (mut first_command, mut is_first_part) = (None, true);
    for (text, line) in script.split('\n').zip(1..) {
        let content = text.trim_ascii_start();
        if text.starts_with("#PBS") || text.starts_with("#BSUB") {
            found.foreign_line.get_or_insert(line);
        }
        match (PREFIXES.iter().find(|prefix| text.starts_with(**prefix)), first_command) {
            (Some(_), Some(command_line)) => found.ignored.push((line, Ignored::AfterCommand { command_line })),
            (Some(prefix), None) => match split(text, line, prefix.len()) {
                Ok(more) => {
                    let divides = |word: &Word| ["hetjob", "packjob"].iter().any(|w| word.text.eq_ignore_ascii_case(w));
                    is_first_part &= !more.first().is_some_and(divides);
                    words.extend(more.into_iter().filter(|_| is_first_part));
                }
                Err(position) => found.mistake = found.mistake.or(Some(Mistake::OpenQuote(position))),
            },
            (None, None) if content.starts_with("#SBATCH") => found.ignored.push((line, Ignored::Indented)),
            (None, None) if !content.is_empty() && !content.starts_with('#') => first_command = Some(line),
            (None, _) => {}
        }
    }
    let (options, mistake) = options::read(words);
    Directives { options, mistake: found.mistake.or(mistake), ..found }
}
