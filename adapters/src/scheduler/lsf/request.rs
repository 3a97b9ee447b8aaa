//! Turns a job into a bsub command.
//!
//! Every option goes on the command line. A `-R` there replaces all those in directives, and a
//! directive has no way to escape a quote.

use super::{
    installation::{Lsf, TRIES},
    output_files, resources,
    user_options::{BsubOption, UserOptions},
};
use crate::{
    output_path::{OutputFiles, OutputPath},
    query::Command,
    scheduler::{Parent, Prepared, Submission},
};
use rmproxy_protocol::{ArraySpec, Condition, Diagnostic, ErrorKind, Indices, Result, reading::quoted};

const MAX_VALUE_BYTES: usize = 4_094;
const MAX_NAME_CHARACTERS: usize = 200;
/// They silence bsub's reply, make it wait, or make it only check the job.
const HIDDEN_VARIABLES: [&str; 3] = ["BSUB_QUIET", "BSUB_BLOCK", "BSUB_CHK_RESREQ"];

pub(super) struct BsubOptions<'a> {
    pub user: &'a UserOptions,
    /// They start as `scheduler_args`.
    options: Vec<BsubOption>,
    pub diagnostics: Vec<Diagnostic>,
}

impl BsubOptions<'_> {
    /// Adds an option that may be repeated. `field` is the part of the spec that a refusal names.
    pub(super) fn add(&mut self, field: &str, name: &str, value: impl ToString) -> Result<()> {
        let value = value.to_string();
        let fault = if value.trim().is_empty() {
            "is empty".into()
        } else if value.contains(char::is_control) {
            "holds a line break or another control character, which LSF cannot take".into()
        } else if value.len() > MAX_VALUE_BYTES {
            format!("makes {name} {} bytes long, and LSF takes {MAX_VALUE_BYTES}", value.len())
        } else {
            self.options.push(BsubOption { name: name.into(), value: Some(value) });
            return Ok(());
        };
        Err(ErrorKind::InvalidSpec.error(format!("`{field}` {fault}")))
    }

    /// Sets an option unless `scheduler_args` do.
    pub(super) fn set(&mut self, field: &str, name: &str, value: Option<impl ToString>) -> Result<()> {
        value.filter(|_| !self.user.has_argument(name)).map_or(Ok(()), |value| self.add(field, name, value))
    }

    /// Sets a value that includes the user's own.
    fn replace(&mut self, field: &str, name: &str, value: String) -> Result<()> {
        self.options.retain(|option| option.name != name);
        self.add(field, name, value)
    }

    pub(super) fn flag(&mut self, name: &str) {
        if !self.user.has_argument(name) {
            self.options.push(BsubOption { name: name.into(), value: None });
        }
    }

    /// The value that bsub will use for an option that has two spellings.
    fn effective(&self, names: [&str; 2]) -> Option<&str> {
        let given = self.options.iter().rfind(|option| names.contains(&option.name.as_str()));
        given.and_then(|option| option.value.as_deref()).or_else(|| names.iter().find_map(|name| self.user.value(name)))
    }
}

pub(super) fn prepare(lsf: &Lsf, job: &Submission) -> Result<Prepared> {
    let user = UserOptions::read(job)?;
    let mut request = BsubOptions { user: &user, options: user.arguments.clone(), diagnostics: Vec::new() };
    let (name, native_name, array) = add_name(&mut request, job)?;
    resources::add_options(&mut request, lsf, job)?;
    add_dependencies(&mut request, job.after)?;
    add_environment(&mut request, job)?;
    let output = if job.script.is_some() {
        add_script_files(&mut request, job, array.is_some())?
    } else {
        // Our script redirects by itself. Without a file, LSF would send a mail for each job.
        request.set("stdout", "-o", (!user.has_argument("-oo")).then_some("/dev/null"))?;
        if !user.has_argument("-r") {
            request.flag("-rn");
        }
        None
    };
    let description = user.value("-Jd").map_or(job.token.to_string(), |own| format!("{own} {}", job.token));
    request.replace("-Jd", "-Jd", description)?;

    let limits_tries = !job.client_env.contains_key(TRIES.0);
    let args = request.options.into_iter().flat_map(|option| [Some(option.name), option.value]).flatten();
    Ok(Prepared {
        deferred: Vec::new(),
        directives: Vec::new(),
        // The job inherits bsub's environment.
        prologue: limits_tries.then(|| format!("unset {}", TRIES.0)).into_iter().chain(job.cpus_per_rank()).collect(),
        command: Command {
            stdin: job.script.map(|script| script.text.clone().into()),
            unset: HIDDEN_VARIABLES.map(String::from).into_iter().chain(job.outer_mpi_settings()).collect(),
            env: Vec::from_iter(limits_tries.then(|| (TRIES.0.into(), TRIES.1.into()))),
            ..Command::new("bsub", args)
        },
        name,
        native_name,
        output,
        array,
        diagnostics: request.diagnostics,
    })
}

/// Brackets would make an array, and `*`, `/` and quotes have meanings where jobs are named.
pub(super) fn legal_name(name: &str) -> String {
    let legal = |c: char| if c.is_alphanumeric() || "_-.+".contains(c) { c } else { '_' };
    let name: String = name.trim_start_matches('-').chars().take(MAX_NAME_CHARACTERS).map(legal).collect();
    if name.chars().all(|c| c.is_ascii_digit()) { format!("job{name}") } else { name }
}

/// The user's name, LSF's, and the indices. LSF has them all in one option: `NAME[INDICES]%THROTTLE`.
fn add_name(request: &mut BsubOptions, job: &Submission) -> Result<(String, String, Option<Indices>)> {
    let invalid = |why: String| ErrorKind::InvalidSpec.in_field("array", why);
    let own = request.user.value("-J").unwrap_or_default();
    let (own_name, own_array) = own.split_at(own.find('[').unwrap_or(own.len()));
    if job.script.is_none() && !own_array.is_empty() {
        return Err(invalid("-J in `scheduler_args` cannot make a command job an array".into()).hint("use `array`"));
    }
    // LSF would name the job after the script's whole text.
    let file_name = job.script.and_then(|script| script.path.rsplit('/').next()).unwrap_or("job");
    let keeps_own = !own_name.is_empty() && (job.attributes.name.is_none() || request.user.has_argument("-J"));
    let name = job.attributes.name.as_deref().unwrap_or(if keeps_own { own_name } else { file_name });
    let native_name = if keeps_own { own_name.into() } else { legal_name(name) };
    let suffix = match &job.attributes.array {
        Some(ArraySpec { indices, throttle: Some(throttle) }) => format!("[{indices}]%{throttle}"),
        Some(ArraySpec { indices, .. }) => format!("[{indices}]"),
        None => own_array.into(),
    };
    let ranges = suffix.strip_prefix('[').map(|rest| rest.split(']').next().unwrap_or(rest));
    let indices = ranges.map(str::parse::<Indices>).transpose().map_err(invalid)?;
    if indices.as_ref().is_some_and(|indices| indices.as_slice().contains(&0)) {
        return Err(invalid("LSF counts from 1".into()).hint("start at 1, and subtract 1 in the program"));
    }
    request.replace(if indices.is_some() { "array" } else { "name" }, "-J", format!("{native_name}{suffix}"))?;
    Ok((name.into(), native_name, indices))
}

fn condition(parent: &Parent) -> String {
    let job = parent.index.map_or(parent.id.clone(), |index| format!("{}[{index}]", parent.id));
    match parent.on {
        Condition::Success => format!("done({job})"),
        Condition::Any => format!("ended({job})"),
        // `exit` would need every element to fail.
        Condition::Failure if parent.is_array && parent.index.is_none() => format!("ended({job}) && numexit({job},>0)"),
        Condition::Failure => format!("exit({job})"),
    }
}

fn add_dependencies(request: &mut BsubOptions, parents: &[Parent]) -> Result<()> {
    if parents.is_empty() {
        return Ok(());
    }
    let own = request.user.value("-w").map(|own| format!("({own})"));
    let all: Vec<_> = own.into_iter().chain(parents.iter().map(condition)).collect();
    request.replace("after", "-w", all.join(" && "))?;
    // Otherwise the job waits for ever.
    request.flag("-ti");
    Ok(())
}

fn add_environment(request: &mut BsubOptions, job: &Submission) -> Result<()> {
    let from_spec = job.attributes.inherit_env.filter(|_| !request.user.has_argument("-env"));
    let list = match from_spec {
        Some(true) => request.user.has_directive("-env").then_some("all"),
        Some(false) => Some("none"),
        None => request.user.value("-env"),
    };
    let Some(list) = list.map(str::trim) else { return Ok(()) };
    let passes_all = list.split(',').next().is_some_and(|first| first.trim() == "all");
    if job.script.is_none() || passes_all || job.attributes.env.is_empty() {
        return request.set("inherit_env", "-env", from_spec.map(|_| list));
    }
    // A bare name takes its value from bsub's environment, so the value needs no quoting.
    let own = Some(list).filter(|list| *list != "none");
    let names: Vec<_> = own.into_iter().chain(job.attributes.env.keys().map(String::as_str)).collect();
    request.replace("env", "-env", names.join(","))
}

/// Passes on the paths in the spec, and works out where the script will write.
fn add_script_files(request: &mut BsubOptions, job: &Submission, is_array: bool) -> Result<Option<OutputFiles>> {
    let (user, stdin) = (request.user, job.stdin.map(OutputPath::literal));
    let streams = [
        ("stdout", job.stdout, ["-o", "-oo"]),
        ("stderr", job.stderr, ["-e", "-eo"]),
        ("stdin", stdin.as_ref(), ["-is", "-i"]),
    ];
    for (field, path, [other, usual]) in streams {
        // Only the same spelling is sure to replace the user's.
        let name = if user.value(other).is_some() { other } else { usual };
        request.set(field, name, path.map(|path| output_files::pattern(field, path)).transpose()?)?;
    }
    let Some(stdout) = request.effective(["-o", "-oo"]) else {
        let script = quoted(job.script.map_or("", |script| &script.path));
        let message = format!("{script} names no output file, so LSF mails the output: set `stdout`, or #BSUB -o");
        request.diagnostics.push(Diagnostic::warning("output_mailed", message));
        return Ok(None);
    };
    // In these cases bjobs is asked later.
    let is_repeated = ["-o", "-oo", "-e", "-eo"].iter().any(|name| user.values(name).len() > 1);
    let cwd = Some(job.cwd).filter(|_| user.value("-cwd").or(user.value("-outdir")).is_none());
    Ok(output_files::files(stdout, request.effective(["-e", "-eo"]), cwd, is_array).filter(|_| !is_repeated))
}
