//! The `sync.*` and `fetch.*` methods, which keep a local folder and a remote one in step.

use crate::{Diagnostic, JobRef, files::FileInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

/// Chosen by the daemon. It lasts until `sync.finish` or the end of the connection.
pub type SyncId = u64;

/// The SHA-256 of each local file that was asked about, or null where there is no file or link.
pub type Hashes = BTreeMap<String, Option<String>>;

/// A local folder and the remote one that it maps to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// Tells this local folder from any other: the trimmed text of its `.rmproxy/id`, a slash, and the folder's name.
    pub local: String,
    /// As in the project file: `~/` and relative paths start from the remote home.
    pub remote: String,
    /// What `reservation.subscribe` granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservation: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LocalFile {
    /// Relative to the local folder, with `/` between its parts.
    pub path: String,
    pub size: u64,
    /// The later of its mtime and ctime, in whole microseconds since 1970.
    pub mtime: i64,
    /// Its mtime alone, if that is earlier.
    pub modified: Option<i64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// What it points to, if it is a symbolic link.
    pub link: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncParams {
    pub project: Project,
    /// The client's clock just before it listed the files, like their `mtime`.
    pub now: i64,
    /// Every file and link that is not ignored.
    pub files: Vec<LocalFile>,
    /// How many more files `sync.list` has brought.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed: Option<u64>,
    /// The folders that are not ignored, and have nothing listed in them.
    #[serde(default)]
    pub empty_folders: Vec<String>,
    /// Replace and delete also what changed on the cluster, whatever it is.
    #[serde(default)]
    pub force: bool,
    /// Replace or delete these, if they are still as they were shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrule: Vec<Overruled>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListingParams {
    pub files: Vec<LocalFile>,
}

/// A file that the user gives up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overruled {
    pub path: String,
    /// That of its conflict.
    pub version: String,
}

/// What was replaced or deleted although it may have existed nowhere else.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Replaced {
    /// Relative to the project.
    #[serde(default)]
    pub replaced: Vec<String>,
    /// The folder that has a copy of each, as an absolute path.
    pub copies: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompareParams {
    pub sync: SyncId,
    pub hashes: Hashes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SyncPlan {
    pub sync: SyncId,
    /// The remote folder, as an absolute path.
    pub root: String,
    /// Paths to answer with `sync.compare`. The lists below are whole only once this is empty.
    pub hash: Vec<String>,
    /// While there is one, the sync changes nothing.
    pub conflicts: Vec<Conflict>,
    /// Paths to give to `fs.write`.
    pub send: Vec<String>,
    /// What the daemon will delete, because it was deleted locally.
    pub delete: Vec<String>,
    /// Files that changed only on the cluster, and stay as they are there.
    pub kept: Vec<String>,
    /// The same files, each with its reason and a version to overrule.
    #[serde(default)]
    pub kept_files: Vec<Conflict>,
    /// Warnings of the unfinished jobs whose files the sync changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    pub path: String,
    /// For a person, as in "changed here and on the cluster".
    pub reason: String,
    /// Opaque. It stands for what overruling would replace or delete, as it is now.
    #[serde(default)]
    pub version: String,
    /// What is on the cluster.
    pub remote: Option<FileInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FinishParams {
    pub sync: SyncId,
    /// Drop the sync without deleting anything more.
    #[serde(default)]
    pub abandon: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    pub root: String,
    /// Numbers of files.
    pub sent: u64,
    pub deleted: u64,
    /// The size of those sent.
    pub bytes: u64,
    #[serde(flatten)]
    pub overruled: Replaced,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchParams {
    pub project: Project,
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The answers to the `hash` of earlier calls.
    #[serde(default)]
    pub hashes: Hashes,
    /// Replace also what changed locally, whatever it is.
    #[serde(default)]
    pub force: bool,
    /// Replace these, if they are still as they were shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrule: Vec<Overruled>,
    /// Leave out outputs that `hashes` lacks. A running job can make new ones faster than they are asked about.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hashed_only: bool,
    /// Fetch these, in the place of the job's `outputs`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FetchPlan {
    /// The remote folder, as an absolute path.
    pub root: String,
    /// Paths to add to `hashes` in another call. The lists below are whole only once this is empty.
    pub hash: Vec<String>,
    /// For a frozen run, the local folder of its results, such as `runs/12-heat`. Every path starts with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// What to write to its `path` in the local folder. Read it from its `real_path`, or else that `path` in `root`.
    pub get: Vec<FileInfo>,
    /// Outputs that would replace local changes. The others are fetched all the same.
    pub conflicts: Vec<Conflict>,
    /// Outputs that changed only locally, and stay as they are there.
    pub kept: Vec<String>,
    /// The same files, each with its reason and a version to overrule.
    #[serde(default)]
    pub kept_files: Vec<Conflict>,
    /// The paths of `get` whose local file is overruled. Keep a copy of each.
    #[serde(default)]
    pub overruled: Vec<String>,
    /// How many are the same on both sides.
    pub unchanged: u64,
    /// Such as a pattern that matches nothing.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchedParams {
    pub project: Project,
    /// The SHA-256 of each file that was written, by its path.
    pub hashes: BTreeMap<String, String>,
    /// They were not fetched, but copied to their own place on the other side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copied: Option<Direction>,
    /// The job, if its plan had a `folder`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Put,
    Get,
}

/// Whether `path` names something inside a project that may be sent or fetched.
pub fn is_project_path(path: &str) -> bool {
    // Without regard to case, as on a Mac; Windows also drops dots and spaces at the end.
    let is_own = |part: &str| {
        let part = part.trim_end_matches(['.', ' ']);
        [".git", crate::project::STATE_FOLDER, crate::project::FILE_NAME]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(part))
            || part.starts_with(crate::hashing::PARTIAL_PREFIX)
    };
    !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | "..") && !is_own(part))
}
