//! What `put` and `get` do alike.

use crate::{
    arguments::Options,
    exit::Outcome,
    link::Link,
    terminal::{self, progress, spinner, text},
    transfer::{WORTH_ASKING_BYTES, local},
};
use rmproxy_protocol::{ErrorKind, Result, files::FileStatParams, methods::FsStat};
use serde::Serialize;
use std::{collections::HashSet, fmt::Display, hash::Hash, path::Path};

/// The sources and the target. In a project, a single path goes to its own place on the other side.
pub(super) fn split(options: &Options, mut paths: Vec<String>) -> Result<(Vec<String>, String)> {
    let name = |path: &String| Path::new(path).file_name().map(ToOwned::to_owned);
    let target = match &paths[..] {
        // Since one path needs no target, two look like two sources.
        [first, .., last] if options.project.is_some() && name(first) != name(last) && Path::new(last).is_file() => {
            let message = format!("the last path is the target, so this would replace {last} with {first}");
            let hint = "copy one path at a time, or end with a folder; to replace the file, delete it first";
            return Err(ErrorKind::InvalidParams.error(message).hint(hint));
        }
        [only] if options.project.as_ref().is_some_and(|project| project.contains(only.as_ref())) => {
            only.trim_end_matches('/').rsplit_once('/').map(|(folder, _)| format!("{folder}/"))
        }
        [_] => None,
        _ => paths.pop(),
    };
    Ok((paths, target.unwrap_or_else(|| "./".into())))
}

/// A path on the cluster as the user typed it, for the daemon.
pub(super) fn remote_path(options: &Options, typed: &str) -> String {
    // The habit of scp.
    let path = options.host().and_then(|host| typed.strip_prefix(host)?.strip_prefix(':')).unwrap_or(typed);
    let path = if path.is_empty() { "./" } else { path };
    options.project.as_ref().map_or(path.into(), |project| project.remote_path(path))
}

pub(super) fn refuse_clash<T: Clone + Display + Eq + Hash>(mut targets: impl Iterator<Item = T>) -> Result<()> {
    let mut seen = HashSet::new();
    match targets.find(|target| !seen.insert(target.clone())) {
        Some(twice) => Err(ErrorKind::InvalidParams.error(format!("two files would be copied to {twice}"))),
        None => Ok(()),
    }
}

/// Whether a large file is on both sides already, as after a folder's copy was cut short.
pub(super) async fn is_same(link: &mut Link, here: &Path, there: &str, size: u64) -> bool {
    if size < WORTH_ASKING_BYTES || !here.metadata().is_ok_and(|found| found.len() == size) {
        return false;
    }
    let params = FileStatParams { path: there.into(), ..Default::default() };
    if !link.call::<FsStat>(&params).await.is_ok_and(|found| found.size == size) {
        return false;
    }
    spinner::show(&format!("comparing {}", here.display()));
    let params = FileStatParams { sha256: true, ..params };
    matches!(tokio::join!(link.call::<FsStat>(&params), local::hash(here)),
        (Ok(found), Ok(hash)) if found.sha256.as_ref() == Some(&hash))
}

#[derive(Default, Serialize)]
pub(super) struct Copied {
    files: usize,
    bytes: u64,
    pub unchanged: usize,
}

impl Copied {
    pub(super) fn add(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes;
    }

    pub(super) fn print(&self, options: &Options, verb: &str, target: &str) -> Outcome {
        if options.json {
            return terminal::print_json(self);
        }
        let (files, size) = (progress::files(self.files), progress::size(self.bytes));
        let rest = if self.unchanged > 0 { format!("; {} there already", self.unchanged) } else { String::new() };
        terminal::print(&text::line(&format!("{verb} {files} ({size}) to {target}{rest}")))
    }
}
