//! Splits a byte stream into lines and attachments, and survives a line that is too long.
//!
//! An attachment is the line `bytes N` and then that many raw bytes. It belongs to the message after it. Base64
//! would cost a third more time on a link whose delay limits its speed.

use std::io;
use tokio_util::{
    bytes::{Buf, Bytes, BytesMut},
    codec::Decoder,
};

/// The longest line that the daemon reads.
pub const MAX_LINE_BYTES: usize = 16 << 20;
pub const MAX_ATTACHMENT_BYTES: usize = crate::files::MAX_READ_BYTES as usize;
const ATTACHMENT_START: &str = "bytes ";

/// One message that is to be written.
#[derive(Default)]
pub struct Frame {
    pub attachment: Bytes,
    /// Without a newline.
    pub json: Vec<u8>,
}

impl Frame {
    pub fn of(json: impl Into<Vec<u8>>) -> Self {
        Self { attachment: Bytes::new(), json: json.into() }
    }

    /// Its bytes on the stream, in parts for one vectored write.
    pub fn into_buf(self) -> impl Buf {
        let Self { attachment, json } = self;
        let header =
            if attachment.is_empty() { String::new() } else { format!("{ATTACHMENT_START}{}\n", attachment.len()) };
        Bytes::from(header).chain(attachment).chain(Bytes::from(json)).chain(&b"\n"[..])
    }
}

/// How the daemon begins the line of an item.
pub fn notification_start(method: &str, subscription: crate::messages::SubscriptionId) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{"subscription":{subscription},"result":"#)
}

#[derive(Debug, PartialEq)]
pub enum Line {
    /// Without its newline.
    Complete(BytesMut),
    Attachment(BytesMut),
    /// Yielded as soon as the limit is passed. The rest of that line is dropped.
    TooLong,
}

/// Unlike tokio-util's own line codec, it yields a bad line as an item, so the stream goes on.
pub struct LineCodec {
    limit: usize,
    searched: usize,
    dropping: bool,
    /// The length of the attachment that is arriving.
    attachment: Option<usize>,
    /// Off while a shell's banners may still come.
    pub takes_attachments: bool,
}

impl LineCodec {
    pub fn new(limit: usize) -> Self {
        Self { limit, searched: 0, dropping: false, attachment: None, takes_attachments: true }
    }

    fn attachment_length(&self, line: &[u8]) -> Option<usize> {
        let digits = line.strip_prefix(ATTACHMENT_START.as_bytes()).filter(|_| self.takes_attachments)?;
        str::from_utf8(digits).ok()?.parse().ok().filter(|length| *length <= MAX_ATTACHMENT_BYTES)
    }
}

impl Decoder for LineCodec {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        loop {
            if let Some(length) = self.attachment {
                buffer.reserve(length.saturating_sub(buffer.len()));
                let arrived = self.attachment.take_if(|length| *length <= buffer.len());
                return Ok(arrived.map(|length| Line::Attachment(buffer.split_to(length))));
            }
            let Some(found) = memchr::memchr(b'\n', &buffer[self.searched..]) else { break };
            let line = buffer.split_to(std::mem::take(&mut self.searched) + found);
            buffer.advance(1);
            if std::mem::take(&mut self.dropping) {
                continue;
            }
            self.attachment = self.attachment_length(&line);
            if self.attachment.is_none() {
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
        if self.attachment.is_some() {
            // Half of an attachment must not be read as a message.
            buffer.clear();
        }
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

        #[test]
        fn an_attachment_may_hold_any_bytes(attachment in "(\n|bytes 1|[{}]|\0){1,12}", size in 1usize..9) {
            let (mut codec, mut buffer, mut decoded) = (LineCodec::new(16), BytesMut::new(), Vec::new());
            let mut frame = Frame { attachment: attachment.clone().into(), ..Frame::of("{}") }.into_buf();
            let framed = frame.copy_to_bytes(frame.remaining());
            for piece in [&framed[..], &framed[..framed.len() - 4]].concat().chunks(size) {
                buffer.extend_from_slice(piece);
                decoded.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
            }
            decoded.extend(codec.decode_eof(&mut buffer).unwrap());
            prop_assert_eq!(decoded, [Line::Attachment(attachment[..].into()), Line::Complete("{}".into())]);
        }
    }
}
