//! The files through which a job and its companions work together while no daemon runs.

use crate::{
    cluster::Backend,
    daemon::Daemon,
    file_threads::blocking_on,
    files::{cannot, if_present, names_in},
    places,
    process::{Environment, own_environment},
    store,
};
use rmproxy_adapters::elastic;
use rmproxy_protocol::{ErrorKind, JobKey, JobRef, Result, Spec};
use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// What says where a daemon's state, profiles and sockets are.
const PLACES: [&str; 5] = ["HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "RMPROXY_SITE_PATH", "RMPROXY_RUNTIME_DIR"];
/// What a login has before any job or MPI adds to it.
const LOGIN: [&str; 9] =
    ["HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "LD_LIBRARY_PATH", "MODULEPATH", "MODULESHOME"];

/// What makes a job a companion.
pub(in crate::requests) struct Companion {
    pub parent: JobRef,
    pub holder: String,
    /// Its entry in an elastic parent's list.
    pub entry: Option<PathBuf>,
}

pub(super) fn state(daemon: &Daemon) -> String {
    daemon.places.state.to_string_lossy().into()
}

pub(super) fn folder(daemon: &Daemon, key: &JobKey) -> PathBuf {
    elastic::folder(&state(daemon), key).into()
}

/// The file in which a parent's agent looks for a companion's hosts.
pub(super) fn entry(daemon: &Daemon, parent: &JobKey, index: Option<u32>, companion: &JobKey) -> PathBuf {
    folder(daemon, parent).join(format!("allocations{}/{companion}", elastic::element_suffix(index)))
}

pub(super) fn login_environment(backend: &Backend) -> Environment {
    let wanted = backend.profile.site_variables();
    let mut environment = backend.runner.environment.variables().clone();
    environment.retain(|name, _| LOGIN.contains(&name.as_str()) || wanted.contains(name));
    environment
}

/// Writes what an elastic job or a companion will run. Other jobs need nothing.
pub(in crate::requests) async fn furnish(
    daemon: &Daemon,
    backend: &Backend,
    key: &JobKey,
    spec: &Spec,
    companion: Option<&Companion>,
) -> Result<()> {
    let is_elastic = spec.command.is_some() && spec.elastic.or(backend.profile.defaults.elastic) == Some(true);
    let (name, script) = match companion {
        Some(companion) => ("hold", companion.holder.clone()),
        None if is_elastic => ("agent", elastic::agent(&state(daemon), key, &*backend.scheduler)),
        None => return Ok(()),
    };
    let mut environment = login_environment(backend);
    environment.extend(own_environment().into_iter().filter(|(name, _)| PLACES.contains(&name.as_str())));
    let (folder, entry) = (folder(daemon, key), companion.and_then(|companion| companion.entry.clone()));
    blocking_on(folder.clone(), move || {
        let replaced =
            || ErrorKind::Storage.error("proxyctl was replaced while it ran").hint("connect again, and repeat this");
        let binary = places::installed_binary().ok_or_else(replaced)?;
        let proxyctl = folder.join("bin/proxyctl");
        store::replace(&proxyctl, elastic::proxyctl(&binary.to_string_lossy(), &environment).as_bytes())?;
        fs::set_permissions(&proxyctl, Permissions::from_mode(0o700)).map_err(cannot("write", &proxyctl))?;
        store::replace(&folder.join(name), script.as_bytes())?;
        entry.map_or(Ok(()), |entry| store::replace(&entry, b""))
    })
    .await
}

/// What a companion's folder says.
pub(super) struct Holding {
    /// `None` until the companion has started.
    pub hosts: Option<Vec<String>>,
    pub is_over: bool,
    /// A daemon of Open MPI runs there, without which the parent would abort.
    pub is_vital: bool,
    /// The later allocations that got these hosts while Open MPI kept them, and the one that has them now.
    pub takers: Vec<String>,
    pub taken_by: Option<String>,
}

impl Holding {
    /// Whether the allocation `key` has had these hosts and given them back, although the companion lives on.
    pub(super) fn has_left(&self, key: &JobKey) -> bool {
        !self.takers.is_empty() && self.taken_by.as_deref() != Some(key.as_str())
    }
}

pub(super) async fn look(folder: &Path) -> Result<Holding> {
    let folder = folder.to_owned();
    blocking_on(folder.clone(), move || {
        let names = names_in(&folder).map_err(cannot("list", &folder))?;
        let path = folder.join("hosts");
        let hosts = if_present(fs::read(&path)).map_err(cannot("read", &path))?;
        let requests = names_in(&folder.join("requests")).map_err(cannot("list", &folder))?;
        let marked =
            |mark: &'static str| names.iter().filter_map(move |name| name.strip_prefix(mark).map(String::from));
        Ok(Holding {
            takers: marked("taken.").chain(marked("returned.")).collect(),
            taken_by: marked("taken.").next(),
            hosts: hosts.map(|listed| elastic::host_names(&String::from_utf8_lossy(&listed))),
            is_over: names.iter().any(|name| name == "released" || name == "ended"),
            is_vital: requests.iter().any(|name| name.ends_with(".vital")),
        })
    })
    .await
}

pub(super) async fn write(path: PathBuf, text: String) -> Result<()> {
    blocking_on(path.clone(), move || store::replace(&path, text.as_bytes())).await
}
