//! Conflicts, and whether the user has overruled them.

use crate::{
    files,
    sys::{
        file_threads::checkpoint,
        files::{cannot, if_present},
    },
};
use rmproxy_protocol::{
    Result,
    sync::{Conflict, Overruled},
};
use std::{
    collections::HashMap,
    fs::{self, Metadata},
    io,
    path::Path,
};

/// What the user has given up.
pub(super) struct Overruling {
    pub force: bool,
    versions: HashMap<String, String>,
}

impl Overruling {
    pub(super) fn new(force: bool, named: &[Overruled]) -> Self {
        Self { force, versions: named.iter().map(|file| (file.path.clone(), file.version.clone())).collect() }
    }

    pub(super) fn covers(&self, conflict: &Conflict) -> bool {
        self.force || self.versions.get(&conflict.path) == Some(&conflict.version)
    }
}

/// A conflict whose overruling would cost what is on the cluster.
pub(super) fn over_remote(root: &Path, path: &str, found: &Metadata, reason: &str) -> Result<Conflict> {
    let there = root.join(path);
    let version = format!("{:x}", version_with_contents(&there, found).map_err(cannot("read", &there))?);
    let remote = Some(files::describe(&there, path.into(), found));
    Ok(Conflict { path: path.into(), reason: reason.into(), version, remote })
}

fn version_with_contents(path: &Path, found: &Metadata) -> io::Result<u64> {
    let mut version = files::version(found);
    for entry in found.is_dir().then(|| fs::read_dir(path)).transpose()?.into_iter().flatten() {
        let entry = checkpoint().and(entry)?;
        if let Some(found) = if_present(entry.metadata())? {
            version = version.wrapping_add(version_with_contents(&entry.path(), &found)?);
        }
    }
    Ok(version)
}
