//! The Debug Adapter Protocol's frames on standard input and output: a `Content-Length`, an empty line, and JSON.

use rmproxy_protocol::{ErrorKind, Result, dap::MAX_MESSAGE_BYTES, reading::quoted};
use serde_json::Value;
use std::{io::Write, sync::Mutex};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const MAX_HEADER_BYTES: u64 = 4 << 10;

pub(super) enum Frame {
    Message(Value),
    /// The next frame can still be read.
    Unreadable(rmproxy_protocol::Error),
    End,
}

/// Fails if the frames themselves are broken, since nothing then says where the next one starts.
pub(super) async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Frame> {
    let Some(length) = read_header(input).await? else { return Ok(Frame::End) };
    let (mut body, mut json) = (input.take(length), Vec::new());
    let is_too_long = length > MAX_MESSAGE_BYTES as u64;
    let read = match is_too_long {
        true => tokio::io::copy(&mut body, &mut tokio::io::sink()).await,
        false => body.read_to_end(&mut json).await.map(|read| read as u64),
    };
    if read.map_err(broken)? < length {
        return Err(broken("it ends within a message"));
    } else if is_too_long {
        let message = format!("a message is longer than {} MiB, and was skipped", MAX_MESSAGE_BYTES >> 20);
        return Ok(Frame::Unreadable(ErrorKind::LimitExceeded.error(message)));
    }
    let not_json = |error| Frame::Unreadable(ErrorKind::ParseError.error(format!("a message is not JSON: {error}")));
    Ok(serde_json::from_slice(&json).map_or_else(not_json, Frame::Message))
}

/// The length of the body. `None` at the end of the input.
async fn read_header(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<u64>> {
    let (mut header, mut length, mut has_begun) = (input.take(MAX_HEADER_BYTES), None, false);
    loop {
        let mut line = Vec::new();
        let read = header.read_until(b'\n', &mut line).await.map_err(broken)?;
        if header.limit() == 0 {
            return Err(broken(format!("a header is longer than {} KiB", MAX_HEADER_BYTES >> 10)));
        } else if read == 0 {
            return if has_begun { Err(broken("it ends within a header")) } else { Ok(None) };
        }
        let line = String::from_utf8_lossy(line.trim_ascii());
        match line.split_once(':').filter(|_| !line.starts_with('{')) {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = Some(value.trim().parse().map_err(|_| broken(format!("{} is no length", quoted(value))))?);
            }
            Some(_) => {}
            None if !line.is_empty() => return Err(broken(format!("{} is no header", quoted(&line)))),
            None if has_begun => return length.map(Some).ok_or_else(|| broken("a header has no Content-Length")),
            None => continue,
        }
        has_begun = true;
    }
}

fn broken(cause: impl std::fmt::Display) -> rmproxy_protocol::Error {
    let hint = "an editor starts `proxyctl dap`; in a terminal, use `proxyctl debug`";
    ErrorKind::ParseError.error(format!("the input is not the Debug Adapter Protocol: {cause}")).hint(hint)
}

/// Numbers a message and writes it, from any thread. An editor that has gone shows as the end of the input.
pub(super) fn write(mut message: Value) {
    static LAST_SEQ: Mutex<u64> = Mutex::new(0);
    let (Ok(mut seq), Some(fields)) = (LAST_SEQ.lock(), message.as_object_mut()) else { return };
    *seq += 1;
    fields.insert("seq".into(), (*seq).into());
    let (json, mut output) = (message.to_string(), std::io::stdout().lock());
    _ = output.write_all(format!("Content-Length: {}\r\n\r\n{json}", json.len()).as_bytes()).and(output.flush());
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    fn frames(mut input: &[u8]) -> Vec<String> {
        let mut seen = Vec::new();
        loop {
            match read(&mut input).now_or_never().unwrap() {
                Ok(Frame::Message(message)) => seen.push(message.to_string()),
                Ok(Frame::Unreadable(error)) => seen.push(error.message),
                Ok(Frame::End) => return seen,
                Err(error) => return [seen, vec![error.message.rsplit("Protocol: ").next().unwrap().into()]].concat(),
            }
        }
    }

    #[test]
    fn a_bad_body_is_skipped_and_a_bad_header_ends_the_input() {
        let input =
            "content-length:4\r\nContent-Type: x\r\n\r\n\"é\"\nContent-Length: 1\n\n{Content-Length: 1\r\n\r\n7";
        let seen = frames(input.as_bytes());
        assert!(seen[0] == "\"é\"" && seen[1].starts_with("a message is not JSON") && seen[2] == "7", "{seen:?}");
        assert_eq!(frames(b"A: b\r\n\r\n{}"), ["a header has no Content-Length"]);
        assert_eq!(frames(b"Content-Length: 9\r\n\r\n{}"), ["it ends within a message"]);
        assert_eq!(frames("A: b\n".repeat(999).as_bytes()), ["a header is longer than 4 KiB"]);
        assert!(frames(b"Content-Length: -1\r\n\r\n")[0].ends_with("is no length"));
        assert!(frames(b"{\"seq\": 1}\n")[0].ends_with("is no header"));
    }

    #[test]
    fn any_input_is_read_to_an_end() {
        let pieces = ["Content-Length:", " 2", "0", "99999999999999999999", "\r\n", "\n", "{}", ":", "\u{0}é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let input: String = (0..random.usize(..12)).filter_map(|_| random.choice(pieces)).collect();
            assert!(frames(input.as_bytes()).len() <= input.len());
        }
    }
}
