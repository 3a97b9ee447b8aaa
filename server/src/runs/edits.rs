//! Finds the files in which a run is ahead of an earlier one, whose job it goes on from.

use super::{Run, Stored, kinds::is_build_input};
use crate::sys::{file_threads::checkpoint, files::cannot};
use rmproxy_protocol::Result;
use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

/// Paths in the project.
#[derive(Default)]
pub(crate) struct Edits {
    /// The files that were made or changed after the earlier run was frozen.
    pub files: Vec<String>,
    /// Those of them that a build of the earlier job would have read in another version.
    pub build_inputs: Vec<String>,
}

impl Run {
    /// An exact repeat can have older files than `earlier`. Those are no edits.
    pub(crate) fn edits_since(&self, earlier: &Self) -> Result<Edits> {
        let (ours, theirs, mut edits) = (self.manifest()?, earlier.manifest()?, Edits::default());
        let newest = theirs.files().map(|(_, stored)| stored.modified).max();
        let is_same = |now: &Stored, then: &Stored| {
            let path = self.objects().path(now);
            has_same_bytes(&path, &earlier.objects().path(then)).map_err(cannot("read", &path))
        };
        for (path, now) in ours.files() {
            match theirs.file(path) {
                None if Some(now.modified) >= newest => edits.files.push(path.clone()),
                // A build may write the same file anew each time.
                Some(then) if now.modified > then.modified && (now.size != then.size || !is_same(now, then)?) => {
                    edits.files.push(path.clone());
                    edits.build_inputs.extend(is_build_input(path).then(|| path.clone()));
                }
                _ => {}
            }
        }
        Ok(edits)
    }
}

fn has_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    let open = |path: &Path| File::open(path).map(|file| BufReader::with_capacity(64 << 10, file));
    let (mut one, mut other) = (open(one)?, open(other)?);
    loop {
        checkpoint()?;
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
