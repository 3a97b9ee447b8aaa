//! What goes into a submit command, and what comes out of it.

use crate::{Command, OutputFiles, report::Token};
use rmproxy_protocol::{Condition, Diagnostic, Error, Indices, Spec};

/// A job as the scheduler is to see it.
pub struct Submission<'a> {
    /// For a command job, with the profile's defaults, its name and the launcher's sizes filled in.
    /// For a script job, only what the user gave. `cwd`, `after` and the paths in it are superseded below.
    pub spec: &'a Spec,
    pub token: &'a Token,
    /// Absolute. The submit command runs there.
    pub cwd: &'a str,
    /// `None` for a command job.
    pub script: Option<&'a UserScript>,
    /// From the spec. A command job has both, and its script redirects to them by itself.
    pub stdout: Option<&'a crate::OutputPath>,
    pub stderr: Option<&'a crate::OutputPath>,
    /// Absolute, and only for a script job.
    pub stdin: Option<&'a str>,
    /// Unfinished jobs to wait for.
    pub after: &'a [Parent],
    /// The `match` values of the interconnects that will do. The job must get exactly one.
    pub interconnects: &'a [String],
    /// The environment in which the submit command will run.
    pub client_env: &'a std::collections::BTreeMap<String, String>,
}

/// A user's batch script, which is submitted as it is.
#[derive(Clone, Debug)]
pub struct UserScript {
    /// Absolute. The file exists by the time that the submit command runs.
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Parent {
    pub id: String,
    pub is_array: bool,
    pub index: Option<u32>,
    pub on: Condition,
    /// The parent is a command job, whose script is ours.
    pub is_command: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Prepared {
    /// Lines for the top of a command job's script.
    pub directives: Vec<String>,
    /// Shell code that a command job runs before it reports its start. It may use `rmproxy_report` and `rmproxy_end`.
    pub prologue: Vec<String>,
    pub command: Command,
    /// The name that the user knows the job by; for a script job it may come from a directive.
    pub name: String,
    /// The name in the scheduler's lists.
    pub native_name: String,
    /// For a script job, where it will write, if that can be told from its options and directives.
    pub output: Option<OutputFiles>,
    /// The job's elements, from the spec or from a script's directives.
    pub array: Option<Indices>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Submitted {
    Accepted {
        id: String,
        diagnostics: Vec<Diagnostic>,
    },
    /// It is certain that no job will run.
    Refused(Error),
    /// The job may or may not exist. The text says what happened.
    Unclear(String),
}

/// Pieces of POSIX `sh` for a command job's script. The words are expanded inside double quotes.
#[derive(Clone, Debug, Default)]
pub struct JobVariables {
    /// A word that gives the id as `read_submit` does; in an element, that of its array.
    pub id: String,
    /// A word that gives the index of an element. It is used only in arrays.
    pub index: String,
    /// A word that gives the number of earlier attempts.
    pub restarts: String,
    /// A command that prints one line for each node of the job, with the node's features
    /// separated by commas, as the `match` of an interconnect names them.
    pub node_features: Option<String>,
    /// Exit codes that the scheduler reads as a request, such as to requeue. They settle nothing.
    pub special_exit_codes: Vec<i32>,
}
