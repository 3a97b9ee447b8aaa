//! Where this user's files and sockets are.

use crate::files::cannot;
use directories::BaseDirs;
use rmproxy_protocol::{ErrorKind, Result};
use std::{
    env, fs,
    hash::{Hash, Hasher},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub home: PathBuf,
    pub state: PathBuf,
    /// Folders of profiles, from the weakest to the user's own.
    pub profiles: Vec<PathBuf>,
    /// Private and on this node. XDG_RUNTIME_DIR vanishes at logout, and TMPDIR differs between logins.
    pub runtime: PathBuf,
    pub host: String,
}

impl Places {
    pub(crate) fn find() -> Result<Self> {
        // Without HOME, `directories` asks NSS, which a static binary cannot do safely.
        let base = variable("HOME").and_then(|_| BaseDirs::new());
        let base =
            base.ok_or_else(|| ErrorKind::Storage.error("HOME is not set").hint("set it to your home folder"))?;
        let site = variable("RMPROXY_SITE_PATH").unwrap_or_else(|| "/etc/rmproxy".into());
        // A site folder may hold its profiles directly, or in `clusters` as /etc/rmproxy does.
        let mut profiles: Vec<_> = env::split_paths(&site).flat_map(|site| [site.join("clusters"), site]).collect();
        profiles.reverse();
        profiles.push(base.config_dir().join("rmproxy/clusters"));
        let uid = rustix::process::getuid().as_raw();
        let runtime = variable("RMPROXY_RUNTIME_DIR").unwrap_or_else(|| format!("/tmp/rmproxy-{uid}").into());
        make_private(&runtime, uid)?;
        Ok(Self {
            home: base.home_dir().into(),
            state: base.state_dir().unwrap_or(base.data_dir()).join("rmproxy"),
            profiles,
            runtime,
            host: rustix::system::uname().nodename().to_string_lossy().replace('/', "_"),
        })
    }

    /// How the names in the runtime folder start that belong to this state directory and host.
    pub(crate) fn runtime_prefix(&self) -> String {
        format!("{:08x}", digest((&self.state, &self.host)))
    }

    /// One for each build and set of profiles, so that neither evicts nor surprises another.
    pub(crate) fn daemon_socket(&self) -> Result<PathBuf> {
        let variant = digest((rmproxy_protocol::VERSION, build(Path::new(OWN_BINARY))?, &self.profiles));
        Ok(self.runtime.join(format!("{}-daemon-{variant:08x}.sock", self.runtime_prefix())))
    }

    /// The sockets of this user's daemons on this host, of every build. Some may be dead.
    pub(crate) fn daemon_sockets(&self) -> Vec<PathBuf> {
        let prefix = format!("{}-daemon-", self.runtime_prefix());
        let names = crate::files::names_in(&self.runtime).unwrap_or_default().into_iter();
        names
            .filter(|name| name.starts_with(&prefix) && name.ends_with(".sock"))
            .map(|n| self.runtime.join(n))
            .collect()
    }
}

/// It stays valid after the file was replaced.
pub(crate) const OWN_BINARY: &str = "/proc/self/exe";

/// The path of the running binary, unless an upgrade has put another file there.
pub(crate) fn installed_binary() -> Option<PathBuf> {
    env::current_exe().ok().filter(|path| build(path).ok() == build(Path::new(OWN_BINARY)).ok())
}

fn build(binary: &Path) -> Result<(u64, i64, i64)> {
    let file = fs::metadata(binary).map_err(cannot("read", binary))?;
    Ok((file.len(), file.mtime(), file.mtime_nsec()))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// FNV, because the standard hasher may change between builds.
fn digest(value: impl Hash) -> u32 {
    let mut hasher = fnv::FnvHasher::default();
    value.hash(&mut hasher);
    hasher.finish() as u32
}

fn make_private(folder: &Path, uid: u32) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(cannot("create", folder))?;
    let found = fs::symlink_metadata(folder).map_err(cannot("read", folder))?;
    if found.is_dir() && found.uid() == uid && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(ErrorKind::Storage
        .error(format!("{} is not a folder that you own and only you can enter", folder.display()))
        .hint("remove it, or set RMPROXY_RUNTIME_DIR to a private folder on this machine's own disk"))
}
