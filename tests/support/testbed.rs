use super::{Link, Ran, Sandbox};
use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

pub(super) const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/testbed");

/// Real schedulers and a real sshd of one test's own, which it may freeze or restart. It needs root.
pub(crate) struct Testbed {
    root: tempfile::TempDir,
    pub env: BTreeMap<String, String>,
}

impl Testbed {
    /// `parts` are those of `tests/testbed up`.
    pub(crate) fn up(parts: &[&str]) -> Self {
        let root = tempfile::Builder::new().prefix("testbed-").tempdir_in("/tmp").unwrap();
        Ran::of(Command::new(SCRIPT).arg("up").arg(root.path()).args(parts)).ok();
        let listed = fs::read_to_string(root.path().join("env")).unwrap();
        let env =
            listed.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        Self { env: env.collect(), root }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// It needs the part `link`.
    pub(crate) fn link(&self) -> Link {
        Link { control: self.env["TESTBED_LINK"].clone().into() }
    }

    /// The testbed's ordinary user, with no profile. With the part `site`, the nodes cannot write that user's home.
    pub(crate) fn user(&self) -> Sandbox {
        let uid = fs::metadata(self.path("work")).unwrap().uid();
        let gid = self.sh("id -g $TESTBED_USER").parse().unwrap();
        let homes = if self.env.contains_key("TESTBED_SCRATCH") { self.path("home") } else { "/tmp".into() };
        let mut sandbox = Sandbox::inside(&homes, Some((uid, gid)));
        sandbox.env.extend(self.env.clone());
        if let Some(path) = self.env.get("PATH") {
            sandbox.env.insert("PATH".into(), format!("{}:{path}", sandbox.path("bin").display()));
        }
        // The build folder may be closed to that user.
        sandbox.binary = sandbox.install(&sandbox.binary, "opt/proxyctl");
        sandbox
    }

    /// The trimmed output of shell code that must succeed, run as root.
    #[track_caller]
    pub(crate) fn sh(&self, code: &str) -> String {
        Ran::of(Command::new("/bin/sh").args(["-c", code]).envs(&self.env).current_dir(Path::new("/")))
            .ok()
            .trim()
            .into()
    }
}

impl Drop for Testbed {
    fn drop(&mut self) {
        _ = Command::new(SCRIPT).arg("down").arg(self.root.path()).output();
    }
}
