use super::until;
use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

/// What a [`FaultyFs`] can do to the calls on a path.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// Calls block until the fault is off or their process is killed. The kernel may hold up other names in the same
    /// folder meanwhile, so keep what must go on in another.
    Hang,
    /// Calls fail with `ESTALE`.
    Stale,
    /// The next read or write fails with `ESTALE`.
    StaleOnce,
    /// Writes seem to succeed and are lost; `fsync` and `close` then fail with `EDQUOT`, as on NFS.
    Quota,
    /// Writes past this many bytes of a file fail with `ENOSPC`.
    Full(u64),
    /// Each call takes this much longer.
    Delay(Duration),
    /// The clock that stamps changed files is this many seconds ahead. Times that a program sets are kept.
    Skew(i64),
    /// Making a hard link fails with `EPERM`.
    NoLinks,
    /// A hard link stays within its folder: making one in another, or moving one there, fails with `EXDEV`.
    Afs,
}

impl Fault {
    /// The name and the number of its switch, as `tests/rigs/faultfs.c` reads them.
    fn switch(self) -> (&'static str, i64) {
        match self {
            Self::Hang => ("hang", 0),
            Self::Stale => ("stale", 0),
            Self::StaleOnce => ("stale-once", 0),
            Self::Quota => ("quota", 0),
            Self::Full(room) => ("full", room as i64),
            Self::Delay(delay) => ("delay", delay.as_micros() as i64),
            Self::Skew(seconds) => ("skew", seconds),
            Self::NoLinks => ("no-links", 0),
            Self::Afs => ("afs", 0),
        }
    }
}

/// A file system that covers a folder and fails on demand, for every user. It needs root and `tests/testbed install`.
///
/// The folder keeps its owner and its files, also after the unmount. Declare this after the sandbox that holds the
/// folder, so that it is dropped first.
pub(crate) struct FaultyFs {
    server: Child,
    control: tempfile::TempDir,
}

impl FaultyFs {
    /// A missing folder is made, as root; for another user's, write a file into it first.
    pub(crate) fn mount(folder: impl AsRef<Path>) -> Self {
        fs::create_dir_all(&folder).unwrap();
        let control = tempfile::Builder::new().prefix("faultfs-").tempdir().unwrap();
        let mut command = Command::new(super::testbed::SCRIPT);
        command.arg("faultfs").arg(folder.as_ref()).arg(control.path());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(server.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "faultfs did not mount: {}", server.wait().unwrap());
        Self { server, control }
    }

    /// Switches a fault on for the paths that contain `text`, in place of its earlier ones. `/a/b` stands for `a/b` in
    /// the folder, and `""` is in every path.
    pub(crate) fn on(&self, fault: Fault, text: &str) {
        let (name, number) = fault.switch();
        let draft = tempfile::NamedTempFile::new_in(&self.control).unwrap();
        fs::write(&draft, format!("{number} {text}")).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o644)).unwrap();
        draft.persist(self.control.path().join(name)).unwrap();
    }

    pub(crate) fn off(&self, fault: Fault) {
        _ = fs::remove_file(self.control.path().join(fault.switch().0));
    }

    /// How many calls the fault has struck since the mount.
    pub(crate) fn strikes(&self, fault: Fault) -> u64 {
        let tally = self.control.path().join(format!("{}.strikes", fault.switch().0));
        fs::metadata(tally).map_or(0, |tally| tally.len())
    }

    #[track_caller]
    pub(crate) fn await_strikes(&self, fault: Fault, count: u64) {
        until(&format!("{fault:?} has struck {count} calls"), || self.strikes(fault) >= count);
    }

    /// A path to `name` in the folder that no fault strikes, as from another node. Only root can use it.
    pub(crate) fn behind(&self, name: &str) -> PathBuf {
        format!("/proc/{}/cwd/{name}", self.server.id()).into()
    }
}

impl Drop for FaultyFs {
    fn drop(&mut self) {
        self.off(Fault::Hang);
        // Waiting closes the server's standard input, at which it unmounts.
        _ = self.server.wait();
    }
}
