//! Has the launcher, the scheduler and the script each do their part for one job.

use super::{capabilities::refuse_unsupported, interconnect, parts, questions::Answers};
use crate::{
    backtrace, elastic,
    job::{Attributes, CommandJob, ResolvedJob, ScriptJob, UserScript, Work, sweep},
    labels::Labels,
    launcher::{self, LaunchInput, Route},
    lint::script_arguments,
    output_path::{OutputFiles, OutputPath, SharedFiles},
    profile::{Profile, interconnects},
    query::Command,
    report::Token,
    scheduler::{Parent, Prepared, Scheduler, Submission},
    script::{self, JobScript},
};
use rmproxy_protocol::{ArraySpec, Diagnostic, Indices, Result, Walltime, shim::Mode};
use std::collections::BTreeMap;

/// A job, and all that is known about where it is to run.
pub struct PlanInput<'a> {
    pub job: &'a ResolvedJob,
    pub profile: &'a Profile,
    pub scheduler: &'a dyn Scheduler,
    pub token: &'a Token,
    /// The absolute path of the folder for reports.
    pub inbox: &'a str,
    /// The unfinished jobs of the spec's `after`.
    pub after: &'a [Parent],
    pub client_env: &'a BTreeMap<String, String>,
    /// The client's. Not every scheduler passes it on.
    pub umask: u32,
    /// Whether bash is on the cluster's PATH.
    pub has_bash: bool,
    /// To the job's `questions`.
    pub answers: &'a Answers,
    /// Whether to warn of a script's directives that have no effect. It is false where the linter has done so.
    pub warns_of_directives: bool,
}

impl PlanInput<'_> {
    fn state_folder(&self) -> &str {
        self.inbox.strip_suffix("/inbox").unwrap_or(self.inbox)
    }
}

/// A job's script, the command that submits it, and what to record about it.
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
    /// For a script with `backtrace`, the text of the file that starts its programs.
    pub starter: Option<String>,
    pub output: Option<OutputFiles>,
    pub array: Option<Indices>,
    /// The parents that the daemon waits for, in the place of the scheduler.
    pub deferred: Vec<Parent>,
    pub time_limit: Option<Walltime>,
    pub queue: Option<String>,
    pub nodes: Option<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

pub fn plan(input: &PlanInput) -> Result<Plan> {
    refuse_unsupported(input.job, input.profile, input.scheduler).map_err(|refusal| {
        // Where scripts take no arguments, the cause may be an option that was meant for the scheduler.
        let slip = misplaced_option(input).filter(|_| refusal.field.as_deref() == Some("script_args"));
        match slip {
            Some(Diagnostic { message, hint: Some(hint), .. }) => refusal.hint(format!("{message}; {hint}")),
            _ => refusal,
        }
    })?;
    match &input.job.work {
        Work::Command(work) => command_job(input, work),
        Work::Script(work) => script_job(input, work),
    }
}

fn misplaced_option(input: &PlanInput) -> Option<Diagnostic> {
    let Work::Script(work) = &input.job.work else { return None };
    script_arguments::check(&work.script.text, &work.args, input.profile.scheduler)
}

fn script_job(input: &PlanInput, work: &ScriptJob) -> Result<Plan> {
    let (job, mut attributes) = (input.job, input.job.attributes.clone());
    launcher::bluegene::machine(input.profile, input.scheduler, &attributes)?;
    let mut diagnostics = Vec::new();
    let (starter, wait) =
        (backtrace::starter(input.state_folder(), input.token, job.backtrace), job.spec.wait_for_debugger);
    let route = match wait {
        Some(_) => Some(Route::for_debugger(&work.script.text, &starter)?),
        None => job.backtrace.then(|| Route::find(&work.script.text, &starter, &mut diagnostics)).transpose()?,
    };
    if route == Some(Route::Variable) {
        attributes.env.insert(backtrace::STARTER_VARIABLE.into(), starter);
    }
    let attributes = &attributes;
    let with_text = |text| UserScript { path: work.script.path.clone(), text };
    let traced = route.as_ref().and_then(Route::copy).map(|text| with_text(text.into()));
    let stdout = job.output_path("stdout", job.stdout.as_deref(), &mut diagnostics)?;
    let stderr = job.output_path("stderr", job.stderr.as_deref(), &mut diagnostics)?;
    let stdin = job.stdin.as_deref().map(|path| job.absolute(path));
    diagnostics.extend(misplaced_option(input));
    diagnostics.extend(launcher::check_own_srun(&work.script.text, input.answers.mpi_plugins.as_ref()));
    let as_written = Submission {
        script: Some(traced.as_ref().unwrap_or(&work.script)),
        script_args: &work.args,
        stdout: stdout.as_ref(),
        stderr: stderr.as_ref(),
        stdin: stdin.as_deref(),
        ..submission(input, attributes)
    };
    let copy = input.scheduler.without_replaced_directives(&as_written, &mut diagnostics);
    let copy = copy.map(with_text).or_else(|| traced.clone());
    let script = copy.as_ref().unwrap_or(&work.script);
    let mut prepared = input.scheduler.prepare(&Submission { script: Some(script), ..as_written })?;
    if copy.is_some() {
        // The script's own arguments come after its path.
        let mut words = prepared.command.args.iter_mut().rev().skip(work.args.len());
        if let Some(path) = words.find(|word| **word == script.path) {
            *path = Command::SCRIPT_FILE.into();
        }
    }
    prepared.command.env.extend(attributes.env.clone());
    let starter = route.zip(input.answers.shim_binary.as_ref()).map(|(route, binary)| {
        let recording = || backtrace::recording(input.state_folder(), &job.cwd, input.token);
        let mode = wait.map_or_else(recording, |wait| Mode::Hold(wait.seconds()));
        route.starter(binary, mode, &input.scheduler.job_shell(), prepared.array.is_some())
    });
    Ok(Plan { starter, ..assemble(attributes, prepared, script.text.clone(), diagnostics) })
}

fn command_job(input: &PlanInput, work: &CommandJob) -> Result<Plan> {
    let PlanInput { job, profile, scheduler, token, inbox, client_env, answers, .. } = *input;
    let shell = &scheduler.job_shell();
    let elastic_folder = &elastic::folder(input.state_folder(), &token.key);
    let (mpi, no_linkage) = (answers.mpi.as_ref(), answers.no_linkage.as_deref());
    let mpi_plugins = answers.mpi_plugins.as_ref();
    let shim_binary = answers.shim_binary.as_deref();
    let launch_input = LaunchInput {
        job,
        work,
        profile,
        scheduler,
        shell,
        elastic_folder,
        shim_binary,
        recording: &backtrace::recording(input.state_folder(), &job.cwd, token),
        client_env,
        mpi,
        no_linkage,
        mpi_plugins,
    };

    let mut attributes = job.attributes.clone();
    let mut diagnostics = work.table.as_ref().map(|table| table.diagnostics.clone()).unwrap_or_default();
    let launch = launcher::launch(&launch_input, &mut attributes, &mut diagnostics)?;
    diagnostics.extend(launcher::check_own_srun(&work.command.join(" "), mpi_plugins));
    if let Some(table) = work.table.as_ref().filter(|_| !launch.launcher.is_empty()) {
        sweep::refuse_colons(&launch.command, table)?;
    }
    let default = |extension| OutputPath::default_for(&job.cwd, &work.name, attributes.array.is_some(), extension);
    let output = OutputFiles {
        stdout: job.output_path("stdout", job.stdout.as_deref(), &mut diagnostics)?.unwrap_or(default("out")),
        stderr: job.output_path("stderr", job.stderr.as_deref(), &mut diagnostics)?.unwrap_or(default("err")),
    };
    let interconnects = interconnects::acceptable(work.interconnect.as_ref(), profile)?;
    interconnect::check_size(&attributes, &interconnects, &answers.nodes)?;
    let matches: Vec<_> = interconnects.iter().map(|(_, interconnect)| interconnect.matches.clone()).collect();
    let shared_file = |given: &Option<String>, extension| {
        (attributes.array.is_some() && given.is_none())
            .then(|| OutputPath::default_for(&job.cwd, &work.name, false, extension))
    };
    let shared = SharedFiles { stdout: shared_file(&job.stdout, "out"), stderr: shared_file(&job.stderr, "err") };

    let write = |part: Option<&parts::Part>| -> Result<(Prepared, String)> {
        let with_array = |array: &ArraySpec| Attributes { array: Some(array.clone()), ..attributes.clone() };
        let (own, native) = part.map(|part| (with_array(&part.own), with_array(&part.native))).unzip();
        let messages = part.map(|_| script::parts::message_file(&output.stderr));
        let mut prepared = scheduler.prepare(&Submission {
            token: &token.of_part(part.map_or(0, |part| part.number)),
            after: &[input.after, part.map_or(&[], |part| &part.after)].concat(),
            stdout: Some(&output.stdout),
            stderr: Some(messages.as_ref().unwrap_or(&output.stderr)),
            interconnects: &matches,
            requeues: work.checkpoint.is_some(),
            has_launcher_args: !work.launcher_args.is_empty(),
            ..submission(input, native.as_ref().unwrap_or(&attributes))
        })?;
        let script = JobScript {
            job,
            work,
            attributes: own.as_ref().unwrap_or(&attributes),
            profile,
            shell,
            token,
            inbox,
            elastic_folder,
            umask: input.umask,
            has_bash: input.has_bash,
            has_functions: input.client_env.keys().any(|name| name.starts_with("BASH_FUNC_")),
            part: part.map(|part| part.number),
            directives: &prepared.directives,
            prologue: &prepared.prologue,
            output: &output,
            shared: &shared,
            interconnects: &interconnects,
            launch: &launch,
        }
        .render()?;
        prepared.command = scheduler.attach_script(prepared.command, &script);
        // With several ranks and no launcher, the command starts them itself.
        if launch.start.is_some()
            || (launch.launcher.is_empty() && attributes.tasks.is_none_or(|tasks| tasks.get() == 1))
        {
            prepared.command = scheduler.keep_on_first_node(prepared.command);
        }
        Ok((prepared, script))
    };
    let parts = parts::split(attributes.array.as_ref(), scheduler.array_limits(), token)?;
    let (mut prepared, script) = write(parts.first())?;
    let later_parts = parts.iter().skip(1).map(|part| Ok(write(Some(part))?.0.command)).collect::<Result<_>>()?;
    if !parts.is_empty() {
        prepared.array = attributes.array.as_ref().map(|array| array.indices.clone());
    }
    diagnostics.extend(parts::note(&parts));
    Ok(Plan {
        part_size: parts.first().map(|part| part.own.indices.as_slice().len() as u32),
        later_parts,
        shared_output: Some(shared).filter(|shared| *shared != SharedFiles::default()),
        max_restarts: work.checkpoint.as_ref().map(script::max_restarts),
        launch_command: launch.argv(),
        launcher_choice: launch.explanation,
        labels: launch.labels,
        interconnects: interconnects.iter().map(|(name, _)| name.to_string()).collect(),
        output: Some(output),
        ..assemble(&attributes, prepared, script, diagnostics)
    })
}

fn submission<'a>(input: &PlanInput<'a>, attributes: &'a Attributes) -> Submission<'a> {
    let PlanInput { job, token, after, client_env, warns_of_directives, .. } = *input;
    Submission {
        attributes,
        token,
        cwd: &job.cwd,
        names_cwd: job.has("cwd"),
        script: None,
        script_args: &[],
        warns_of_directives,
        requeues: false,
        has_launcher_args: false,
        stdout: None,
        stderr: None,
        stdin: None,
        after,
        interconnects: &[],
        nodes: &input.answers.nodes,
        client_env,
    }
}

fn assemble(attributes: &Attributes, prepared: Prepared, script: String, mut diagnostics: Vec<Diagnostic>) -> Plan {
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
        starter: None,
        output: prepared.output,
        array: prepared.array,
        deferred: prepared.deferred,
        time_limit: attributes.time,
        queue: attributes.queue.clone(),
        nodes: attributes.nodes.map(|nodes| nodes.get()),
        diagnostics,
    }
}
