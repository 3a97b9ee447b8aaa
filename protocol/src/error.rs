use crate::Diagnostic;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to branch on. Each kind has one JSON-RPC code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    ParseError,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    /// The spec is well formed, but cannot be run as it stands.
    InvalidSpec,
    UnknownJob,
    UnknownCluster,
    InvalidProfile,
    /// The key already names a job with another spec.
    KeyConflict,
    /// The job's state does not allow the request.
    InvalidState,
    /// The cluster cannot do this.
    Unsupported,
    /// The scheduler answered, and said no.
    SchedulerRefused,
    /// The scheduler did not answer, or could not be started.
    SchedulerUnavailable,
    /// A file could not be read or written.
    Storage,
    LimitExceeded,
    /// The request's own deadline passed.
    TimedOut,
    /// There is no such file or folder.
    NotFound,
    /// A file is not what the request took it to be.
    FileChanged,
    BuildFailed,
    /// A client could not reach the daemon. The daemon never sends this.
    Connection,
    #[serde(other)]
    Internal,
}

impl ErrorKind {
    pub fn code(self) -> i32 {
        match self {
            Self::ParseError => -32700,
            Self::InvalidRequest => -32600,
            Self::MethodNotFound => -32601,
            Self::InvalidParams => -32602,
            Self::Internal => -32603,
            Self::InvalidSpec => 1001,
            Self::UnknownJob => 1002,
            Self::UnknownCluster => 1003,
            Self::InvalidProfile => 1004,
            Self::KeyConflict => 1005,
            Self::InvalidState => 1006,
            Self::Unsupported => 1007,
            Self::SchedulerRefused => 1008,
            Self::SchedulerUnavailable => 1009,
            Self::Storage => 1010,
            Self::LimitExceeded => 1011,
            Self::Connection => 1012,
            Self::TimedOut => 1013,
            Self::NotFound => 1014,
            Self::FileChanged => 1015,
            Self::BuildFailed => 1016,
        }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            kind: self,
            message: message.into(),
            hint: None,
            scheduler_output: None,
            diagnostics: Vec::new(),
            field: None,
        }
    }

    /// An error whose message starts with the name of the field at fault.
    pub fn in_field(self, field: &str, problem: impl fmt::Display) -> Error {
        self.error(format!("`{field}`: {problem}")).field(field)
    }
}

/// A failure, with its cause in `message` and its fix in `hint`. It serializes as a JSON-RPC error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WireError", into = "WireError")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    pub scheduler_output: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// The field at fault in a spec or profile, such as `bluegene.mode`.
    pub field: Option<Box<str>>,
}

impl Error {
    pub fn field(mut self, field: &str) -> Self {
        self.field = Some(field.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn scheduler_output(mut self, output: impl Into<String>) -> Self {
        self.scheduler_output = Some(output.into()).filter(|output| !output.is_empty());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[derive(Serialize, Deserialize, JsonSchema)]
struct WireError {
    code: i32,
    /// The cause, for a person.
    message: String,
    data: ErrorData,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ErrorData {
    kind: ErrorKind,
    /// What to do about it.
    hint: Option<String>,
    /// The scheduler's own words.
    scheduler_output: Option<String>,
    /// What the linter found, if it stopped a submit. Ranges are those of the job's script.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
    /// The field of the spec that is at fault, such as `bluegene.mode`. Absent where that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    field: Option<Box<str>>,
}

impl From<Error> for WireError {
    fn from(Error { kind, message, hint, scheduler_output, diagnostics, field }: Error) -> Self {
        Self { code: kind.code(), message, data: ErrorData { kind, hint, scheduler_output, diagnostics, field } }
    }
}

impl From<WireError> for Error {
    fn from(WireError { message, data, .. }: WireError) -> Self {
        Self {
            kind: data.kind,
            message,
            hint: data.hint,
            scheduler_output: data.scheduler_output,
            diagnostics: data.diagnostics,
            field: data.field,
        }
    }
}
