//! Lists the files that a sync is about.

use super::Project;
use crate::{
    event::Observer,
    transfer::local::{self, cannot},
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rmproxy_protocol::{
    ErrorKind, Result,
    project::FILE_NAME,
    runs::{RESULTS_FOLDER, RESULTS_MARK},
    sync::{LocalFile, SyncParams, is_project_path},
};
use std::{
    fs::{self, Metadata},
    path::{Path, PathBuf},
    time::SystemTime,
};

pub(super) struct Listed {
    pub params: SyncParams,
    /// The folders that were left out because they work only on this machine.
    pub local_only: Vec<String>,
}

/// `needed` are folders that the cluster is to have also if they are ignored.
pub(super) fn list(project: &Project, needed: Vec<String>, observer: Observer) -> Result<Listed> {
    let refuse = |error| ErrorKind::InvalidParams.error(format!("{FILE_NAME}: `exclude`: {error}"));
    let mut exclude = GitignoreBuilder::new(".");
    project.file.exclude.iter().try_for_each(|line| exclude.add_line(None, line).map(drop)).map_err(refuse)?;
    let (exclude, outer) = (exclude.build().map_err(refuse)?, outer_gitignores(&project.root)?);
    let (gitignores, files, empty_folders, local_only, has_skipped_results) = Default::default();
    let mut walk =
        Walk { observer, exclude, outer, needed, gitignores, files, empty_folders, local_only, has_skipped_results };
    let now = local::microseconds(SystemTime::now());
    walk.visit(&project.root, "", local::entries(&project.root, observer)?)?;
    let Walk { files, empty_folders, local_only, .. } = walk;
    let params = SyncParams {
        project: project.identity()?,
        now,
        files,
        listed: None,
        empty_folders,
        force: false,
        overrule: vec![],
    };
    Ok(Listed { params, local_only })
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
    observer: Observer,
    exclude: Gitignore,
    outer: Vec<(PathBuf, Gitignore)>,
    /// Those of the folders on the way, each with the length of its folder's prefix.
    gitignores: Vec<(usize, Gitignore)>,
    files: Vec<LocalFile>,
    empty_folders: Vec<String>,
    needed: Vec<String>,
    local_only: Vec<String>,
    has_skipped_results: bool,
}

impl Walk {
    fn visit(&mut self, folder: &Path, prefix: &str, entries: Vec<(String, Metadata)>) -> Result<()> {
        let depth = self.gitignores.len();
        if entries.iter().any(|(name, found)| name == ".gitignore" && found.is_file()) {
            self.gitignores.push((prefix.len(), gitignore(&folder.join(".gitignore"))?));
        }
        for needed in &self.needed {
            let next = needed.strip_prefix(prefix).and_then(|rest| rest.split('/').next());
            let is_folder = |name| entries.iter().all(|(entry, found)| entry != name || found.is_dir());
            if next.is_some_and(|name| self.is_ignored(&[prefix, name].concat(), is_folder(name)) == Some(true)) {
                self.empty_folders.push(needed.clone());
            }
        }
        for (name, found) in entries {
            let path = [prefix, &name].concat();
            let is_ignored = self.is_ignored(&path, found.is_dir());
            if !is_project_path(&name) || is_ignored == Some(true) {
                continue;
            }
            if found.is_dir() {
                if prefix.strip_suffix('/') == Some(RESULTS_FOLDER) && has_results(&folder.join(&name)) {
                    self.has_skipped_results = true;
                    continue;
                }
                let (before, entries) = (self.listed(), local::entries(&folder.join(&name), self.observer)?);
                if is_ignored.is_none() && works_only_here(&name, &entries) {
                    self.local_only.push(path);
                    continue;
                }
                self.visit(&folder.join(name), &format!("{path}/"), entries)?;
                if self.listed() == before && !(path == RESULTS_FOLDER && self.has_skipped_results) {
                    self.empty_folders.push(path);
                }
                continue;
            }
            let link = found.is_symlink().then(|| local::link_target(&folder.join(name))).transpose()?;
            let executable = link.is_none() && local::mode(&found).is_some_and(|mode| mode & 0o100 != 0);
            let mtime = local::last_change(&found);
            let modified = Some(local::modified(&found)).filter(|modified| *modified != mtime);
            self.files.push(LocalFile { path, size: found.len(), mtime, modified, executable, link });
        }
        self.gitignores.truncate(depth);
        Ok(())
    }

    fn listed(&self) -> usize {
        self.files.len() + self.empty_folders.len()
    }

    /// `exclude` has the first word, then the nearest .gitignore. `None` if no line matches.
    fn is_ignored(&self, path: &str, is_folder: bool) -> Option<bool> {
        let nearest_first =
            self.gitignores.iter().rev().map(|(start, rules)| rules.matched(&path[*start..], is_folder));
        let outer = self.outer.iter().map(|(way, rules)| rules.matched(way.join(path), is_folder));
        let mut verdicts = [self.exclude.matched(path, is_folder)].into_iter().chain(nearest_first).chain(outer);
        verdicts.find(|verdict| !verdict.is_none()).map(|verdict| verdict.is_ignore())
    }
}

/// Whether a frozen run's results were fetched to this folder.
fn has_results(folder: &Path) -> bool {
    fs::read(folder.join(".gitignore")).is_ok_and(|text| text.starts_with(RESULTS_MARK.as_bytes()))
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

/// Whether a folder has programs or absolute paths of this machine in it, and would break its like on the cluster.
pub(crate) fn works_only_here(name: &str, entries: &[(String, Metadata)]) -> bool {
    let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
    ["node_modules", ".snakemake", ".nextflow", ".pixi"].contains(&name)
        || has("pyvenv.cfg")
        || has("conda-meta")
        || (has("CMakeCache.txt") && !has("CMakeLists.txt"))
}
