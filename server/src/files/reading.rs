//! Reads and hashes files.

use super::{changed, describe, failed, open, version, version_text};
use crate::limits;
use crate::sys::{file_threads::checkpoint, files::cannot};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileInfo, FilePart, FileReadParams, FileStatParams, MAX_READ_BYTES},
    hashing,
};
use rmproxy_transfer::{Scan, delta};
use std::{
    fs::{self, Metadata},
    io::{Read, Seek, SeekFrom},
    ops::ControlFlow,
    path::Path,
};

/// An `fs.stat` with a hash, which takes many steps for a large file.
///
/// A pass over a file that is being written can join an old start to a new end. So the hash counts only if the file
/// was at rest, or if the next pass gives the same, as it does for a file that only grows.
pub(crate) struct Stat {
    info: FileInfo,
    /// As of the start of this pass.
    version: u64,
    scan: Scan,
    has_chunks: bool,
    /// The hashes of the earlier passes.
    passes: Vec<String>,
}

impl Stat {
    pub(crate) fn begin(path: &Path, params: &FileStatParams) -> Result<Self> {
        if params.chunk_bytes.is_some_and(|bytes| !bytes.is_power_of_two() || !delta::CHUNK_BYTES.contains(&bytes)) {
            let (least, most) = delta::CHUNK_BYTES.into_inner();
            return Err(
                ErrorKind::InvalidParams.error(format!("chunk_bytes: give a power of two from {least} to {most}"))
            );
        }
        let (file, found) = open(path).map_err(failed("read", path))?;
        let length = params.length.unwrap_or(u64::MAX).min(found.len());
        let chunk_bytes = params.chunk_bytes.filter(|bytes| length / u64::from(*bytes) <= delta::MOST_CHUNKS);
        let info = describe(path, path.to_string_lossy().into(), &found);
        let scan = Scan::new(file, length, chunk_bytes);
        Ok(Self { info, version: version(&found), scan, has_chunks: chunk_bytes.is_some(), passes: Vec::new() })
    }

    pub(crate) fn step(mut self) -> Result<ControlFlow<FileInfo, Self>> {
        let Some(digest) = self.scan.step().map_err(cannot("read", self.info.path.as_ref()))? else {
            return Ok(ControlFlow::Continue(self));
        };
        let (path, hash) = (Path::new(&self.info.path), digest.hasher.hex());
        let now = version(&self.scan.file().metadata().map_err(cannot("read", path))?);
        if now != self.version && self.passes.last() != Some(&hash) {
            self.passes.push(hash);
            if self.passes.len() == limits::HASH_PASSES {
                return Err(changed(path));
            }
            return Ok(ControlFlow::Continue(Self { version: now, scan: self.scan.restart(), ..self }));
        }
        let chunks = self.has_chunks.then(|| delta::encode(&digest.chunks));
        Ok(ControlFlow::Break(FileInfo { sha256: Some(hash), chunks, ..self.info }))
    }
}

/// Of a file, or of a link itself.
pub(crate) fn hash(path: &Path, found: &Metadata) -> Result<String> {
    let hashed = match found.is_symlink() {
        true => fs::read_link(path).map(|target| hashing::of_link(&target.to_string_lossy())),
        false => open(path)
            .and_then(|(file, found)| Scan::new(file, found.len(), None).finish(checkpoint))
            .map(|digest| digest.hasher.hex()),
    };
    hashed.map_err(cannot("read", path))
}

/// The part without its bytes, and the bytes.
pub(crate) fn read(path: &Path, params: &FileReadParams) -> Result<(FilePart, Vec<u8>)> {
    let (mut file, found) = open(path).map_err(failed("read", path))?;
    let (offset, size) = (params.offset, found.len());
    let length = params.length.unwrap_or(MAX_READ_BYTES).min(MAX_READ_BYTES).min(size.saturating_sub(offset));
    let mut bytes = Vec::with_capacity(length as usize);
    let reading =
        file.seek(SeekFrom::Start(offset.min(size))).and_then(|_| (&file).take(length).read_to_end(&mut bytes));
    let after = reading.and_then(|_| file.metadata()).map_err(cannot("read", path))?;
    if params.version.as_ref().is_some_and(|wanted| *wanted != version_text(&after)) {
        return Err(changed(path));
    }
    let is_whole = offset == 0 && bytes.len() as u64 == size && version(&after) == version(&found);
    let (next_offset, sha256) = (offset + bytes.len() as u64, is_whole.then(|| hashing::of_bytes(&bytes)));
    Ok((FilePart { offset, next_offset, size, version: version_text(&found), text: None, base64: None, sha256 }, bytes))
}
