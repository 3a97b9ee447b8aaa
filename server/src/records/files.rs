//! Compares the files of two jobs. Every function here blocks.

use crate::{
    limits,
    runs::{Entry, Run, Stored},
    submit::Sources,
    sys::{file_threads::checkpoint, files::cannot},
};
use rmproxy_protocol::{
    Diagnostic, Result,
    record::{Change, FileChange, some_of},
};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

fn change<T>(old: Option<T>, new: Option<T>) -> Change {
    match (old, new) {
        (None, _) => Change::Added,
        (_, None) => Change::Removed,
        _ => Change::Changed,
    }
}

/// `None` if they are the same.
pub(super) fn of_texts(path: &str, old: Option<&str>, new: Option<&str>) -> Option<FileChange> {
    let is_small = |text: Option<&str>| text.is_none_or(|text| text.len() as u64 <= limits::COMPARED_FILE_BYTES);
    let hunks = || {
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        similar::TextDiff::configure().timeout(limits::DIFF_PATIENCE).diff_lines(old, new).unified_diff().to_string()
    };
    let diff = || (is_small(old) && is_small(new)).then(hunks).filter(|hunks| !hunks.is_empty());
    (old != new).then(|| FileChange { path: path.into(), change: change(old, new), diff: diff() })
}

pub(super) fn of_hashes(old: &Sources, new: &Sources) -> Vec<FileChange> {
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
    let named =
        |path: &String| FileChange { path: path.clone(), change: change(old.get(path), new.get(path)), diff: None };
    paths.into_iter().map(named).collect()
}

/// The files as they were frozen. With the jobs' `sources`, what a build made is only named, in a note.
pub(super) fn of_runs(
    old: &Run,
    new: &Run,
    sources: Option<&(Sources, Sources)>,
) -> Result<(Vec<FileChange>, Vec<Diagnostic>)> {
    let (before, after) = (old.manifest()?.entries, new.manifest()?.entries);
    let is_synced = |path: &str| {
        let names = [path, path.split_inclusive('/').next().unwrap_or(path), "./"];
        sources.is_none_or(|(old, new)| names.iter().any(|name| old.contains_key(*name) || new.contains_key(*name)))
    };
    let no_folder = |entry: &&Entry| !matches!(entry, Entry::Folder(_));
    let (mut changes, mut built, mut notes, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for path in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (was, is) = (before.get(path).filter(no_folder), after.get(path).filter(no_folder));
        let is_same = match (was, is) {
            _ if was == is => true,
            (Some(Entry::File(was)), Some(Entry::File(is))) => are_equal(old, was, new, is)?,
            _ => false,
        };
        if is_same {
            continue;
        } else if !is_synced(path) {
            built.push(path.clone());
            continue;
        }
        let texts = (bytes < limits::DIFF_BYTES).then(|| text_of(old, was).zip(text_of(new, is))).flatten();
        let diff = texts.and_then(|(was, is)| of_texts(path, Some(&was), Some(&is))?.diff);
        bytes += diff.as_ref().map_or(0, String::len);
        changes.push(FileChange { path: path.clone(), change: change(was, is), diff });
    }
    if bytes >= limits::DIFF_BYTES {
        let message = format!("after {} MiB of differences, files are only named", limits::DIFF_BYTES >> 20);
        notes.push(Diagnostic::note("names_only", message));
    }
    if !built.is_empty() {
        let message = format!("these differ too, and were built or put on the cluster: {}", some_of(&built));
        notes.push(Diagnostic::note("built_files_differ", message));
    }
    // What the runs use in place was not frozen, but its syncs are on record.
    let is_shared = |file: &FileChange| {
        let mut folders = Path::new(&file.path).ancestors().filter_map(Path::to_str);
        folders.any(|above| before.get(above) == Some(&Entry::Shared) && after.get(above) == Some(&Entry::Shared))
    };
    changes.extend(sources.into_iter().flat_map(|(old, new)| of_hashes(old, new)).filter(is_shared));
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    Ok((changes, notes))
}

/// Empty for a file that is not there. `None` if it is large or binary, or cannot be read.
pub(super) fn text_of(run: &Run, entry: Option<&Entry>) -> Option<String> {
    match entry {
        None => Some(String::new()),
        Some(Entry::Link(target)) => Some(format!("a link to {target}\n")),
        Some(Entry::File(stored)) if stored.size <= limits::COMPARED_FILE_BYTES => {
            let bytes = fs::read(run.pristine(stored).ok()?).ok().filter(|bytes| !bytes.contains(&0))?;
            Some(String::from_utf8_lossy(&bytes).into())
        }
        Some(_) => None,
    }
}

fn are_equal(old: &Run, was: &Stored, new: &Run, is: &Stored) -> Result<bool> {
    if was.size != is.size || (was.mode ^ is.mode) & 0o100 != 0 {
        return Ok(false);
    }
    let (Ok(one), Ok(other)) = (old.pristine(was), new.pristine(is)) else { return Ok(false) };
    let compare = || -> io::Result<bool> {
        let (mut files, mut parts) = ([File::open(&one)?, File::open(&other)?], [Vec::new(), Vec::new()]);
        loop {
            checkpoint()?;
            for (file, part) in files.iter_mut().zip(&mut parts) {
                part.clear();
                file.take(64 << 10).read_to_end(part)?;
            }
            if parts[0] != parts[1] || parts[0].is_empty() {
                return Ok(parts[0] == parts[1]);
            }
        }
    };
    compare().map_err(cannot("read", &one))
}
