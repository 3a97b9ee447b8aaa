//! Decides what a sync does, from each path's local file, remote file and entry in the record.
//!
//! Sizes and times only ever prove that there is nothing to do. What is to be replaced or deleted is hashed.

use super::record::{Content, Entry, Origin, Record};
use crate::{files::cannot, limits, transfer};
use rmproxy_protocol::{
    Result, hashing,
    sync::{Conflict, Hashes, LocalFile, SyncPlan},
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// What a sync knows.
pub(super) struct Comparison {
    pub root: PathBuf,
    pub record: Record,
    pub now: i64,
    pub force: bool,
    /// The listed files, less those found to need nothing.
    pub files: Vec<LocalFile>,
    /// Sent earlier, and not listed.
    pub vanished: Vec<String>,
    /// Every local folder that is not ignored.
    pub folders: HashSet<String>,
    /// Those that no file's write would make.
    pub empty_folders: Vec<String>,
    pub hashes: Hashes,
}

#[derive(Default)]
pub(super) struct Steps {
    pub hash: Vec<String>,
    pub conflicts: Vec<Conflict>,
    pub kept: Vec<String>,
    pub send: BTreeMap<String, Sending>,
    /// With the version that may go.
    pub delete: BTreeMap<String, u64>,
    /// For each folder that was looked at, what is in the way of it.
    obstacles: HashMap<String, Option<String>>,
}

#[derive(Clone, Copy)]
pub(super) struct Sending {
    /// The version that may be replaced.
    pub replaces: Option<u64>,
    pub stamp: Option<(u64, i64)>,
    pub executable: bool,
}

enum Verdict {
    Settled(Option<Entry>),
    Ask,
    Send,
    Keep,
    Conflict(&'static str),
}

impl Steps {
    pub(super) fn describe(&self) -> SyncPlan {
        SyncPlan {
            hash: self.hash.clone(),
            conflicts: self.conflicts.clone(),
            kept: self.kept.clone(),
            send: self.send.keys().cloned().collect(),
            delete: self.delete.keys().cloned().collect(),
            ..SyncPlan::default()
        }
    }

    fn conflict(&mut self, path: &str, reason: impl Into<String>) {
        self.conflicts.push(Conflict { path: path.into(), reason: reason.into() });
    }

    /// The file or link that stands where `path` needs a folder.
    fn obstacle(&mut self, root: &Path, path: &str) -> Result<Option<String>> {
        let Some((folder, _)) = path.rsplit_once('/') else { return Ok(None) };
        if let Some(known) = self.obstacles.get(folder) {
            return Ok(known.clone());
        }
        let obstacle = match self.obstacle(root, folder)? {
            None => look(&root.join(folder))?.filter(|found| !found.is_dir()).map(|_| folder.to_owned()),
            above => above,
        };
        self.obstacles.insert(folder.into(), obstacle.clone());
        Ok(obstacle)
    }

    fn empties(&self, root: &Path, folder: &str) -> bool {
        let names = crate::files::names_in(&root.join(folder));
        let is_folder = |path: &str| fs::symlink_metadata(root.join(path)).is_ok_and(|found| found.is_dir());
        let goes = |path: String| self.delete.contains_key(&path) || (is_folder(&path) && self.empties(root, &path));
        let count = fs::read_dir(root.join(folder)).map(Iterator::count).ok();
        names.is_ok_and(|names| count == Some(names.len()) && names.iter().all(|name| goes(format!("{folder}/{name}"))))
    }
}

pub(super) fn look(path: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some).map_err(cannot("read", path)),
    }
}

/// `None` for what is neither a file nor a link.
pub(super) fn content(path: &Path, found: &Metadata) -> Result<Option<Content>> {
    (found.is_file() || found.is_symlink()).then(|| Ok(Content::of(&transfer::hash(path, found)?))).transpose()
}

impl Comparison {
    pub(super) fn plan(&mut self) -> Result<Steps> {
        let mut steps = Steps::default();
        for path in self.vanished.clone() {
            self.plan_vanished(&path, &mut steps)?;
        }
        for file in std::mem::take(&mut self.files) {
            if !self.plan_listed(&file, &mut steps)? {
                self.files.push(file);
            }
        }
        steps.conflicts.sort_by(|a, b| a.path.cmp(&b.path));
        steps.conflicts.dedup();
        steps.kept.sort();
        self.record.save()?;
        Ok(steps)
    }

    fn plan_vanished(&mut self, path: &str, steps: &mut Steps) -> Result<()> {
        let (Some(base), there) = (self.record.get(path), self.root.join(path)) else { return Ok(()) };
        let is_reachable = steps.obstacle(&self.root, path)?.is_none();
        match (look(&there)?.filter(|found| is_reachable && !found.is_dir()), self.hashes.get(path)) {
            // One that is still there locally has only become ignored.
            (None, _) | (_, Some(Some(_))) => self.record.set(path, None),
            (_, None) => steps.hash.push(path.into()),
            (Some(found), _) if self.force || content(&there, &found)? == Some(base.content) => {
                steps.delete.insert(path.into(), transfer::version(&found));
            }
            _ => steps.conflict(path, "deleted here, and changed on the cluster"),
        }
        Ok(())
    }

    /// True if the file needs nothing, whatever else is found out.
    fn plan_listed(&mut self, file: &LocalFile, steps: &mut Steps) -> Result<bool> {
        let path = &file.path;
        let obstacle = steps.obstacle(&self.root, path)?;
        let is_cleared = obstacle.as_ref().is_some_and(|obstacle| self.force || steps.delete.contains_key(obstacle));
        let mut found = if is_cleared { None } else { look(&self.root.join(path))? };
        let folder = found.take_if(|found| found.is_dir() && (self.force || steps.empties(&self.root, path)));
        match (self.judge(file, found.as_ref())?, obstacle) {
            (Verdict::Settled(entry), obstacle) => {
                if entry != self.record.get(path) {
                    self.record.set(path, entry);
                }
                return Ok(obstacle.is_none());
            }
            (Verdict::Ask, _) => steps.hash.push(path.clone()),
            (Verdict::Keep, _) => steps.kept.push(path.clone()),
            (Verdict::Conflict(reason), _) => steps.conflict(path, reason),
            (Verdict::Send, Some(obstacle)) if !is_cleared => {
                steps.conflict(&obstacle, "a folder here, and a file or link on the cluster");
            }
            (Verdict::Send, obstacle) => {
                if let Some(obstacle) = obstacle
                    && let Some(found) = look(&self.root.join(&obstacle))?
                {
                    steps.delete.entry(obstacle).or_insert(transfer::version(&found));
                }
                steps.delete.extend(folder.map(|folder| (path.clone(), transfer::version(&folder))));
                let replaces = found.as_ref().map(transfer::version);
                steps
                    .send
                    .insert(path.clone(), Sending { replaces, stamp: self.stamp(file), executable: file.executable });
            }
        }
        Ok(false)
    }

    /// A file that was written a moment ago can change again and keep its time.
    fn stamp(&self, file: &LocalFile) -> Option<(u64, i64)> {
        let is_at_rest = u128::from(self.now.abs_diff(file.mtime)) > limits::TIMESTAMP_GRAIN.as_micros();
        is_at_rest.then_some((file.size, file.mtime))
    }

    fn judge(&self, file: &LocalFile, found: Option<&Metadata>) -> Result<Verdict> {
        let (base, stamp) = (self.record.get(&file.path), self.stamp(file));
        let local = match (&file.link, self.hashes.get(&file.path)) {
            (Some(target), _) => Some(Content::of(&hashing::of_link(target))),
            (_, Some(Some(hash))) => Some(Content::of(hash)),
            // It was deleted after it was listed. The next sync sees to that.
            (_, Some(None)) => return Ok(Verdict::Settled(base)),
            _ => base.filter(|base| base.stamp == Some((file.size, file.mtime))).map(|base| base.content),
        };
        let unchanged = base.filter(|base| Some(base.content) == local);
        let is_fetched = base.is_some_and(|base| base.origin == Origin::Fetched);
        if let Some(base) = unchanged
            && ((is_fetched && !(self.force && found.is_none()))
                || (base.executable == file.executable && found.map(transfer::version) == Some(base.version)))
        {
            return Ok(Verdict::Settled(Some(Entry { stamp, ..base })));
        }
        let is_resized = base.and_then(|base| base.stamp).is_some_and(|(size, _)| size != file.size);
        let must_ask = local.is_none() && !is_resized;
        let Some(found) = found else {
            return Ok(if must_ask && is_fetched { Verdict::Ask } else { Verdict::Send });
        };
        if must_ask {
            return Ok(Verdict::Ask);
        }
        // Then it equals neither side, and a large file need not be read to show that.
        let is_other = found.is_file() && found.len() != file.size && (base.is_none() || unchanged.is_some());
        let remote = if is_other { None } else { content(&self.root.join(&file.path), found)? };
        let executable = file.executable;
        let has_new_mode = base.map_or(executable && found.mode() & 0o100 == 0, |base| base.executable != executable);
        Ok(match remote {
            Some(content) if remote == local && !has_new_mode => Verdict::Settled(Some(Entry {
                content,
                version: transfer::version(found),
                stamp,
                executable,
                origin: unchanged.map_or(Origin::Found, |base| base.origin),
            })),
            Some(content) if remote == local || base.is_some_and(|base| base.content == content) => Verdict::Send,
            _ if local.is_none() => Verdict::Ask,
            _ if self.force => Verdict::Send,
            _ if found.is_dir() => Verdict::Conflict("a file here, and a folder on the cluster"),
            _ if unchanged.is_some() => Verdict::Keep,
            _ if base.is_some() => Verdict::Conflict("changed here and on the cluster"),
            _ => Verdict::Conflict("the cluster has another file of this name"),
        })
    }
}
