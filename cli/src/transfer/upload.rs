//! From this machine to the cluster.

use super::{
    PART_BYTES, WORTH_ASKING_BYTES, Window,
    local::{self, Stamp, cannot},
};
use crate::{link::Link, terminal::progress::Progress};
use rmproxy_protocol::{
    ErrorKind, Result,
    client::Ticket,
    files::{self, FileStatParams, FileWriteParams},
    hashing::Hasher,
    methods::{FsStat, FsWrite},
    sync::SyncPlan,
};
use std::{
    collections::VecDeque,
    fs::File,
    io::{Read, Seek},
    path::PathBuf,
};

pub(crate) struct Upload {
    pub local: PathBuf,
    /// In a sync, relative to its root.
    pub remote: String,
    pub size: u64,
    /// Make a symbolic link to this instead.
    pub link: Option<String>,
}

struct Sender<'a> {
    link: &'a mut Link,
    sync: Option<&'a SyncPlan>,
    /// Each with its file's name and its length.
    unanswered: VecDeque<(Ticket<FsWrite>, &'a str, u64)>,
    window: Window,
    progress: Progress,
    arrived: &'a mut usize,
}

/// Stops at the first failure. `arrived` counts the files that are in place.
pub(crate) async fn upload(
    link: &mut Link,
    files: &[Upload],
    sync: Option<&SyncPlan>,
    arrived: &mut usize,
) -> Result<()> {
    let progress = Progress::new(files.iter().map(|file| file.size).sum());
    let mut sender = Sender { link, sync, unanswered: VecDeque::new(), window: Window::default(), progress, arrived };
    for file in files {
        match &file.link {
            Some(target) => {
                sender.write(file, FileWriteParams { link: Some(target.clone()), ..Default::default() }, 0).await?;
            }
            None => sender.send(file).await?,
        }
    }
    while sender.take_reply().await? {}
    Ok(())
}

impl<'a> Sender<'a> {
    async fn send(&mut self, upload: &'a Upload) -> Result<()> {
        let path = &upload.local;
        let mut file = match File::open(path) {
            // Such as an editor's temporary file.
            Err(_) if self.sync.is_some() && local::look(path)?.is_none() => return Ok(()),
            opened => opened.map_err(cannot("read", path))?,
        };
        let before = file.metadata().map_err(cannot("read", path))?;
        let (mut offset, mut hasher) = match self.stored_start(upload, &file, before.len()).await? {
            Some(start) => start,
            None => file.rewind().map(|()| (0, Hasher::default())).map_err(cannot("read", path))?,
        };
        self.progress.resume(&upload.remote, offset);
        loop {
            let mut bytes = Vec::with_capacity(before.len().min(PART_BYTES) as usize);
            let length = (&file).take(PART_BYTES).read_to_end(&mut bytes).map_err(cannot("read", path))? as u64;
            let more = length == PART_BYTES;
            if offset > 0 && Stamp::of(file.metadata().ok().as_ref()) != Stamp::of(Some(&before)) {
                let message = format!("{} changed while it was being sent", path.display());
                return Err(ErrorKind::FileChanged.error(message).hint("try again when it is complete"));
            }
            hasher.add(&bytes);
            let ((text, base64), sha256) = (files::encode(bytes), (!more).then(|| hasher.hex()));
            let part = FileWriteParams {
                text,
                base64,
                offset,
                more,
                sha256,
                mode: local::mode(&before),
                ..Default::default()
            };
            self.write(upload, part, length).await?;
            if !more {
                return Ok(());
            }
            offset += length;
        }
    }

    /// The length and hash of what an earlier attempt stored, if `file` starts with it. `file` is then read that far.
    async fn stored_start(&mut self, upload: &Upload, file: &File, size: u64) -> Result<Option<(u64, Hasher)>> {
        if size < WORTH_ASKING_BYTES {
            return Ok(None);
        }
        let path = self.sync.map_or(upload.remote.clone(), |sync| format!("{}/{}", sync.root, upload.remote));
        match self.link.call::<FsStat>(&FileStatParams { path, sha256: true, length: None, partial: true }).await {
            Ok(stored) if stored.size <= size => {
                let hasher = local::hash_start(file, stored.size, &upload.local).await?;
                Ok((Some(hasher.hex()) == stored.sha256).then_some((stored.size, hasher)))
            }
            Err(error) if error.kind == ErrorKind::Connection => Err(error),
            _ => Ok(None),
        }
    }

    async fn write(&mut self, upload: &'a Upload, part: FileWriteParams, length: u64) -> Result<()> {
        while self.window.is_full() {
            self.take_reply().await?;
        }
        let part = FileWriteParams { path: upload.remote.clone(), sync: self.sync.map(|plan| plan.sync), ..part };
        self.unanswered.push_back((self.link.client().start::<FsWrite>(&part).await?, &upload.remote, length));
        self.window.add(length);
        self.progress.advance(&upload.remote, 0);
        Ok(())
    }

    /// False if none is due.
    async fn take_reply(&mut self) -> Result<bool> {
        let Some((ticket, name, length)) = self.unanswered.pop_front() else { return Ok(false) };
        *self.arrived += usize::from(self.link.client().finish(ticket).await?.file.is_some());
        self.link.progressed();
        self.window.remove(length);
        self.progress.advance(name, length);
        Ok(true)
    }
}
