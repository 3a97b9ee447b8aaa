//! The hash of what `put` or `get` last copied to or from each path of a project, in `.rmproxy/copied/`.
//!
//! Replacing that content again needs no copy, or a result that is fetched hourly would fill the disk. A lost entry
//! only costs one copy more.

use super::Project;
use rmproxy_protocol::project::STATE_FOLDER;
use std::{collections::BTreeMap, fs, io::Write, path::PathBuf};

pub(crate) struct LastCopied {
    folder: PathBuf,
    name: &'static str,
    pub hashes: BTreeMap<String, String>,
}

impl LastCopied {
    /// `command` is `put` or `get`.
    pub(crate) fn load(project: &Project, command: &'static str) -> Self {
        let folder = project.root.join(STATE_FOLDER).join("copied");
        let hashes = fs::read(folder.join(command)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { folder, name: command, hashes: hashes.unwrap_or_default() }
    }

    pub(crate) fn save(&self) {
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&self.hashes)?)?;
            Ok(file.persist(self.folder.join(self.name)).map(drop)?)
        };
        _ = write();
    }
}
