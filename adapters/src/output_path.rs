//! Paths of output files, which are known before the job's id is.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathPart {
    Text(String),
    /// The job's id; for an element, that of its array.
    Id,
    Index,
}

/// An absolute path with gaps for the job's id and array index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputPath(pub Vec<PathPart>);

impl OutputPath {
    pub fn literal(path: impl Into<String>) -> Self {
        Self(vec![PathPart::Text(path.into())])
    }

    /// `NAME-ID.EXTENSION` in `directory`, or `NAME-ID_INDEX.EXTENSION` for an array.
    pub fn default_for(directory: &str, job_name: &str, is_array: bool, extension: &str) -> Self {
        let plain = |c: char| if c.is_alphanumeric() || "_-.+".contains(c) { c } else { '_' };
        let stem: String = job_name.trim_start_matches(['.', '-']).chars().take(48).map(plain).collect();
        let mut parts = vec![PathPart::Text(format!("{}/{stem}-", directory.trim_end_matches('/'))), PathPart::Id];
        if is_array {
            parts.extend([PathPart::Text("_".into()), PathPart::Index]);
        }
        parts.push(PathPart::Text(format!(".{extension}")));
        Self(parts)
    }

    /// The path, with `{id}` and `{index}` for what is not given.
    pub fn resolve(&self, id: Option<&str>, index: Option<u32>) -> String {
        let index = index.map(|index| index.to_string());
        let parts = self.0.iter().map(|part| match part {
            PathPart::Text(text) => text,
            PathPart::Id => id.unwrap_or("{id}"),
            PathPart::Index => index.as_deref().unwrap_or("{index}"),
        });
        parts.collect()
    }
}

/// Where a job writes. The two are equal if it merges its streams.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFiles {
    pub stdout: OutputPath,
    pub stderr: OutputPath,
}

/// The files into which the elements of an array move their output when they end. Each adds an empty line, a
/// heading such as `==> KEY[7]: 12 bytes <==`, and that many bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedFiles {
    pub stdout: Option<OutputPath>,
    pub stderr: Option<OutputPath>,
}

impl SharedFiles {
    /// The job's key, the element and the length of what follows.
    pub fn read_heading(line: &str) -> Option<(&str, u32, u64)> {
        let (key, rest) = line.strip_prefix("==> ")?.strip_suffix(" <==")?.split_once('[')?;
        let (index, rest) = rest.split_once("]: ")?;
        Some((key, index.parse().ok()?, rest.split_once(" bytes")?.0.parse().ok()?))
    }
}
