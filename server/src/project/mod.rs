//! Keeps a remote folder in step with a client's local one. Outside `methods`, every function here blocks.

mod actions;
mod conflicts;
mod fetch;
mod methods;
mod outputs;
mod planning;
mod record;
mod sync;

pub(crate) use methods::{plan_fetch, record_fetched};
pub(crate) use sync::Syncs;

use crate::sys::places::Places;
use record::Record;
use rmproxy_protocol::{
    ErrorKind, Result, hashing,
    reading::quoted,
    sync::{Project, is_project_path},
};
use std::path::{Component, Path, PathBuf};

/// A project's remote folder, and where its record is.
pub(crate) struct Mirror {
    pub root: PathBuf,
    local: String,
    record: PathBuf,
}

impl Mirror {
    pub(crate) fn of(project: &Project, places: &Places) -> Result<Self> {
        let remote = Path::new(&project.remote);
        let root = normal(&places.home.join(remote.strip_prefix("~").unwrap_or(remote)));
        let problem = if places.home.starts_with(&root) {
            "would mix the project with all else in your home"
        } else if root.strip_prefix(&places.home).is_ok_and(|inside| inside.to_string_lossy().starts_with('.')) {
            // A project that came from someone else could otherwise plant a ~/.ssh/config.
            "is in a hidden folder of your home, where programs keep their settings"
        } else if project.remote.contains('$') || (project.remote.starts_with('~') && !remote.starts_with("~")) {
            "is not expanded: only a leading ~/ is"
        } else {
            let name = hashing::of_bytes(format!("{}\0{}", project.local, root.display()).as_bytes());
            let record = places.state.join(format!("projects/{}.jsonl", &name[..32]));
            return Ok(Self { root, local: project.local.clone(), record });
        };
        let message = format!("`remote`: {} {problem}", quoted(&project.remote));
        Err(ErrorKind::InvalidParams.error(message).hint("name a folder of its own, as in ~/heat or /scratch/me/heat"))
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

/// Without `.` and `..`, whatever links there are.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = normal.pop() } else { normal.push(part) }
    }
    normal
}

fn check_path(path: &str) -> Result<()> {
    if is_project_path(path) {
        return Ok(());
    }
    let hint = "give a relative path without . or .., and leave out .git, .rmproxy and .rmproxy.yaml";
    Err(ErrorKind::InvalidParams.error(format!("{} is not a path in a project", quoted(path))).hint(hint))
}
