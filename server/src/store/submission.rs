//! What a job ran, beyond its spec. It has a file of its own, which release 0.1.0 does not read.

use super::{Store, close, later};
use crate::sys::files::{cannot, if_present};
use rmproxy_protocol::{JobKey, Result, record::Origin};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
};

const FILE: &str = "submission.json";

#[serde_with::skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Submission {
    pub origin: Option<Origin>,
    /// The user's text, unless the spec has it; or the script that was written for a command.
    pub script: Option<String>,
    pub launch_command: Vec<String>,
    /// With those of the profile's defaults.
    pub modules: Vec<String>,
    pub loaded_modules: Vec<String>,
    /// A hash for each synced file of the project. In a large one, for each top folder, whose name ends in `/`.
    pub sources: Option<BTreeMap<String, String>>,
    /// The jobs whose files are its input: those that it waits for, or that the job which it repeats waited for.
    pub parents: Vec<JobKey>,
    /// The earlier tries whose work it continues.
    pub resumed: Vec<JobKey>,
    /// For a retry of some elements, the arrays that have the others.
    pub completes: Vec<JobKey>,
}

impl Store {
    /// It is not synced to the disk: a job runs without it.
    pub(crate) fn save_submission(&self, key: &JobKey, submission: &Submission) -> Result<()> {
        let path = self.folder(key).join(FILE);
        let write = || -> io::Result<()> {
            let mut file = File::create(&path)?;
            file.write_all(&serde_json::to_vec(submission)?)?;
            close(file)
        };
        write().map_err(cannot("write", &path))
    }

    /// `None` for a job from an earlier release, and for a file that is damaged.
    pub(crate) fn submission(&self, key: &JobKey) -> Result<Option<Submission>> {
        let path = self.folder(key).join(FILE);
        Ok(if_present(fs::read(&path)).map_err(cannot("read", &path))?.and_then(|bytes| later::read(&bytes).ok()))
    }
}
