//! The folders of frozen runs. Every function here blocks.
//!
//! ```text
//! heat/                          the shared folder
//! heat.runs/KEY.NONCE/           a run: hard links into the store, and copies of what its job may rewrite
//! heat.runs/.rmproxy/store/      one read-only copy of each version of a file
//! heat.runs/.rmproxy/runs/KEY.NONCE/     the run's manifest, and what was fetched of it
//! ```
//!
//! They lie beside the shared folder, so that a build's `find . -delete` or recursive glob does not reach them.

mod edits;
mod escapes;
mod folder;
mod kinds;
mod manifest;
mod moving;
mod names;
mod objects;
mod paths;
mod python;
mod runpath;
mod scan;
mod writable;

pub(crate) use manifest::{Entry, Manifest, Stored};
pub(crate) use moving::RunJob;
pub(crate) use objects::first_and_more;
pub(crate) use paths::{Patterns, normal};

use crate::{
    limits,
    sys::{
        file_threads::note_progress,
        files::{cannot, if_present, names_in},
    },
};
use objects::Objects;
use rmproxy_adapters::report::Token;
use rmproxy_protocol::{
    Diagnostic, ErrorKind, JobKey, Result,
    project::STATE_FOLDER,
    runs::{Frozen, RESULTS_MARK},
};
use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

const STORE: &str = ".rmproxy/store";
const NOTES: &str = ".rmproxy/runs";

/// All runs of one project.
pub(crate) struct Runs {
    base: PathBuf,
    shared: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    pub folder: PathBuf,
    /// The project's remote folder.
    pub shared: PathBuf,
}

impl Runs {
    /// Where there is no room beside the shared folder, as for `/scratch/me`, they are in its `.rmproxy/runs`.
    pub(crate) fn of(shared: &Path) -> Self {
        let real = shared.canonicalize().unwrap_or_else(|_| shared.into());
        let (beside, inside) = (PathBuf::from(format!("{}.runs", real.display())), shared.join(NOTES));
        let device = |path: &Path| fs::metadata(path).ok().map(|found| found.dev());
        let is_usable = match fs::symlink_metadata(&beside) {
            Ok(found) => {
                let is_ours = beside.join(STATE_FOLDER).is_dir() || names_in(&beside).is_ok_and(|it| it.is_empty());
                is_ours && found.uid() == rustix::process::geteuid().as_raw()
            }
            Err(_) => real.parent().is_some_and(|parent| {
                rustix::fs::access(parent, rustix::fs::Access::WRITE_OK).is_ok() && device(parent) == device(&real)
            }),
        };
        let is_beside = is_usable && real.to_str().is_some() && !inside.exists();
        Self { base: if is_beside { beside } else { inside }, shared: shared.into() }
    }

    /// Names the run of a submit. The nonce keeps it apart from that of an earlier job with the same key.
    pub(crate) fn new_run(&self, token: &Token) -> Run {
        self.named(&format!("{}.{:08x}", token.key, token.nonce))
    }

    fn named(&self, name: &str) -> Run {
        Run { folder: self.base.join(name), shared: self.shared.clone() }
    }

    /// Also those whose job is forgotten, or was never submitted because the daemon died.
    pub(crate) fn list(&self) -> Result<Vec<Run>> {
        let notes = self.base.join(NOTES);
        let mut names = names_in(&notes).map_err(cannot("list", &notes))?;
        names.sort();
        Ok(names.iter().map(|name| self.named(name)).filter(|run| run.key().is_some()).collect())
    }

    /// Removes the stored files that no run has, and gives their size. It does nothing while a run is being made.
    pub(crate) fn collect(&self) -> Result<u64> {
        let mut used = HashSet::new();
        for run in self.list()? {
            let age = fs::metadata(run.notes()).and_then(|found| found.modified()).map(|time| time.elapsed());
            if run.manifest_path().exists() {
                used.extend(run.manifest()?.files().map(|(_, stored)| stored.object));
            } else if age.is_ok_and(|age| age.unwrap_or_default() < limits::LONGEST_FREEZE) {
                return Ok(0);
            }
        }
        Objects::at(self.base.join(STORE)).collect(&used)
    }
}

impl Run {
    pub(crate) fn of(frozen: &Frozen) -> Self {
        Self { folder: frozen.folder.clone().into(), shared: frozen.shared.clone().into() }
    }

    pub(crate) fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub(crate) fn key(&self) -> Option<JobKey> {
        self.name().split_once('.')?.0.parse().ok()
    }

    fn base(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// The folder of what is known about the run. It goes with the run.
    pub(crate) fn notes(&self) -> PathBuf {
        self.base().join(NOTES).join(self.name())
    }

    fn manifest_path(&self) -> PathBuf {
        self.notes().join("manifest")
    }

    /// A file that was written after the last frozen one. It is also the `.gitignore` of the fetched results.
    pub(crate) fn stamp(&self) -> PathBuf {
        self.notes().join("stamp")
    }

    pub(crate) fn stamp_text(&self) -> String {
        format!("{RESULTS_MARK}{}. This file keeps them out of git and of syncs.\n*\n", self.name())
    }

    fn objects(&self) -> Objects {
        Objects::at(self.base().join(STORE))
    }

    pub(crate) fn exists(&self) -> bool {
        self.folder.is_dir() && self.manifest_path().exists()
    }

    /// The counterpart in the shared folder of a path in the run. Any other stays as it is.
    pub(crate) fn in_shared(&self, path: &str) -> String {
        match Path::new(path).strip_prefix(&self.folder) {
            Ok(rest) => normal(&self.shared.join(rest)).to_string_lossy().into(),
            Err(_) => path.into(),
        }
    }

    pub(crate) fn manifest(&self) -> Result<Manifest> {
        Manifest::read(&self.manifest_path())?.ok_or_else(|| {
            let message = format!("the frozen run {} has been removed", self.folder.display());
            ErrorKind::NotFound.error(message).hint("submit the job anew")
        })
    }

    /// The file as it was frozen, whatever the job did to its own.
    pub(crate) fn pristine(&self, stored: &Stored) -> Result<PathBuf> {
        self.objects().intact(stored)
    }

    /// Stores the shared folder's files as they are now, and lists them.
    pub(crate) fn freeze(&self, share: &Patterns, diagnostics: &mut Vec<Diagnostic>) -> Result<Manifest> {
        let scan = scan::scan(&self.shared, share, diagnostics)?;
        self.begin()?;
        self.objects().store(&self.shared, scan, diagnostics)
    }

    /// Lists the files of an earlier run in the same folder of runs.
    pub(crate) fn repeat(&self, earlier: &Self) -> Result<Manifest> {
        let manifest = earlier.manifest()?;
        self.begin()?;
        manifest.files().try_for_each(|(_, stored)| self.pristine(stored).map(drop))?;
        Ok(manifest)
    }

    /// A new run beside this one.
    pub(crate) fn sibling(&self, token: &Token) -> Self {
        Runs { base: self.base().into(), shared: self.shared.clone() }.new_run(token)
    }

    fn begin(&self) -> Result<()> {
        let base = self.base();
        let make = || -> io::Result<()> {
            if !base.exists() {
                // Whoever may read the shared folder may read its runs, and nobody else.
                let shared = fs::metadata(&self.shared)?;
                fs::create_dir_all(base)?;
                let has_group = std::os::unix::fs::chown(base, None, Some(shared.gid())).is_ok();
                let mode = shared.mode() & if has_group { 0o2755 } else { 0o700 };
                _ = fs::set_permissions(base, Permissions::from_mode(mode | 0o700));
            }
            fs::create_dir_all(base.join(STORE))?;
            // The store also has the files of private subfolders.
            _ = fs::set_permissions(base.join(STATE_FOLDER), Permissions::from_mode(0o2700));
            fs::create_dir_all(self.notes())
        };
        make().map_err(cannot("create", base))
    }

    /// The files that the job made or changed, by their paths in the run. `unnamed` gets those that have no such path.
    pub(crate) fn written_since(
        &self,
        manifest: &Manifest,
        unnamed: &mut Vec<String>,
    ) -> Result<BTreeMap<String, Metadata>> {
        let mut written = BTreeMap::new();
        scan::walk(&self.folder, unnamed, |path, found| {
            if found.is_file() && !manifest.file(path).is_some_and(|stored| stored.matches(found)) {
                written.insert(path.to_owned(), found.clone());
            }
            Ok(true)
        })?;
        Ok(written)
    }

    /// The space that only this run's folder takes. The store is not counted.
    pub(crate) fn own_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        for folder in [self.folder.clone(), self.notes()].iter().filter(|folder| folder.exists()) {
            scan::walk(folder, &mut Vec::new(), |_, found| {
                bytes += if found.is_dir() || found.nlink() == 1 { found.blocks() * 512 } else { 0 };
                Ok(true)
            })?;
        }
        Ok(bytes)
    }

    /// Its stored files stay until `Runs::collect`.
    pub(crate) fn remove(&self) -> Result<()> {
        [self.folder.clone(), self.notes()].iter().try_for_each(|it| remove_tree(it).map_err(cannot("remove", it)))
    }
}

/// Unlike `remove_dir_all`, it shows its progress, and also removes folders that a job made read-only.
fn remove_tree(root: &Path) -> io::Result<()> {
    let (mut folders, mut next) = (Vec::new(), 0);
    match if_present(fs::symlink_metadata(root))? {
        Some(found) if found.is_dir() => folders.push(root.to_owned()),
        Some(_) => fs::remove_file(root)?,
        None => {}
    }
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            note_progress();
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else {
                if_present(fs::remove_file(entry.path()))?;
            }
        }
    }
    folders.iter().rev().try_for_each(|folder| if_present(fs::remove_dir(folder)).map(drop))
}
