//! Lists the files that a sync is about.

use super::Project;
use crate::transfer::local::{self, cannot};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rmproxy_protocol::{
    ErrorKind, Result,
    project::FILE_NAME,
    sync::{LocalFile, SyncParams, is_project_path},
};
use std::{
    fs::{self, Metadata},
    path::{Path, PathBuf},
    time::SystemTime,
};

pub(super) fn list(project: &Project, force: bool) -> Result<SyncParams> {
    let refuse = |error| ErrorKind::InvalidParams.error(format!("{FILE_NAME}: `exclude`: {error}"));
    let mut exclude = GitignoreBuilder::new(".");
    project.file.exclude.iter().try_for_each(|line| exclude.add_line(None, line).map(drop)).map_err(refuse)?;
    let (exclude, outer) = (exclude.build().map_err(refuse)?, outer_gitignores(&project.root)?);
    let mut walk = Walk { exclude, outer, gitignores: Vec::new(), files: Vec::new(), empty_folders: Vec::new() };
    let now = microseconds(SystemTime::now());
    walk.visit(&project.root, "")?;
    Ok(SyncParams { project: project.identity()?, now, files: walk.files, empty_folders: walk.empty_folders, force })
}

/// Those of the repository around the project, nearest first, each with the way from its folder to the project.
fn outer_gitignores(root: &Path) -> Result<Vec<(PathBuf, Gitignore)>> {
    let depth = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let mut outer = Vec::new();
    for folder in root.ancestors().skip(1).take(depth).filter(|folder| folder.join(".gitignore").is_file()) {
        outer.push((root.strip_prefix(folder).unwrap_or(root).to_owned(), gitignore(&folder.join(".gitignore"))?));
    }
    // A repository that ignores the whole project, as one of dotfiles does, says nothing about its files.
    let mut verdicts = outer.iter().map(|(way, rules)| rules.matched_path_or_any_parents(way, true));
    let is_left_out = verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore());
    Ok(if is_left_out { Vec::new() } else { outer })
}

/// The library's own walk looks each file up by its whole path, and drops the rest of a .gitignore at
/// a comment in Latin-1, which would send what git keeps private.
struct Walk {
    exclude: Gitignore,
    outer: Vec<(PathBuf, Gitignore)>,
    /// Those of the folders on the way, each with the length of its folder's prefix.
    gitignores: Vec<(usize, Gitignore)>,
    files: Vec<LocalFile>,
    empty_folders: Vec<String>,
}

impl Walk {
    fn visit(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let (entries, depth) = (local::entries(folder)?, self.gitignores.len());
        if entries.iter().any(|(name, found)| name == ".gitignore" && found.is_file()) {
            self.gitignores.push((prefix.len(), gitignore(&folder.join(".gitignore"))?));
        }
        for (name, found) in entries {
            let path = [prefix, &name].concat();
            if !is_project_path(&name) || self.is_ignored(&path, found.is_dir()) {
                continue;
            }
            if found.is_dir() {
                let before = self.listed();
                self.visit(&folder.join(name), &format!("{path}/"))?;
                if self.listed() == before {
                    self.empty_folders.push(path);
                }
                continue;
            }
            let link = found.is_symlink().then(|| local::link_target(&folder.join(name))).transpose()?;
            let executable = link.is_none() && local::mode(&found).is_some_and(|mode| mode & 0o100 != 0);
            self.files.push(LocalFile { path, size: found.len(), mtime: last_change(&found), executable, link });
        }
        self.gitignores.truncate(depth);
        Ok(())
    }

    fn listed(&self) -> usize {
        self.files.len() + self.empty_folders.len()
    }

    /// `exclude` has the first word, then the nearest .gitignore.
    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let nearest_first =
            self.gitignores.iter().rev().map(|(start, rules)| rules.matched(&path[*start..], is_folder));
        let outer = self.outer.iter().map(|(way, rules)| rules.matched(way.join(path), is_folder));
        let mut verdicts = [self.exclude.matched(path, is_folder)].into_iter().chain(nearest_first).chain(outer);
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn gitignore(path: &Path) -> Result<Gitignore> {
    let bytes = fs::read(path).map_err(cannot("read", path))?;
    if bytes.contains(&0) {
        let message = format!("{} is not UTF-8", path.display());
        return Err(ErrorKind::InvalidParams.error(message).hint("save it again with the encoding UTF-8"));
    }
    let mut rules = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').split(['\r', '\n']) {
        // As in git, a line that is no pattern matches nothing.
        _ = rules.add_line(None, line);
    }
    rules.build().map_err(|error| ErrorKind::InvalidParams.error(format!("{}: {error}", path.display())))
}

/// The ctime gives away a file that was changed and had its mtime put back.
fn last_change(found: &Metadata) -> i64 {
    let modified = found.modified().map_or(0, microseconds);
    #[cfg(unix)]
    let modified = {
        use std::os::unix::fs::MetadataExt;
        modified.max(found.ctime().saturating_mul(1_000_000).saturating_add(found.ctime_nsec() / 1_000))
    };
    modified
}

fn microseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}
