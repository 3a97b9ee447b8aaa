//! Decides what a sync does, from each path's local file, remote file and entry in the record.
//!
//! Sizes and times only ever prove that there is nothing to do. What is to be replaced or deleted is hashed.

use super::{
    actions::{Actions, ConflictList, Deleting, Rewritten, Sending},
    conflicts::{self, Overruling},
    record::{Content, Entry, Origin, Record},
};
use crate::{
    files, limits,
    sys::{file_threads::checkpoint, files::cannot},
};
use rmproxy_protocol::{
    Result, hashing,
    sync::{Hashes, LocalFile},
};
use rmproxy_transfer::look;
use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const FOLDER_OVER_FILE: &str = "a folder here, and a file or link on the cluster";

/// What a sync knows.
pub(super) struct Comparison {
    pub root: PathBuf,
    pub record: Record,
    pub now: i64,
    pub overruling: Overruling,
    /// The listed files, less those found to need nothing.
    pub files: Vec<LocalFile>,
    /// Sent earlier, and not listed.
    pub vanished: Vec<String>,
    /// Every local folder that is not ignored.
    pub folders: HashSet<String>,
    /// Those that no file's write would make.
    pub empty_folders: Vec<String>,
    pub hashes: Hashes,
    pub rewritten: Vec<Rewritten>,
    /// Of large remote files, by their version, so that the next round of planning does not read them again.
    pub contents: HashMap<u64, Option<Content>>,
    /// For each folder that was looked at in this round, what is in the way of it.
    pub obstacles: HashMap<String, Option<String>>,
    /// Those of them that are not there, so that their files need no look.
    pub missing: HashSet<String>,
}

enum Verdict {
    Settled(Option<Entry>),
    Ask,
    Send,
    Keep(&'static str),
    Conflict(&'static str),
}

/// `None` for what is neither a file nor a link.
pub(super) fn content(path: &Path, found: &Metadata) -> Result<Option<Content>> {
    (found.is_file() || found.is_symlink()).then(|| Ok(Content::of(&files::hash(path, found)?))).transpose()
}

/// Whether it is a link to something that no sync sends.
fn leaves_project(file: &LocalFile) -> bool {
    let climbs = |target: &str| target.split('/').filter(|name| *name == "..").count();
    file.link
        .as_deref()
        .is_some_and(|target| target.starts_with('/') || climbs(target) > file.path.matches('/').count())
}

impl Comparison {
    pub(super) fn plan(&mut self) -> Result<Actions> {
        let mut actions = Actions::default();
        self.obstacles.clear();
        self.missing.clear();
        for path in self.vanished.clone() {
            self.plan_vanished(&path, &mut actions)?;
        }
        for file in std::mem::take(&mut self.files) {
            if !self.plan_listed(&file, &mut actions)? {
                self.files.push(file);
            }
        }
        for folder in self.empty_folders.clone() {
            self.plan_empty_folder(&folder, &mut actions)?;
        }
        // A file behind a link may have needed nothing before a later one had that link deleted.
        let again = if actions.hash.is_empty() && !actions.delete.is_empty() { self.files.clone() } else { Vec::new() };
        for file in &again {
            let is_cleared = self.obstacle(&file.path)?.is_some_and(|obstacle| actions.delete.contains_key(&obstacle));
            if is_cleared && !actions.send.contains_key(&file.path) {
                actions.kept.remove(&file.path);
                self.plan_listed(file, &mut actions)?;
            }
        }
        self.record.save()?;
        Ok(actions)
    }

    fn look(&self, path: &str) -> Result<Option<Metadata>> {
        let there = self.root.join(path);
        checkpoint().map_err(cannot("read", &there))?;
        look(&there)
    }

    fn content(&mut self, path: &str, found: &Metadata) -> Result<Option<Content>> {
        if let Some(known) = self.contents.get(&files::version(found)) {
            return Ok(*known);
        }
        let content = content(&self.root.join(path), found)?;
        self.contents.extend((found.len() > limits::CHUNK_BYTES as u64).then_some((files::version(found), content)));
        Ok(content)
    }

    /// The file or link that stands where `path` needs a folder.
    fn obstacle(&mut self, path: &str) -> Result<Option<String>> {
        let Some((folder, _)) = path.rsplit_once('/') else { return Ok(None) };
        if let Some(known) = self.obstacles.get(folder) {
            return Ok(known.clone());
        }
        let obstacle = match self.obstacle(folder)? {
            None => {
                let found = self.look(folder)?;
                self.missing.extend(found.is_none().then(|| folder.to_owned()));
                found.filter(|found| !found.is_dir()).map(|_| folder.to_owned())
            }
            above => above,
        };
        self.obstacles.insert(folder.into(), obstacle.clone());
        Ok(obstacle)
    }

    /// Whether the actions so far leave no file in a folder.
    fn empties(&self, folder: &str, actions: &Actions) -> bool {
        let root = &self.root;
        let names = crate::sys::files::names_in(&root.join(folder));
        let is_folder = |path: &str| fs::symlink_metadata(root.join(path)).is_ok_and(|found| found.is_dir());
        let goes = |path: String| {
            actions.delete.contains_key(&path)
                || hashing::is_partial(&path)
                || (is_folder(&path) && self.empties(&path, actions))
        };
        let count = fs::read_dir(root.join(folder)).map(Iterator::count).ok();
        names.is_ok_and(|names| count == Some(names.len()) && names.iter().all(|name| goes(format!("{folder}/{name}"))))
    }

    /// Whether the user has given up what is at `path`. If not, it is added to `list`.
    fn is_overruled(&self, path: &str, found: &Metadata, reason: &str, list: &mut ConflictList) -> Result<bool> {
        let conflict = conflicts::over_remote(&self.root, path, found, reason)?;
        let is_overruled = self.overruling.covers(&conflict);
        list.extend((!is_overruled).then(|| (path.into(), conflict)));
        Ok(is_overruled)
    }

    fn plan_vanished(&mut self, path: &str, actions: &mut Actions) -> Result<()> {
        let Some(base) = self.record.get(path) else { return Ok(()) };
        let is_reachable = self.obstacle(path)?.is_none();
        let found = if is_reachable { self.look(path)? } else { None };
        match (found.filter(|found| !found.is_dir()), self.hashes.get(path)) {
            // One that is still there locally has only become ignored.
            (None, _) | (_, Some(Some(_))) => self.record.set(path, None),
            (_, None) => actions.hash.push(path.into()),
            (Some(found), _) => {
                let needs_copy = self.content(path, &found)? != Some(base.content);
                let reason = "deleted here, and changed on the cluster";
                if !needs_copy || self.is_overruled(path, &found, reason, &mut actions.conflicts)? {
                    actions.delete.insert(path.into(), Deleting { version: files::version(&found), needs_copy });
                }
            }
        }
        Ok(())
    }

    /// A link to a folder may stand in for it: users link a folder of results to scratch space.
    fn plan_empty_folder(&mut self, folder: &str, actions: &mut Actions) -> Result<()> {
        let is_planned = |path: &String| actions.delete.contains_key(path) || actions.conflicts.contains_key(path);
        let obstacle =
            self.obstacle(&format!("{folder}/"))?.filter(|path| !is_planned(path) && !self.root.join(path).is_dir());
        if let Some(obstacle) = obstacle
            && let Some(found) = self.look(&obstacle)?
            && self.is_overruled(&obstacle, &found, FOLDER_OVER_FILE, &mut actions.kept)?
        {
            actions.delete.insert(obstacle, Deleting { version: files::version(&found), needs_copy: true });
        }
        Ok(())
    }

    /// True if the file needs nothing, whatever else is found out.
    fn plan_listed(&mut self, file: &LocalFile, actions: &mut Actions) -> Result<bool> {
        let path = &file.path;
        let obstacle = self.obstacle(path)?;
        let is_cleared = obstacle.as_ref().is_some_and(|obstacle| actions.delete.contains_key(obstacle));
        let mut found = match obstacle {
            Some(_) if is_cleared => None,
            // It may be a link that leads in a circle.
            Some(_) => self.look(path).ok().flatten(),
            None if path.rsplit_once('/').is_some_and(|(folder, _)| self.missing.contains(folder)) => None,
            None => self.look(path)?,
        };
        let emptied = found.take_if(|found| found.is_dir() && self.empties(path, actions));
        let verdict = self.judge(file, found.as_ref())?;
        match (&verdict, obstacle) {
            (Verdict::Settled(entry), obstacle) => {
                self.record.set(path, *entry);
                let is_rewritten = obstacle.is_none() && self.hashes.get(path).is_some_and(Option::is_some);
                let entry = entry.filter(|entry| is_rewritten && entry.origin != Origin::Fetched);
                let modified = file.modified.unwrap_or(file.mtime);
                self.rewritten.extend(entry.map(|entry| Rewritten { modified, path: path.clone(), entry }));
                return Ok(obstacle.is_none());
            }
            (Verdict::Ask, _) => actions.hash.push(path.clone()),
            (Verdict::Keep(reason), Some(_)) if !self.overruling.force => {
                // It is behind a link, so overruling it alone would write through that.
                let kept = found.map(|found| conflicts::over_remote(&self.root, path, &found, reason)).transpose()?;
                actions.kept.extend(kept.map(|kept| (path.clone(), kept)));
            }
            (_, Some(obstacle)) if !is_cleared => {
                let Some(found) = self.look(&obstacle)? else {
                    return Err(files::changed(&self.root.join(obstacle)));
                };
                if self.is_overruled(&obstacle, &found, FOLDER_OVER_FILE, &mut actions.conflicts)? {
                    actions.delete.insert(obstacle, Deleting { version: files::version(&found), needs_copy: true });
                    self.plan_sending(file, None, false, actions);
                }
            }
            (Verdict::Send, _) => {
                let deleting = |folder| Deleting { version: files::version(&folder), needs_copy: false };
                actions.delete.extend(emptied.map(|folder| (path.clone(), deleting(folder))));
                // What no sync brought may be a result, and exists nowhere else once the local file has changed.
                let is_sent = self.record.get(path).is_some_and(|base| base.origin == Origin::Sent);
                let becomes_link = file.link.is_some() && found.as_ref().is_some_and(Metadata::is_file);
                self.plan_sending(file, found.as_ref(), !is_sent || becomes_link, actions);
            }
            (Verdict::Keep(reason) | Verdict::Conflict(reason), _) => {
                let list = if matches!(verdict, Verdict::Keep(_)) { &mut actions.kept } else { &mut actions.conflicts };
                if let Some(found) = found
                    && self.is_overruled(path, &found, reason, list)?
                {
                    self.plan_sending(file, Some(&found), true, actions);
                }
            }
        }
        Ok(false)
    }

    fn plan_sending(&self, file: &LocalFile, old: Option<&Metadata>, needs_copy: bool, actions: &mut Actions) {
        let (folder, old) = (old.filter(|old| old.is_dir()), old.filter(|old| !old.is_dir()));
        if let Some(folder) = folder {
            // It is kept whole, so nothing in it needs a step or an answer of its own.
            let is_outside = |path: &String| !Path::new(path).starts_with(&file.path);
            actions.delete.retain(|path, _| is_outside(path));
            actions.conflicts.retain(|path, _| is_outside(path));
            actions.delete.insert(file.path.clone(), Deleting { version: files::version(folder), needs_copy });
        }
        let (replaces, stamp) = (old.map(files::version), self.stamp(file));
        actions.send.insert(file.path.clone(), Sending { replaces, needs_copy, stamp, executable: file.executable });
    }

    /// A file that was written a moment ago can change again and keep its time.
    fn stamp(&self, file: &LocalFile) -> Option<(u64, i64)> {
        let is_at_rest = u128::from(self.now.abs_diff(file.mtime)) > limits::TIMESTAMP_GRAIN.as_micros();
        is_at_rest.then_some((file.size, file.mtime))
    }

    fn judge(&mut self, file: &LocalFile, found: Option<&Metadata>) -> Result<Verdict> {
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
            && ((is_fetched && !(self.overruling.force && found.is_none()))
                || (base.executable == file.executable && found.map(files::version) == Some(base.version)))
        {
            return Ok(Verdict::Settled(Some(Entry { stamp, ..base })));
        }
        let is_resized = base.and_then(|base| base.stamp).is_some_and(|(size, _)| size != file.size);
        let must_ask = local.is_none() && (!is_resized || base.is_some_and(|base| base.origin != Origin::Sent));
        let Some(found) = found else {
            return Ok(if must_ask && is_fetched { Verdict::Ask } else { Verdict::Send });
        };
        if must_ask {
            return Ok(Verdict::Ask);
        }
        if found.is_file() && leaves_project(file) {
            // It has moved to another disk, which is no wish to delete it, now or when the link goes.
            self.record.set(&file.path, None);
            return Ok(Verdict::Keep("a link out of the project here, and a file on the cluster"));
        }
        // Then it equals neither side, and a large file need not be read to show that.
        let is_other = found.is_file() && found.len() != file.size && (base.is_none() || unchanged.is_some());
        let remote = if is_other { None } else { self.content(&file.path, found)? };
        let executable = file.executable;
        let has_new_mode = base.map_or(executable && found.mode() & 0o100 == 0, |base| base.executable != executable);
        Ok(match remote {
            Some(content) if remote == local && !has_new_mode => Verdict::Settled(Some(Entry {
                content,
                version: files::version(found),
                stamp,
                executable,
                origin: unchanged.map_or(Origin::Found, |base| base.origin),
            })),
            Some(content) if remote == local || base.is_some_and(|base| base.content == content) => Verdict::Send,
            _ if local.is_none() => Verdict::Ask,
            _ if found.is_dir() && file.link.is_some() => Verdict::Keep("a link here, and a folder on the cluster"),
            _ if found.is_dir() => Verdict::Conflict("a file here, and a folder on the cluster"),
            _ if unchanged.is_some() => Verdict::Keep("changed only on the cluster"),
            _ if base.is_some() => Verdict::Conflict("changed here and on the cluster"),
            _ => Verdict::Conflict("the cluster has another file of this name"),
        })
    }
}
