//! Reads the standard input, within limits of size and time.

use super::source::{Source, stdin};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rmproxy_protocol::Spec;
use std::{
    fs::File,
    io::{self, Read},
    os::{fd::AsFd, unix::fs::FileExt},
    time::{Duration, Instant},
};

/// How long the first byte is waited for, and then the end.
const OF_PIPELINE: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(30)];
const OF_PARENT: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(3)];

/// What happens on the standard input within `timeout`.
fn events(timeout: PollTimeout) -> PollFlags {
    let input = io::stdin();
    let mut watched = [PollFd::new(input.as_fd(), PollFlags::POLLIN)];
    while poll(&mut watched, timeout) == Err(nix::errno::Errno::EINTR) {}
    watched[0].revents().unwrap_or(PollFlags::empty())
}

fn is_ready_by(deadline: Instant) -> bool {
    let left = deadline.checked_duration_since(Instant::now());
    left.and_then(|left| PollTimeout::try_from(left).ok()).is_some_and(|left| !events(left).is_empty())
}

/// Whether there is input that nobody has read, or it comes in a moment.
pub(super) fn is_waiting() -> bool {
    events(PollTimeout::from(100u8)).contains(PollFlags::POLLIN)
}

/// The text, or why the job cannot have it. `warn` is called later, if the input begins only then.
pub(super) fn read(source: Source, warn: fn(&str)) -> Result<String, String> {
    let mut input = stdin().map_err(|error| error.to_string())?;
    let [first, whole] = if source == Source::Pipeline { OF_PIPELINE } else { OF_PARENT };
    if source != Source::File && !is_ready_by(Instant::now() + first) {
        // The user wrote this pipe, and the command may be over before its first byte.
        if source == Source::Pipeline {
            return Err(format!("nothing came within {} seconds", first.as_secs()));
        }
        _ = std::thread::Builder::new().spawn(move || {
            if events(PollTimeout::NONE).contains(PollFlags::POLLIN) && input.read(&mut [0]).is_ok_and(|it| it > 0) {
                warn("it began only after the job was submitted");
            }
        });
        return Ok(String::new());
    }
    let bytes = to_end(&mut input, source, whole)?;
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| "it is not UTF-8 text".into())
}

fn to_end(input: &mut File, source: Source, patience: Duration) -> Result<Vec<u8>, String> {
    let (mut bytes, mut buffer, deadline) = (Vec::new(), vec![0; 64 << 10], Instant::now() + patience);
    loop {
        let read = match source {
            // The position stays, for whoever else has the file open.
            Source::File => input.read_at(&mut buffer, bytes.len() as u64),
            _ if is_ready_by(deadline) => input.read(&mut buffer),
            _ => return Err(format!("it did not end within {} seconds", patience.as_secs())),
        };
        match read.map_err(|error| error.to_string())? {
            0 => return Ok(bytes),
            length => bytes.extend(&buffer[..length]),
        }
        if bytes.len() > Spec::MAX_STDIN_BYTES {
            return Err(format!("it is larger than {} KiB", Spec::MAX_STDIN_BYTES >> 10));
        }
    }
}
