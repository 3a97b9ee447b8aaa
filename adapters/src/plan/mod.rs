//! From a spec and a profile to a script and the command that submits it.

mod check;
mod fields;
mod findings;
mod interconnect;
mod paths;

pub use check::check;
pub(crate) use check::check_values;
pub(crate) use fields::{fields_of, invalid, overlay, with_defaults, without_rivals};
pub use findings::{Findings, Program, Questions, module_loader, questions};
pub(crate) use interconnect::acceptable as acceptable_interconnects;

use crate::{
    Command, Labels, OutputFiles, OutputPath, launcher,
    profile::Profile,
    report::Token,
    scheduler::{Parent, Prepared, Scheduler, Submission, UserScript},
    script::JobScript,
};
use rmproxy_protocol::{Capabilities, Diagnostic, ErrorKind, Indices, Result, Spec, Walltime};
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
    /// Submits the job.
    pub command: Command,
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
    let own = scheduler.capabilities();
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

pub fn plan(request: &Request) -> Result<Plan> {
    check(request.spec)?;
    match request.script {
        Some(script) => script_job(request, script),
        None => command_job(request),
    }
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

fn command_job(request: &Request) -> Result<Plan> {
    let mut spec = with_defaults(request.spec, &request.profile.defaults)?;
    check_values(&spec)?;
    refuse_unsupported(request, &spec)?;
    let program = spec.command.iter().flatten().next().and_then(|path| path.rsplit('/').find(|part| !part.is_empty()));
    let name = spec.name.clone().unwrap_or_else(|| program.unwrap_or("job").chars().take(63).collect());
    spec.name = Some(name.clone());

    let mut diagnostics = Vec::new();
    let launch = launcher::launch(request, &mut spec, &mut diagnostics)?;
    let default = |extension| OutputPath::default_for(request.cwd, &name, spec.array.is_some(), extension);
    let output = OutputFiles {
        stdout: request.output_path("stdout", spec.stdout.as_deref(), &mut diagnostics)?.unwrap_or(default("out")),
        stderr: request.output_path("stderr", spec.stderr.as_deref(), &mut diagnostics)?.unwrap_or(default("err")),
    };
    let interconnects = interconnect::acceptable(spec.interconnect.as_ref(), request.profile)?;
    interconnect::check_size(&spec, &interconnects, &request.findings.nodes)?;
    let matches: Vec<_> = interconnects.iter().map(|(_, interconnect)| interconnect.matches.clone()).collect();
    let mut prepared = request.scheduler.prepare(&Submission {
        stdout: Some(&output.stdout),
        stderr: Some(&output.stderr),
        interconnects: &matches,
        ..submission(request, &spec)
    })?;

    let Prepared { directives, prologue, .. } = &prepared;
    let script = JobScript {
        request,
        spec: &spec,
        directives,
        prologue,
        output: &output,
        interconnects: &interconnects,
        launch: &launch,
    }
    .render()?;
    prepared.command = request.scheduler.attach_script(prepared.command, &script);
    Ok(Plan {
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
    let unsupported = request.scheduler.capabilities().unsupported_fields;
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
