//! Splits a byte stream into lines, and survives a line that is too long.

use std::io;
use tokio_util::{
    bytes::{Buf, BytesMut},
    codec::Decoder,
};

/// The longest line that the daemon reads.
pub const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq)]
pub enum Line {
    /// Without its newline.
    Complete(BytesMut),
    /// Yielded as soon as the limit is passed. The rest of that line is dropped.
    TooLong,
}

/// Unlike tokio-util's own line codec, it yields a bad line as an item, so the stream goes on.
pub struct LineCodec {
    limit: usize,
    searched: usize,
    dropping: bool,
}

impl LineCodec {
    pub fn new(limit: usize) -> Self {
        Self { limit, searched: 0, dropping: false }
    }
}

impl Decoder for LineCodec {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        while let Some(found) = memchr::memchr(b'\n', &buffer[self.searched..]) {
            let line = buffer.split_to(std::mem::take(&mut self.searched) + found);
            buffer.advance(1);
            if !std::mem::take(&mut self.dropping) {
                return Ok(Some(if line.len() > self.limit { Line::TooLong } else { Line::Complete(line) }));
            }
        }
        let overflowed = !self.dropping && buffer.len() > self.limit;
        self.dropping |= overflowed;
        if overflowed {
            *buffer = BytesMut::new();
        } else if self.dropping {
            buffer.clear();
        }
        self.searched = buffer.len();
        Ok(overflowed.then_some(Line::TooLong))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        let line = self.decode(buffer)?;
        self.searched = 0;
        Ok(line.or_else(|| (!buffer.is_empty()).then(|| Line::Complete(buffer.split()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lines_do_not_depend_on_how_bytes_arrive(lines in prop::collection::vec("[a-z]{1,12}", 0..8), size in 1usize..9) {
            let (mut codec, mut buffer, mut decoded) = (LineCodec::new(8), BytesMut::new(), Vec::new());
            for piece in lines.join("\n").as_bytes().chunks(size) {
                buffer.extend_from_slice(piece);
                decoded.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
                prop_assert!(buffer.len() <= 8);
            }
            decoded.extend(codec.decode_eof(&mut buffer).unwrap());
            let expected = |line: &String| if line.len() > 8 { Line::TooLong } else { Line::Complete(line[..].into()) };
            prop_assert_eq!(decoded, lines.iter().map(expected).collect::<Vec<_>>());
        }
    }
}
