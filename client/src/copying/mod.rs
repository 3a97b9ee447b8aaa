//! `put` and `get`: which paths they mean, and what they have done.

mod get;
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
    /// The one source is a folder of the project such as `.`, and the target is that same folder on the other side.
    pub is_in_place: bool,
}

/// In a project, a single path goes to its own place on the other side.
pub fn split(project: Option<&Project>, mut paths: Vec<String>) -> Result<Paths> {
    let name = |path: &String| Path::new(path).file_name().map(ToOwned::to_owned);
    let inside = |path: &String| project?.path_of(path.as_ref());
    // Named from outside, as in ../heat or ~/heat.
    let root = |path: &String| {
        let project = project?;
        let is_root =
            Path::new(path).canonicalize().ok() == project.root.canonicalize().ok() || project.is_remote_root(path);
        is_root.then(|| format!("./{}", project.shown("")))
    };
    let in_place = match &paths[..] {
        [only] if name(only).is_none() && inside(only).is_some() => Some(only.clone()),
        [only] => root(only),
        [source, target] if name(source).is_none() && inside(source).is_some_and(|it| Some(it) == inside(target)) => {
            paths.pop()
        }
        _ => None,
    };
    if let Some(folder) = in_place.map(|folder| format!("{}/", folder.trim_end_matches('/'))) {
        return Ok(Paths { sources: vec![folder.clone()], target: folder, is_in_place: true });
    }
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
    Ok(Paths { sources: paths, target: target.unwrap_or_else(|| "./".into()), is_in_place: false })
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
