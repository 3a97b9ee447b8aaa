//! The syncs of one connection, from their plan to their end.

use super::{
    Mirror,
    actions::{Actions, Deleting, Rewritten},
    check_path,
    conflicts::Overruling,
    planning::Comparison,
    record::{Content, Entry, Origin, Record},
};
use crate::{
    files::{self, Placed, Target, Writer},
    limits,
    sys::{
        file_threads::checkpoint,
        files::{cannot, if_present},
    },
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::WritePart,
    reading::quoted,
    sync::{CompareParams, FinishParams, LocalFile, SyncId, SyncParams, SyncPlan, Synced},
};
use rmproxy_transfer::{Copies, look};
use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata},
    io,
    path::Path,
};

#[derive(Default)]
pub(crate) struct Syncs {
    last_id: SyncId,
    open: HashMap<SyncId, OpenSync>,
    /// The files for the next `begin`.
    listed: Vec<LocalFile>,
}

struct OpenSync {
    mirror: Mirror,
    comparison: Comparison,
    actions: Actions,
    copies: Copies,
    done: Synced,
    has_started: bool,
    /// Some file has arrived with its time.
    keeps_times: bool,
    /// The request that is under way has written.
    is_writing: bool,
}

impl Syncs {
    pub(crate) fn list(&mut self, files: Vec<LocalFile>) -> Result<()> {
        // The count stays past the limit, so that `begin` cannot take a part of the list for all of it.
        self.listed.extend(files.into_iter().take((limits::SYNC_FILES + 1).saturating_sub(self.listed.len())));
        if self.listed.len() <= limits::SYNC_FILES {
            return Ok(());
        }
        let message = format!("a project can have {} files", limits::SYNC_FILES);
        Err(ErrorKind::LimitExceeded.error(message).hint("leave out data and build folders with `exclude`"))
    }

    /// It uses up the listed files, also if it fails.
    pub(crate) fn begin(&mut self, mirror: Result<Mirror>, params: SyncParams) -> Result<SyncPlan> {
        let SyncParams { files, empty_folders, now, force, overrule, listed, .. } = params;
        let (earlier, fits) = (self.listed.len() as u64, self.list(files));
        let files = std::mem::take(&mut self.listed);
        let mirror = &fits.and(mirror)?;
        if earlier != listed.unwrap_or(0) {
            return Err(ErrorKind::InvalidParams.error(format!("listed: `sync.list` has brought {earlier} files")));
        } else if self.open.len() >= limits::SYNCS {
            let message = format!("a connection may have {} syncs open", limits::SYNCS);
            return Err(ErrorKind::LimitExceeded.error(message).hint("end one with `sync.finish`"));
        }
        files.iter().map(|file| &file.path).chain(&empty_folders).try_for_each(|path| check_path(path))?;
        let (mut record, folders) = (Record::load(mirror)?, folders_of(&files, &empty_folders));
        let mut comparison = Comparison {
            vanished: find_vanished(&mut record, &files, &folders)?,
            root: mirror.root.clone(),
            overruling: Overruling::new(force, &overrule),
            record,
            now,
            files,
            folders,
            empty_folders,
            hashes: Default::default(),
            rewritten: Vec::new(),
            contents: HashMap::new(),
            obstacles: HashMap::new(),
            missing: HashSet::new(),
        };
        let (actions, done) = (comparison.plan()?, Synced { root: mirror.root_text(), ..Synced::default() });
        let copies = Copies::new(&mirror.root);
        self.last_id += 1;
        let (mirror, has_started, keeps_times, is_writing) = (mirror.clone(), false, false, false);
        let sync = OpenSync { mirror, comparison, actions, copies, done, has_started, keeps_times, is_writing };
        Ok(self.open.entry(self.last_id).or_insert(sync).describe(self.last_id))
    }

    /// The remote folder of an open sync.
    pub(crate) fn root(&self, id: SyncId) -> Result<&Path> {
        Ok(&self.open.get(&id).ok_or_else(|| unknown(id))?.comparison.root)
    }

    /// The paths that a sync is going to replace or delete, once its plan is whole and has no conflicts.
    pub(crate) fn changing(&self, id: SyncId) -> Vec<String> {
        let actions = self.open.get(&id).map(|sync| &sync.actions);
        let Some(actions) = actions.filter(|it| it.hash.is_empty() && it.conflicts.is_empty()) else { return vec![] };
        let replaced = actions.send.iter().filter(|(_, sending)| sending.replaces.is_some()).map(|(path, _)| path);
        replaced.chain(actions.delete.keys()).cloned().collect()
    }

    pub(crate) fn compare(&mut self, params: CompareParams) -> Result<SyncPlan> {
        let sync = self.open.get_mut(&params.sync).ok_or_else(|| unknown(params.sync))?;
        if sync.has_started {
            return Err(ErrorKind::InvalidState.error("the sync has started to write").hint("begin another"));
        }
        sync.comparison.hashes.extend(params.hashes);
        sync.actions = sync.comparison.plan()?;
        Ok(sync.describe(params.sync))
    }

    /// Stores one part. Call `save` after the last of a request.
    pub(crate) fn write(
        &mut self,
        id: SyncId,
        writer: &mut Writer,
        (mut part, bytes): (WritePart, &[u8]),
        umask: u32,
    ) -> Result<Option<Placed>> {
        let sync = self.open.get_mut(&id).ok_or_else(|| unknown(id))?;
        let unplanned =
            || ErrorKind::InvalidParams.error(format!("{} is not in the plan's `send`", quoted(&part.path)));
        let sending =
            *sync.actions.send.get(&part.path).filter(|_| !part.folder && !part.touch).ok_or_else(unplanned)?;
        if !std::mem::replace(&mut sync.is_writing, true) {
            sync.mirror.note_change();
        }
        sync.start(umask)?;
        if let Some(modified) = part.modified {
            sync.stamp_rewritten(writer, modified);
            sync.keeps_times |= !part.more;
        }
        part.version = Some(sending.replaces.map(|version| format!("{version:x}")).unwrap_or_default());
        let (path, copies) = (sync.comparison.root.join(&part.path), &mut sync.copies);
        let mut was_other = false;
        let mut keep = |old: &Metadata, hash: &str| {
            was_other = sending.needs_copy && files::hash(&path, old)? != hash;
            if was_other { copies.copy(&part.path) } else { Ok(()) }
        };
        let placed = writer.write(Target { path: &path, umask, before_replacing: &mut keep }, &part, bytes)?;
        if let Some(placed) = &placed {
            let (content, version) = (Content::of(&placed.hash), files::version(&placed.found));
            let size = part.offset + part.length;
            // A file that has another size than it was listed with has another time too.
            let stamp = sending.stamp.filter(|(listed, _)| part.link.is_some() || *listed == size);
            // New permissions do not make it a file that a sync brought, and may delete.
            let same = sync.comparison.record.get(&part.path).filter(|base| base.content == content);
            let origin =
                same.filter(|_| sending.replaces.is_some() && !was_other).map_or(Origin::Sent, |base| base.origin);
            let entry = Entry { content, version, stamp, executable: sending.executable, origin };
            sync.comparison.record.set(&part.path, Some(entry));
            sync.done.sent += 1;
            sync.done.bytes += size;
        }
        Ok(placed)
    }

    pub(crate) fn save(&mut self, id: SyncId) -> Result<()> {
        let sync = self.open.get_mut(&id).ok_or_else(|| unknown(id))?;
        if std::mem::take(&mut sync.is_writing) {
            sync.mirror.note_change();
        }
        sync.comparison.record.save()
    }

    pub(crate) fn copies(&mut self, id: SyncId) -> Option<&mut Copies> {
        self.open.get_mut(&id).map(|sync| &mut sync.copies)
    }

    pub(crate) fn finish(&mut self, params: &FinishParams, writer: &mut Writer, umask: u32) -> Result<Synced> {
        let mut sync = self.open.remove(&params.sync).ok_or_else(|| unknown(params.sync))?;
        if !params.abandon {
            sync.start(umask)?;
            sync.stamp_rewritten(writer, i64::MAX);
            sync.comparison.record.save()?;
        }
        Ok(Synced { overruled: sync.copies.report(), ..sync.done })
    }
}

/// The files that were sent and are no longer listed. Other files that are not listed are forgotten, and left alone.
fn find_vanished(record: &mut Record, files: &[LocalFile], folders: &HashSet<String>) -> Result<Vec<String>> {
    let listed: HashMap<_, _> = files.iter().map(|file| (file.path.as_str(), file)).collect();
    // Or one could be written through the other, if that is a link.
    if let Some(both) = folders.iter().find(|folder| listed.contains_key(folder.as_str())) {
        return Err(ErrorKind::InvalidParams.error(format!("files: {} is both a file and a folder", quoted(both))));
    }
    // Their folder has moved to another disk, which is no wish to delete them.
    let is_behind_link = |path: &str| {
        path.match_indices('/').any(|(end, _)| listed.get(&path[..end]).is_some_and(|above| above.link.is_some()))
    };
    let unlisted =
        record.entries.iter().filter(|(path, it)| it.origin != Origin::Fetched && !listed.contains_key(&***path));
    let (vanished, left_alone): (Vec<_>, Vec<_>) = unlisted
        .map(|(path, entry)| (path.clone(), entry.origin))
        .partition(|(path, origin)| *origin == Origin::Sent && !is_behind_link(path));
    left_alone.iter().for_each(|(path, _)| record.set(path, None));
    Ok(vanished.into_iter().map(|(path, _)| path).collect())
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
        SyncPlan { sync, root: self.done.root.clone(), ..self.actions.describe() }
    }

    /// Deletes before anything is written, since a file may take the place of a folder.
    fn start(&mut self, umask: u32) -> Result<()> {
        if !self.actions.hash.is_empty() {
            return Err(ErrorKind::InvalidState
                .error("the plan is not complete")
                .hint("answer it with `sync.compare`"));
        } else if let Some(first) = self.actions.conflicts.values().next() {
            let message = format!("the sync has conflicts, such as {}: {}", quoted(&first.path), first.reason);
            return Err(ErrorKind::FileChanged
                .error(message)
                .hint("resolve them, or begin again with them in `overrule`"));
        }
        if self.has_started {
            return Ok(());
        }
        files::make_folders(&self.comparison.root, umask)?;
        // Last first, which puts a folder after its contents.
        while let Some((path, deleting)) = self.actions.delete.last_key_value() {
            self.mirror.note_change();
            let deleted = delete(&self.comparison, &mut self.copies, path, *deleting);
            self.done.deleted += u64::from(deleted.inspect_err(|_| _ = self.comparison.record.save())?);
            self.comparison.record.set(path, None);
            self.actions.delete.pop_last();
        }
        let Comparison { root, record, empty_folders, rewritten, .. } = &mut self.comparison;
        record.save()?;
        empty_folders.iter().try_for_each(|folder| make_unless_taken(root, folder, umask))?;
        rewritten.sort_unstable_by_key(|file| std::cmp::Reverse(file.modified));
        self.has_started = true;
        Ok(())
    }

    /// Gives the files that were rewritten before `modified`, and after a file that was sent, their place in time.
    /// Otherwise a `configure` that came out the same would look older than its `configure.ac`.
    fn stamp_rewritten(&mut self, writer: &mut Writer, modified: i64) {
        let Comparison { root, record, rewritten, .. } = &mut self.comparison;
        while let Some(Rewritten { modified, path, entry }) = rewritten.pop_if(|file| file.modified < modified) {
            let there = root.join(&path);
            let version =
                || checkpoint().and_then(|()| fs::symlink_metadata(&there)).map(|it| files::version(&it)).ok();
            if self.keeps_times && version() == Some(entry.version) {
                writer.times.stamp(&there, modified);
                record.set(&path, version().map(|version| Entry { version, ..entry }));
            }
        }
    }
}

/// A file or link in the way stays: users link a folder of results to scratch space.
fn make_unless_taken(root: &Path, folder: &str, umask: u32) -> Result<()> {
    let is_taken = |above: &Path| fs::symlink_metadata(above).is_ok_and(|found| !found.is_dir());
    let path = root.join(folder);
    if path.ancestors().take_while(|above| *above != root).any(is_taken) {
        return Ok(());
    }
    files::make_folders(&path, umask)
}

/// Also removes the folders that it leaves empty, if they are gone locally. False if it was gone already.
fn delete(
    Comparison { root, folders, .. }: &Comparison,
    copies: &mut Copies,
    relative: &str,
    plan: Deleting,
) -> Result<bool> {
    let path = root.join(relative);
    checkpoint().map_err(cannot("delete", &path))?;
    match look(&path)? {
        None => return Ok(false),
        Some(found) if !found.is_dir() && files::version(&found) != plan.version => {
            return Err(files::changed(&path));
        }
        Some(_) if plan.needs_copy => copies.take(relative)?,
        Some(found) => {
            let removed = if found.is_dir() { remove_empty_folders(&path) } else { fs::remove_file(&path) };
            // Another sync of the same project may have been faster.
            if_present(removed).map_err(cannot("delete", &path))?;
        }
    }
    let above = relative.rmatch_indices('/').map(|(end, _)| &relative[..end]);
    _ = above.take_while(|folder| !folders.contains(*folder)).try_for_each(|folder| fs::remove_dir(root.join(folder)));
    Ok(true)
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        } else if rmproxy_protocol::hashing::is_partial(&entry.file_name().to_string_lossy()) {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
