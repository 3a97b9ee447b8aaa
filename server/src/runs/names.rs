//! The files that a job seems to use, judged by the words of its spec, its script, and the files that those name.

use super::{Manifest, Run, RunJob, Stored, paths::is_path_character};
use crate::limits;
use std::{collections::HashSet, fs, path::Path};

pub(super) struct Names<'a> {
    /// The run's files, those nearest to the job's directory first.
    pub files: Vec<(&'a str, &'a Stored)>,
    /// The words of the spec and the script that could be paths.
    pub words: HashSet<String>,
    /// The last parts of those words.
    direct: HashSet<String>,
    /// The first of the files that they name, such as a wrapper or the program, with their contents.
    pub texts: Vec<(&'a str, String)>,
}

impl<'a> Names<'a> {
    /// `cwd` is the job's directory in the project.
    pub(super) fn of(run: &Run, manifest: &'a Manifest, job: &RunJob, script: Option<&str>, cwd: &Path) -> Self {
        let spec = &job.spec;
        let lists = [&spec.script_args, &spec.setup, &spec.wrapper, &spec.launcher_args];
        let texts = spec.command.iter().chain(lists).flatten().chain(spec.env.values()).chain(&spec.stdin);
        let mut words = HashSet::new();
        for text in texts.map(String::as_str).chain(script) {
            words.extend(words_of(text).chain([text].into_iter().filter(|it| !it.contains('\n'))).map(String::from));
        }
        let direct: HashSet<_> = words.iter().map(|word| last_name(word).to_owned()).collect();

        let mut files: Vec<_> = manifest.files().map(|(path, stored)| (path.as_str(), stored)).collect();
        let cwd = cwd.to_str().unwrap_or_default();
        files.sort_by_cached_key(|(path, _)| (!path.starts_with(cwd), path.matches('/').count()));
        let is_read = |(path, stored): &&(&str, &Stored)| {
            stored.size <= limits::SMALL_INPUT_BYTES && direct.contains(last_name(path))
        };
        let read = |(path, stored): &(&'a str, &Stored)| {
            Some((*path, String::from_utf8_lossy(&fs::read(run.objects().path(stored)).ok()?).into_owned()))
        };
        let texts = files.iter().filter(is_read).take(limits::SEARCHED_FILES).filter_map(read).collect();
        Self { files, words, direct, texts }
    }

    pub(super) fn is_named_by_job(&self, path: &str) -> bool {
        self.direct.contains(last_name(path))
    }

    /// The words of the files that the job names.
    pub(super) fn indirect_words(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().flat_map(|(_, text)| words_of(text))
    }
}

pub(super) fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_path_character(c) && !"~$".contains(c)).filter(|word| !word.is_empty())
}

/// Only this is compared, since a script may have changed its directory, or start the path with a variable.
pub(super) fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
