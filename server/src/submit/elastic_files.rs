//! The scripts that an elastic job or a companion needs in its record before it is submitted.

use crate::{
    cluster::Backend,
    daemon::Daemon,
    store,
    sys::{
        file_threads::blocking_on,
        files::cannot,
        places,
        process::{Environment, own_environment},
    },
};
use rmproxy_adapters::{elastic, job::ResolvedJob};
use rmproxy_protocol::{ErrorKind, JobKey, JobRef, Result};
use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

/// What says where a daemon's state, profiles and sockets are.
const PLACES: [&str; 5] = ["HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "RMPROXY_SITE_PATH", "RMPROXY_RUNTIME_DIR"];
/// What a login has before any job or MPI adds to it.
const LOGIN: [&str; 9] =
    ["HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "LD_LIBRARY_PATH", "MODULEPATH", "MODULESHOME"];

/// What makes a job a companion.
pub(crate) struct Companion {
    pub main_job: JobRef,
    pub script: String,
    /// Its entry in the list of an elastic main job.
    pub entry: Option<PathBuf>,
}

pub(crate) fn state_folder(daemon: &Daemon) -> String {
    daemon.places.state.to_string_lossy().into()
}

pub(crate) fn elastic_folder(daemon: &Daemon, key: &JobKey) -> PathBuf {
    elastic::folder(&state_folder(daemon), key).into()
}

pub(crate) fn login_environment(backend: &Backend) -> Environment {
    let wanted = backend.profile.site_variables();
    let mut environment = backend.runner.environment.variables().clone();
    environment.retain(|name, _| LOGIN.contains(&name.as_str()) || wanted.contains(name));
    environment
}

/// Writes what an elastic job or a companion will run. Other jobs need nothing.
pub(crate) async fn write_elastic_files(
    daemon: &Daemon,
    backend: &Backend,
    key: &JobKey,
    job: &ResolvedJob,
    companion: Option<&Companion>,
) -> Result<()> {
    let is_elastic = job.command_job().is_some_and(|job| job.elastic);
    let (name, script) = match companion {
        Some(companion) => (elastic::HOLD_FILE, companion.script.clone()),
        None if is_elastic => {
            (elastic::RSH_FILE, elastic::rsh_script(&state_folder(daemon), key, &backend.scheduler.job_shell()))
        }
        None => return Ok(()),
    };
    let mut environment = login_environment(backend);
    environment.extend(own_environment().into_iter().filter(|(name, _)| PLACES.contains(&name.as_str())));
    let (folder, entry) = (elastic_folder(daemon, key), companion.and_then(|companion| companion.entry.clone()));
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
