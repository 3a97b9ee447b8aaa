//! From the cluster to this machine: many files are received at once, and put in place in the order of their times.

use super::{
    ATTEMPTS, Arrived, PART_BYTES,
    local::{self, Stamp, cannot},
    receiving::{Content, Receiver},
};
use crate::link::Link;
use futures_util::{StreamExt, stream::FuturesOrdered};
use rmproxy_protocol::{ErrorKind, Result, files::FileInfo};
use rmproxy_transfer::{Copies, Draft, TimeOrder};
use std::{fs, path::PathBuf};

/// What may be under way, in units of which each file takes `weight`.
const AT_ONCE: u64 = 4096;

pub(crate) struct Download {
    pub remote: String,
    /// Its `path` is the name that the user is shown.
    pub info: FileInfo,
    pub local: PathBuf,
    /// What may be replaced. Without it, any file.
    pub replaces: Option<Stamp>,
    pub keep: Option<Keep>,
}

/// Asks for a copy of a project's file before other content replaces it.
pub(crate) struct Keep {
    /// Relative to the project.
    pub path: String,
    /// The hash of content that needs no copy.
    pub dispensable: Option<String>,
}

/// Sorts `files`, and gives for each what arrived, or why nothing did. One that fails does not stop the others.
pub(crate) async fn download(
    link: &mut Link,
    files: &mut [Download],
    copies: Option<&mut Copies>,
) -> Result<Vec<Result<Arrived>>> {
    files.sort_by_key(|file| file.info.modified_at);
    let mut placing = Placing { copies, times: TimeOrder::default(), ended: Vec::new() };
    loop {
        let files = &files[placing.ended.len()..];
        let receiver = Receiver::new(link, files.iter().map(|file| file.info.size).sum());
        let Err(broken) = attempt(&receiver, files, &mut placing).await else { return Ok(placing.ended) };
        if receiver.has_progressed() {
            link.progressed();
        }
        link.recover(broken).await?;
    }
}

/// Fails only with the connection.
async fn attempt(receiver: &Receiver<'_>, files: &[Download], placing: &mut Placing<'_>) -> Result<()> {
    let (mut waiting, mut under_way, mut load) = (files.iter().peekable(), FuturesOrdered::new(), 0);
    loop {
        while let Some(file) = waiting.next_if(|_| load < AT_ONCE) {
            load += weight(file);
            under_way.push_back(async move { (file, receiver.receive(file).await) });
        }
        let Some((file, received)) = under_way.next().await else { return Ok(()) };
        load -= weight(file);
        let end = match received {
            Ok((content, arrived)) => placing.place(file, content, arrived).await,
            Err(error) if error.kind == ErrorKind::Connection => return Err(error),
            Err(error) => Err(error),
        };
        placing.ended.push(end);
        tokio::task::coop::consume_budget().await;
    }
}

/// A small file waits in memory: 16 MiB of them. A large one is open and is being hashed: 64 of them, or 256 MiB.
fn weight(file: &Download) -> u64 {
    if file.info.size <= PART_BYTES { 1 + (file.info.size >> 12) } else { (file.info.size >> 16).max(AT_ONCE / 64) }
}

struct Placing<'a> {
    copies: Option<&'a mut Copies>,
    times: TimeOrder,
    ended: Vec<Result<Arrived>>,
}

impl Placing<'_> {
    async fn place(&mut self, file: &Download, content: Content, arrived: Arrived) -> Result<Arrived> {
        let local = &file.local;
        let draft = match content {
            Content::Unchanged => {
                file.info.modified_at.inspect(|modified| self.times.touch(local, modified.as_microsecond()));
                return Ok(arrived);
            }
            Content::Stored(draft) => draft,
            Content::Bytes(bytes) => {
                let mut draft = file.draft(Draft::brief)?;
                draft.write(&bytes).and_then(|()| draft.flush(false)).map_err(cannot("write", local))?;
                draft
            }
        };
        match self.make_way(file, &draft, &arrived).await {
            Ok(true) => draft.place().map_err(cannot("write", local))?,
            refused => {
                draft.discard();
                return refused.map(|_| arrived);
            }
        }
        if let Some(modified) = file.info.modified_at {
            self.times.stamp(local, modified.as_microsecond());
        }
        Ok(arrived)
    }

    /// Fails unless the local file may be replaced now. False if another command has just brought as much or more.
    async fn make_way(&mut self, file: &Download, draft: &Draft, new: &Arrived) -> Result<bool> {
        let Download { local, replaces, keep, .. } = file;
        let changed =
            || ErrorKind::FileChanged.error(format!("{} changed here meanwhile", local.display())).hint("try again");
        let mut attempts = 0..ATTEMPTS;
        let (old, hash) = loop {
            attempts.next().ok_or_else(changed)?;
            let old = local::look(local)?;
            let stamp = Stamp::of(old.as_ref());
            let is_expected = replaces.is_none_or(|expected| expected == stamp);
            let Some(size) = old.as_ref().filter(|old| old.is_file()).map(fs::Metadata::len) else {
                if is_expected { break (old, None) } else { return Err(changed()) }
            };
            // Two fetches of a file that grows bring different lengths of it.
            if !is_expected && !start_alike(local, draft, size.min(new.size)).await.map_err(cannot("read", local))? {
                return Err(changed());
            } else if !is_expected && size >= new.size {
                return Ok(false);
            }
            let hash = if is_expected && keep.is_some() { Some(local::hash(local).await?) } else { None };
            if (is_expected && hash.is_none()) || stamp == Stamp::of(local::look(local)?.as_ref()) {
                break (old, hash);
            }
        };
        if old.is_some_and(|old| old.is_dir()) {
            return Err(cannot("write", local)(std::io::ErrorKind::IsADirectory.into()));
        }
        if let (Some(copies), Some(keep)) = (&mut self.copies, keep)
            && (hash.as_ref().is_some_and(|hash| *hash != new.sha256) && hash != keep.dispensable)
        {
            copies.copy(&keep.path)?;
        }
        Ok(true)
    }
}

async fn start_alike(local: &std::path::Path, draft: &Draft, length: u64) -> std::io::Result<bool> {
    let here = local::scan(&fs::File::open(local)?, length, None).await?;
    Ok(here.hasher.hex() == local::scan(draft.file(), length, None).await?.hasher.hex())
}

impl Download {
    /// Makes the file's folder, and a draft in it.
    pub(super) fn draft(&self, create: fn(&std::path::Path, u32) -> std::io::Result<Draft>) -> Result<Draft> {
        let folder = self.local.parent().filter(|folder| !folder.is_dir());
        let made = folder.map(fs::create_dir_all).transpose().and_then(|_| create(&self.local, self.info.mode));
        made.map_err(cannot("write", &self.local))
    }
}
