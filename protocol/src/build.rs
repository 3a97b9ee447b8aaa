//! A spec's `build`, and the method that runs it.

use crate::{Diagnostic, Error, Severity, Spec, Walltime, sync::Project};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, value},
};
use serde_with::skip_serializing_none;

/// Shell code: one text, a list of commands, or either as `run` beside a `time`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Build {
    Code(ShellCode),
    Limited(LimitedBuild),
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitedBuild {
    pub run: ShellCode,
    /// The time limit. By default 10 minutes.
    pub time: Option<Walltime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ShellCode {
    Text(String),
    Commands(Vec<String>),
}

impl Build {
    pub fn commands(&self) -> &[String] {
        match self {
            Self::Code(run) | Self::Limited(LimitedBuild { run, .. }) => match run {
                ShellCode::Text(text) => std::slice::from_ref(text),
                ShellCode::Commands(commands) => commands,
            },
        }
    }

    pub fn time(&self) -> Option<Walltime> {
        if let Self::Limited(limited) = self { limited.time } else { None }
    }
}

/// Serde's own reading of an untagged enum would hide which key or value is wrong.
struct AnyForm;

impl<'de> de::Visitor<'de> for AnyForm {
    type Value = Build;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("shell code, a list of commands, or `run` and `time`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Build, E> {
        Ok(Build::Code(ShellCode::Text(text.into())))
    }

    /// `true` and `false` are commands too.
    fn visit_bool<E: de::Error>(self, word: bool) -> Result<Build, E> {
        self.visit_str(&word.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Build, A::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(items)).map(ShellCode::Commands).map(Build::Code)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Build, A::Error> {
        LimitedBuild::deserialize(value::MapAccessDeserializer::new(entries)).map(Build::Limited)
    }
}

impl<'de> Deserialize<'de> for Build {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyForm)
    }
}

impl<'de> Deserialize<'de> for ShellCode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Build::deserialize(deserializer)? {
            Build::Code(code) => Ok(code),
            Build::Limited(_) => Err(de::Error::custom("`run` is shell code, or a list of commands")),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildParams {
    pub cluster: Option<String>,
    /// As it will be submitted. The build runs in its `cwd`.
    pub spec: Spec,
    /// Makes the paths of diagnostics relative to this project.
    pub project: Option<Project>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum BuildItem {
    /// What the build printed on either stream: whole lines, unless it paused within one.
    Output { text: String },
    /// Before the output: the build may change the files of unfinished jobs.
    Warning { diagnostic: Diagnostic },
    /// Nothing more will come.
    End(BuildEnd),
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct BuildEnd {
    /// Null if the build passed. Else its kind is `build_failed`, or `timed_out`.
    pub error: Option<Error>,
    /// Null unless the build exited by itself.
    pub exit_code: Option<i32>,
    pub diagnostics: Vec<BuildDiagnostic>,
    /// Errors of make and the linker that are about no source file, such as a missing library.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unplaced: Vec<Diagnostic>,
}

/// A compiler's message about a place in a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BuildDiagnostic {
    /// Relative to the project if `in_project`. Else a path on the cluster.
    pub path: String,
    pub in_project: bool,
    /// Both count from 1. A column counts Unicode characters, and a tab as one.
    pub line: u32,
    pub column: Option<u32>,
    pub severity: Severity,
    pub message: String,
}
