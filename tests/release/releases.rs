//! The releases whose interfaces are kept: the folders of `tests/release`.

use serde_json::Value;
use std::{fs, path::PathBuf};

pub(crate) struct Release {
    pub version: String,
    folder: PathBuf,
}

impl Release {
    /// Never empty.
    pub(crate) fn all() -> Vec<Self> {
        let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release")).unwrap().map(Result::unwrap);
        let releases: Vec<_> = entries
            .filter(|entry| entry.path().is_dir())
            .map(|entry| Self { version: entry.file_name().into_string().unwrap(), folder: entry.path() })
            .collect();
        assert!(!releases.is_empty(), "tests/release holds no release");
        releases
    }

    pub(crate) fn text(&self, name: &str) -> String {
        let path = self.folder.join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }
}
