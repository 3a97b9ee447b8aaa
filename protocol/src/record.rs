//! What a job ran: `job.show`, `job.diff` and `runs.clean`, and what a client adds to a submit for them.

use crate::{Diagnostic, Job, JobKey, JobRef, Spec, State, sync::Project};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The most bytes of `Git::patch`.
pub const MAX_PATCH_BYTES: usize = 256 << 10;
/// The most paths in each list of `Git`.
pub const MAX_GIT_PATHS: usize = 200;

/// Where a submit came from, which only its client knows. It is stored with the job, and changes nothing about it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Origin {
    /// What the user typed.
    pub command_line: Vec<String>,
    pub project: Option<Project>,
    /// The client's folder: in a project relative to its top, and else absolute.
    pub folder: Option<String>,
    /// The spec or the batch script on the client's machine, as it was named from `folder`.
    pub file: Option<String>,
    /// The SHA-256 of that file.
    pub sha256: Option<String>,
    /// The fields that were given beside that file, and replaced its own.
    pub flags: Option<Box<Spec>>,
    pub git: Option<Git>,
}

/// The state of the client's work tree. Paths start from the project's top, or else from the client's folder.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Git {
    pub commit: String,
    pub branch: Option<String>,
    /// Files with uncommitted changes.
    pub changed: Vec<String>,
    /// Files and folders that git neither tracks nor ignores.
    pub untracked: Vec<String>,
    /// The uncommitted changes, as `git diff HEAD` prints them.
    pub patch: String,
    /// The patch was cut at 256 KiB, a list at 200 paths, or git was too slow to list the changes.
    pub truncated: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The project that the client is in.
    pub project: Option<Project>,
}

/// What a job ran. What was not recorded is null.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobRecord {
    pub job: Job,
    /// As it was for the job's cluster, without the profile's defaults.
    pub spec: Option<Spec>,
    /// The user's batch script, or the one that was written for a `command`.
    pub script: Option<String>,
    /// What started the ranks of a `command`.
    pub launch_command: Vec<String>,
    /// Those of the spec or the profile's defaults, and those that a script or `setup` loads by name.
    pub modules: Vec<String>,
    /// The modules that were loaded in the environment of the submit.
    pub loaded_modules: Vec<String>,
    pub origin: Option<Origin>,
    /// Whether the job got a folder of its own.
    pub frozen: bool,
    /// The job that it was resubmitted from, by id.
    pub repeats: Option<String>,
    /// The jobs whose files it starts with, by id.
    pub goes_on_from: Vec<String>,
    /// Whether it is a job of the request's `project`.
    pub in_project: bool,
    /// The synced files that are now different in the project's folder on the cluster.
    pub changed_since: Option<Vec<String>>,
    /// What is not known, and why.
    pub diagnostics: Vec<Diagnostic>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiffParams {
    pub cluster: Option<String>,
    pub from: JobRef,
    pub to: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobDiff {
    pub from: Job,
    pub to: Job,
    /// Sorted by name.
    pub settings: Vec<SettingChange>,
    /// The batch script and the table first, then the project's files by path.
    pub files: Vec<FileChange>,
    /// What could not be compared, and why.
    pub diagnostics: Vec<Diagnostic>,
}

/// A setting that differs. It is null on the side that lacks it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SettingChange {
    /// A field of the spec such as `time` or `env.SEED`, or `cluster`, `git.commit` or `loaded_modules`.
    pub name: String,
    pub from: serde_json::Value,
    pub to: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// In the project; or `(script)`, `(parameters)` or `(stdin)`.
    pub path: String,
    pub change: Change,
    /// The hunks of a unified diff. Null for a file that is binary or large, or whose text was not kept.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// As `job.diff` names it.
    pub path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceText {
    /// Null if the job had no such file.
    pub text: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LatestSpecParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The `file` of the job's origin, as it reads today. Without it, the stored spec stays.
    pub spec: Option<Box<Spec>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LatestSpec {
    /// To build, and to give to `job.resubmit`.
    pub spec: Spec,
    /// For the new job's origin.
    pub flags: Option<Box<Spec>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CleanParams {
    /// Only this project's runs.
    pub project: Option<Project>,
    /// For `jobs`.
    pub cluster: Option<String>,
    /// Only the runs of these jobs.
    pub jobs: Vec<JobRef>,
    /// Only runs that ended at least so long ago.
    pub older_seconds: Option<u64>,
    /// Also runs with results that were not fetched.
    pub unfetched: bool,
    /// The `folder` of each run to remove, from an earlier answer. Without it, nothing is removed.
    pub remove: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cleaning {
    /// The oldest first.
    pub runs: Vec<CleanedRun>,
    /// The space that is freed by all that are not `kept`.
    pub bytes: u64,
    /// Whether those are gone, and not only listed.
    pub removed: bool,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CleanedRun {
    pub folder: String,
    pub key: JobKey,
    /// This and the next two are null if the job's record is gone.
    pub id: Option<String>,
    pub name: Option<String>,
    pub state: Option<State>,
    /// When the job ended, or else when its run was made.
    pub since: Timestamp,
    /// The space that no other run shares.
    pub bytes: u64,
    /// Why the run stays, for a person.
    pub kept: Option<String>,
}

/// Which code a job runs when it is submitted again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// What the first job ran. It is refused if a shared folder has changed since.
    Exact,
    /// The project's folder on the cluster as it is now. The client has synced and built it.
    Latest,
}

/// The first few names, for a message: `a.c, b.c and 3 more`.
pub fn some_of(names: &[String]) -> String {
    const MOST: usize = 5;
    let named = names[..names.len().min(MOST)].join(", ");
    if names.len() > MOST { format!("{named} and {} more", names.len() - MOST) } else { named }
}
