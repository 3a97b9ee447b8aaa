//! A channel's output that its client has not acknowledged, and the credit that bounds it.

use crate::limits;
use rmproxy_protocol::{channel::PIECE_BYTES, messages::Stream};
use std::collections::VecDeque;
use tokio_util::bytes::{Bytes, BytesMut};

/// Pieces are joined up to this size, so that a terminal's single bytes do not each cost a piece.
const JOINED_BYTES: usize = 4 << 10;

pub(super) struct Backlog {
    /// The offset of the first byte that is kept.
    acknowledged: u64,
    pieces: VecDeque<Piece>,
    /// The offset up to which the agent may send.
    granted: u64,
}

struct Piece {
    stream: Stream,
    bytes: Bytes,
    /// The offset after its last byte.
    end: u64,
}

impl Backlog {
    /// The agent starts with the least window as its credit.
    pub(super) fn new() -> Self {
        Self { acknowledged: 0, pieces: VecDeque::new(), granted: limits::LEAST_WINDOW_BYTES }
    }

    /// The offsets from which it can be read.
    pub(super) fn offsets(&self) -> std::ops::RangeInclusive<u64> {
        self.acknowledged..=self.end()
    }

    fn end(&self) -> u64 {
        self.pieces.back().map_or(self.acknowledged, |last| last.end)
    }

    pub(super) fn push(&mut self, stream: Stream, bytes: Bytes) {
        let end = self.end() + bytes.len() as u64;
        match self.pieces.back_mut() {
            _ if bytes.is_empty() => {}
            Some(last) if last.stream == stream && last.bytes.len() + bytes.len() <= JOINED_BYTES => {
                let mut joined = BytesMut::from(std::mem::take(&mut last.bytes));
                joined.extend_from_slice(&bytes);
                (last.bytes, last.end) = (joined.freeze(), end);
            }
            _ => self.pieces.push_back(Piece { stream, bytes, end }),
        }
    }

    /// Adds bytes that the agent has not sent, and that take none of its credit.
    pub(super) fn insert(&mut self, bytes: Bytes) {
        self.granted += bytes.len() as u64;
        self.push(Stream::Stdout, bytes);
    }

    /// One piece from `offset` on, with its own offset, which is later if `offset` has been acknowledged.
    pub(super) fn read(&self, offset: u64) -> Option<(Stream, u64, Bytes)> {
        let offset = offset.max(self.acknowledged);
        let Piece { stream, bytes, end } = self.pieces.get(self.count_before(offset))?;
        let start = bytes.len() - (end - offset) as usize;
        Some((*stream, offset, bytes.slice(start..bytes.len().min(start + PIECE_BYTES))))
    }

    /// How many pieces lie wholly before `offset`.
    fn count_before(&self, offset: u64) -> usize {
        self.pieces.partition_point(|piece| piece.end <= offset)
    }

    /// Forgets what lies before `offset`, and returns the agent's new credit. The window grows by what is acknowledged,
    /// up to `largest_window`.
    pub(super) fn acknowledge(&mut self, offset: u64, largest_window: u64) -> u64 {
        let (window, taken) =
            (self.granted - self.acknowledged, offset.clamp(self.acknowledged, self.end()) - self.acknowledged);
        self.acknowledged += taken;
        self.pieces.drain(..self.count_before(self.acknowledged));
        self.widen((window + taken).min(largest_window))
    }

    /// Returns the credit that makes the window at least this large.
    pub(super) fn widen(&mut self, window: u64) -> u64 {
        let credit = (self.acknowledged + window).saturating_sub(self.granted);
        self.granted += credit;
        credit
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

        /// An agent sends within its credit. A client reads, acknowledges, and now and then loses what it has not.
        #[test]
        fn a_client_gets_every_byte_once_from_a_bounded_backlog(steps in vec((0..5u8, prop_oneof![1..9u64, 1..40_000u64]), 0..60)) {
            const WINDOW: u64 = 50_000;
            let (mut backlog, mut credit) = (Backlog::new(), limits::LEAST_WINDOW_BYTES);
            let (mut sent, mut received, mut acknowledged) = (Vec::new(), Vec::new(), 0);
            for (step, size) in steps.into_iter().chain([(2, 0); 70]) {
                match step {
                    0 | 1 if credit > 0 => {
                        let stream = [Stream::Stdout, Stream::Stderr][usize::from(step)];
                        let bytes: Vec<_> = (0..size.min(credit)).map(|at| (at + size) as u8).collect();
                        credit -= bytes.len() as u64;
                        backlog.push(stream, bytes.clone().into());
                        sent.extend(bytes.into_iter().map(|byte| (stream, byte)));
                    }
                    2 => if let Some((stream, offset, bytes)) = backlog.read(received.len() as u64) {
                        prop_assert_eq!(offset, received.len() as u64);
                        received.extend(bytes.into_iter().map(|byte| (stream, byte)));
                    }
                    3 => {
                        acknowledged = received.len().min(acknowledged + size as usize);
                        credit += backlog.acknowledge(acknowledged as u64, WINDOW);
                    }
                    4 => received.truncate(acknowledged),
                    _ => {}
                }
                let window = backlog.end() - backlog.acknowledged + credit;
                prop_assert!((limits::LEAST_WINDOW_BYTES..=WINDOW).contains(&window));
            }
            prop_assert!(received == sent);
        }
    }
}
