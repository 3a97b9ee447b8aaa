//! From a request's spec to the resolved job: the cluster's overrides, and the files that the spec names.

use crate::{
    cluster::Cluster,
    daemon::Daemon,
    limits,
    sys::{
        file_threads::{blocking_on, computing},
        files::{absolute, cannot},
    },
};
use rmproxy_adapters::{
    job::{CheckedSpec, JobFiles, PROGRAM_HINT, ResolvedJob, UserScript, overrides::Target, table},
    profile::Profile,
};
use rmproxy_protocol::{Error, ErrorKind, Result, Spec};
use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

/// What the spec's `clusters` are matched against, if it has any.
pub(crate) fn target(daemon: &Daemon, cluster: &Cluster, spec: &Spec) -> Result<Option<Target>> {
    (!spec.clusters.is_empty()).then(|| daemon.catalog.target(cluster)).transpose()
}

/// Reads each of the job's files once. `script_file` is where a `script_text` will be saved.
pub(super) async fn resolve(
    spec: CheckedSpec,
    profile: Arc<Profile>,
    cwd: &str,
    home: &Path,
    script_file: &Path,
) -> Result<ResolvedJob> {
    let or_program = |error: Error| error.hint(format!("check the path, which is one on the cluster; {PROGRAM_HINT}"));
    let script = match (&spec.script, &spec.script_text) {
        (Some(path), _) => {
            Some(on_file(absolute(path, cwd, home), |path| read_script("script", path)).await.map_err(or_program)?)
        }
        (None, Some(script)) => Some(UserScript { path: text(script_file), text: script.clone() }),
        (None, None) => None,
    };
    let table = match spec.unread_table() {
        Some(path) => Some(on_file(absolute(path, cwd, home), read_table).await?),
        None => None,
    };
    let may_be_large = table.is_some() || spec.parameters_text.is_some() || spec.script_text.is_some();
    let files = JobFiles { cwd: cwd.into(), home: text(home), script, table };
    let resolve = move || ResolvedJob::new(spec, &profile.defaults, files);
    if may_be_large { computing(resolve).await } else { resolve() }
}

/// Each file gets a task of its own, so that one that hangs holds up only the jobs that name it.
pub(super) async fn on_file<T: Send + 'static>(path: PathBuf, work: fn(&Path) -> T) -> T {
    blocking_on(path.clone(), move || work(&path)).await
}

pub(super) fn check_folder(cwd: &Path) -> Result<()> {
    let found = fs::metadata(cwd).map_err(unusable("cwd", cwd))?;
    if found.is_dir() { Ok(()) } else { Err(unusable("cwd", cwd)(io::ErrorKind::NotADirectory.into())) }
}

pub(super) fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

pub(super) fn unusable(field: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        ErrorKind::InvalidSpec
            .in_field(field, cannot("use", path)(cause))
            .hint("check the path: it is one on the cluster")
    }
}

/// `field` is what a refusal calls the path.
pub(crate) fn read_script(field: &str, path: &Path) -> Result<UserScript> {
    let read = || {
        let found = fs::metadata(path)?;
        if !found.is_file() || found.len() > limits::SCRIPT_BYTES {
            return Err(io::Error::other(format!("it is not a file of at most {} MiB", limits::SCRIPT_BYTES >> 20)));
        }
        let mut bytes = Vec::new();
        File::open(path)?.read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(unusable(field, path))?;
    Ok(UserScript { path: text(path), text: String::from_utf8_lossy(&bytes).into() })
}

fn read_table(path: &Path) -> Result<String> {
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(table::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let hint =
        "check the path: `proxyctl` sends a table that it finds on your machine, and any other is on the cluster";
    table::decode(&read().map_err(|cause| unusable("parameters", path)(cause).hint(hint))?, &text(path))
}
