//! Chooses the files of which a run gets a copy of its own, which its job may rewrite. All others are read-only.

use super::{
    Patterns, Run, Stored,
    kinds::{extension, is_code, is_source},
    names::{Names, last_name, words_of},
    normal,
};
use crate::{limits, sys::file_threads::note_progress};
use glob::Pattern;
use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

/// So many more files and bytes may be copied.
struct Budget(usize, u64);

impl Budget {
    fn take(&mut self, stored: &Stored) -> bool {
        let left = self.0.checked_sub(1).zip(self.1.checked_sub(stored.size));
        left.map(|(files, bytes)| *self = Self(files, bytes)).is_some()
    }
}

/// `outputs` start from `cwd`, which is the job's directory in the project.
pub(super) fn choose<'a>(
    run: &Run,
    names: &Names<'a>,
    listed: &Patterns,
    cwd: &Path,
    outputs: &[String],
) -> HashSet<&'a str> {
    let outputs = outputs.iter().filter_map(|pattern| Pattern::new(normal(&cwd.join(pattern)).to_str()?).ok());
    let outputs: Vec<_> = outputs.collect();
    let is_output = |path: &str| outputs.iter().any(|it| Path::new(path).ancestors().any(|path| it.matches_path(path)));
    let indirect: HashSet<_> = names.indirect_words().map(last_name).collect();
    let mut named = Budget(limits::NAMED_COPIES, limits::NAMED_COPY_BYTES);
    let (mut chosen, mut others) = (HashSet::new(), Vec::new());
    for &(path, stored) in &names.files {
        let is_data = !is_code(path, stored);
        let is_named = (names.is_named_by_job(path) && !stored.is_executable())
            || (is_data && (indirect.contains(last_name(path)) || is_output(path)));
        if listed.covers(path) || (is_named && named.take(stored)) {
            chosen.insert(path);
        } else if is_data {
            others.push((path, stored));
        }
    }

    // A lone file is more likely a program's state than one of a thousand alike.
    let kind = |path: &'a str| (path.rsplit_once('/').map_or("", |(folder, _)| folder), extension(path));
    let mut counts = HashMap::<_, usize>::new();
    others.iter().for_each(|&(path, _)| *counts.entry(kind(path)).or_default() += 1);
    others.sort_by_cached_key(|&(path, _)| counts[&kind(path)] > limits::FILES_ALIKE);
    let mut small = Budget(limits::SMALL_COPIES, limits::SMALL_COPY_BYTES);
    others.retain(|&(path, stored)| {
        let is_taken = stored.size <= limits::SMALL_INPUT_BYTES && small.take(stored);
        chosen.extend(is_taken.then_some(path));
        !is_taken
    });

    let in_sources = named_in_sources(run, names, others.iter().map(|&(path, _)| last_name(path)).collect());
    others.retain(|&(path, stored)| in_sources.contains(last_name(path)) && named.take(stored));
    chosen.extend(others.into_iter().map(|(path, _)| path));
    chosen
}

/// Those of the `wanted` names that stand in the source files nearest to the job.
fn named_in_sources<'a>(run: &Run, names: &Names, wanted: HashSet<&'a str>) -> HashSet<&'a str> {
    let (mut found, mut read) = (HashSet::new(), Budget(limits::SEARCHED_SOURCES, limits::SEARCHED_SOURCE_BYTES));
    for (path, stored) in &names.files {
        if !wanted.is_empty() && is_source(path) && stored.size <= limits::SMALL_INPUT_BYTES && read.take(stored) {
            note_progress();
            let bytes = fs::read(run.objects().path(stored)).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            found.extend(words_of(&text).filter_map(|word| wanted.get(last_name(word)).copied()));
        }
    }
    found
}
