//! The files through which a job and its companions work together while no daemon runs.

use crate::submit::elastic_folder;
use crate::{
    daemon::Daemon,
    store,
    sys::{
        file_threads::blocking_on,
        files::{cannot, if_present, names_in},
    },
};
use rmproxy_adapters::elastic;
use rmproxy_protocol::{JobKey, Result};
use std::{
    fs::{self},
    path::{Path, PathBuf},
};

/// The file in which a main job's `rsh` looks for a companion's hosts.
pub(super) fn entry(daemon: &Daemon, main_job: &JobKey, index: Option<u32>, companion: &JobKey) -> PathBuf {
    elastic_folder(daemon, main_job).join(format!("allocations{}/{companion}", elastic::element_suffix(index)))
}

/// What a companion's folder says.
pub(super) struct CompanionState {
    /// `None` until the companion has started.
    pub hosts: Option<Vec<String>>,
    pub is_over: bool,
    /// A daemon of Open MPI runs there, without which the main job would abort.
    pub is_vital: bool,
    /// The later grants that got these hosts while Open MPI kept them, and the one that has them now.
    pub takers: Vec<String>,
    pub taken_by: Option<String>,
}

impl CompanionState {
    /// Whether the grant `key` has had these hosts and given them back, although the companion lives on.
    pub(super) fn has_left(&self, key: &JobKey) -> bool {
        !self.takers.is_empty() && self.taken_by.as_deref() != Some(key.as_str())
    }
}

pub(super) async fn look(folder: &Path) -> Result<CompanionState> {
    let folder = folder.to_owned();
    blocking_on(folder.clone(), move || {
        let names = names_in(&folder).map_err(cannot("list", &folder))?;
        let path = folder.join("hosts");
        let hosts = if_present(fs::read(&path)).map_err(cannot("read", &path))?;
        let requests = names_in(&folder.join("requests")).map_err(cannot("list", &folder))?;
        let marked =
            |mark: &'static str| names.iter().filter_map(move |name| name.strip_prefix(mark).map(String::from));
        Ok(CompanionState {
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
