//! Reads another process's memory, and the list of what is mapped there.

use crate::proc;
use serde::{Deserialize, Serialize};
use std::io;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mapping {
    pub start: u64,
    pub end: u64,
    pub is_readable: bool,
    pub is_code: bool,
    /// In the file.
    pub offset: u64,
    /// The device and the inode.
    pub identity: String,
    /// Empty for memory of no file.
    pub path: String,
    pub is_deleted: bool,
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let mut next = || fields.next();
        let (range, access, offset, device, inode) = (next()?, next()?, next()?, next()?, next()?);
        let (hex, (start, end)) = (|digits| u64::from_str_radix(digits, 16).ok(), range.split_once('-')?);
        let path = next().unwrap_or_default().trim_ascii_start();
        let deleted = path.strip_suffix(" (deleted)");
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            is_readable: access.contains('r'),
            is_code: access.contains('x'),
            offset: hex(offset)?,
            identity: [device, inode].join(" "),
            path: deleted.unwrap_or(path).into(),
            is_deleted: deleted.is_some(),
        })
    }

    pub(super) fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// In ascending order.
pub(super) fn mappings(pid: i32) -> io::Result<Vec<Mapping>> {
    Ok(String::from_utf8_lossy(&proc::read(pid, "maps")?).lines().filter_map(Mapping::parse).collect())
}

/// The pages that are mapped, which is far cheaper to learn than the mappings.
pub(super) fn size(pid: i32) -> Option<u64> {
    proc::text(pid, "statm")?.split(' ').next()?.parse().ok()
}

pub(super) fn mapping_at(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    mappings.get(mappings.partition_point(|it| it.end <= address)).filter(|it| it.start <= address)
}

/// As many of the bytes as are mapped. The process goes on meanwhile.
pub(super) fn read(pid: i32, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: the kernel writes at most `length` bytes to `bytes`, and checks the other process's address.
    let count = unsafe { libc::process_vm_readv(pid, &local, 1, &remote, 1, 0) };
    bytes.truncate(count.try_into().unwrap_or_default());
    bytes
}
