//! The qsub options that a job already has: the site's, its script's, and `scheduler_args`.

use super::Dialect;
use crate::{plan::invalid, scheduler::Submission};
use rmproxy_protocol::{Diagnostic, Result, reading::quoted};

/// Later ones override earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Site,
    Directive,
    Spec,
    Argument,
}

#[derive(Default)]
pub(crate) struct Options {
    given: Vec<(Source, char, String)>,
    pub warnings: Vec<Diagnostic>,
}

/// Splits a directive as qsub does. Unlike a shell, it leaves a backslash between quotes alone.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        match (c, quote) {
            (_, Some(opening)) if c == opening => quote = None,
            ('"' | '\'', None) => (quote, _) = (Some(c), word.get_or_insert_default()),
            ('\\', None) => word.get_or_insert_default().extend(characters.next()),
            ('#', None) if word.is_none() => break,
            (_, None) if c.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

impl Options {
    pub(super) fn read(dialect: &Dialect, job: &Submission, site: &str) -> Result<Self> {
        let mut options = Self::default();
        options.add_words(dialect, Source::Site, &split(site));
        if let Some(stray) = options.add_words(dialect, Source::Argument, &job.spec.scheduler_args) {
            let problem = format!("{} is not an option of qsub, or lacks its value", quoted(stray));
            return Err(invalid("scheduler_args", problem, "write options as in [-l, walltime=1:00:00]"));
        }
        if let Some(script) = job.script {
            let prefix = options.value('C').or(job.client_env.get("PBS_DPREFIX").map(String::as_str));
            let prefix = prefix.unwrap_or("#PBS").to_owned();
            if !prefix.is_empty() {
                options.add_directives(dialect, &script.text, &prefix);
            }
        }
        Ok(options)
    }

    /// Returns the first word that is no option. qsub reports those of a script by itself.
    fn add_words<'w>(&mut self, dialect: &Dialect, source: Source, words: &'w [String]) -> Option<&'w str> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let is_option = |letters: &&str| letters.starts_with(|c: char| c.is_ascii_alphabetic());
            let Some(letters) = word.strip_prefix('-').filter(is_option) else { return Some(word) };
            for (at, letter) in letters.char_indices() {
                if !dialect.valued_options.contains(letter) {
                    self.add(source, letter, "");
                    continue;
                }
                let attached = Some(&letters[at + 1..]).filter(|value| !value.is_empty());
                let Some(value) = attached.or_else(|| words.next().map(String::as_str)) else { return Some(word) };
                self.add(source, letter, value);
                break;
            }
        }
        None
    }

    fn add_directives(&mut self, dialect: &Dialect, script: &str, prefix: &str) {
        let (mut lines, mut first_command) = (script.lines().zip(1..), None);
        while let Some((text, line)) = lines.next() {
            let text = text.trim_ascii_start();
            match (text.strip_prefix(prefix), first_command) {
                (Some(_), Some(command)) => {
                    let message = format!("line {line} has no effect: qsub stops at the command in line {command}");
                    return self.warnings.push(Diagnostic::warning("directive_ignored", message));
                }
                (Some(directive), None) => {
                    let mut directive = directive.to_owned();
                    while directive.ends_with('\\') {
                        directive.pop();
                        directive.extend(lines.next().map(|(text, _)| text));
                    }
                    self.add_words(dialect, Source::Directive, &split(&directive));
                }
                (None, None) if !text.is_empty() && !text.starts_with(['#', ':']) => first_command = Some(line),
                (None, _) => {}
            }
        }
    }

    pub(super) fn add(&mut self, source: Source, letter: char, value: &str) {
        let place = self.given.partition_point(|(other, ..)| *other <= source);
        self.given.insert(place, (source, letter, value.into()));
    }

    /// The strongest first.
    fn values(&self, letter: char) -> impl Iterator<Item = (Source, &str)> {
        let given = self.given.iter().rev().filter(move |option| option.1 == letter);
        given.map(|(source, _, value)| (*source, value.as_str()))
    }

    /// The value that counts. That of a flag is empty.
    pub(crate) fn value(&self, letter: char) -> Option<&str> {
        self.values(letter).next().map(|(_, value)| value)
    }

    pub(crate) fn source(&self, letter: char) -> Option<Source> {
        self.values(letter).next().map(|(source, _)| source)
    }

    /// What follows `NAME=` in the lists of `-l` or `-W`, up to the next name.
    pub(crate) fn setting(&self, letter: char, name: &str) -> Option<(Source, String)> {
        self.values(letter).find_map(|(source, list)| {
            let is_it = |item: &&str| item.split_once('=').is_some_and(|(key, _)| key.trim() == name);
            let mut items = list.split(',').skip_while(|item| !is_it(item));
            let first = items.next()?.split_once('=')?.1;
            let items: Vec<_> = std::iter::once(first).chain(items.take_while(|item| !item.contains('='))).collect();
            Some((source, items.join(",").replace(['"', '\''], "")))
        })
    }
}
