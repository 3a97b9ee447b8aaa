use super::{Rpc, is_alive, send_signal, until};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// A user with an empty home, whose jobs and daemons end with the test.
pub(crate) struct Sandbox {
    _root: tempfile::TempDir,
    /// Also the directory in which commands run. Its `bin` comes first on the PATH.
    pub home: PathBuf,
    pub binary: PathBuf,
    /// The whole environment of commands.
    pub env: BTreeMap<String, String>,
    /// The uid and gid that commands run as, if not the test's own.
    pub user: Option<(u32, u32)>,
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }
}

impl Sandbox {
    /// `local` is the default cluster, with two cores, whatever the machine has.
    pub(crate) fn new() -> Self {
        let sandbox = Self::without_profiles(None);
        sandbox.profile("local", "scheduler: local\ndefault: true\nlocal: {cores: 2}\n");
        sandbox
    }

    pub(crate) fn without_profiles(user: Option<(u32, u32)>) -> Self {
        // Under /tmp, because a socket's path must be short.
        Self::inside(Path::new("/tmp"), user)
    }

    /// A user without profiles, whose home is a new folder in `parent`.
    pub(crate) fn inside(parent: &Path, user: Option<(u32, u32)>) -> Self {
        let root = tempfile::Builder::new().prefix("rmproxy-test-").tempdir_in(parent).unwrap();
        let home = root.path().to_owned();
        chown(&home, user.map(|user| user.0), user.map(|user| user.1)).unwrap();
        let inside = |name: &str| home.join(name).display().to_string();
        let env = [
            ("HOME", home.display().to_string()),
            ("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", inside("bin"))),
            ("RMPROXY_RUNTIME_DIR", inside("run")),
            ("RMPROXY_SITE_PATH", inside("site")),
            ("RMPROXY_IDLE_TIMEOUT", "1m".into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { _root: root, home, binary: env!("CARGO_BIN_EXE_proxyctl").into(), env, user }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.home.join(".local/state/rmproxy").join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        for made in path.ancestors().take_while(|path| *path != self.home) {
            chown(made, self.user.map(|user| user.0), self.user.map(|user| user.1)).unwrap();
        }
        path
    }

    /// Copied by another process: a file that we had open for writing while some other test forked
    /// could not be executed.
    pub(crate) fn program(&self, name: &str, text: &str) -> PathBuf {
        self.install(&self.write(&format!("{name}.source"), text), name)
    }

    pub(crate) fn install(&self, source: &Path, name: &str) -> PathBuf {
        Ran::of(Command::new("install").args(["-D", "-m", "755"]).arg(source).arg(self.path(name))).ok();
        self.path(name)
    }

    /// Empty if the file does not exist.
    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into()
    }

    pub(crate) fn profile(&self, cluster: &str, yaml: &str) {
        self.write(&format!(".config/rmproxy/clusters/{cluster}.yaml"), yaml);
    }

    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.home).stdin(Stdio::null());
        if let Some((uid, gid)) = self.user {
            command.uid(uid).gid(gid);
        }
        command
    }

    pub(crate) fn proxyctl(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.proxyctl(args))
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["--json"], args].concat()).ok()).unwrap()
    }

    /// The trimmed output of shell code that must succeed.
    #[track_caller]
    pub(crate) fn sh(&self, code: &str) -> String {
        Ran::of(self.command("/bin/sh").args(["-c", code])).ok().trim().into()
    }

    pub(crate) fn connect(&self) -> Rpc {
        Rpc::over(self.proxyctl(&["connect"]))
    }

    /// A connection to a second daemon on the same state directory, as on another login node.
    pub(crate) fn connect_elsewhere(&self) -> Rpc {
        let mut command = self.proxyctl(&["connect"]);
        command.env("RMPROXY_RUNTIME_DIR", self.path("run2"));
        Rpc::over(command)
    }

    /// Starts the daemon if none runs.
    pub(crate) fn daemon_pid(&self) -> u32 {
        self.connect().daemon_pid()
    }

    pub(crate) fn kill_daemon(&self) {
        let pid = self.daemon_pid();
        send_signal(pid, rustix::process::Signal::KILL);
        until("the daemon is dead", || !is_alive(pid));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        _ = fs::set_permissions(&self.home, fs::Permissions::from_mode(0o700));
        let active = fs::read_dir(self.state("active")).into_iter().flatten().flatten();
        let cancel = |key: fs::DirEntry| json!({"jsonrpc": "2.0", "method": "job.cancel", "params": {"job": key.file_name().to_str()}});
        let cancels: String = active.take(100).map(|key| format!("{}\n", cancel(key))).collect();
        if !cancels.is_empty() && fs::write(self.path("cancels"), cancels).is_ok() {
            _ = self.command("/bin/sh").args(["-c", r#"timeout 10 "$0" connect <cancels"#]).arg(&self.binary).output();
        }
        for runtime in ["run", "run2"].map(|name| self.path(name)).iter().filter(|runtime| runtime.exists()) {
            _ = self.proxyctl(&["stop"]).env("RMPROXY_RUNTIME_DIR", runtime).output();
        }
    }
}
