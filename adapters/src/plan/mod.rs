//! From a spec and a profile to a script and the command that submits it.

mod check;
mod fields;
mod findings;
mod interconnect;
pub(crate) mod parts;
mod paths;
mod sweep;

pub use check::check;
pub(crate) use check::check_values;
pub(crate) use fields::{fields_of, invalid, overlay, with_defaults, without_rivals};
pub use findings::{Findings, Program, Questions, module_loader, questions};
pub(crate) use interconnect::acceptable as acceptable_interconnects;

pub use parts::with_ids;

use crate::{
    Command, Labels, OutputFiles, OutputPath, SharedFiles, launcher,
    profile::Profile,
    report::Token,
    scheduler::{Parent, Prepared, Scheduler, Submission, UserScript},
    script::{self, JobScript},
    table::Table,
};
use rmproxy_protocol::{ArraySpec, Capabilities, Diagnostic, ErrorKind, Indices, Result, Spec, Walltime};
use std::collections::BTreeMap;

/// A job, and all that is known about where it is to run.
pub struct Request<'a> {
    pub spec: &'a Spec,
    pub profile: &'a Profile,
    pub scheduler: &'a dyn Scheduler,
    pub token: &'a Token,
    /// Absolute. It supersedes the spec's.
    pub cwd: &'a str,
    /// What a leading `~/` stands for.
    pub home: &'a str,
    /// The absolute path of the folder for reports.
    pub inbox: &'a str,
    /// `None` for a command job.
    pub script: Option<&'a UserScript>,
    /// The unfinished jobs of the spec's `after`.
    pub after: &'a [Parent],
    pub client_env: &'a BTreeMap<String, String>,
    /// The client's. Not every scheduler passes it on.
    pub umask: u32,
    /// Whether a program is on the cluster's PATH.
    pub has_program: &'a dyn Fn(&str) -> bool,
    /// The answers to the job's `questions`.
    pub findings: &'a Findings,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub name: String,
    /// The name in the scheduler's lists.
    pub native_name: String,
    /// Ours, or the user's text.
    pub script: String,
    /// Submits the job, or its first part.
    pub command: Command,
    /// Set for an array in parts: the elements in each but the last.
    pub part_size: Option<u32>,
    /// They submit the other parts, once `with_ids` has completed them.
    pub later_parts: Vec<Command>,
    pub shared_output: Option<SharedFiles>,
    /// Set for a job with a `checkpoint`.
    pub max_restarts: Option<u32>,
    /// What starts the ranks, without the options that the job chooses as it starts. Empty for a script job.
    pub launch_command: Vec<String>,
    /// Which launcher that is and why, for a preview.
    pub launcher_choice: Option<Diagnostic>,
    pub labels: Option<Labels>,
    /// The names of those that the job accepts.
    pub interconnects: Vec<String>,
    pub output: Option<OutputFiles>,
    pub array: Option<Indices>,
    pub time_limit: Option<Walltime>,
    pub queue: Option<String>,
    pub nodes: Option<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The scheduler's capabilities, with what the profile adds.
pub fn capabilities(profile: &Profile, scheduler: &dyn Scheduler) -> Capabilities {
    let own = Capabilities { unsupported_fields: unsupported_fields(scheduler), ..scheduler.capabilities() };
    let generation = launcher::bluegene::generation(profile, &own);
    Capabilities {
        launchers: launcher::names(generation, profile, scheduler).into_iter().map(String::from).collect(),
        interconnects: profile.interconnects.keys().cloned().collect(),
        bluegene: generation.map(|generation| generation.to_string().to_lowercase()),
        bluegene_choices: generation.map(launcher::bluegene::choices),
        directive_prefix: profile.scheduler.dialect().map(|dialect| dialect.prefix.into()),
        ..own
    }
}

fn unsupported_fields(scheduler: &dyn Scheduler) -> Vec<String> {
    let mut fields = scheduler.capabilities().unsupported_fields;
    if fields.iter().any(|field| field == "array") {
        fields.extend(["parameters".into(), "parameters_text".into()]);
    }
    fields.extend(scheduler.requeue_from_inside().is_none().then(|| "checkpoint".into()));
    fields
}

pub fn plan(request: &Request) -> Result<Plan> {
    check(request.spec)?;
    if let Some(script) = request.script {
        return script_job(request, script);
    }
    let Some((table, array)) = sweep::read(request.spec)? else { return command_job(request, None) };
    refuse_unsupported(request, request.spec)?;
    let spec = Spec { array: Some(array), parameters: None, parameters_text: None, ..request.spec.clone() };
    command_job(&Request { spec: &spec, ..*request }, Some(&table))
}

fn script_job(request: &Request, script: &UserScript) -> Result<Plan> {
    let spec = request.spec;
    refuse_unsupported(request, spec)?;
    launcher::bluegene::machine(request, spec)?;
    let mut diagnostics = Vec::new();
    let stdout = request.output_path("stdout", spec.stdout.as_deref(), &mut diagnostics)?;
    let stderr = request.output_path("stderr", spec.stderr.as_deref(), &mut diagnostics)?;
    let stdin = spec.stdin.as_deref().map(|path| request.absolute(path));
    let mut prepared = request.scheduler.prepare(&Submission {
        stdout: stdout.as_ref(),
        stderr: stderr.as_ref(),
        stdin: stdin.as_deref(),
        ..submission(request, spec)
    })?;
    prepared.command.env.extend(spec.env.clone());
    Ok(assemble(spec, prepared, script.text.clone(), diagnostics))
}

fn command_job(request: &Request, table: Option<&Table>) -> Result<Plan> {
    let mut spec = with_defaults(request.spec, &request.profile.defaults)?;
    check_values(&spec)?;
    refuse_unsupported(request, &spec)?;
    let program = spec.command.iter().flatten().next().and_then(|path| path.rsplit('/').find(|part| !part.is_empty()));
    let name = spec.name.clone().unwrap_or_else(|| program.unwrap_or("job").chars().take(63).collect());
    spec.name = Some(name.clone());

    let mut diagnostics = table.map(|table| table.diagnostics.clone()).unwrap_or_default();
    let launch = launcher::launch(request, &mut spec, table.map_or(&[], |table| &table.columns), &mut diagnostics)?;
    if let Some(table) = table.filter(|_| !launch.launcher.is_empty()) {
        sweep::refuse_colons(&launch.command, table)?;
    }
    let default = |extension| OutputPath::default_for(request.cwd, &name, spec.array.is_some(), extension);
    let output = OutputFiles {
        stdout: request.output_path("stdout", spec.stdout.as_deref(), &mut diagnostics)?.unwrap_or(default("out")),
        stderr: request.output_path("stderr", spec.stderr.as_deref(), &mut diagnostics)?.unwrap_or(default("err")),
    };
    let interconnects = interconnect::acceptable(spec.interconnect.as_ref(), request.profile)?;
    interconnect::check_size(&spec, &interconnects, &request.findings.nodes)?;
    let matches: Vec<_> = interconnects.iter().map(|(_, interconnect)| interconnect.matches.clone()).collect();
    let shared_file = |given: &Option<String>, extension| {
        (spec.array.is_some() && given.is_none()).then(|| OutputPath::default_for(request.cwd, &name, false, extension))
    };
    let shared = SharedFiles { stdout: shared_file(&spec.stdout, "out"), stderr: shared_file(&spec.stderr, "err") };

    let write = |part: Option<&parts::Part>| -> Result<(Prepared, String)> {
        let with_array = |array: &ArraySpec| Spec { array: Some(array.clone()), ..spec.clone() };
        let (own, native) = part.map(|part| (with_array(&part.own), with_array(&part.native))).unzip();
        let messages = part.map(|_| parts::message_file(&output.stderr));
        let mut prepared = request.scheduler.prepare(&Submission {
            token: &request.token.of_part(part.map_or(0, |part| part.number)),
            after: &[request.after, part.map_or(&[], |part| &part.after)].concat(),
            stdout: Some(&output.stdout),
            stderr: Some(messages.as_ref().unwrap_or(&output.stderr)),
            interconnects: &matches,
            ..submission(request, native.as_ref().unwrap_or(&spec))
        })?;
        let script = JobScript {
            request,
            spec: own.as_ref().unwrap_or(&spec),
            part: part.map(|part| part.number),
            table,
            directives: &prepared.directives,
            prologue: &prepared.prologue,
            output: &output,
            shared: &shared,
            interconnects: &interconnects,
            launch: &launch,
        }
        .render()?;
        prepared.command = request.scheduler.attach_script(prepared.command, &script);
        Ok((prepared, script))
    };
    let parts = parts::split(spec.array.as_ref(), request.scheduler.array_limits(), request.token)?;
    let (mut prepared, script) = write(parts.first())?;
    let later_parts = parts.iter().skip(1).map(|part| Ok(write(Some(part))?.0.command)).collect::<Result<_>>()?;
    if !parts.is_empty() {
        prepared.array = spec.array.as_ref().map(|array| array.indices.clone());
    }
    diagnostics.extend(parts::note(&parts));
    Ok(Plan {
        part_size: parts.first().map(|part| part.own.indices.as_slice().len() as u32),
        later_parts,
        shared_output: Some(shared).filter(|shared| *shared != SharedFiles::default()),
        max_restarts: spec.checkpoint.as_ref().map(script::max_restarts),
        launch_command: launch.argv(),
        launcher_choice: launch.explanation,
        labels: launch.labels,
        interconnects: interconnects.iter().map(|(name, _)| name.to_string()).collect(),
        output: Some(output),
        ..assemble(&spec, prepared, script, diagnostics)
    })
}

fn refuse_unsupported(request: &Request, spec: &Spec) -> Result<()> {
    let fields = fields_of(spec);
    let unsupported = unsupported_fields(request.scheduler);
    let Some(field) = unsupported.iter().find(|field| fields.contains_key(*field)) else { return Ok(()) };
    let place = if fields_of(request.spec).contains_key(field) { "the job" } else { "the profile's `defaults`" };
    let message = format!("`{field}`: this cluster ({}) does not support it", request.profile.scheduler);
    Err(ErrorKind::Unsupported.error(message).hint(format!("remove it from {place}, or choose another cluster")))
}

fn submission<'a>(request: &Request<'a>, spec: &'a Spec) -> Submission<'a> {
    let Request { token, cwd, script, after, client_env, .. } = *request;
    Submission {
        spec,
        token,
        cwd,
        script,
        stdout: None,
        stderr: None,
        stdin: None,
        after,
        interconnects: &[],
        client_env,
    }
}

fn assemble(spec: &Spec, prepared: Prepared, script: String, mut diagnostics: Vec<Diagnostic>) -> Plan {
    diagnostics.extend(prepared.diagnostics);
    Plan {
        name: prepared.name,
        native_name: prepared.native_name,
        script,
        command: prepared.command,
        part_size: None,
        later_parts: Vec::new(),
        shared_output: None,
        max_restarts: None,
        launch_command: Vec::new(),
        launcher_choice: None,
        labels: None,
        interconnects: Vec::new(),
        output: prepared.output,
        array: prepared.array,
        time_limit: spec.time,
        queue: spec.queue.clone(),
        nodes: spec.nodes.map(|nodes| nodes.get()),
        diagnostics,
    }
}

#[cfg(test)]
pub(crate) mod fixture;
#[cfg(test)]
mod tests;
