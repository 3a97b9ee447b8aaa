//! Lists the shared folder for a new run.

use super::{Entry, Manifest, Patterns, STORE, Stored};
use crate::{
    files, limits,
    sys::{
        file_threads::checkpoint,
        files::{cannot, if_present},
    },
};
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Result,
    project::STATE_FOLDER,
    reading::quoted,
    runs::{RESULTS_FOLDER, RESULTS_MARK},
};
use std::{
    fs::{self, File, Metadata},
    hash::{Hash, Hasher},
    io::Read,
    os::unix::fs::MetadataExt,
    path::Path,
};

pub(super) struct Scan {
    pub manifest: Manifest,
    /// The latest ctime of a file, in seconds and nanoseconds.
    pub last_change: (i64, i64),
}

pub(super) fn scan(shared: &Path, share: &Patterns, diagnostics: &mut Vec<Diagnostic>) -> Result<Scan> {
    if !shared.is_dir() {
        let message = format!("the remote folder {} does not exist, so there is nothing to freeze", shared.display());
        return Err(ErrorKind::InvalidState.error(message).hint("`proxyctl sync` makes it"));
    }
    let mut scan = Scan { manifest: Manifest::default(), last_change: (0, 0) };
    let mut unnamed = Vec::new();
    let walked = walk(shared, &mut unnamed, |path, found| {
        let entry = if share.matches(path, found.is_dir()) || (found.is_dir() && is_environment(&shared.join(path))) {
            Entry::Shared
        } else if found.is_file() {
            scan.last_change = scan.last_change.max((found.ctime(), found.ctime_nsec()));
            Entry::File(version_of(path, found))
        } else if found.is_symlink() {
            let link = shared.join(path);
            let target = fs::read_link(&link).map_err(cannot("read", &link))?;
            target.into_os_string().into_string().map_or(Entry::Shared, Entry::Link)
        } else if found.is_dir() && !holds_runs(shared, path) {
            Entry::Folder(found.mode() & 0o7777)
        } else {
            return Ok(false);
        };
        let is_entered = matches!(entry, Entry::Folder(_));
        scan.manifest.entries.insert(path.into(), entry);
        if scan.manifest.entries.len() > limits::SYNC_FILES {
            return Err(ErrorKind::LimitExceeded.error(format!("a frozen run can have {} files", limits::SYNC_FILES)));
        }
        Ok(is_entered)
    });
    diagnostics.extend(unnamed.first().map(|path| {
        let message = format!("the run lacks files whose names are not UTF-8, such as {}", quoted(path));
        Diagnostic::warning("not_frozen", message)
    }));
    let hint = "list the folders that runs are to use in place under `share` in .rmproxy.yaml";
    walked.map(|()| scan).map_err(|error: Error| error.hint(hint))
}

/// The path is part of the name, because a program's stored copy finds its libraries relative to it.
pub(super) fn version_of(path: &str, found: &Metadata) -> Stored {
    let mut hasher = fnv::FnvHasher::default();
    (files::version(found), path).hash(&mut hasher);
    let modified = (found.mtime(), found.mtime_nsec());
    Stored { object: hasher.finish(), size: found.len(), modified, mode: found.mode() & 0o777 }
}

/// Whether a folder has installed packages, which know their absolute paths and so cannot be copied.
fn is_environment(folder: &Path) -> bool {
    ["node_modules", ".pixi"].iter().any(|name| folder.ends_with(name))
        || ["pyvenv.cfg", "conda-meta"].iter().any(|name| folder.join(name).exists())
}

/// Whether a folder has the runs of a project inside this one, or fetched results that were copied back by hand.
fn holds_runs(shared: &Path, path: &str) -> bool {
    let has_mark = || {
        let mut start = [0; RESULTS_MARK.len()];
        let read = File::open(shared.join(path).join(".gitignore")).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == RESULTS_MARK.as_bytes()
    };
    (path.ends_with(".runs") && shared.join(path).join(STORE).exists())
        || (Path::new(path).parent() == Some(RESULTS_FOLDER.as_ref()) && has_mark())
}

/// Visits all below `root` but our own files, git's and Python's caches. `visit` says whether to enter a folder.
/// A name that is not UTF-8 is not visited, and the first one goes to `unnamed`.
pub(super) fn walk(
    root: &Path,
    unnamed: &mut Vec<String>,
    mut visit: impl FnMut(&str, &Metadata) -> Result<bool>,
) -> Result<()> {
    let mut prefixes = vec![String::new()];
    while let Some(prefix) = prefixes.pop() {
        let folder = root.join(&prefix);
        for entry in if_present(fs::read_dir(&folder)).map_err(cannot("list", &folder))?.into_iter().flatten() {
            let entry = checkpoint().and(entry).map_err(cannot("list", &folder))?;
            let name = entry.file_name();
            let Some(name) = name.to_str() else {
                if unnamed.is_empty() {
                    unnamed.push(format!("{prefix}{}", name.display()));
                }
                continue;
            };
            if name.starts_with(STATE_FOLDER) || [".git", "__pycache__"].contains(&name) {
                continue;
            }
            let path = [&prefix, name].concat();
            if let Some(found) = if_present(entry.metadata()).map_err(cannot("read", &folder))?
                && visit(&path, &found)?
                && found.is_dir()
            {
                prefixes.push(path + "/");
            }
        }
    }
    Ok(())
}
