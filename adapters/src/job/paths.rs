//! Turns the paths that a user wrote into absolute ones.

use super::{error::invalid, resolved::ResolvedJob};
use crate::output_path::{OutputPath, PathPart};
use rmproxy_protocol::{Diagnostic, Result, reading::quoted};

impl ResolvedJob {
    pub(crate) fn absolute(&self, path: &str) -> String {
        let (directory, rest) = self.anchor(path);
        directory + rest
    }

    /// The directory that `path` starts from, and the rest of it.
    fn anchor<'p>(&self, path: &'p str) -> (String, &'p str) {
        let (directory, rest) = match (path.strip_prefix("~/"), path.strip_prefix('/')) {
            (Some(rest), _) => (self.home.as_str(), rest),
            (_, Some(rest)) => ("", rest),
            _ => (self.cwd.as_str(), path.strip_prefix("./").unwrap_or(path)),
        };
        (format!("{}/", directory.trim_end_matches('/')), rest)
    }

    /// Reads `stdout` or `stderr`, if it is given.
    pub(crate) fn output_path(
        &self,
        field: &str,
        path: Option<&str>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Option<OutputPath>> {
        let Some(path) = path else { return Ok(None) };
        if matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
            return Err(invalid(field, format!("{} is a folder", quoted(path)), "add a file name, as in {id}.log"));
        }
        if let Some(pattern) = ["%j", "%J", "%A", "%a", "%x"].into_iter().find(|pattern| path.contains(pattern)) {
            let message = format!("`{field}`: {pattern} stays as it is; write {{id}} or {{index}} for the job's own");
            diagnostics.push(Diagnostic::warning("literal_percent", message));
        }
        // Braces in the directory's own name are not the user's patterns.
        let (directory, rest) = self.anchor(path);
        let mut rest = rest.to_owned();
        let is_array = self.attributes.array.is_some();
        if is_array && !rest.contains("{index}") && path != "/dev/null" {
            let name = rest.rfind('/').map_or(0, |slash| slash + 1);
            rest.insert_str(rest.rfind('.').filter(|dot| *dot > name).unwrap_or(rest.len()), "_{index}");
            let message = format!("`{field}`: each element writes to its own file, {}", quoted(&rest));
            diagnostics.push(Diagnostic::note("index_added", message));
        }
        // A script may make itself an array with a directive.
        if !is_array && self.script().is_none() && rest.contains("{index}") {
            return Err(invalid(field, "it has {index}, but the job is not an array", "remove it, or add `array`"));
        }
        Ok(Some(parse(directory, &rest)))
    }
}

fn parse(mut text: String, mut rest: &str) -> OutputPath {
    let mut parts = Vec::new();
    while let Some(first) = rest.chars().next() {
        let gaps = [("{id}", PathPart::Id), ("{index}", PathPart::Index)];
        if let Some((pattern, gap)) = gaps.into_iter().find(|(pattern, _)| rest.starts_with(pattern)) {
            parts.extend([PathPart::Text(std::mem::take(&mut text)), gap]);
            rest = &rest[pattern.len()..];
        } else {
            text.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    parts.push(PathPart::Text(text));
    parts.retain(|part| !matches!(part, PathPart::Text(text) if text.is_empty()));
    OutputPath(parts)
}
