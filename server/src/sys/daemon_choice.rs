//! Which daemon serves this process. A daemon cannot change its groups, raise a hard limit or lower its niceness,
//! so a client with more than the usual daemon has, as after `newgrp`, gets one of its own.

use super::inheritance::Privileges;
use std::{
    hash::{Hash, Hasher},
    os::{fd::AsRawFd, unix::net::UnixStream},
    path::{Path, PathBuf},
};

/// Whether the daemon at the other end can give its children all that this process would.
pub(crate) fn suffices(daemon: &UnixStream) -> bool {
    peer_pid(daemon).and_then(Privileges::of_process).is_none_or(|theirs| theirs.suffice_for(std::process::id() as i32))
}

/// The socket of the daemon that has this process's privileges, beside the `usual` one.
pub(crate) fn special_socket(usual: &Path) -> PathBuf {
    let mut hasher = fnv::FnvHasher::default();
    Privileges::of_process(std::process::id() as i32).hash(&mut hasher);
    usual.with_extension(format!("{:06x}.sock", hasher.finish() & 0xff_ffff))
}

/// Where a daemon listens that a client has started. The client did so beside a live one only if that did not suffice.
pub(crate) fn socket_on_demand(usual: PathBuf) -> PathBuf {
    if UnixStream::connect(&usual).is_ok() { special_socket(&usual) } else { usual }
}

fn peer_pid(stream: &UnixStream) -> Option<i32> {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `size` bytes to `peer`.
    let failed = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    (failed == 0).then_some(peer.pid)
}
