//! Lists a folder, a page at a time.

use super::{describe, failed};
use crate::{
    limits,
    sys::{file_threads::checkpoint, files::if_present},
};
use rmproxy_protocol::{
    Result,
    files::{FileList, FileListParams},
};
use std::{fs, path::Path};

pub(crate) fn list(root: &Path, params: &FileListParams) -> Result<FileList> {
    let limit = params.limit.unwrap_or(limits::DEFAULT_PAGE).clamp(1, limits::LARGEST_PAGE) as usize;
    // Paths compare part by part, which is the order of the walk.
    let cursor = Path::new(params.cursor.as_deref().unwrap_or_default());
    let mut page =
        FileList { path: root.to_string_lossy().into(), entries: vec![], skipped: vec![], next_cursor: None };
    let mut waiting = inside(root, "", cursor, &mut page.skipped)?;
    while let Some(shown) = waiting.pop() {
        if page.entries.len() == limit {
            page.next_cursor = page.entries.last().map(|last| last.path.clone());
            break;
        }
        let path = root.join(&shown);
        checkpoint().map_err(failed("list", root))?;
        let Some(found) = if_present(fs::symlink_metadata(&path)).map_err(failed("read", &path))? else { continue };
        if params.recursive && found.is_dir() {
            waiting.extend(inside(&path, &format!("{shown}/"), cursor, &mut page.skipped)?);
        }
        if Path::new(&shown) > cursor {
            page.entries.push(describe(&path, shown, &found));
        }
    }
    Ok(page)
}

/// The paths in `folder` that come after the cursor or lead to it, last first.
fn inside(folder: &Path, prefix: &str, cursor: &Path, skipped: &mut Vec<String>) -> Result<Vec<String>> {
    let is_new = cursor.as_os_str().is_empty() || Path::new(prefix) > cursor;
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed("list", folder))? {
        match entry.map_err(failed("list", folder))?.file_name().into_string() {
            Ok(name) => paths.push(format!("{prefix}{name}")),
            Err(name) if is_new => skipped.push(format!("{prefix}{}", name.display())),
            Err(_) => {}
        }
    }
    paths.retain(|path| Path::new(path) > cursor || cursor.starts_with(path));
    paths.sort_unstable_by(|a, b| b.cmp(a));
    Ok(paths)
}
