//! The folder of a submit, as a job's record names it.

use super::{Project, normal};
use crate::transfer::local;
use std::path::PathBuf;

impl Project {
    /// The current folder, from the project's top.
    pub fn current_folder(&self) -> Option<String> {
        normal("".as_ref(), &self.below)
    }

    /// The project as it is seen from another of its folders. `None` if that is outside it.
    pub fn seen_from(&self, folder: &str) -> Option<Self> {
        Some(Self { below: normal("".as_ref(), folder.as_ref())?.into(), ..self.clone() })
    }

    /// The file here that `path` names from the current folder. `None` unless a sync could send it.
    pub fn file_at(&self, path: &str) -> Option<PathBuf> {
        local::inside(&self.root, &self.path_of_file(&self.root.join(&self.below).join(path))?).ok()
    }
}
