//! Tells a standard input that was set up for this command from one that it shares, as in a `while read` loop.

use nix::unistd::{getpgid, getpgrp, getpid, getppid};
use std::{
    fs::{self, File, Metadata, ReadDir},
    io::{self, Seek},
    os::{
        fd::AsFd,
        unix::fs::{FileTypeExt, MetadataExt},
    },
    path::Path,
};

/// Programs that only start another, and never read their input.
const STARTERS: [&str; 7] = ["timeout", "time", "nice", "nohup", "strace", "flock", "cargo"];
/// How many of those are looked past.
const MOST_STARTERS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// A file that nobody has begun to read.
    File,
    /// A pipe from an earlier command of a shell's pipeline.
    Pipeline,
    /// A pipe or socket from the program that started us, which may never write to it.
    Parent,
    /// A pipe that our parent has as its own input.
    Shared,
}

/// The standard input, without a buffer.
pub(super) fn stdin() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// `None` for a terminal, a device, or a file that someone else is reading.
pub(super) fn of_stdin() -> Option<Source> {
    let mut file = stdin().ok()?;
    let own = file.metadata().ok()?;
    if own.is_file() {
        return (file.stream_position().ok()? == 0).then_some(Source::File);
    } else if !own.file_type().is_fifo() && !own.file_type().is_socket() {
        return None;
    }
    Some(by_descriptors(&own).unwrap_or_else(by_process_group))
}

/// `None` where there is no `/proc`, or the parent is another user's.
fn by_descriptors(own: &Metadata) -> Option<Source> {
    let is_own = |found: Metadata| (found.dev(), found.ino()) == (own.dev(), own.ino());
    let mut parent = getppid().to_string();
    for _ in 0..MOST_STARTERS {
        let descriptors = fs::read_dir(format!("/proc/{parent}/fd")).ok()?;
        let link = fs::read_link("/proc/self/fd/0").ok()?;
        if !fs::metadata(format!("/proc/{parent}/fd/0")).is_ok_and(is_own) {
            let is_from_parent = own.file_type().is_socket() || has_writer(descriptors, &link);
            return Some(if is_from_parent { Source::Parent } else { Source::Pipeline });
        }
        let status = fs::read_to_string(format!("/proc/{parent}/status")).ok()?;
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        if !STARTERS.contains(&field("Name:")?) {
            break;
        }
        parent = field("PPid:")?.into();
    }
    Some(Source::Shared)
}

/// Whether one of a process's descriptors writes to the pipe that `link` names. A shell still has the reading end for a
/// moment after it has started a pipeline's next command.
fn has_writer(descriptors: ReadDir, link: &Path) -> bool {
    // Only the link's text and its own mode are read, since a file behind it may hang.
    let mut held = descriptors.flatten().filter(|it| fs::read_link(it.path()).is_ok_and(|target| target == link));
    held.any(|it| it.metadata().is_ok_and(|found| found.mode() & 0o200 != 0))
}

/// An interactive shell gives each pipeline a process group, which the first command leads.
fn by_process_group() -> Source {
    let is_later_command = getpgrp() != getpid() && getpgid(Some(getppid())).is_ok_and(|group| group != getpgrp());
    if is_later_command { Source::Pipeline } else { Source::Shared }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use std::os::fd::AsRawFd;

    #[test]
    fn the_reading_end_of_a_pipe_is_no_writer() {
        let (reader, writer) = io::pipe().unwrap();
        let link = fs::read_link(format!("/proc/self/fd/{}", reader.as_raw_fd())).unwrap();
        let is_written = || has_writer(fs::read_dir("/proc/self/fd").unwrap(), &link);
        assert!(is_written());
        drop(writer);
        assert!(!is_written());
    }
}
