//! Collects a job's qsub options: as directives where the script is ours, or else as arguments.

use super::{
    Dialect, deferral,
    options::{Options, Source},
    output_files,
};
use crate::{
    job::invalid,
    query::Command,
    scheduler::{Parent, Prepared, Submission},
};
use rmproxy_protocol::{Condition, Diagnostic, Error, ErrorKind, Indices, Result, reading::quoted};
use std::fmt::Display;

/// The variable that carries the token. Any other field that a user can set means something already.
pub(super) const TOKEN_VARIABLE: &str = "RMPROXY_TOKEN";

/// qsub reads a directive into a buffer of 4096 bytes.
const MAX_VALUE_BYTES: usize = 4_000;

/// With `-V`, these would make a job mistake itself for the one that submitted it.
const SET_IN_A_JOB: [&str; 9] = [
    "PBS_JOB*",
    "PBS_ARRAY*",
    "PBS_NODE*",
    "PBS_NUM_*",
    "PBS_NP",
    "PBS_GPUFILE",
    "PBS_ENVIRONMENT",
    "PBS_QUEUE",
    TOKEN_VARIABLE,
];
const ALSO_SET_IN_A_JOB: [&str; 4] = ["TMPDIR", "NCPUS", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"];

pub(crate) struct QsubOptions<'a> {
    pub dialect: &'static Dialect,
    pub job: &'a Submission<'a>,
    /// The user's, and ours as they are added.
    pub options: Options,
    pub diagnostics: Vec<Diagnostic>,
    /// The server's name, as its job ids end. Empty if it is not known.
    pub server: &'a str,
    deferred: Vec<Parent>,
    directives: Vec<String>,
    /// These go before `scheduler_args`, which override them.
    arguments: Vec<String>,
    /// These go after `scheduler_args`, whose value they include.
    last_arguments: Vec<String>,
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.+".contains(c)
}

/// Refuses a text that is more than a name, and so could add to a list of resources.
pub(crate) fn word<'t>(field: &str, text: &'t str) -> Result<&'t str> {
    if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(|c| is_plain(c) && c != '+') {
        return Ok(text);
    }
    Err(invalid(field, format!("{} is not a name that qsub takes", quoted(text)), "use letters, digits, _, - and ."))
}

pub(crate) fn unsupported(field: &str, problem: impl Display, fix: impl Into<String>) -> Error {
    ErrorKind::Unsupported.in_field(field, format!("{problem}")).hint(fix)
}

pub(super) fn legal_name(name: &str, longest: usize) -> String {
    let start = (!name.starts_with(|c: char| c.is_ascii_alphabetic())).then_some('j');
    start.into_iter().chain(name.chars().map(|c| if is_plain(c) { c } else { '_' })).take(longest).collect()
}

impl<'a> QsubOptions<'a> {
    /// `site_options` are those that the server adds to every qsub.
    pub(crate) fn new(dialect: &'static Dialect, job: &'a Submission<'a>, site_options: &str) -> Result<Self> {
        let mut options = Options::read(dialect, job, site_options)?;
        let diagnostics = std::mem::take(&mut options.warnings);
        let (deferred, directives, arguments, last_arguments) = Default::default();
        Ok(Self { dialect, job, options, diagnostics, server: "", deferred, directives, arguments, last_arguments })
    }

    pub(crate) fn flag(&mut self, letter: char) {
        self.options.add(Source::Spec, letter, "");
        match self.job.script {
            None => self.directives.push(format!("#PBS -{letter}")),
            Some(_) => self.arguments.push(format!("-{letter}")),
        }
    }

    /// `field` is the part of the spec that a refusal names. Users' text in `value` has been checked.
    pub(crate) fn set(&mut self, field: &str, letter: char, value: impl Display) -> Result<()> {
        let value = value.to_string();
        if value.len() > MAX_VALUE_BYTES {
            let problem = format!("it makes -{letter} {} bytes long, and qsub takes {MAX_VALUE_BYTES}", value.len());
            return Err(invalid(field, problem, "shorten it, or split the job"));
        }
        self.options.add(Source::Spec, letter, &value);
        let quote = if value.contains([' ', '#']) { "\"" } else { "" };
        match self.job.script {
            None => self.directives.push(format!("#PBS -{letter} {quote}{value}{quote}")),
            Some(_) => self.arguments.extend([format!("-{letter}"), value]),
        }
        Ok(())
    }

    /// Sets an option to a text of the user's.
    pub(crate) fn set_text(&mut self, field: &str, letter: char, text: &str) -> Result<()> {
        let problem = match text.chars().find(|c| c.is_control() || !(self.dialect.allows_in_argument)(*c)) {
            Some(c) => format!("{}'s qsub cannot take the {c:?} in {}", self.dialect.title, quoted(text)),
            None if text.is_empty() => "it is empty".into(),
            None => return self.set(field, letter, text),
        };
        Err(invalid(field, problem, "change it, or leave it out"))
    }

    /// Whether the daemon is to wait for `parent` in the server's place. If it should and cannot, there is a warning.
    fn defers(&mut self, parent: &Parent, has_history: bool) -> bool {
        if !parent.is_conditional || !self.dialect.deleted_with_parent.contains(&parent.on) {
            return false;
        }
        let hint = if self.options.value('a').is_some() {
            "it would not without qsub's -a"
        } else if parent.on == Condition::Failure && !parent.is_command && !has_history {
            "it would not with `on: any`, or if the site kept a job history"
        } else {
            return true;
        };
        let message = format!(
            "if job {} never starts because its own `after` is not met, {} deletes this job with it",
            parent.id, self.dialect.title
        );
        self.diagnostics
            .push(Diagnostic { hint: Some(hint.into()), ..Diagnostic::warning("deleted_with_parent", message) });
        false
    }

    /// `kind` gives the word and the id for one parent, or refuses it. `has_history` is whether the server tells how a
    /// script has ended.
    pub(crate) fn add_dependencies(
        &mut self,
        has_history: bool,
        kind: impl Fn(&Parent, &str) -> Result<String>,
    ) -> Result<()> {
        let mut links = Vec::new();
        for parent in self.job.after {
            if parent.is_array && parent.index.is_none() && parent.on != Condition::Any {
                let problem = format!("{} does not tell reliably whether a whole array succeeded", self.dialect.title);
                return Err(unsupported("after", problem, "use `on: any`, or `proxyctl wait` for the array first"));
            }
            let condition = match parent.on {
                Condition::Success => "afterok",
                Condition::Failure => "afternotok",
                Condition::Any => "afterany",
            };
            let link = kind(parent, condition)?;
            if self.defers(parent, has_history) {
                self.deferred.push(parent.clone());
            } else {
                links.push(link);
            }
        }
        if let Some(parent) = self.deferred.first() {
            let message = format!(
                "this job starts only when rmproxy's daemon has seen job {} end, since {} could delete it with that job",
                parent.id, self.dialect.title
            );
            let hint = Some("the daemon stays for that; if it is killed, any proxyctl command starts it again".into());
            self.diagnostics.push(Diagnostic { hint, ..Diagnostic::note("waits_for_daemon", message) });
            self.set("after", 'a', deferral::NEVER)?;
        }
        if links.is_empty() {
            return Ok(());
        }
        let own = self.options.setting('W', "depend");
        let all: Vec<_> = own.iter().map(|(_, own)| own.clone()).chain(links).collect();
        let value = format!("depend={}", all.join(","));
        match own {
            Some((Source::Argument, _)) => self.last_arguments.extend(["-W".into(), value]),
            _ => self.set("after", 'W', value)?,
        }
        Ok(())
    }

    /// Returns the name that the user knows the job by, and the scheduler's.
    fn add_name(&mut self, longest: usize) -> Result<(String, String)> {
        let file = self.job.script.and_then(|script| script.path.rsplit('/').next()).unwrap_or("job");
        let name = self.job.attributes.name.as_deref().or(self.options.value('N')).unwrap_or(file).to_owned();
        let is_file_legal = file.len() <= longest && file.chars().all(self.dialect.allows_in_name);
        if self.job.attributes.name.is_some() || (self.options.value('N').is_none() && !is_file_legal) {
            self.set("name", 'N', legal_name(&name, longest))?;
        }
        Ok((name, self.options.value('N').unwrap_or(file).into()))
    }

    /// A second `-v` would replace the first, so the token joins the user's list.
    fn add_variables(&mut self) -> Result<()> {
        let attributes = self.job.attributes;
        match (attributes.inherit_env, self.options.value('V')) {
            (Some(true), _) => self.flag('V'),
            (Some(false), Some(_)) => {
                return Err(invalid("inherit_env", "qsub cannot undo the -V that the job has", "remove one of them"));
            }
            _ => {}
        }
        let token = format!("{TOKEN_VARIABLE}={}", self.job.token);
        let mut list = vec![token.as_str()];
        list.extend(self.options.value('v'));
        for (name, value) in attributes.env.iter().filter(|_| self.job.script.is_some()) {
            if let Some(c) = value.chars().find(|c| self.dialect.mangled_in_variables.contains(c)) {
                let problem = format!("qsub would change the {c:?} in the value of {name}");
                return Err(invalid("env", problem, "set the variable in the script"));
            }
            // A bare name takes its value from qsub's environment.
            list.push(name);
        }
        self.last_arguments.extend(["-v".into(), list.join(",")]);
        Ok(())
    }

    fn refuse_what_cannot_be_followed(&self) -> Result<()> {
        let is_on = |name| self.options.setting('W', name).is_some_and(|(_, on)| on.eq_ignore_ascii_case("true"));
        let has = |letter| self.options.value(letter).is_some();
        let faults = [
            (has('I') || is_on("interactive"), "-I needs a terminal"),
            (is_on("block"), "-W block=true keeps qsub from returning"),
            (has('z'), "-z hides the job's id"),
            (self.options.value('q').is_some_and(|queue| queue.contains('@')), "-q with @ names another server"),
        ];
        let Some((_, fault)) = faults.into_iter().find(|fault| fault.0) else { return Ok(()) };
        let message = format!("the job could not be followed: qsub's {fault}");
        Err(ErrorKind::InvalidSpec.error(message).hint("remove it from the script or from `scheduler_args`"))
    }

    fn array(&self) -> Result<Option<Indices>> {
        let letter = self.dialect.array_option;
        let Some(text) = self.options.value(letter) else { return Ok(None) };
        if self.job.script.is_none() && self.options.source(letter) == Some(Source::Argument) {
            return Err(invalid("scheduler_args", format!("-{letter} makes an array"), "use the field `array`"));
        }
        let indices = text.split('%').next().unwrap_or(text).parse();
        indices.map(Some).map_err(|why| ErrorKind::InvalidSpec.error(format!("-{letter}: {why}")))
    }

    /// Adds the fields that both schedulers spell alike.
    pub(crate) fn finish(mut self, longest_name: usize) -> Result<Prepared> {
        let (job, attributes) = (self.job, self.job.attributes);
        let (name, native_name) = self.add_name(longest_name)?;
        if let Some(seconds) = attributes.time.map(|time| time.seconds()) {
            let (hours, minutes) = (seconds / 3_600, seconds / 60 % 60);
            self.set("time", 'l', format!("walltime={hours:02}:{minutes:02}:{:02}", seconds % 60))?;
        }
        if attributes.hold == Some(true) {
            self.flag('h');
        }
        let array = self.array()?;
        let mut unset: Vec<String> = SET_IN_A_JOB.map(String::from).into();
        unset.extend(job.outer_mpi_settings());
        if job.client_env.contains_key("PBS_JOBID") {
            unset.extend(ALSO_SET_IN_A_JOB.map(String::from));
        }
        let output = if job.script.is_some() {
            output_files::of_script(&mut self, &native_name, array.is_some())?
        } else {
            // Our script redirects by itself.
            self.set("stdout", 'o', "/dev/null")?;
            self.set("stderr", 'j', "oe")?;
            // It cannot tell a second run from the first, but PBS refuses an array that is not rerunnable.
            self.set("command", 'r', if array.is_some() { "y" } else { "n" })?;
            unset.push("PBS_DPREFIX".into());
            None
        };
        self.add_variables()?;
        self.refuse_what_cannot_be_followed()?;
        let mut args = [self.arguments, attributes.scheduler_args.clone(), self.last_arguments].concat();
        args.extend(job.script.map(|script| script.path.clone()));
        let command = Command { unset, ..Command::new("qsub", args) };
        let Self { directives, deferred, diagnostics, .. } = self;
        Ok(Prepared {
            directives,
            command,
            name,
            native_name,
            output,
            array,
            deferred,
            diagnostics,
            ..Prepared::default()
        })
    }
}
