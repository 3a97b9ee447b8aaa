//! What an editor asks about a batch script, a spec or a profile.

use crate::{Diagnostic, Position, Range, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DocumentKind {
    #[default]
    Script,
    Spec,
    Profile,
}

/// It has exactly one of `text` and `path`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LintParams {
    pub cluster: Option<String>,
    pub text: Option<String>,
    /// A file on the cluster.
    pub path: Option<String>,
    /// By default, what the name and the text suggest.
    pub kind: Option<DocumentKind>,
    /// The name or path of the file that `text` is from.
    pub name: Option<String>,
    /// Where the job would be submitted. Without it, relative folders are not looked for.
    pub cwd: Option<String>,
    /// Ask the scheduler again before saying that it cannot meet a request. Not for each keystroke.
    pub refresh: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LintReport {
    pub diagnostics: Vec<Diagnostic>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CursorParams {
    pub cluster: Option<String>,
    pub text: String,
    pub position: Position,
    /// By default, `script`.
    pub kind: Option<DocumentKind>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Completions {
    pub items: Vec<Completion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Completion {
    pub label: String,
    /// What the option means, or a queue's limits.
    pub detail: Option<String>,
    /// What to write in the place of `range`.
    pub text: String,
    pub range: Range,
}

/// Both are null where there is nothing to say.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Hover {
    /// Plain text.
    pub text: Option<String>,
    pub range: Option<Range>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpecReadParams {
    /// YAML or JSON.
    pub text: String,
    /// What errors call the file.
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ParsedSpec {
    pub spec: Spec,
}
