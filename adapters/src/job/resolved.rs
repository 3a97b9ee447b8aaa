//! The job as the linter, a preview and a submit all see it.

use super::{
    attributes::Attributes,
    check::check_values,
    checked::CheckedSpec,
    fields::{fields_of, with_defaults},
    programs,
    setup::Setup,
    sweep,
    table::Table,
};
use rmproxy_protocol::{Binding, Checkpoint, ErrorKind, Interconnect, Result, Spec, Walltime};
use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

/// A valid job with its cluster's overrides, its profile's defaults and the text of its files.
#[derive(Debug)]
pub struct ResolvedJob {
    /// What is stored: the spec with the overrides and the table's text, and without the defaults.
    pub spec: Arc<Spec>,
    /// Absolute. The submit command runs there.
    pub cwd: String,
    /// What a leading `~/` stands for.
    pub home: String,
    pub attributes: Attributes,
    /// The three are as they were written.
    pub stdin: Option<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub work: Work,
    /// A job that waits for a debugger has none: a process has one tracer.
    pub backtrace: bool,
    /// The names of the fields that `spec` sets.
    explicit: BTreeSet<String>,
    /// Those that the defaults set too.
    present: BTreeSet<String>,
}

/// What a job runs.
#[derive(Debug)]
pub enum Work {
    Command(Box<CommandJob>),
    Script(ScriptJob),
}

/// A job whose script is written for it.
#[derive(Debug)]
pub struct CommandJob {
    /// By default, that of the program.
    pub name: String,
    /// The program and its arguments. It is never empty.
    pub command: Vec<String>,
    pub wrapper: Vec<String>,
    pub setup: Setup,
    /// What the program reads, in the place of the job's `stdin`.
    pub stdin_text: Option<String>,
    /// A launcher's name, or `auto`.
    pub launcher: String,
    pub launcher_args: Vec<String>,
    pub labels: bool,
    pub elastic: bool,
    pub wait_for_debugger: Option<Walltime>,
    pub bind: Option<Binding>,
    pub interconnect: Option<Interconnect>,
    pub checkpoint: Option<Checkpoint>,
    /// That of a sweep. The job's `array` then has the rows to run.
    pub table: Option<Table>,
}

/// A job that brings its own script.
#[derive(Debug)]
pub struct ScriptJob {
    pub script: UserScript,
    pub args: Vec<String>,
}

/// A user's batch script, which is submitted as it is.
#[derive(Clone, Debug)]
pub struct UserScript {
    /// Absolute. The file exists by the time that the submit command runs.
    pub path: String,
    pub text: String,
}

/// What the server has found on the file system for a [`CheckedSpec`].
pub struct JobFiles {
    /// The spec's `directory`, made absolute.
    pub cwd: String,
    pub home: String,
    /// From `script` or `script_text`.
    pub script: Option<UserScript>,
    /// The text of the spec's `unread_table`.
    pub table: Option<String>,
}

impl ResolvedJob {
    pub fn new(spec: CheckedSpec, defaults: &Spec, files: JobFiles) -> Result<Self> {
        let mut spec = spec.into_spec();
        if let Some(text) = files.table {
            // It is stored with the job, so that a rerun of some elements gets the same rows.
            Arc::make_mut(&mut spec).parameters_text = Some(text);
        }
        let (table, rows) = sweep::read(&spec)?.unzip();
        let names = |spec: &Spec| fields_of(spec).into_iter().map(|(name, _)| name).collect::<BTreeSet<_>>();
        let (merged, mut explicit) = (with_defaults(&spec, defaults)?, names(&spec));
        let present = match &merged {
            Cow::Borrowed(_) => explicit.clone(),
            // Values that are each valid may not go together.
            Cow::Owned(merged) => check_values(merged).map(|()| names(merged))?,
        };
        explicit.extend(spec.bluegene.as_ref().and_then(|options| options.mode).map(|_| "bluegene.mode".into()));
        let mut attributes = Attributes::of(&merged);
        attributes.array = rows.or(attributes.array);
        let work = match (&merged.command, files.script) {
            (Some(command), _) => {
                let job = CommandJob::new(command, &merged, table);
                attributes.name = Some(job.name.clone());
                Work::Command(Box::new(job))
            }
            (None, Some(script)) => {
                programs::refuse_as_script(&script, &merged)?;
                Work::Script(ScriptJob { script, args: merged.script_args.clone() })
            }
            (None, None) => return Err(ErrorKind::Internal.error("the job's script was not read")),
        };
        let (stdin, stdout, stderr) = (merged.stdin.clone(), merged.stdout.clone(), merged.stderr.clone());
        let backtrace = merged.backtrace == Some(true) && merged.wait_for_debugger.is_none();
        Ok(Self {
            spec,
            cwd: files.cwd,
            home: files.home,
            attributes,
            stdin,
            stdout,
            stderr,
            work,
            backtrace,
            explicit,
            present,
        })
    }

    /// `None` for a script job.
    pub fn command_job(&self) -> Option<&CommandJob> {
        if let Work::Command(job) = &self.work { Some(job) } else { None }
    }

    /// `None` for a command job.
    pub fn script(&self) -> Option<&UserScript> {
        if let Work::Script(job) = &self.work { Some(&job.script) } else { None }
    }

    /// Whether the job itself sets a field of the spec, or `bluegene.mode`. A default that does not fit is often
    /// left out where the job's own word is refused.
    pub(crate) fn is_explicit(&self, field: &str) -> bool {
        self.explicit.contains(field)
    }

    /// Whether the job or the profile's defaults set a field of the spec.
    pub(crate) fn has(&self, field: &str) -> bool {
        self.present.contains(field)
    }
}

impl CommandJob {
    /// Whether the command is our own, which holds an allocation's nodes.
    pub fn is_allocation(&self) -> bool {
        self.command.get(1).is_some_and(|role| role == super::ALLOCATION_ROLE)
    }

    fn new(command: &[String], spec: &Spec, table: Option<Table>) -> Self {
        let program = command.first().and_then(|path| path.rsplit('/').find(|part| !part.is_empty()));
        Self {
            name: spec.name.clone().unwrap_or_else(|| program.unwrap_or("job").chars().take(63).collect()),
            command: command.into(),
            wrapper: spec.wrapper.clone(),
            setup: Setup::of(spec),
            stdin_text: spec.stdin_text.clone(),
            launcher: spec.launcher.clone().unwrap_or_else(|| "auto".into()),
            launcher_args: spec.launcher_args.clone(),
            labels: spec.labels == Some(true),
            elastic: spec.elastic == Some(true),
            wait_for_debugger: spec.wait_for_debugger,
            bind: spec.bind,
            interconnect: spec.interconnect.clone(),
            checkpoint: spec.checkpoint.clone(),
            table,
        }
    }
}
