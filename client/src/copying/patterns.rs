//! Expands a pattern such as `runs/*/out.csv` on the cluster.

use crate::link::Link;
use glob::{MatchOptions, Pattern};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileInfo, FileKind, FileListParams, FileStatParams},
    hashing::is_partial,
    methods::{FsList, FsStat},
};
use std::{collections::BTreeSet, path::Path};

/// The most folders that are listed for one pattern. Each costs a round trip.
const MOST_FOLDERS: usize = 10_000;

/// As in a shell, `*` leaves out hidden files.
const AS_IN_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The folder before the first wildcard, with its last `/`, and the rest. `None` for a path without a wildcard.
pub(super) fn split(path: &str) -> Option<(&str, &str)> {
    let before = &path[..path.find(WILDCARDS)?];
    Some(path.split_at(before.rfind('/').map_or(0, |slash| slash + 1)))
}

/// The paths below `folder` that match, less those inside another match.
pub(super) async fn expand(link: &mut Link, folder: &str, pattern: &str) -> Result<Vec<String>> {
    let parts: Vec<_> = pattern.split('/').filter(|part| !part.is_empty() && *part != ".").collect();
    let (mut matches, mut visited) = (BTreeSet::new(), BTreeSet::new());
    // A folder, and how many of the parts its path has used up.
    let mut unvisited = vec![(String::new(), 0)];
    while let Some((path, used)) = unvisited.pop() {
        let (Some(&part), true) = (parts.get(used), visited.insert((path.clone(), used))) else { continue };
        if visited.len() > MOST_FOLDERS {
            let message = format!("{pattern} needs a search of more than {MOST_FOLDERS} folders");
            return Err(ErrorKind::LimitExceeded.error(message).hint("start it further down, or get a whole folder"));
        }
        let is_last = used + 1 == parts.len();
        let is_deep = part == "**" && !is_last;
        let wanted = Pattern::new(if part == "**" { "*" } else { part }).ok();
        unvisited.extend(is_deep.then(|| (path.clone(), used + 1)));
        for entry in list(link, format!("{folder}/{path}")).await? {
            if entry.path != part && !wanted.as_ref().is_some_and(|it| it.matches_with(&entry.path, AS_IN_A_SHELL)) {
                continue;
            }
            let below = format!("{path}{}", entry.path);
            match entry.kind {
                _ if is_last => _ = matches.insert(below),
                FileKind::Folder if is_deep => unvisited.push((below + "/", used)),
                // `**` enters no link, since that may lead in a circle.
                FileKind::Link if is_deep || !is_folder(link, format!("{folder}/{below}")).await? => {}
                FileKind::Folder | FileKind::Link => unvisited.push((below + "/", used + 1)),
                _ => {}
            }
        }
    }
    let is_inside_another = |path: &str| {
        Path::new(path).ancestors().skip(1).any(|above| above.to_str().is_some_and(|it| matches.contains(it)))
    };
    Ok(matches.iter().filter(|path| !is_inside_another(path)).cloned().collect())
}

async fn is_folder(link: &mut Link, path: String) -> Result<bool> {
    match link.insist::<FsStat>(&FileStatParams { path, ..Default::default() }).await {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
        info => Ok(info?.kind == FileKind::Folder),
    }
}

/// Nothing, if the folder does not exist.
async fn list(link: &mut Link, path: String) -> Result<Vec<FileInfo>> {
    let (mut entries, mut params) = (Vec::new(), FileListParams { path, limit: Some(10_000), ..Default::default() });
    loop {
        let page = match link.insist::<FsList>(&params).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(entries),
            page => page?,
        };
        entries.extend(page.entries.into_iter().filter(|entry| !is_partial(&entry.path)));
        params.cursor = page.next_cursor;
        if params.cursor.is_none() {
            return Ok(entries);
        }
    }
}
