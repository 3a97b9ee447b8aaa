//! From the cluster to this machine. A file grows under a hidden name, and is renamed when it is whole.

use super::{
    PART_BYTES, WORTH_ASKING_BYTES, Window,
    local::{self, Stamp, cannot},
};
use crate::{exit::Outcome, link::Link, terminal::progress::Progress};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{self, FileInfo, FilePart, FileReadParams, FileStatParams},
    hashing::{self, Hasher},
    methods::{FsRead, FsStat},
};
use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

pub(crate) struct Download {
    pub remote: String,
    /// Its `path` is the name that the user is shown.
    pub info: FileInfo,
    pub local: PathBuf,
    /// What may be replaced. Without it, any file.
    pub replaces: Option<Stamp>,
}

/// Gives each file's hash, or why it did not arrive. One that fails does not stop the others.
pub(crate) async fn download(link: &mut Link, files: &[Download]) -> Outcome<Vec<Result<String>>> {
    let mut ended = Vec::new();
    while let Err(broken) = attempt(link, &files[ended.len()..], &mut ended).await {
        link.recover(broken.into()).await?;
    }
    Ok(ended)
}

/// Fails only with the connection.
async fn attempt(link: &mut Link, files: &[Download], ended: &mut Vec<Result<String>>) -> Result<()> {
    let mut progress = Progress::new(files.iter().map(|file| file.info.size).sum());
    let mut drafts = Vec::new();
    for file in files {
        let draft = Draft::resume(link, file).await?;
        progress.resume(&file.info.path, draft.offset);
        drafts.push(Some(draft));
    }
    let (mut unanswered, mut window, first) = (VecDeque::new(), Window::default(), ended.len());
    // The file and the offset to ask for next.
    let mut next = (0, None);
    loop {
        while let (false, Some(draft)) = (window.is_full(), drafts.get(next.0)) {
            let Some(Draft { download, offset, .. }) = draft else {
                next = (next.0 + 1, None);
                continue;
            };
            let (offset, FileInfo { size, version, .. }) = (next.1.unwrap_or(*offset), &download.info);
            let (path, length) = (download.remote.clone(), PART_BYTES.min(size - offset));
            let params = FileReadParams { path, offset, length: Some(length), version: Some(version.clone()) };
            unanswered.push_back((link.client().start::<FsRead>(&params).await?, next.0, length));
            window.add(length);
            next = if offset + length < *size { (next.0, Some(offset + length)) } else { (next.0 + 1, None) };
        }
        let Some((ticket, index, length)) = unanswered.pop_front() else { return Ok(()) };
        let part = match link.client().finish(ticket).await {
            Err(error) if error.kind == ErrorKind::Connection => return Err(error),
            part => part,
        };
        link.progressed();
        window.remove(length);
        progress.advance(&files[index].info.path, length);
        if let Some(draft) = &mut drafts[index]
            && let Some(end) = part.and_then(|part| draft.add(part, length)).transpose()
        {
            debug_assert_eq!(ended.len(), first + index);
            ended.push(end);
            drafts[index] = None;
        }
    }
}

struct Draft<'a> {
    download: &'a Download,
    path: PathBuf,
    /// Opened with its first part.
    file: Option<File>,
    offset: u64,
    hasher: Hasher,
}

impl<'a> Draft<'a> {
    /// Keeps what an earlier attempt left, if the remote file starts with it. Fails only with the connection.
    async fn resume(link: &mut Link, download: &'a Download) -> Result<Self> {
        let Download { remote, info, local, .. } = download;
        let path =
            local.with_file_name(hashing::partial_name(local.file_name().unwrap_or_default().as_encoded_bytes()));
        let fresh = Self { download, path, file: None, offset: 0, hasher: Hasher::default() };
        let left = (info.size >= WORTH_ASKING_BYTES).then(|| fs::symlink_metadata(&fresh.path).ok()).flatten();
        let Some(offset) = left.filter(|left| left.is_file() && left.len() <= info.size).map(|left| left.len()) else {
            return Ok(fresh);
        };
        let Ok(file) = File::options().read(true).append(true).open(&fresh.path) else { return Ok(fresh) };
        let params = FileStatParams { path: remote.clone(), sha256: true, length: Some(offset), partial: false };
        let ticket = link.client().start::<FsStat>(&params).await?;
        match (local::hash_start(&file, offset, &fresh.path).await, link.client().finish(ticket).await) {
            (_, Err(error)) if error.kind == ErrorKind::Connection => Err(error),
            (Ok(hasher), Ok(there)) if there.sha256 == Some(hasher.hex()) => {
                Ok(Self { file: Some(file), offset, hasher, ..fresh })
            }
            _ => Ok(fresh),
        }
    }

    /// After the last part, the file's hash.
    fn add(&mut self, part: FilePart, length: u64) -> Result<Option<String>> {
        let bytes = files::decode(part.text, part.base64)?;
        let Download { remote, info, local, replaces } = self.download;
        if bytes.len() as u64 != length {
            let message = format!("{remote} does not have the length that its file system gives");
            return Err(ErrorKind::FileChanged
                .error(message)
                .hint("try again, or print it with `proxyctl logs --file`"));
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.create().map_err(cannot("write", local))?),
        };
        file.write_all(&bytes).map_err(cannot("write", local))?;
        self.hasher.add(&bytes);
        self.offset += length;
        if self.offset < info.size {
            return Ok(None);
        }
        if info.size >= WORTH_ASKING_BYTES {
            file.sync_data().map_err(cannot("write", local))?;
        }
        self.file = None;
        let placed = if replaces.is_some_and(|stamp| stamp != Stamp::of(fs::symlink_metadata(local).ok().as_ref())) {
            Err(ErrorKind::FileChanged.error(format!("{} changed here meanwhile", local.display())).hint("try again"))
        } else {
            fs::rename(&self.path, local).map_err(cannot("write", local))
        };
        placed.inspect_err(|_| _ = fs::remove_file(&self.path)).map(|()| Some(self.hasher.hex()))
    }

    fn create(&self) -> io::Result<File> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        _ = fs::remove_file(&self.path);
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, self.download.info.mode & 0o777 | 0o600);
        // Which follows no link.
        options.write(true).create_new(true).open(&self.path)
    }
}
