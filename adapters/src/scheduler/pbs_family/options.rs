//! The qsub options that a job already has: the site's, its script's, and `scheduler_args`.

use super::{Dialect, directives};
use crate::{
    directive::reading::{GivenOption, Ignored, Mistake, Reading, Word},
    job::invalid,
    scheduler::Submission,
};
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

fn read_words(dialect: &Dialect, words: Vec<Word>) -> Reading {
    let mut reading = Reading::default();
    directives::add_words(dialect.options, words, &mut reading);
    reading
}

/// A word that qsub may take for the script. It reports those of a directive by itself.
fn stray<'r>(dialect: &Dialect, arguments: &'r Reading) -> Option<&'r Word> {
    let is_unknown = |given: &&GivenOption| dialect.options.iter().all(|option| option.name() != given.name);
    let mut unknown = arguments.options.iter().filter(is_unknown);
    let doubtful = unknown.find(|given| given.name.starts_with("--") || given.value().is_some());
    doubtful.map(|given| &given.typed).or(match arguments.mistakes.first() {
        Some(Mistake::NotAnOption(word)) => Some(word),
        Some(Mistake::MissingValue(given)) => Some(&given.typed),
        Some(Mistake::OpenQuote(_)) | None => None,
    })
}

impl Options {
    pub(super) fn read(dialect: &Dialect, job: &Submission, site: &str) -> Result<Self> {
        let mut options = Self::default();
        options.add_all(Source::Site, &read_words(dialect, directives::split(site.char_indices()).0));
        let arguments =
            read_words(dialect, job.attributes.scheduler_args.iter().map(|it| Word::argument(it)).collect());
        if let Some(stray) = stray(dialect, &arguments) {
            let problem = format!("{} is not an option of qsub, or lacks its value", quoted(&stray.text));
            return Err(invalid("scheduler_args", problem, "write options as in [-l, walltime=1:00:00]"));
        }
        options.add_all(Source::Argument, &arguments);
        if let Some(script) = job.script {
            let prefix = options.value('C').or(job.client_env.get("PBS_DPREFIX").map(String::as_str));
            let prefix = prefix.unwrap_or(directives::PREFIX).to_owned();
            if !prefix.is_empty() {
                options.add_directives(dialect, &script.text, &prefix, job.warns_of_directives);
            }
        }
        Ok(options)
    }

    fn add_all(&mut self, source: Source, reading: &Reading) {
        for given in &reading.options {
            if let Ok(letter) = given.name[1..].parse() {
                self.add(source, letter, given.value().map_or("", |value| &value.text));
            }
        }
    }

    fn add_directives(&mut self, dialect: &Dialect, script: &str, prefix: &str, warns: bool) {
        // The reader skips a byte-order mark, which qsub takes for the start of a command.
        let script = script.strip_prefix('\u{feff}').map_or(script.into(), |rest| format!("x{rest}"));
        let reading = directives::read(dialect.options, &script, prefix);
        self.add_all(Source::Directive, &reading);
        if let Some((line, Ignored::AfterCommand { command_line })) = reading.ignored.first().filter(|_| warns) {
            let message = format!("line {line} has no effect: qsub stops at the command in line {command_line}");
            self.warnings.push(Diagnostic::warning("directive_ignored", message));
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
