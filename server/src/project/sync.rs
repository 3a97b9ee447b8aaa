//! The syncs of one connection, from their plan to their end.

use super::{
    Mirror, check_path,
    planning::{Comparison, Steps, look},
    record::{Content, Entry, Origin, Record},
};
use crate::{
    files::cannot,
    limits,
    transfer::{self, Target},
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileWriteParams, Written},
    reading::quoted,
    sync::{CompareParams, FinishParams, LocalFile, SyncId, SyncParams, SyncPlan, Synced},
};
use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::Path,
};

#[derive(Default)]
pub(crate) struct Syncs {
    last_id: SyncId,
    open: HashMap<SyncId, OpenSync>,
}

struct OpenSync {
    comparison: Comparison,
    steps: Steps,
    done: Synced,
    has_started: bool,
}

impl Syncs {
    pub(crate) fn begin(
        &mut self,
        mirror: &Mirror,
        SyncParams { files, empty_folders, now, force, .. }: SyncParams,
    ) -> Result<SyncPlan> {
        if self.open.len() >= limits::SYNCS {
            let message = format!("a connection may have {} syncs open", limits::SYNCS);
            return Err(ErrorKind::LimitExceeded.error(message).hint("end one with `sync.finish`"));
        }
        files.iter().map(|file| &file.path).chain(&empty_folders).try_for_each(|path| check_path(path))?;
        let listed: HashSet<_> = files.iter().map(|file| file.path.as_str()).collect();
        let folders = folders_of(&files, &empty_folders);
        // Or one could be written through the other, if that is a link.
        if let Some(both) = folders.iter().find(|folder| listed.contains(folder.as_str())) {
            return Err(ErrorKind::InvalidParams.error(format!("files: {} is both a file and a folder", quoted(both))));
        }
        let mut record = Record::load(mirror)?;
        let unlisted = |origin| -> Vec<_> {
            let entries = record.entries.iter().filter(|(path, it)| it.origin == origin && !listed.contains(&***path));
            entries.map(|(path, _)| path.clone()).collect()
        };
        let (vanished, left_alone) = (unlisted(Origin::Sent), unlisted(Origin::Found));
        left_alone.iter().for_each(|path| record.set(path, None));
        drop(listed);
        let (root, hashes) = (mirror.root.clone(), Default::default());
        let mut comparison = Comparison { root, record, now, force, files, vanished, folders, empty_folders, hashes };
        let (steps, done) = (comparison.plan()?, Synced { root: mirror.root_text(), ..Synced::default() });
        self.last_id += 1;
        let sync = self.open.entry(self.last_id).or_insert(OpenSync { comparison, steps, done, has_started: false });
        Ok(sync.describe(self.last_id))
    }

    pub(crate) fn compare(&mut self, params: CompareParams) -> Result<SyncPlan> {
        let sync = self.open.get_mut(&params.sync).ok_or_else(|| unknown(params.sync))?;
        if sync.has_started {
            return Err(ErrorKind::InvalidState.error("the sync has started to write").hint("begin another"));
        }
        sync.comparison.hashes.extend(params.hashes);
        sync.steps = sync.comparison.plan()?;
        Ok(sync.describe(params.sync))
    }

    pub(crate) fn write(&mut self, id: SyncId, mut params: FileWriteParams, umask: u32) -> Result<Written> {
        let sync = self.open.get_mut(&id).ok_or_else(|| unknown(id))?;
        let shown = params.path.clone();
        let unplanned = || ErrorKind::InvalidParams.error(format!("{} is not in the plan's `send`", quoted(&shown)));
        let sending = *sync.steps.send.get(&shown).ok_or_else(unplanned)?;
        sync.start(umask)?;
        params.version = Some(sending.replaces.map(|version| format!("{version:x}")).unwrap_or_default());
        let path = sync.comparison.root.join(&shown);
        let (next_offset, placed) = transfer::write(&Target { path: &path, umask }, params)?;
        if let Some(placed) = &placed {
            let (content, version) = (Content::of(&placed.hash), transfer::version(&placed.found));
            let entry =
                Entry { content, version, stamp: sending.stamp, executable: sending.executable, origin: Origin::Sent };
            sync.comparison.record.set(&shown, Some(entry));
            sync.comparison.record.save()?;
            sync.done.sent += 1;
            sync.done.bytes += next_offset;
        }
        let file = placed.map(|placed| transfer::describe(&path, path.to_string_lossy().into(), &placed.found));
        Ok(Written { next_offset, file })
    }

    pub(crate) fn finish(&mut self, params: &FinishParams, umask: u32) -> Result<Synced> {
        let mut sync = self.open.remove(&params.sync).ok_or_else(|| unknown(params.sync))?;
        if !params.abandon {
            sync.start(umask)?;
        }
        Ok(sync.done)
    }
}

fn folders_of(files: &[LocalFile], empty_folders: &[String]) -> HashSet<String> {
    let parents = files.iter().filter_map(|file| Some(file.path.rsplit_once('/')?.0));
    let innermost: HashSet<_> = parents.chain(empty_folders.iter().map(String::as_str)).collect();
    innermost.iter().flat_map(|folder| Path::new(folder).ancestors()).filter_map(Path::to_str).map(Into::into).collect()
}

fn unknown(id: SyncId) -> rmproxy_protocol::Error {
    ErrorKind::InvalidParams.error(format!("this connection has no sync {id}")).hint("call `sync.begin`")
}

impl OpenSync {
    fn describe(&self, sync: SyncId) -> SyncPlan {
        SyncPlan { sync, root: self.done.root.clone(), ..self.steps.describe() }
    }

    /// Deletes before anything is written, since a file may take the place of a folder.
    fn start(&mut self, umask: u32) -> Result<()> {
        if !self.steps.hash.is_empty() {
            return Err(ErrorKind::InvalidState
                .error("the plan is not complete")
                .hint("answer it with `sync.compare`"));
        } else if let Some(first) = self.steps.conflicts.first() {
            let message = format!("the sync has conflicts, such as {}: {}", quoted(&first.path), first.reason);
            return Err(ErrorKind::FileChanged.error(message).hint("resolve them, or begin again with `force`"));
        }
        if !std::mem::replace(&mut self.has_started, true) {
            transfer::make_folders(&self.comparison.root, umask)?;
        }
        // Last first, which puts a folder after its contents.
        while let Some((path, version)) = self.steps.delete.last_key_value() {
            let deleted = delete(&self.comparison, path, *version);
            self.done.deleted += u64::from(deleted.inspect_err(|_| _ = self.comparison.record.save())?);
            self.comparison.record.set(path, None);
            self.steps.delete.pop_last();
        }
        self.comparison.record.save()?;
        let folders = std::mem::take(&mut self.comparison.empty_folders);
        folders.iter().try_for_each(|folder| make_unless_taken(&self.comparison.root, folder, umask))
    }
}

/// A file or link in the way stays: users link a folder of results to scratch space.
fn make_unless_taken(root: &Path, folder: &str, umask: u32) -> Result<()> {
    let is_taken = |above: &Path| fs::symlink_metadata(above).is_ok_and(|found| !found.is_dir());
    let path = root.join(folder);
    if path.ancestors().take_while(|above| *above != root).any(is_taken) {
        return Ok(());
    }
    transfer::make_folders(&path, umask)
}

/// Also removes the folders that it leaves empty, if they are gone locally. False if it was gone already.
fn delete(Comparison { root, force, folders, .. }: &Comparison, relative: &str, version: u64) -> Result<bool> {
    let path = root.join(relative);
    let removed = match look(&path)? {
        None => return Ok(false),
        Some(found) if found.is_dir() && *force => fs::remove_dir_all(&path),
        Some(found) if found.is_dir() => remove_empty_folders(&path),
        Some(found) if transfer::version(&found) == version => fs::remove_file(&path),
        Some(_) => return Err(transfer::changed(&path)),
    };
    removed.map_err(cannot("delete", &path))?;
    let above = relative.rmatch_indices('/').map(|(end, _)| &relative[..end]);
    _ = above.take_while(|folder| !folders.contains(*folder)).try_for_each(|folder| fs::remove_dir(root.join(folder)));
    Ok(true)
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
