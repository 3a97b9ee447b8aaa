//! Keeps a remote folder in step with a client's local one. Every function here that is not `async` blocks.

mod actions;
mod conflicts;
pub(crate) mod exposed;
mod fetch;
mod methods;
mod outputs;
mod planning;
mod record;
mod reservation;
mod results;
mod sources;
mod sync;
mod turn;

pub(crate) use methods::{plan_fetch, record_fetched};
pub(crate) use reservation::{release, reserve};
pub(crate) use results::unfetched;
pub(crate) use sync::Syncs;
pub(crate) use turn::Turn;

use crate::{runs::normal, sys::places::Places};
use record::Record;
use rmproxy_protocol::{
    ErrorKind, Result, hashing,
    reading::quoted,
    sync::{Project, is_project_path},
};
use std::path::{Path, PathBuf};

/// A project's remote folder, and where its record is.
#[derive(Clone)]
pub(crate) struct Mirror {
    pub root: PathBuf,
    local: String,
    record: PathBuf,
    /// The file that names the folder's latest reservation, and this client's own.
    reserved: PathBuf,
    reservation: Option<String>,
}

/// The absolute path of a project file's `remote`.
pub(crate) fn remote_folder(remote: &str, places: &Places) -> Result<PathBuf> {
    let path = Path::new(remote);
    let root = normal(&places.home.join(path.strip_prefix("~").unwrap_or(path)));
    let problem = if places.home.starts_with(&root) {
        "would mix the project with all else in your home"
    } else if root.strip_prefix(&places.home).is_ok_and(|inside| inside.to_string_lossy().starts_with('.')) {
        // A project that came from someone else could otherwise plant a ~/.ssh/config.
        "is in a hidden folder of your home, where programs keep their settings"
    } else if remote.contains('$') || (remote.starts_with('~') && !path.starts_with("~")) {
        "is not expanded: only a leading ~/ is"
    } else {
        return Ok(root);
    };
    let message = format!("`remote`: {} {problem}", quoted(remote));
    Err(ErrorKind::InvalidParams.error(message).hint("name a folder of its own, as in ~/heat or /scratch/me/heat"))
}

impl Mirror {
    pub(crate) fn of(project: &Project, places: &Places) -> Result<Self> {
        let root = remote_folder(&project.remote, places)?;
        let file = |text: String, extension: &str| {
            places.state.join(format!("projects/{}.{extension}", &hashing::of_bytes(text.as_bytes())[..32]))
        };
        Ok(Self {
            record: file(format!("{}\0{}", project.local, root.display()), "jsonl"),
            reserved: file(root.display().to_string(), "reserved"),
            root,
            local: project.local.clone(),
            reservation: project.reservation.clone(),
        })
    }

    fn root_text(&self) -> String {
        self.root.to_string_lossy().into()
    }

    /// `path` relative to the root, also where one of them is reached through a symbolic link.
    pub(crate) fn relative(&self, path: &Path) -> Option<PathBuf> {
        let within = |root: &Path, path: &Path| Some(path.strip_prefix(root).ok()?.to_owned());
        within(&self.root, &normal(path))
            .or_else(|| within(&self.root.canonicalize().ok()?, &path.canonicalize().ok()?))
    }

    /// The paths of the files that were synced or fetched.
    pub(crate) fn known_paths(&self) -> Result<Vec<String>> {
        Ok(Record::load(self)?.entries.into_keys().collect())
    }
}

fn check_path(path: &str) -> Result<()> {
    if is_project_path(path) {
        return Ok(());
    }
    let hint = "give a relative path without . or .., and leave out .git, .rmproxy and .rmproxy.yaml";
    Err(ErrorKind::InvalidParams.error(format!("{} is not a path in a project", quoted(path))).hint(hint))
}
