//! What `/proc` says about one process or thread. For one that has ended, the answer is `None` or empty.

use rmproxy_protocol::stacks::is_mpi_library;
use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
};

/// From `/proc/PID/stat`.
#[derive(Clone, Default)]
pub struct Stat {
    pub pid: i32,
    pub parent: i32,
    pub name: String,
    /// In clock ticks since the boot.
    pub birth: u64,
    pub ticks: u64,
    /// Of the children that it has waited for.
    pub children_ticks: u64,
    pub threads: u32,
    pub resident_pages: u64,
    /// Where its variables lie in its memory, which changes when it becomes another program.
    pub env_start: u64,
}

impl Stat {
    /// `None` also for a zombie.
    pub fn read(pid: i32) -> Option<Self> {
        let stat = text(pid, "stat")?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        // The numbers are those of proc(5).
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        (fields[0] != "Z").then_some(Self {
            pid,
            parent: number(4)?.try_into().ok()?,
            name: name.into(),
            birth: number(22)?,
            ticks: number(14)? + number(15)?,
            children_ticks: number(16)? + number(17)?,
            threads: number(20)?.try_into().ok()?,
            resident_pages: number(24)?,
            env_start: number(50).unwrap_or_default(),
        })
    }
}

/// One of its files. They have no size, so `fs::read` would take them in many small pieces.
pub(crate) fn read(tid: i32, file: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(format!("/proc/{tid}/{file}"))?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Names and paths in these files need not be UTF-8.
pub(crate) fn text(tid: i32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&read(tid, file).ok()?).into())
}

/// The user's processes.
pub(crate) fn own_pids() -> impl Iterator<Item = i32> {
    let user = rustix::process::getuid().as_raw();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        (entry.metadata().ok()?.uid() == user).then_some(pid)
    })
}

/// The main thread first.
pub(crate) fn thread_ids(pid: i32) -> Vec<i32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut tids = Vec::from_iter(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()));
    tids.sort_unstable_by_key(|tid| (*tid != pid, *tid));
    tids
}

/// The value of one line of `/proc/TID/status`.
pub(crate) fn status(tid: i32, name: &str) -> Option<String> {
    text(tid, "status")?.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

/// The letter that `ps` shows.
pub(crate) fn state(tid: i32) -> Option<char> {
    // `status` has it too, but costs the kernel more.
    text(tid, &format!("task/{tid}/stat"))?.rsplit_once(") ")?.1.chars().next()
}

/// The thread that traces it.
pub(crate) fn tracer(tid: i32) -> Option<i32> {
    status(tid, "TracerPid")?.parse().ok().filter(|tracer| *tracer != 0)
}

/// The program's name, and then its arguments.
pub(crate) fn command_line(pid: i32) -> Vec<String> {
    text(pid, "cmdline").unwrap_or_default().split_terminator('\0').map(String::from).collect()
}

/// Whether it has loaded an MPI's library.
pub(crate) fn uses_mpi(pid: i32) -> bool {
    text(pid, "maps").unwrap_or_default().lines().filter_map(|line| line.rsplit('/').next()).any(is_mpi_library)
}
