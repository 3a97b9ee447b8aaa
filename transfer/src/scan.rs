//! Hashes the start of a file, a step at a time, so that the caller can stop or let others have a turn.

use crate::delta::{self, Chunk};
use rmproxy_protocol::hashing::Hasher;
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

const STEP_BYTES: u64 = 4 << 20;
const BUFFER_BYTES: usize = 128 << 10;

/// What a scan found.
#[derive(Clone)]
pub struct Digest {
    /// Less than was asked for, if the file has shrunk.
    pub size: u64,
    pub hasher: Hasher,
    /// Empty unless they were asked for.
    pub chunks: Vec<Chunk>,
}

pub struct Scan {
    file: File,
    length: u64,
    chunk_bytes: Option<u32>,
    digest: Digest,
}

impl Scan {
    /// Of the first `length` bytes, so that it ends although the file grows.
    pub fn new(file: File, length: u64, chunk_bytes: Option<u32>) -> Self {
        Self { file, length, chunk_bytes, digest: Digest { size: 0, hasher: Hasher::default(), chunks: Vec::new() } }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn restart(self) -> Self {
        Self::new(self.file, self.length, self.chunk_bytes)
    }

    /// Gives the result with the last step.
    pub fn step(&mut self) -> io::Result<Option<Digest>> {
        let capacity = self.chunk_bytes.map_or(0, |average| 2 * delta::longest_chunk(average)).max(BUFFER_BYTES);
        let mut buffer = Vec::with_capacity(self.length.min(capacity as u64) as usize);
        let Self { file, digest, .. } = self;
        let pause = file.seek(SeekFrom::Start(digest.size))? + STEP_BYTES;
        while digest.size < pause {
            let room = ((capacity - buffer.len()) as u64).min(self.length - digest.size - buffer.len() as u64);
            file.take(room).read_to_end(&mut buffer)?;
            let is_last = buffer.len() < capacity;
            let used = match self.chunk_bytes {
                Some(average) => delta::cut(&buffer, average, is_last, &mut digest.chunks),
                None => buffer.len(),
            };
            digest.hasher.add(&buffer[..used]);
            digest.size += used as u64;
            buffer.drain(..used);
            if is_last {
                return Ok(Some(Digest { chunks: std::mem::take(&mut digest.chunks), ..digest.clone() }));
            }
        }
        Ok(None)
    }

    /// Takes all steps, and stops if `between` fails.
    pub fn finish(mut self, between: impl Fn() -> io::Result<()>) -> io::Result<Digest> {
        loop {
            match self.step()? {
                Some(digest) => return Ok(digest),
                None => between()?,
            }
        }
    }
}
