//! Finds what a new file shares with an old one.
//!
//! Both are cut where their content says (FastCDC), so an insertion changes only the chunks around it. Each end cuts
//! its own file, in constant memory and at the same time, and the same list serves both directions. A chunk's hash
//! is only a guess: the SHA-256 of the whole file decides.

use base64::{Engine, prelude::BASE64_STANDARD};
use fastcdc::v2020::FastCDC;
use std::{collections::HashMap, ops::RangeInclusive};
use xxhash_rust::xxh3::xxh3_64;

/// The average sizes of chunks that can be asked for.
pub const CHUNK_BYTES: RangeInclusive<u32> = 16 << 10..=128 << 10;
/// The most chunks that a file may have on average, which bounds their list.
pub const MOST_CHUNKS: u64 = 1 << 18;
const USUAL_CHUNKS: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chunk {
    length: u32,
    hash: u64,
}

/// A stretch of the new file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub offset: u64,
    pub length: u64,
    /// Where the old file has the same bytes.
    pub copy_from: Option<u64>,
}

/// The average size of chunks for a file. `None` if it is too large to be cut.
pub fn chunk_bytes(size: u64) -> Option<u32> {
    let average = (size / USUAL_CHUNKS).next_power_of_two();
    let average = average.clamp((*CHUNK_BYTES.start()).into(), (*CHUNK_BYTES.end()).into());
    (size / average <= MOST_CHUNKS).then_some(average as u32)
}

pub(crate) fn longest_chunk(average: u32) -> usize {
    average as usize * 4
}

/// Adds the chunks of `bytes` that later bytes cannot change, and returns their length.
pub(crate) fn cut(bytes: &[u8], average: u32, is_last: bool, chunks: &mut Vec<Chunk>) -> usize {
    let (longest, mut used) = (longest_chunk(average), 0);
    let cutter = FastCDC::new(bytes, average as usize / 2, average as usize, longest);
    while used < bytes.len() && (is_last || bytes.len() - used >= longest) {
        let (_, end) = cutter.cut(used, bytes.len() - used);
        chunks.push(Chunk { length: (end - used) as u32, hash: xxh3_64(&bytes[used..end]) });
        used = end;
    }
    used
}

/// The form of `chunks` in the protocol.
pub fn encode(chunks: &[Chunk]) -> String {
    let bytes = chunks.iter().flat_map(|chunk| chunk.length.to_le_bytes().into_iter().chain(chunk.hash.to_le_bytes()));
    BASE64_STANDARD.encode(bytes.collect::<Vec<_>>())
}

/// What cannot be read counts as no chunks, which only costs time.
pub fn decode(text: &str) -> Vec<Chunk> {
    let chunk = |[a, b, c, d, hash @ ..]: [u8; 12]| Chunk {
        length: u32::from_le_bytes([a, b, c, d]),
        hash: u64::from_le_bytes(hash),
    };
    BASE64_STANDARD.decode(text).unwrap_or_default().as_chunks().0.iter().copied().map(chunk).collect()
}

/// The bytes from `start` to `size` of the new file, as few spans.
pub fn spans(old: &[Chunk], new: &[Chunk], start: u64, size: u64) -> Vec<Span> {
    let old: HashMap<_, _> = with_offsets(old).collect();
    let (mut spans, mut next) = (Vec::<Span>::new(), start);
    let mut add = |end: u64, copy_end: Option<u64>| {
        if !(next + 1..=size).contains(&end) {
            return;
        }
        let span = Span { offset: next, length: end - next, copy_from: copy_end.map(|at| at - (end - next)) };
        match spans.last_mut() {
            Some(last) if last.copy_from.map(|from| from + last.length) == span.copy_from => last.length += span.length,
            _ => spans.push(span),
        }
        next = end;
    };
    for (chunk, offset) in with_offsets(new) {
        let length = u64::from(chunk.length);
        add(offset + length, old.get(&chunk).map(|offset| offset + length));
    }
    add(size, None);
    spans
}

fn with_offsets(chunks: &[Chunk]) -> impl Iterator<Item = (Chunk, u64)> {
    chunks.iter().scan(0, |next, chunk| Some((*chunk, std::mem::replace(next, *next + u64::from(chunk.length)))))
}

impl Span {
    /// In pieces of at most `sent` bytes, or `copied` if the old file has them.
    pub fn pieces(self, sent: u64, copied: u64) -> impl Iterator<Item = Self> {
        let most = if self.copy_from.is_some() { copied } else { sent };
        (0..self.length).step_by(most as usize).map(move |start| Self {
            offset: self.offset + start,
            length: most.min(self.length - start),
            copy_from: self.copy_from.map(|from| from + start),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scan;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::io::Write;

    fn chunks(bytes: &[u8]) -> Vec<Chunk> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        let digest = Scan::new(file, bytes.len() as u64, Some(*CHUNK_BYTES.start())).finish(|| Ok(())).unwrap();
        assert_eq!(digest.hasher.hex(), rmproxy_protocol::hashing::of_bytes(bytes));
        decode(&encode(&digest.chunks))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..ProptestConfig::default() })]

        #[test]
        fn spans_make_the_new_file_and_an_edit_costs_little(
            size in 1usize..6_000_000, at: prop::sample::Index, start: prop::sample::Index, cut in 0usize..3, added: Vec<u8>,
        ) {
            let mut old = vec![0; size];
            fastrand::Rng::with_seed(size as u64).fill(&mut old);
            let (mut new, at) = (old.clone(), at.index(size));
            new.splice(at..size.min(at + cut), added);
            let start = start.index(new.len() + 1);
            let (mut made, mut sent) = (new[..start].to_vec(), 0);
            let spans = spans(&chunks(&old), &chunks(&new), start as u64, new.len() as u64);
            for Span { offset, length, copy_from } in spans.into_iter().flat_map(|span| span.pieces(5_000, 70_000)) {
                prop_assert_eq!(offset, made.len() as u64);
                let (source, from) = copy_from.map_or((&new, offset), |from| (&old, from));
                made.extend(&source[from as usize..][..length as usize]);
                sent += copy_from.map_or(length, |_| 0);
            }
            prop_assert!(made == new && sent < 200_000, "{sent}");
        }
    }
}
