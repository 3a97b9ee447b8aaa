//! Frames between the daemon and its agents, as short lines that each name a node.
//!
//! `srun` sends its input to every task, and merges their outputs a line at a time, but only for lines of under 1,024
//! bytes. So a frame, which is JSON, a NUL and a payload, has its newlines escaped and is cut into such lines:
//!
//! ```text
//! SOH node SPACE + part of a frame NEWLINE
//! SOH node SPACE . its last part NEWLINE
//! ```
//!
//! Any other line is noise, such as a banner or a prolog's output.

use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, io, marker::PhantomData};
use tokio_util::{
    bytes::{Buf, Bytes, BytesMut},
    codec::Decoder,
};

/// With its newline.
const LINE_BYTES: usize = 1_023;
/// That of a host's name in DNS.
pub const LONGEST_NODE: usize = 253;
const LARGEST_FRAME_BYTES: usize = 16 << 20;
const START: u8 = 1;
const MORE: u8 = b'+';
const LAST: u8 = b'.';
const ESCAPE: u8 = 0x10;
const ESCAPED_NEWLINE: u8 = b'n';

#[derive(Debug, PartialEq)]
pub enum Frame<M> {
    Message { node: String, message: M, payload: Bytes },
    Noise(String),
}

/// The lines of one frame to or from `node`, whose name has no white space and at most `LONGEST_NODE` bytes.
pub fn encode(node: &str, message: &impl Serialize, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(payload.len() + payload.len() / 16 + 128);
    // JSON escapes control characters by itself.
    serde_json::to_writer(&mut frame, message).expect("messages are plain data");
    frame.push(0);
    escape(payload, &mut frame);
    let parts = frame.chunks(LINE_BYTES - node.len().min(LONGEST_NODE) - 4);
    let (count, mut lines) = (parts.len(), Vec::with_capacity(parts.len() * (node.len() + 4) + frame.len()));
    for (number, part) in (1..).zip(parts) {
        for bytes in [&[START], node.as_bytes(), &[b' ', if number < count { MORE } else { LAST }], part, b"\n"] {
            lines.extend_from_slice(bytes);
        }
    }
    lines
}

fn escape(mut bytes: &[u8], escaped: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(b'\n', ESCAPE, bytes) {
        escaped.extend_from_slice(&bytes[..at]);
        escaped.extend_from_slice(&[ESCAPE, if bytes[at] == ESCAPE { ESCAPE } else { ESCAPED_NEWLINE }]);
        bytes = &bytes[at + 1..];
    }
    escaped.extend_from_slice(bytes);
}

fn unescape(mut escaped: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(escaped.len());
    while let Some(at) = memchr::memchr(ESCAPE, escaped) {
        bytes.extend_from_slice(&escaped[..at]);
        bytes.push(if *escaped.get(at + 1)? == ESCAPE { ESCAPE } else { b'\n' });
        escaped = &escaped[at + 2..];
    }
    bytes.extend_from_slice(escaped);
    Some(bytes)
}

/// Reads the frames of some nodes, whose lines may be mixed, and skips those of all others.
pub struct FrameDecoder<M> {
    /// Each node's frame so far.
    unfinished: BTreeMap<Vec<u8>, Vec<u8>>,
    /// A line has come since `awaits_rest` was last called, and its frame goes on.
    has_new_part: bool,
    messages: PhantomData<fn() -> M>,
}

impl<M: DeserializeOwned> FrameDecoder<M> {
    pub fn new<'a>(nodes: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            unfinished: nodes.into_iter().map(|node| (node.into(), Vec::new())).collect(),
            has_new_part: false,
            messages: PhantomData,
        }
    }

    /// Whether the last line left its frame unfinished. It says so once for that line.
    pub(crate) fn awaits_rest(&mut self) -> bool {
        std::mem::take(&mut self.has_new_part)
    }

    fn take_line(&mut self, line: &[u8]) -> io::Result<Option<Frame<M>>> {
        let Some((node, flag, part)) = split(line) else {
            return Ok(Some(Frame::Noise(String::from_utf8_lossy(line).into())));
        };
        let Some(frame) = self.unfinished.get_mut(node) else { return Ok(None) };
        frame.extend_from_slice(part);
        self.has_new_part = flag == MORE;
        if frame.len() > LARGEST_FRAME_BYTES {
            return Err(io::Error::other(format!("a message is larger than {} MiB", LARGEST_FRAME_BYTES >> 20)));
        } else if flag == MORE {
            return Ok(None);
        }
        let (frame, damaged) = (std::mem::take(frame), || io::Error::other("a message is damaged"));
        let (json, payload) = frame.split_at(memchr::memchr(0, &frame).ok_or_else(damaged)?);
        Ok(Some(Frame::Message {
            node: String::from_utf8_lossy(node).into(),
            message: serde_json::from_slice(json)?,
            payload: unescape(&payload[1..]).ok_or_else(damaged)?.into(),
        }))
    }
}

/// The node, the flag and the part of a frame. `None` for noise.
fn split(line: &[u8]) -> Option<(&[u8], u8, &[u8])> {
    let rest = line.strip_prefix(&[START])?;
    match rest.split_at(memchr::memchr(b' ', rest)?) {
        (node, [_, flag @ (MORE | LAST), part @ ..]) => Some((node, *flag, part)),
        _ => None,
    }
}

impl<M: DeserializeOwned> Decoder for FrameDecoder<M> {
    type Item = Frame<M>;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame<M>>> {
        loop {
            let frame = match memchr::memchr(b'\n', &buffer[..buffer.len().min(LINE_BYTES)]) {
                Some(end) => {
                    let frame = self.take_line(&buffer[..end]);
                    buffer.advance(end + 1);
                    frame?
                }
                None if buffer.len() < LINE_BYTES => return Ok(None),
                None => Some(Frame::Noise(String::from_utf8_lossy(&buffer.split_to(LINE_BYTES)).into())),
            };
            if frame.is_some() {
                return Ok(frame);
            }
        }
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame<M>>> {
        self.decode(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    /// Bytes in which those that mean something are common.
    fn awkward_bytes(most: usize) -> impl Strategy<Value = Vec<u8>> {
        vec(select(vec![0, START, ESCAPE, ESCAPED_NEWLINE, b'\n', b' ', MORE, LAST, b'a', b'1', 0xff]), 0..most)
    }

    fn decode(nodes: &[&str], stream: &[u8], size: usize) -> io::Result<Vec<Frame<u32>>> {
        let (mut decoder, mut buffer) = (FrameDecoder::new(nodes.iter().copied()), BytesMut::new());
        let mut frames = Vec::new();
        for piece in stream.chunks(size) {
            buffer.extend_from_slice(piece);
            while let Some(frame) = decoder.decode(&mut buffer)? {
                frames.push(frame);
            }
            assert!(buffer.len() < LINE_BYTES);
        }
        Ok(frames)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn frames_survive_being_mixed_line_by_line(a in awkward_bytes(4_000), b in awkward_bytes(4_000), size in 1usize..3_000) {
            let streams = [encode("a", &1, &a), b"motd\n".into(), encode("other", &2, &a), encode("b", &3, &b)];
            let mut lines = streams.each_ref().map(|stream| stream.split_inclusive(|byte| *byte == b'\n'));
            let mixed: Vec<_> = (0..40).filter_map(|turn| lines[turn % 4].next()).collect();
            prop_assert!(mixed.iter().all(|line| line.len() <= LINE_BYTES));
            let frames = decode(&["a", "b"], &mixed.concat(), size).unwrap();
            let message = |node: &str, message, payload: Vec<u8>| Frame::Message { node: node.into(), message, payload: payload.into() };
            prop_assert_eq!(frames.len(), 3);
            for expected in [message("a", 1, a), Frame::Noise("motd".into()), message("b", 3, b)] {
                prop_assert!(frames.contains(&expected));
            }
        }

        #[test]
        fn what_is_read_from_rubbish_does_not_depend_on_how_it_arrives(rubbish in awkward_bytes(3_000), size in 1usize..2_000) {
            prop_assert_eq!(decode(&["a", ""], &rubbish, size).ok(), decode(&["a", ""], &rubbish, 1).ok());
        }
    }

    #[test]
    fn an_endless_frame_is_refused() {
        let line = [&[START][..], b"a +", &[b'x'; 1_000], b"\n"].concat();
        let error = decode(&["a"], &line.repeat(17_000), line.len()).unwrap_err();
        assert_eq!(error.to_string(), "a message is larger than 16 MiB");
    }
}
