//! Reads a growing file by offset, and notices when it is truncated or replaced. It blocks.

use super::rank_filter::RankFilter;
use crate::{
    jobs::{OutputFile, Window},
    limits,
};
use rmproxy_protocol::messages::{Chunk, Stream};
use std::{io, os::unix::fs::MetadataExt, time::SystemTime};

/// How many of the bytes last sent are compared, to see a file that was rewritten to the same length.
const WITNESS_BYTES: usize = 64;

pub(crate) struct Follower {
    pub file: OutputFile,
    pub stream: Stream,
    pub generation: u32,
    pub offset: u64,
    /// Applies if the file exists at the first read. One that appears later is all new.
    pub tail: Option<u32>,
    pub inode: Option<u64>,
    pub witness: Vec<u8>,
    pub filter: Option<RankFilter>,
}

/// Bytes of the file, and the chunk that says where they are from.
pub(crate) struct Piece {
    pub place: Chunk,
    pub bytes: Vec<u8>,
}

impl Piece {
    /// The chunk with its bytes inside, as text or base64.
    pub(crate) fn into_chunk(self) -> Chunk {
        let Chunk { stream, generation, offset, next_offset, .. } = self.place;
        Chunk { next_offset, ..Chunk::new(stream, generation, offset, self.bytes) }
    }
}

pub(crate) enum Reading {
    Piece(Piece),
    UpToDate,
    Missing,
}

impl Follower {
    /// A file older than `not_before` is an earlier job's. With `is_last`, a broken character at the end is sent too.
    /// After an error, the same read can be tried again.
    pub(crate) fn read(&mut self, not_before: Option<SystemTime>, is_last: bool) -> io::Result<Reading> {
        let opened = self.file.open(is_last)?;
        let tail = self.tail.take();
        let Some(file) = opened else { return Ok(Reading::Missing) };
        let found = &file.metadata;
        if not_before.is_some_and(|time| found.modified().is_ok_and(|modified| modified < time)) {
            return Ok(Reading::Missing);
        } else if !found.is_file() {
            return Ok(Reading::UpToDate);
        }
        if let Some(lines) = tail {
            let counts = |start| self.filter.as_ref().map_or(Ok(true), |filter| filter.owns_line(&file, start));
            let start = start_of_last_lines(&file, file.length, lines, counts);
            self.offset = start.inspect_err(|_| self.tail = tail)?;
        }
        let was_replaced = self.inode.replace(found.ino()).is_some_and(|inode| inode != found.ino());
        if (was_replaced && !self.file.may_move()) || file.length < self.offset || !self.is_witnessed(&file)? {
            (self.generation, self.offset) = (self.generation.saturating_add(1), 0);
            self.witness.clear();
        }
        let mut bytes = file.read(self.offset, limits::CHUNK_BYTES as u64)?;
        let is_last = is_last && bytes.len() < limits::CHUNK_BYTES;
        if !is_last {
            bytes.truncate(bytes.len() - unfinished_character(&bytes));
        }
        let picked =
            self.filter.as_mut().map(|filter| filter.pick(&file, self.offset, &mut bytes, is_last)).transpose()?;
        if bytes.is_empty() {
            return Ok(Reading::UpToDate);
        }
        self.witness.extend(&bytes[bytes.len().saturating_sub(WITNESS_BYTES)..]);
        self.witness.drain(..self.witness.len().saturating_sub(WITNESS_BYTES));
        let Self { stream, generation, offset, .. } = *self;
        self.offset += bytes.len() as u64;
        let place = Chunk { stream, generation, offset, next_offset: self.offset, text: None, base64: None };
        Ok(Reading::Piece(Piece { place, bytes: picked.unwrap_or(bytes) }))
    }

    fn is_witnessed(&self, file: &Window) -> io::Result<bool> {
        let mut there = vec![0; self.witness.len()];
        match file.read_exact_at(&mut there, self.offset - self.witness.len() as u64) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| there == self.witness),
        }
    }
}

/// How many bytes at the end begin a UTF-8 character without finishing it.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_unfinished = |length: &usize| {
        str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}

/// `counts` is asked about each line, by its offset.
pub(crate) fn start_of_last_lines(
    file: &Window,
    size: u64,
    mut lines: u32,
    counts: impl Fn(u64) -> io::Result<bool>,
) -> io::Result<u64> {
    if lines == 0 {
        return Ok(size);
    }
    // The last byte may be a newline, which starts no line.
    let mut end = size.saturating_sub(1);
    while end > 0 {
        let start = end.saturating_sub(limits::CHUNK_BYTES as u64);
        let mut block = vec![0; (end - start) as usize];
        file.read_exact_at(&mut block, start)?;
        for (position, _) in block.iter().enumerate().rev().filter(|(_, byte)| **byte == b'\n') {
            lines -= u32::from(counts(start + position as u64 + 1)?);
            if lines == 0 {
                return Ok(start + position as u64 + 1);
            }
        }
        end = start;
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::{io::Write, path::Path};

    fn follower(path: &Path, offset: u64, tail: Option<u32>) -> Follower {
        Follower {
            file: OutputFile::at(path),
            stream: Stream::Stdout,
            generation: 0,
            offset,
            tail,
            inode: None,
            witness: vec![],
            filter: None,
        }
    }

    fn drain(follower: &mut Follower, is_last: bool) -> Vec<Chunk> {
        let next = || match follower.read(None, is_last).unwrap() {
            Reading::Piece(piece) => Some(piece.into_chunk()),
            _ => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_file_rewritten_past_the_offset_starts_a_generation() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut follower = follower(file.path(), 0, None);
        let mut seen = Vec::new();
        for contents in ["first\n", "second, and longer\n", "3\n", "3\n4\n"] {
            std::fs::write(file.path(), contents).unwrap();
            seen.extend(drain(&mut follower, false).into_iter().map(|c| (c.generation, c.offset, c.text.unwrap())));
        }
        let expected = [(0, 0, "first\n"), (1, 0, "second, and longer\n"), (2, 0, "3\n"), (2, 2, "4\n")];
        assert_eq!(seen, expected.map(|(generation, offset, text)| (generation, offset, text.to_owned())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_stays_text_however_writes_split_it(text in "[aé€😀\n]{0,30}", size in 1usize..7) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let (mut follower, mut read) = (follower(file.path(), 0, None), String::new());
            for piece in text.as_bytes().chunks(size) {
                file.write_all(piece).unwrap();
                read.extend(drain(&mut follower, false).into_iter().map(|chunk| chunk.text.unwrap()));
            }
            prop_assert_eq!(read, text);
        }

        #[test]
        fn any_bytes_resume_from_any_offset(bytes in prop::collection::vec(any::<u8>(), 1..60), at: prop::sample::Index) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            file.write_all(&bytes).unwrap();
            let offset = at.index(bytes.len());
            let chunks = drain(&mut follower(file.path(), offset as u64, None), true);
            let read: Vec<u8> = chunks.iter().flat_map(|chunk| chunk.bytes().unwrap().into_owned()).collect();
            prop_assert_eq!(read, &bytes[offset..]);
        }

        #[test]
        fn a_ranks_lines_survive_any_split_and_resume(text in "((1: |12: |1|)(é|1: |a{300}){0,2}\n){0,8}", size in 1usize..9, resumes: bool) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let path = file.path().to_owned();
            let of_rank = |offset, tail| {
                let labels = rmproxy_adapters::Labels { formats: vec!["{rank}: ".into()], ranks: 13 };
                Follower { filter: Some(RankFilter::new(labels, 1)), ..follower(&path, offset, tail) }
            };
            let texts = |follower: &mut _| drain(follower, false).into_iter().map(|chunk| chunk.text.unwrap()).collect::<String>();
            let (mut follower, mut read) = (of_rank(0, None), String::new());
            for piece in text.as_bytes().chunks(size * size) {
                file.write_all(piece).unwrap();
                read += &texts(&mut follower);
                if resumes {
                    follower = of_rank(follower.offset, None);
                }
            }
            let own: Vec<_> = text.split_inclusive('\n').filter(|line| line.starts_with("1: ")).collect();
            prop_assert_eq!(read, own.concat());
            prop_assert_eq!(texts(&mut of_rank(0, Some(2))), own[own.len().saturating_sub(2)..].concat());
        }

        #[test]
        fn tail_gives_the_last_lines(text in "[a\n]{0,20}", lines in 0usize..6) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            file.write_all(text.as_bytes()).unwrap();
            let chunks = drain(&mut follower(file.path(), 0, Some(lines as u32)), true);
            let all: Vec<_> = text.split_inclusive('\n').collect();
            let read: String = chunks.into_iter().map(|chunk| chunk.text.unwrap()).collect();
            prop_assert_eq!(read, all[all.len().saturating_sub(lines)..].concat());
        }
    }
}
