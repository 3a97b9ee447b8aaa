//! Expands a spec's `outputs` into files of the project.

use super::Mirror;
use crate::{
    limits,
    runs::normal,
    sys::{file_threads::checkpoint, files::cannot},
};
use glob::{MatchOptions, Pattern};
use rmproxy_protocol::{Diagnostic, ErrorKind, Result, reading::quoted, sync::is_project_path};
use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io,
    path::Path,
};

/// As in a shell, `*` leaves out hidden files.
const AS_IN_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

#[derive(Default)]
pub(super) struct Outputs {
    /// A link to a file stands for that file.
    pub files: BTreeMap<String, Metadata>,
    pub diagnostics: Vec<Diagnostic>,
    matches: usize,
}

impl Outputs {
    pub(super) fn expand(mirror: &Mirror, cwd: &Path, patterns: &[String]) -> Result<Self> {
        let mut outputs = Self::default();
        let folder = mirror.relative(cwd).map_or_else(|| cwd.into(), |inside| mirror.root.join(inside));
        for pattern in patterns {
            let (whole, before) = (normal(&folder.join(pattern)), outputs.matches);
            let Some(inside) = whole.strip_prefix(&mirror.root).ok().and_then(Path::to_str) else {
                let message = format!("the output {} is outside the project, and is not fetched", whole.display());
                let hint = Some("copy it with `proxyctl get`".into());
                outputs.diagnostics.push(Diagnostic { hint, ..Diagnostic::error("output_outside", message) });
                continue;
            };
            let mut parts: Vec<_> = inside.split('/').filter(|part| !part.is_empty()).collect();
            parts.dedup_by(|a, b| *a == "**" && *b == "**");
            outputs.visit(&mirror.root, "", &parts)?;
            if outputs.matches == before {
                let message = format!("no file matches the output {}", quoted(pattern));
                outputs.diagnostics.push(Diagnostic::warning("output_missing", message));
            }
        }
        Ok(outputs)
    }

    /// Adds what `parts` match below `path`. A folder that is matched stands for all in it.
    fn visit(&mut self, root: &Path, path: &str, parts: &[&str]) -> Result<()> {
        let there = root.join(path);
        checkpoint().map_err(cannot("list", &there))?;
        let found = match fs::metadata(&there) {
            _ if !path.is_empty() && !is_project_path(path) => return Ok(()),
            Err(error) if is_absence(&error) => return Ok(()),
            // Not knowing is no "no file matches", after which the user would take the old results for new.
            found => found.map_err(cannot("read", &there))?,
        };
        if !found.is_dir() {
            return if found.is_file() && matches!(parts, [] | ["**"]) { self.add(path, found) } else { Ok(()) };
        }
        let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") };
        let pattern = match parts {
            [] => None,
            ["**", rest @ ..] if !rest.is_empty() => self.visit(root, path, rest).map(|()| None)?,
            ["**"] => None,
            // A name such as run[1] is first taken as it is.
            [name, rest @ ..] => match Pattern::new(name) {
                Ok(pattern) if name.contains(['*', '?', '[']) && !there.join(name).exists() => Some(pattern),
                _ => return self.visit(root, &below(name), rest),
            },
        };
        for entry in fs::read_dir(&there).map_err(cannot("list", &there))? {
            let entry = entry.map_err(cannot("list", &there))?;
            let (name, path) = (entry.file_name(), entry.path());
            let text = name.to_string_lossy();
            let rest = match &pattern {
                Some(pattern) if pattern.matches_with(&text, AS_IN_A_SHELL) => &parts[1..],
                // A link to a folder is entered only by name, since it may lead in a circle.
                None if !(entry.file_type().is_ok_and(|kind| kind.is_symlink()) && path.is_dir()) => parts,
                _ => continue,
            };
            match name.to_str() {
                Some(name) => self.visit(root, &below(name), rest)?,
                None if rest.is_empty() => {
                    let message = format!("{} is not fetched, because its name is not UTF-8", path.display());
                    self.diagnostics.push(Diagnostic::warning("output_skipped", message));
                }
                None => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &str, found: Metadata) -> Result<()> {
        self.matches += 1;
        self.files.insert(path.into(), found);
        if self.files.len() > limits::OUTPUT_FILES {
            let message = format!("`outputs` matches more than {} files", limits::OUTPUT_FILES);
            return Err(ErrorKind::LimitExceeded.error(message).hint("copy them with `proxyctl get`"));
        }
        Ok(())
    }
}

/// A link that leads nowhere counts as nothing.
fn is_absence(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP | libc::ENAMETOOLONG))
}
