//! Frozen runs: jobs that start in a copy of their project's remote folder, which nothing changes afterwards.

use crate::sync::Project;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The folder of a local project that frozen runs' results are fetched to.
pub const RESULTS_FOLDER: &str = "runs";
/// The start of the `.gitignore` that comes with a run's results. No sync lists a folder that has one.
pub const RESULTS_MARK: &str = "# Results of the frozen run ";

/// Asks `job.submit` to give the job a copy of the project's remote folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Freeze {
    pub project: Project,
    /// As in the project file: what the run uses in place.
    #[serde(default)]
    pub share: Vec<String>,
    /// As in the project file: what the job may rewrite.
    #[serde(default)]
    pub writable: Vec<String>,
}

/// A job's frozen run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frozen {
    /// The run's own folder, as an absolute path.
    pub folder: String,
    /// The project's remote folder, of which it is a copy.
    pub shared: String,
    /// The project's patterns at the time of the submit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub share: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writable: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReserveParams {
    pub project: Project,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ReserveItem {
    /// Another client's sync, build or submit goes first.
    Waiting,
    /// The folder is yours until your submit has frozen it, or until you unsubscribe. Nothing more will come.
    Granted { reservation: String },
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
