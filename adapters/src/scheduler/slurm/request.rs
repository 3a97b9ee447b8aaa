//! Turns a job into directives and an sbatch command.

use super::{
    comment,
    environment::{hidden_from_sbatch, variables_for},
    file_pattern::{self, Facts},
    installation::Slurm,
    job_row::is_number,
    resources, submit_reply,
    user_options::UserOptions,
};
use crate::{
    output_path::{OutputFiles, OutputPath},
    query::Command,
    scheduler::{Prepared, Submission},
};
use rmproxy_protocol::{ArraySpec, Condition, Diagnostic, ErrorKind, Indices, Result, reading::quoted};
use std::fmt::Display;

/// The options whose values slurmctld limits, and that limit.
const LIMITED: [&str; 5] = ["job-name", "comment", "output", "error", "input"];
const MAX_TEXT_BYTES: usize = 1_024;

/// Collects options: as directives where the script is ours and the text is safe, or else as arguments.
#[derive(Default)]
pub(super) struct SbatchOptions {
    writes_script: bool,
    directives: Vec<String>,
    /// These go before `scheduler_args`, which override them.
    arguments: Vec<String>,
    /// These go after `scheduler_args`, whose value they include.
    last_arguments: Vec<String>,
    unset: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

fn as_directive(option: &str, value: &str) -> Option<String> {
    // Some releases cut these words out of a directive, wherever they stand.
    let divides_job = ["hetjob", "packjob"].iter().any(|word| value.to_ascii_lowercase().contains(word));
    if divides_job || value.contains(|c: char| c.is_control() || "\"\\".contains(c)) {
        return None;
    }
    let quote = if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,:/%+@=".contains(c)) { "" } else { "\"" };
    Some(format!("#SBATCH --{option}={quote}{value}{quote}"))
}

fn check(field: &str, option: &str, value: &str) -> Result<()> {
    let fault = if value.is_empty() {
        "is empty".into()
    } else if value.contains('\0') {
        "holds a NUL character".into()
    } else if value.len() > MAX_TEXT_BYTES && LIMITED.contains(&option) {
        format!("makes --{option} {} bytes long, and Slurm takes {MAX_TEXT_BYTES}", value.len())
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidSpec.error(format!("`{field}` {fault}")))
}

impl SbatchOptions {
    pub(super) fn hide_variables(&mut self, option: &str) {
        self.unset.extend(variables_for(option).iter().map(|name| (*name).into()));
    }

    pub(super) fn flag(&mut self, option: &str) {
        self.hide_variables(option);
        if self.writes_script {
            self.directives.push(format!("#SBATCH --{option}"));
        } else {
            self.arguments.push(format!("--{option}"));
        }
    }

    /// `field` is the part of the spec that a refusal names.
    pub(super) fn set(&mut self, field: &str, option: &str, value: impl Display) -> Result<()> {
        let value = value.to_string();
        check(field, option, &value)?;
        self.hide_variables(option);
        match as_directive(option, &value).filter(|_| self.writes_script) {
            Some(directive) => self.directives.push(directive),
            None => self.arguments.push(format!("--{option}={value}")),
        }
        Ok(())
    }

    pub(super) fn set_some(&mut self, field: &str, option: &str, value: Option<impl Display>) -> Result<()> {
        value.map_or(Ok(()), |value| self.set(field, option, value))
    }

    /// Sets a value that includes the user's own, and so has to replace it.
    pub(super) fn set_merged(&mut self, field: &str, option: &str, value: String, user: &UserOptions) -> Result<()> {
        if user.argument(option).is_none() {
            return self.set(field, option, value);
        }
        check(field, option, &value)?;
        self.last_arguments.push(format!("--{option}={value}"));
        Ok(())
    }
}

pub(super) fn prepare(slurm: &Slurm, job: &Submission) -> Result<Prepared> {
    let attributes = job.attributes;
    let user = UserOptions::read(slurm, job)?;
    let mut request = SbatchOptions {
        writes_script: job.script.is_none(),
        unset: hidden_from_sbatch(job.client_env),
        diagnostics: user.warnings(job.warns_of_directives),
        ..SbatchOptions::default()
    };
    let file_name = job.script.and_then(|script| script.path.rsplit('/').next());
    let given_name = attributes.name.as_deref().or(job.script.is_none().then_some("job"));
    let native_name = user.effective("job-name", given_name).or(file_name).unwrap_or_default().to_owned();
    request.set_some("name", "job-name", given_name)?;
    resources::add_options(&mut request, slurm, job, &user)?;
    let array = add_array(&mut request, slurm, job, &user)?;
    add_dependencies(&mut request, job, &user)?;
    if job.requeues {
        if attributes.scheduler_args.iter().any(|argument| argument == "--no-requeue") {
            let problem = "with --no-requeue in `scheduler_args`, the job could not run again";
            return Err(ErrorKind::InvalidSpec.in_field("checkpoint", problem).hint("remove one of the two"));
        }
        request.flag("requeue");
    }
    let output = if job.script.is_some() {
        let user_name = Some(slurm.user.as_str()).filter(|name| !is_number(name));
        let facts = Facts {
            release: slurm.release,
            name: &native_name,
            is_array: array.is_some(),
            user: user_name,
            ..Facts::default()
        };
        add_script_files(&mut request, job, &user, facts)?
    } else {
        add_message_file(&mut request, job, array.is_some())?;
        None
    };
    let comment = comment::with_token(user.effective("comment", None).unwrap_or_default(), job.token);
    request.set_merged("--comment", "comment", comment, &user)?;
    add_environment(&mut request, job, &user)?;

    let mut args = [request.arguments, attributes.scheduler_args.clone(), request.last_arguments].concat();
    args.push("--parsable".into());
    match job.script {
        Some(_) if job.script_args.iter().any(|argument| argument == ":") => {
            return Err(ErrorKind::InvalidSpec.in_field("script_args", "sbatch cannot pass a lone `:` to a script"));
        }
        Some(script) => args.extend(std::iter::once(&script.path).chain(job.script_args).cloned()),
        // A line of `setup` or of an argument could pass for a #PBS directive.
        None => args.push("--ignore-pbs".into()),
    }
    Ok(Prepared {
        deferred: Vec::new(),
        directives: request.directives,
        prologue: Vec::new(),
        command: Command { unset: request.unset, stop_at: submit_reply::NO_ROOM, ..Command::new("sbatch", args) },
        name: attributes.name.clone().unwrap_or_else(|| native_name.clone()),
        native_name,
        output,
        array,
        diagnostics: request.diagnostics,
    })
}

fn add_array(
    request: &mut SbatchOptions,
    slurm: &Slurm,
    job: &Submission,
    user: &UserOptions,
) -> Result<Option<Indices>> {
    let from_spec = job.attributes.array.as_ref().map(ArraySpec::to_string);
    request.set_some("array", "array", from_spec.as_ref())?;
    let text = if job.script.is_some() {
        user.effective("array", from_spec.as_deref())
    } else {
        request.hide_variables("array");
        from_spec.as_deref()
    };
    let Some(text) = text else { return Ok(None) };
    let ranges = text.split('%').next().unwrap_or(text).trim_matches(['[', ']']);
    let indices: Indices = ranges.parse().map_err(|why| ErrorKind::InvalidSpec.error(format!("--array: {why}")))?;
    let highest = indices.as_slice().last().copied().unwrap_or_default();
    match slurm.max_array_size {
        Some(0) => {
            Err(ErrorKind::Unsupported.in_field("array", "this cluster has arrays turned off (MaxArraySize is 0)"))
        }
        Some(size) if highest >= size => {
            let problem = format!("the index {highest} is above this cluster's highest, {}", size - 1);
            let hint =
                format!("MaxArraySize is {size}: use lower indices, or give a `command`, which is submitted in parts");
            Err(ErrorKind::InvalidSpec.in_field("array", problem).hint(hint))
        }
        _ => Ok(Some(indices)),
    }
}

fn add_dependencies(request: &mut SbatchOptions, job: &Submission, user: &UserOptions) -> Result<()> {
    if job.after.is_empty() {
        return Ok(());
    }
    let own = user.effective("dependency", None).filter(|own| !own.is_empty());
    if let Some(own) = own.filter(|own| own.contains('?')) {
        let problem = format!("Slurm cannot add a condition to the alternatives in {}", quoted(own));
        return Err(ErrorKind::InvalidSpec.in_field("after", problem).hint("use either `after` or --dependency"));
    }
    let parents = job.after.iter().map(|parent| {
        let condition = match parent.on {
            Condition::Success => "afterok",
            Condition::Failure => "afternotok",
            Condition::Any => "afterany",
        };
        format!("{condition}:{}{}", parent.id, parent.index.map(|index| format!("_{index}")).unwrap_or_default())
    });
    let all: Vec<_> = own.map(String::from).into_iter().chain(parents).collect();
    request.set_merged("after", "dependency", all.join(","), user)?;
    // Otherwise the job waits for ever.
    request.set("after", "kill-on-invalid-dep", "yes")
}

fn pattern(field: &str, path: Option<&OutputPath>, is_array: bool) -> Result<Option<String>> {
    let write = |path| {
        file_pattern::write(path, is_array).ok_or_else(|| {
            let shown = quoted(&path.resolve(None, None));
            let problem = format!("Slurm cannot put the job's id into {shown}, which has a backslash");
            ErrorKind::InvalidSpec.in_field(field, problem).hint(format!("set `{field}` to a path without a backslash"))
        })
    };
    path.map(write).transpose()
}

/// Our script redirects by itself, so Slurm's only file is for its own messages, such as the time limit's.
fn add_message_file(request: &mut SbatchOptions, job: &Submission, is_array: bool) -> Result<()> {
    request.set("stderr", "output", pattern("stderr", job.stderr, is_array)?.as_deref().unwrap_or("/dev/null"))?;
    request.hide_variables("error");
    request.hide_variables("input");
    request.set("stderr", "open-mode", "append")
}

/// Passes on the paths in the spec, and works out where the script will write.
fn add_script_files(
    request: &mut SbatchOptions,
    job: &Submission,
    user: &UserOptions,
    facts: Facts,
) -> Result<Option<OutputFiles>> {
    let stdout = pattern("stdout", job.stdout, facts.is_array)?;
    let stderr = pattern("stderr", job.stderr, facts.is_array)?;
    request.set_some("stdout", "output", stdout.as_ref())?;
    request.set_some("stderr", "error", stderr.as_ref())?;
    request.set_some("stdin", "input", pattern("stdin", job.stdin.map(OutputPath::literal).as_ref(), false)?)?;
    if user.has_foreign_directives() {
        return Ok(None);
    }
    let cwd = match user.effective("chdir", None) {
        Some(directory) if directory.starts_with('/') => directory.to_owned(),
        Some(directory) => format!("{}/{directory}", job.cwd.trim_end_matches('/')),
        None => job.cwd.to_owned(),
    };
    let facts = Facts { cwd: &cwd, ..facts };
    let stdout = user.effective("output", stdout.as_deref()).unwrap_or(file_pattern::default(facts.is_array));
    let stderr = user.effective("error", stderr.as_deref()).unwrap_or(stdout);
    // sbatch puts the folder before a relative pattern, but not before its default.
    let is_joined = |pattern: &str| !pattern.starts_with('/') && pattern != file_pattern::default(facts.is_array);
    if cwd.contains(['%', '\\']) && (is_joined(stdout) || is_joined(stderr)) {
        let message =
            format!("Slurm reads {} as a pattern, and may not start the job: set `stdout` and `stderr`", quoted(&cwd));
        request.diagnostics.push(Diagnostic::warning("pattern_in_cwd", message));
    }
    let files = file_pattern::read(stdout, &facts).zip(file_pattern::read(stderr, &facts));
    Ok(files.map(|(stdout, stderr)| OutputFiles { stdout, stderr }))
}

/// Comes last, because it can end the directives with a command.
fn add_environment(request: &mut SbatchOptions, job: &Submission, user: &UserOptions) -> Result<()> {
    let from_spec = job.attributes.inherit_env.map(|inherits| if inherits { "ALL" } else { "NONE" });
    let export = user.effective("export", from_spec).unwrap_or("ALL");
    let exports_all = export.split(',').any(|item| item.eq_ignore_ascii_case("ALL"));
    if job.script.is_some() && from_spec == Some("NONE") {
        let message = "srun inherits --export=NONE: in the script, start ranks with `srun --export=ALL`";
        request.diagnostics.push(Diagnostic::note("export_inherited", message));
    }
    if job.script.is_some() && !exports_all && !job.attributes.env.is_empty() {
        // A bare name takes its value from sbatch's environment, so the value needs no quoting.
        let own = Some(export).filter(|own| !["NONE", "NIL"].iter().any(|word| own.eq_ignore_ascii_case(word)));
        let names: Vec<_> = own.into_iter().chain(job.attributes.env.keys().map(String::as_str)).collect();
        return request.set_merged("env", "export", names.join(","), user);
    }
    request.set_some("inherit_env", "export", from_spec)?;
    if job.script.is_none() && !exports_all {
        // srun inherits --export, and would withhold the job's own variables from the ranks.
        request.directives.push("export SLURM_EXPORT_ENV=ALL".into());
    }
    Ok(())
}
