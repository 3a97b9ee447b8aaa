//! Infers from the paths of stuck tasks which other paths would hang.
//!
//! The table of mounts could not tell: a link leads to another file system, and a dead Lustre server takes only
//! some files with it.

use crate::limits;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The places that hang at one moment.
#[derive(Default)]
pub(super) struct Hung {
    stuck: Vec<Arc<Path>>,
    /// The folders in which every entry is taken to hang.
    folders: Vec<PathBuf>,
    /// The daemon's own folders in which nothing is stuck.
    answering: Vec<PathBuf>,
}

impl Hung {
    pub(super) fn infer(stuck: Vec<Arc<Path>>, own_folders: &[PathBuf]) -> Self {
        if stuck.len() < limits::STUCK_IN_FOLDER {
            return Self { stuck, ..Self::default() };
        }
        let answers = |own: &&PathBuf| !stuck.iter().any(|path| path.starts_with(own));
        let answering: Vec<_> = own_folders.iter().filter(answers).cloned().collect();
        let hangs = |folder: &&Path| {
            let entries: Vec<_> =
                stuck.iter().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next()).collect();
            // A home that answers often has several links to one scratch file system.
            let answers_in_part = answering.iter().any(|own| own.starts_with(folder));
            let enough = if answers_in_part { limits::STUCK_ENTRIES_OF_HOME } else { 2 };
            entries.len() >= limits::STUCK_IN_FOLDER && HashSet::<_>::from_iter(entries).len() >= enough
        };
        let above: HashSet<_> = stuck.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let folders = above.into_iter().filter(|folder| folder.parent().is_some()).filter(hangs).map(PathBuf::from);
        Self { folders: folders.collect(), answering, stuck }
    }

    /// Whether a task on `path` would get stuck too.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let is_inside = |folder: &PathBuf| path.starts_with(folder);
        self.stuck.iter().any(|stuck| **stuck == *path)
            || (self.folders.iter().any(is_inside) && !self.answering.iter().any(is_inside))
    }

    /// Whether `path` or anything below it hangs.
    pub(super) fn touches(&self, path: &Path) -> bool {
        self.covers(path) || self.stuck.iter().any(|stuck| stuck.starts_with(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(path: &str, stuck: &str) -> bool {
        let stuck = stuck.split(' ').map(|path| Path::new(path).into()).collect();
        Hung::infer(stuck, &["/home/me/state".into()]).covers(path.as_ref())
    }

    #[test]
    fn only_tasks_near_stuck_ones_wait() {
        assert!(waits("/s/a", "/s/a"));
        assert!(!waits("/s/c", "/s/a /s/b"));
        assert!(!waits("/s/b", "/s/a /s/a /s/a"));
        assert!(waits("/s/c/1", "/s/a/1 /s/a/2 /s/b/1"));
        assert!(!waits("/s/b/1", "/s/a/1 /s/a/2 /s/a/3"));
        assert!(!waits("/d/log", "/a/log /b/log /c/log"));
    }

    #[test]
    fn a_home_hangs_when_the_state_directory_does_or_many_of_its_entries() {
        let links = "/home/me/scratch/log /home/me/work/log /home/me/data/log";
        assert!(!waits("/home/me/heat/log", links));
        assert!(waits("/home/me/heat/log", &format!("{links} /home/me/state/inbox")));
        let many = format!("{links} /home/me/1.log /home/me/2.log");
        assert!(waits("/home/me/3.log", &many));
        assert!(!waits("/home/me/state/inbox", &many));
    }
}
