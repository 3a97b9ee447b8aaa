//! `put` and `get`: which paths they mean, and what they have done.

mod get;
mod patterns;
mod put;

pub use get::get;
pub use put::Put;

use crate::{project::Project, transfer::Arrived};
use rmproxy_protocol::{ErrorKind, Result};
use serde::Serialize;
use std::{collections::HashSet, fmt::Display, hash::Hash, path::Path};

/// What the user typed, as sources and a target.
pub struct Paths {
    pub sources: Vec<String>,
    pub target: String,
    has_target: bool,
}

impl Paths {
    /// Where the contents of the one source go, if that is the project's folder `own` and would otherwise land in
    /// itself or beside its place: as with `.`, an absolute path, or itself as the target. It starts from the current
    /// folder, on either side.
    fn own_place(&self, project: &Project, own: Option<String>) -> Option<String> {
        let ([source], own) = (&self.sources[..], own?) else { return None };
        let is_meant = match self.has_target {
            true => project.path_of(self.target.as_ref()).as_ref() == Some(&own),
            false => Path::new(source).file_name().is_none() || project.path_of(source.as_ref()).is_none(),
        };
        is_meant.then(|| format!("./{}/", project.shown(&own).trim_end_matches('/')).replace("//", "/"))
    }
}

/// In a project, a single path goes to its own place on the other side.
pub fn split(project: Option<&Project>, mut paths: Vec<String>) -> Result<Paths> {
    let name = |path: &String| Path::new(path).file_name().map(ToOwned::to_owned);
    let (inside, has_target) = (|path: &String| project?.path_of(path.as_ref()), paths.len() > 1);
    let target = match &paths[..] {
        // Since one path needs no target, two look like two sources.
        [first, .., last] if project.is_some() && name(first) != name(last) && Path::new(last).is_file() => {
            let message = format!("the last path is the target, so this would replace {last} with {first}");
            let hint = "copy one path at a time, or end with a folder; to replace the file, delete it first";
            return Err(ErrorKind::InvalidParams.error(message).hint(hint));
        }
        [only] if inside(only).is_some() => Path::new(only)
            .parent()
            .filter(|folder| *folder != Path::new(""))
            .map(|folder| format!("{}/", folder.display())),
        [_] => None,
        _ => paths.pop(),
    };
    Ok(Paths { sources: paths, target: target.unwrap_or_else(|| "./".into()), has_target })
}

/// A path on the cluster as the user typed it, for the daemon.
pub fn remote_path(host: Option<&str>, project: Option<&Project>, typed: &str) -> String {
    // The habit of scp.
    let path = host.and_then(|host| typed.strip_prefix(host)?.strip_prefix(':')).unwrap_or(typed);
    let path = if path.is_empty() { "./" } else { path };
    project.map_or(path.into(), |project| project.remote_path(path))
}

fn refuse_clash<T: Clone + Display + Eq + Hash>(mut targets: impl Iterator<Item = T>) -> Result<()> {
    let mut seen = HashSet::new();
    match targets.find(|target| !seen.insert(target.clone())) {
        Some(twice) => Err(ErrorKind::InvalidParams.error(format!("two files would be copied to {twice}"))),
        None => Ok(()),
    }
}

#[derive(Default, Serialize)]
pub struct Copied {
    pub files: usize,
    pub bytes: u64,
    pub unchanged: usize,
}

impl Copied {
    fn add(&mut self, file: &Arrived) {
        if file.is_unchanged {
            self.unchanged += 1;
        } else {
            self.files += 1;
            self.bytes += file.size;
        }
    }
}
