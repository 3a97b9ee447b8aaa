//! The project file, which maps a local folder to a remote one. Clients read it; the daemon never does.

use schemars::JsonSchema;
use serde::Deserialize;

pub const FILE_NAME: &str = ".rmproxy.yaml";
/// Beside the project file. It holds `id`, and a `.gitignore` that hides it.
pub const STATE_FOLDER: &str = ".rmproxy";

/// Maps the folder that holds this file to a folder on a cluster.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectFile {
    /// The version of this file's format.
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
    /// The login node, as `ssh` takes it. Without it, the cluster is on this machine.
    pub host: Option<String>,
    /// The cluster's profile. By default, the host's default cluster.
    pub cluster: Option<String>,
    /// The folder on the host. `~/` and relative paths start from the home there.
    pub remote: String,
    /// More files not to send, written like the lines of a .gitignore.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// Whether each job gets its own copy of the remote folder. By default `shared`.
    pub runs: Option<Runs>,
    /// What frozen runs use in place, such as large inputs. Written like `exclude`.
    #[serde(default)]
    pub share: Vec<String>,
    /// More files that a frozen job may rewrite, of which it gets its own copy. Written like `exclude`.
    #[serde(default)]
    pub writable: Vec<String>,
}

/// Where a project's jobs run.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    /// Each in a copy of the remote folder, made after the build.
    Frozen,
    /// All in the remote folder itself.
    Shared,
}
