//! A channel's output that its client has not acknowledged, and the credit that bounds it.

use crate::limits;
use rmproxy_protocol::{channel::PIECE_BYTES, messages::Stream};
use std::collections::VecDeque;

pub(super) struct Backlog {
    /// The offset of the first of `bytes`.
    acknowledged: u64,
    bytes: VecDeque<u8>,
    /// Each run of one stream's bytes, with the offset at which it ends.
    runs: VecDeque<(Stream, u64)>,
    /// The offset up to which the agent may send.
    granted: u64,
}

impl Backlog {
    /// The agent starts with the least window as its credit.
    pub(super) fn new() -> Self {
        Self { acknowledged: 0, bytes: VecDeque::new(), runs: VecDeque::new(), granted: limits::LEAST_WINDOW_BYTES }
    }

    /// The offsets from which it can be read.
    pub(super) fn offsets(&self) -> std::ops::RangeInclusive<u64> {
        self.acknowledged..=self.end()
    }

    fn end(&self) -> u64 {
        self.acknowledged + self.bytes.len() as u64
    }

    pub(super) fn push(&mut self, stream: Stream, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.runs.back().is_some_and(|(last, _)| *last == stream) {
            self.runs.pop_back();
        }
        self.runs.push_back((stream, self.end()));
    }

    /// Adds bytes that the agent has not sent, and that take none of its credit.
    pub(super) fn insert(&mut self, bytes: &[u8]) {
        self.push(Stream::Stdout, bytes);
        self.granted += bytes.len() as u64;
    }

    /// One piece from `offset` on, with its own offset, which is later if `offset` has been acknowledged.
    pub(super) fn read(&self, offset: u64) -> Option<(Stream, u64, Vec<u8>)> {
        let offset = offset.max(self.acknowledged);
        let (stream, end) = *self.runs.get(self.runs.partition_point(|(_, end)| *end <= offset))?;
        let (start, length) = ((offset - self.acknowledged) as usize, ((end - offset) as usize).min(PIECE_BYTES));
        let (front, back) = self.bytes.as_slices();
        let rest = front.get(start..).filter(|rest| !rest.is_empty()).unwrap_or_else(|| &back[start - front.len()..]);
        Some((stream, offset, rest[..length.min(rest.len())].into()))
    }

    /// Forgets what lies before `offset`, and returns the agent's new credit. The window grows by what is acknowledged,
    /// up to `largest_window`.
    pub(super) fn acknowledge(&mut self, offset: u64, largest_window: u64) -> u64 {
        let (window, taken) =
            (self.granted - self.acknowledged, offset.clamp(self.acknowledged, self.end()) - self.acknowledged);
        self.acknowledged += taken;
        self.bytes.drain(..taken as usize);
        self.runs.drain(..self.runs.partition_point(|(_, end)| *end <= self.acknowledged));
        if self.bytes.is_empty() {
            self.bytes = VecDeque::new();
        }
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
        fn a_client_gets_every_byte_once_from_a_bounded_backlog(steps in vec((0..5u8, 1..40_000u64), 0..60)) {
            const WINDOW: u64 = 50_000;
            let (mut backlog, mut credit) = (Backlog::new(), limits::LEAST_WINDOW_BYTES);
            let (mut sent, mut received, mut acknowledged) = (Vec::new(), Vec::new(), 0);
            for (step, size) in steps.into_iter().chain([(2, 0); 70]) {
                match step {
                    0 | 1 if credit > 0 => {
                        let stream = [Stream::Stdout, Stream::Stderr][usize::from(step)];
                        let bytes: Vec<_> = (0..size.min(credit)).map(|at| (at + size) as u8).collect();
                        credit -= bytes.len() as u64;
                        backlog.push(stream, &bytes);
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
                let window = backlog.bytes.len() as u64 + credit;
                prop_assert!((limits::LEAST_WINDOW_BYTES..=WINDOW).contains(&window));
            }
            prop_assert!(received == sent);
        }
    }
}
