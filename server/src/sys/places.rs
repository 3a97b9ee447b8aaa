//! Where this user's files and sockets are.

use super::{files::cannot, process::Environment, profile_files::read_locks};
use directories::BaseDirs;
use rmproxy_adapters::profile::Locks;
use rmproxy_protocol::{Diagnostic, ErrorKind, Result};
use std::{
    env, fs,
    hash::{Hash, Hasher},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

const SYSTEM_SITE: &str = "/etc/rmproxy";

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub home: PathBuf,
    pub state: PathBuf,
    /// Folders of profiles, from the weakest to the user's own.
    pub profiles: Vec<PathBuf>,
    /// Folders whose profiles may lock settings, from the weakest. A variable adds to them, and removes none.
    pub site: Vec<PathBuf>,
    /// As they were when this process started.
    pub locks: Arc<Locks>,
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
        let named = variable("RMPROXY_SITE_PATH").map(|path| env::split_paths(&path).collect::<Vec<_>>());
        let fixed: Vec<_> = [SYSTEM_SITE.into()].into_iter().chain(site_beside_binary()).collect();
        let site = profile_folders(fixed.iter().chain(named.iter().flatten().filter(|site| !fixed.contains(site))));
        let locks = Arc::new(read_locks(&site)?);
        let mut profiles = profile_folders(named.as_ref().unwrap_or(&fixed).iter());
        profiles.push(base.config_dir().join("rmproxy/clusters"));
        let uid = rustix::process::getuid().as_raw();
        let runtime = variable("RMPROXY_RUNTIME_DIR").unwrap_or_else(|| format!("/tmp/rmproxy-{uid}").into());
        make_private(&runtime, uid)?;
        Ok(Self {
            home: base.home_dir().into(),
            state: match locks.state_directory() {
                Some(pattern) => locked_state(pattern, uid)?,
                None => base.state_dir().unwrap_or(base.data_dir()).join("rmproxy"),
            },
            profiles,
            site,
            locks,
            runtime,
            host: rustix::system::uname().nodename().to_string_lossy().replace('/', "_"),
        })
    }

    /// Makes the runtime folder again if it has been removed, and checks that it is private.
    pub(crate) fn repair_runtime(&self) -> Result<()> {
        make_private(&self.runtime, rustix::process::getuid().as_raw())
    }

    /// The folder of the user's own profiles.
    pub(crate) fn own_profiles(&self) -> &Path {
        self.profiles.last().unwrap_or(&self.home)
    }

    /// For a client that has asked for another state directory than the site's.
    pub(crate) fn overruled(&self, env: &Environment) -> Option<Diagnostic> {
        let (name, usual) = ("XDG_STATE_HOME", self.home.join(".local/state"));
        let wanted = env.get(name).map(Path::new).filter(|wanted| wanted.is_absolute() && *wanted != usual)?;
        let is_overruled = self.locks.state_directory().is_some() && wanted.join("rmproxy") != self.state;
        is_overruled.then(|| Locks::ignored_variable(name, &self.state.to_string_lossy()))
    }

    /// The variables by which a process with `env` would have other places, each with what holds here instead.
    pub(crate) fn moved_by(&self, env: &Environment) -> Vec<(&'static str, String)> {
        let base = |name: &str, usual: &str| {
            env.get(name).map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or_else(|| self.home.join(usual))
        };
        let mut moved = Vec::new();
        let state = base("XDG_STATE_HOME", ".local/state").join("rmproxy");
        if self.locks.state_directory().is_none() && state != self.state {
            moved.push(("XDG_STATE_HOME", format!("jobs are recorded in {}", self.state.display())));
        }
        if base("XDG_CONFIG_HOME", ".config").join("rmproxy/clusters") != self.own_profiles() {
            moved.push(("XDG_CONFIG_HOME", format!("your profiles are read from {}", self.own_profiles().display())));
        }
        let sites = env.get("RMPROXY_SITE_PATH").filter(|path| !path.is_empty()).map_or(SYSTEM_SITE, String::as_str);
        if !env::split_paths(sites).all(|site| self.profiles.contains(&site)) {
            moved.push(("RMPROXY_SITE_PATH", format!("the profiles in {sites} are not read")));
        }
        moved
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
        let names = crate::sys::files::names_in(&self.runtime).unwrap_or_default().into_iter();
        names
            .filter(|name| name.starts_with(&prefix) && name.ends_with(".sock"))
            .map(|n| self.runtime.join(n))
            .collect()
    }
}

/// `PREFIX/etc/rmproxy` for `PREFIX/bin/proxyctl`. Unlike a module's variables, it is there over SSH too.
fn site_beside_binary() -> Option<PathBuf> {
    let folder = env::current_exe().ok()?.parent()?.parent()?.join("etc/rmproxy");
    (folder.is_dir() && folder != Path::new(SYSTEM_SITE)).then_some(folder)
}

/// From the weakest, for `sites` from the strongest. A site holds its profiles directly, or in `clusters`.
fn profile_folders<'a>(sites: impl DoubleEndedIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    sites.rev().flat_map(|site| [site.clone(), site.join("clusters")]).collect()
}

/// Asks `id`: a static binary cannot read the password database safely, and USER is the user's to change.
fn locked_state(pattern: &str, uid: u32) -> Result<PathBuf> {
    let path = pattern.replace("{uid}", &uid.to_string());
    if !path.contains("{user}") {
        return Ok(path.into());
    }
    let asked = Command::new("id").arg("-un").env("PATH", "/usr/bin:/bin").output();
    let name = asked.ok().filter(|asked| asked.status.success()).and_then(|asked| String::from_utf8(asked.stdout).ok());
    let unknown = || ErrorKind::Storage.error(format!("`id -un` gives no name for the state directory {pattern}"));
    Ok(path.replace("{user}", name.ok_or_else(|| unknown().hint("tell the site's admins"))?.trim()).into())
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
