//! Finds the files that a compiler's messages name. It blocks.

use crate::project::Mirror;
use rmproxy_adapters::compilers::Message;
use rmproxy_protocol::build::BuildDiagnostic;
use std::{cell::LazyCell, path::Path};

pub(super) fn locate(messages: Vec<Message>, cwd: &Path, mirror: Option<&Mirror>) -> Vec<BuildDiagnostic> {
    let known = LazyCell::new(|| mirror.and_then(|mirror| mirror.known_paths().ok()).unwrap_or_default());
    // After a `cd` in the build, nothing says where the compiler ran.
    let by_its_end = |path: &str| {
        let mut alike = known.iter().filter(|known| Path::new(known).ends_with(path.trim_start_matches(['.', '/'])));
        Some(mirror?.root.join(alike.next().filter(|_| alike.next().is_none())?))
    };
    let mut located = Vec::new();
    for Message { mut diagnostic, folder } in messages {
        let folders = folder.map(|folder| cwd.join(folder)).into_iter().chain([cwd.into()]);
        let path = folders.map(|folder| folder.join(&diagnostic.path)).find(|path| path.is_file());
        if let Some(path) = path.or_else(|| by_its_end(&diagnostic.path)) {
            let inside = mirror.and_then(|mirror| mirror.relative(&path));
            diagnostic.in_project = inside.is_some();
            diagnostic.path = inside.unwrap_or_else(|| path.components().collect()).to_string_lossy().into();
        }
        // A header's mistake is reported for each file that includes it.
        if !located.contains(&diagnostic) {
            located.push(diagnostic);
        }
    }
    located
}
