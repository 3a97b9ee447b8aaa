//! Makes a run's folder from its manifest.

use super::{Entry, Manifest, Run, normal, paths::Roots};
use crate::sys::{file_threads::checkpoint, files::cannot};
use rmproxy_adapters::OutputPath;
use rmproxy_protocol::Result;
use std::{
    collections::HashSet,
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

impl Run {
    /// `writable` are the files that get a copy.
    pub(super) fn fill(&self, manifest: &Manifest, writable: &HashSet<&str>, roots: &Roots) -> Result<()> {
        // First, so that the store keeps its files.
        manifest.write(&self.manifest_path())?;
        let mode = fs::metadata(&self.shared).map_or(0o700, |found| found.mode() & 0o2755);
        make_folder(&self.folder, mode).map_err(cannot("create", &self.folder))?;
        let objects = self.objects();
        for (path, entry) in &manifest.entries {
            let to = self.folder.join(path);
            let made = checkpoint().and_then(|()| match entry {
                Entry::Folder(mode) => make_folder(&to, *mode),
                Entry::File(stored) if writable.contains(path.as_str()) => objects.copy(stored, &to, stored.mode),
                Entry::File(stored) => objects.link(stored, &to),
                Entry::Link(target) => symlink(self.link_target(path, target, roots), &to),
                Entry::Shared => symlink(self.shared.join(path), &to),
            });
            made.map_err(cannot("create", &to))?;
        }
        crate::store::replace(&self.stamp(), self.stamp_text().as_bytes())
    }

    /// A link into the project leads into the run, and one out of it leads where it did.
    fn link_target(&self, path: &str, target: &str, roots: &Roots) -> PathBuf {
        let way = Path::new(path).with_file_name("").join(target);
        if normal(&self.folder.join(&way)).starts_with(&self.folder) {
            return target.into();
        }
        let original = self.shared.join(way);
        roots.inside(&original).map_or(original, |inside| self.folder.join(inside))
    }

    /// Removes an earlier job's log that was frozen under the name of this job's. It may be read-only.
    pub(crate) fn make_room_for(&self, log: &OutputPath) {
        let Ok(folder) = self.folder.canonicalize() else { return };
        let is_own = |file: &PathBuf| {
            file.is_file()
                && file.parent().and_then(|it| it.canonicalize().ok()).is_some_and(|it| it.starts_with(&folder))
        };
        let pattern = glob::Pattern::escape(&log.resolve(None, None)).replace("{index}", "[0-9]*");
        let is_same = |file: &PathBuf| {
            let name = file.to_string_lossy();
            let numbers = name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
            numbers.map(Some).chain([None]).any(|index| Path::new(&log.resolve(None, index)) == file)
        };
        let found = glob::glob(&pattern).into_iter().flatten().flatten();
        found.filter(|file| is_same(file) && is_own(file)).for_each(|file| _ = fs::remove_file(file));
    }
}

fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir(path)?;
    // Not every file system has modes.
    _ = fs::set_permissions(path, Permissions::from_mode(mode | 0o700));
    Ok(())
}
