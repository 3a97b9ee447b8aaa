//! What goes into a submit command, and what comes out of it.

use crate::{
    job::{Attributes, UserScript},
    output_path::OutputFiles,
    query::{Command, Output},
    report::Token,
    shell::Hosts,
};
use rmproxy_protocol::{Condition, Diagnostic, Error, ErrorKind, Indices, Node};

/// A job as the scheduler is to see it.
pub struct Submission<'a> {
    /// For a command job, with its name and the launcher's sizes. For a script job, only what the user gave.
    pub attributes: &'a Attributes,
    pub token: &'a Token,
    /// Absolute. The submit command runs there.
    pub cwd: &'a str,
    /// The job names its directory, and does not just start in the client's.
    pub names_cwd: bool,
    /// `None` for a command job.
    pub script: Option<&'a UserScript>,
    pub script_args: &'a [String],
    /// Whether to warn of directives that have no effect. The linter says that with a place, where it has found any.
    pub warns_of_directives: bool,
    /// The job has a `checkpoint`, and will have itself run again.
    pub requeues: bool,
    /// The job gives its launcher options, and so may place its ranks by itself.
    pub has_launcher_args: bool,
    /// From the spec. A command job has both, and its script redirects to them by itself.
    pub stdout: Option<&'a crate::output_path::OutputPath>,
    pub stderr: Option<&'a crate::output_path::OutputPath>,
    /// Absolute, and only for a script job.
    pub stdin: Option<&'a str>,
    /// Unfinished jobs to wait for.
    pub after: &'a [Parent],
    /// The `match` values of the interconnects that will do. The job must get exactly one.
    pub interconnects: &'a [String],
    /// The cluster's nodes, for a job with `interconnects`. Empty if they are not known.
    pub nodes: &'a [Node],
    /// The environment in which the submit command will run.
    pub client_env: &'a std::collections::BTreeMap<String, String>,
}

impl Submission<'_> {
    /// The variables with which a job that submits this one shows its own MPI its own hosts. They must not be passed on.
    pub(super) fn outer_mpi_settings(&self) -> impl Iterator<Item = String> {
        let outer = self.client_env.iter().filter(|(_, value)| value.contains(Hosts::FOLDER));
        let names = outer.flat_map(|(name, _)| match name.as_str() {
            name @ "HYDRA_HOST_FILE" => vec![name, "HYDRA_RMK"],
            name @ "HYDRA_LAUNCHER_EXEC" => vec![name, "HYDRA_LAUNCHER"],
            name if name.contains("_MCA_") => vec![name],
            _ => Vec::new(),
        });
        names.map(String::from)
    }

    /// A line of `Prepared::prologue`, for a scheduler whose list of hosts counts CPUs and must be divided by it.
    pub(super) fn cpus_per_rank(&self) -> Option<String> {
        let cpus = self.attributes.cpus_per_task.filter(|cpus| cpus.get() > 1)?;
        Some(format!("rmproxy_cpus_per_rank={cpus}"))
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Parent {
    pub id: String,
    pub is_array: bool,
    pub index: Option<u32>,
    pub on: Condition,
    /// The parent is a command job, whose script is ours.
    pub is_command: bool,
    /// It is ours and still waits for a success or a failure itself, and so may never start.
    #[serde(default)]
    pub is_conditional: bool,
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
    /// The parents that the scheduler is not told of. It keeps the job waiting until `Scheduler::end_deferral`.
    pub deferred: Vec<Parent>,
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
    /// The words are a refusal's, but could also be those of a lost reply. It is one unless the scheduler lists the job.
    RefusedUnlessListed(Error),
    /// The job may or may not exist. The text says what happened.
    Unclear(String),
}

/// The error for a refused submit. Its message has the start of `reasons`, and its `scheduler_output` both of the
/// command's streams, since a site's filter may write to either.
pub(super) fn refusal(opening: &str, reasons: &[&str], hint: Option<&str>, output: &Output) -> Error {
    let joined = reasons.iter().fold(String::new(), |text, reason| match text.chars().last() {
        None => (*reason).into(),
        Some('.' | '!' | '?' | ':' | ';' | ',') => text + " " + reason,
        Some(_) => text + "; " + reason,
    });
    let cause: String = joined.chars().take(1_000).collect();
    let said = format!("{}\n{}", output.stdout_text().trim(), output.stderr_text().trim());
    let error = ErrorKind::SchedulerRefused.error(format!("{opening}: {cause}"));
    Error {
        hint: hint.map(String::from),
        ..error.scheduler_output(said.trim().chars().take(16_000).collect::<String>())
    }
}
