//! `submit` and `run`.

use super::{
    explain, follow,
    inside::{Listeners, PortPair},
    interruptible, project,
    records::origin,
    was_interrupted,
};
use crate::{
    arguments::{Options, Steps, Submission},
    exit::{self, Exit, Outcome},
    interrupts, job_source,
    terminal::{self, drawing::Source, spinner, wording},
    watch::{Wanted, Watch},
};
use rmproxy_client::{
    link::{Link, SharedLink},
    project::Project,
};
use rmproxy_protocol::{
    Error, ErrorKind, Job, JobKey, Result, Severity, Spec, State, Walltime,
    messages::{Feature, JobParams, Preview, PreviewParams, SubmitParams},
    methods::{JobCancel, JobPreview, JobSubmit, Method},
    reading::MAX_YAML_BYTES,
};
use std::path::Path;
use tokio::sync::oneshot;

/// The spec, and the script that its diagnostics will point into.
fn spec(options: &Options, submission: Submission) -> Result<(Spec, Source)> {
    let name = submission.source.script_name();
    let mut spec = submission.source.into_spec(options.host().is_some())?;
    submission.flags.apply(&mut spec)?;
    if !submission.outputs.is_empty() {
        spec.outputs = submission.outputs;
        spec.clusters.values_mut().for_each(|overrides| overrides.0.retain(|field, _| field != "outputs"));
    }
    let is_here = options.host().is_none();
    let path = spec.script.as_ref().map(|path| Path::new(spec.cwd.as_deref().unwrap_or(".")).join(path));
    let saved = path
        .filter(|path| is_here && path.is_file())
        .and_then(|path| job_source::read(path.to_str()?, MAX_YAML_BYTES).ok());
    let text = spec.script_text.clone().or(saved.map(|bytes| String::from_utf8_lossy(&bytes).into()));
    if let Some(project) = &options.project {
        project.place(&mut spec);
    }
    // Only the daemon knows which cluster's script it will be.
    let varies = |field| spec.clusters.values().any(|overrides| overrides.0.contains_key(field));
    if ["script", "script_text", "cwd"].into_iter().any(varies) {
        return Ok((spec, Source { name: "the job's script".into(), text: String::new() }));
    }
    let name = name.or(spec.script.clone()).unwrap_or_else(|| "script_text".into());
    Ok((spec, Source { name, text: text.unwrap_or_default() }))
}

/// `ranks_wait` is for a job that would be launched for the debugger.
pub(super) async fn preview(options: &Options, submission: Submission, ranks_wait: Option<Walltime>) -> Outcome {
    let no_lint = submission.no_lint.then_some(true);
    let would_sync = options.project.is_some() && !submission.steps.no_sync;
    let within = submission.within.clone();
    let (mut spec, script) = spec(options, submission)?;
    spec.wait_for_debugger = spec.wait_for_debugger.or(ranks_wait);
    let params = PreviewParams { cluster: options.cluster(), spec, no_lint, within };
    let mut preview = interruptible(async {
        let link = options.connect().await?;
        options.project.iter().try_for_each(|project| project.check_daemon(&link))?;
        let preview = link.call::<JobPreview>(&params).await;
        Ok(preview.map_err(|mut error| {
            show_causes(&script, &mut error, options.json);
            error
        })?)
    })
    .await?;
    // The sync would make the job's folder.
    preview
        .diagnostics
        .retain(|it| !(would_sync && it.code == "not_yet_submittable" && it.field.as_deref() == Some("cwd")));
    // It may also bring the program.
    preview.diagnostics.retain(|it| !(would_sync && it.code == "missing_program" && it.message.contains("not exist")));
    print_preview(options, &script, &preview)
}

/// Fails if a submit would be refused.
pub(super) fn print_preview(options: &Options, script: &Source, preview: &Preview) -> Outcome {
    terminal::diagnose_in(script, &preview.diagnostics);
    let is_refused = preview.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    let verdict = if is_refused { Err(Exit::Code(exit::OWN_FAILURE)) } else { Ok(()) };
    if options.json {
        return terminal::print_json(preview).and(verdict);
    } else if is_refused {
        terminal::note("a submit would be refused");
    } else if let Ok(command) = shlex::try_join(preview.submit_command.iter().map(String::as_str))
        && !command.is_empty()
    {
        terminal::note(&format!("this script would be submitted with: {command}"));
    }
    if !is_refused && options.project.as_ref().is_some_and(Project::is_frozen) {
        terminal::note("a frozen run has its own folder in these paths");
    }
    terminal::print_file(&preview.script).and(verdict)
}

/// Draws what the linter refused. A person then need not read it again in the error.
fn show_causes(script: &Source, error: &mut Error, json: bool) {
    terminal::diagnose_in(script, &error.diagnostics);
    if !error.diagnostics.is_empty() && !json {
        error.message = "the job was not submitted".into();
    }
}

/// A submission that is safe to repeat, because it has a key.
pub(super) struct KeyedSubmit<M: Method = JobSubmit> {
    pub link: Link,
    pub key: JobKey,
    pub params: M::Params,
    pub script: Source,
    pub json: bool,
}

impl KeyedSubmit {
    async fn prepare(options: &Options, submission: Submission) -> Outcome<Self> {
        let (origin, fresh) = (origin::of_submission(options, &submission), submission.fresh);
        let (chosen_key, steps) = (submission.key.clone(), submission.steps);
        let within = submission.within.clone();
        let no_lint = submission.no_lint.then_some(true);
        let (mut spec, script) = spec(options, submission)?;
        let (link, freeze) = interruptible(project::get_ready(options, &spec, chosen_key.as_ref(), steps)).await?;
        spec.backtrace.map_or(Ok(()), |_| link.require(Feature::Backtrace))?;
        crate::piped_input::fit(&link, &mut spec);
        spec.has_until().then(|| link.require(Feature::CheckpointUntil)).transpose()?;
        if within.is_some() {
            link.require(Feature::Allocations)?;
        }
        let is_recorded = link.client().has(Feature::Records);
        let origin = if is_recorded { interruptible(async { Ok(origin.await.ok()) }).await? } else { None };
        let (key, built) = (chosen_key.unwrap_or_else(JobKey::generate), project::has_build(&spec).then_some(true));
        Ok(Self {
            link,
            params: SubmitParams {
                cluster: options.cluster(),
                key: Some(key.clone()),
                spec,
                no_lint,
                built,
                freeze,
                fresh: (fresh && is_recorded).then_some(true),
                origin: origin.map(Box::new),
                within,
            },
            key,
            script,
            json: options.json,
        })
    }
}

impl<M: Method<Result = Job>> KeyedSubmit<M> {
    async fn send(&mut self) -> Outcome<Job> {
        spinner::show("submitting");
        let mut outcome = self.link.insist::<M>(&self.params).await;
        spinner::hide();
        match &mut outcome {
            Ok(job) => terminal::diagnose_in(&self.script, &job.diagnostics),
            Err(error) if error.kind == ErrorKind::Connection => self.admit_doubt(),
            Err(error) => show_causes(&self.script, error, self.json),
        }
        if let Some(job) = outcome.as_ref().ok().filter(|job| job.state == State::Submitting) {
            let reason = job.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            let key = &self.key;
            terminal::warn(&format!(
                "the scheduler has not confirmed the job yet{reason}\nits key is {key}: `proxyctl status {key}` shows what became of it"
            ));
        }
        Ok(outcome?)
    }

    async fn send_unless_interrupted(&mut self) -> Outcome<Job> {
        let sent = interruptible(self.send()).await;
        if was_interrupted(&sent) {
            self.admit_doubt();
        }
        let job = sent?;
        if job.id.is_none() && job.is_final {
            let hint = "the scheduler never confirmed it; to try again, submit it with another key";
            return Err(ErrorKind::InvalidState.error(wording::summary(&job)).hint(hint).into());
        }
        Ok(job)
    }

    fn admit_doubt(&self) {
        let key = &self.key;
        terminal::warn(&format!("the job may have been submitted: repeat the command with --key {key} to get it once"));
    }
}

pub(super) async fn submit(options: &Options, submission: Submission) -> Outcome {
    send_and_print(options, KeyedSubmit::prepare(options, submission).await?).await
}

/// Submits a job whose ranks wait so long for the debugger. Also says whether it has results.
pub(super) async fn for_debugger(
    options: &Options,
    submission: Submission,
    ranks_wait: Walltime,
) -> Outcome<(Link, Job, bool)> {
    let mut submit = KeyedSubmit::prepare(options, submission).await?;
    submit.link.require(Feature::Debug)?;
    submit.params.spec.wait_for_debugger.get_or_insert(ranks_wait);
    let job = submit.send_unless_interrupted().await?;
    Ok((submit.link, job, project::has_results(options, &submit.params.spec)))
}

pub(super) async fn send_and_print<M: Method<Result = Job>>(options: &Options, mut submit: KeyedSubmit<M>) -> Outcome {
    let job = submit.send_unless_interrupted().await?;
    if options.json { terminal::print_json(&job) } else { terminal::print(&terminal::text::line(&job.label())) }
}

pub(super) async fn run(options: &Options, submission: Submission, ports: &[PortPair]) -> Outcome {
    let steps = submission.steps;
    let listeners = Listeners::bind(ports).await?;
    let submit = KeyedSubmit::prepare(options, submission).await?;
    if !ports.is_empty() {
        submit.link.require(Feature::Channels)?;
    }
    let spec = submit.params.spec.clone();
    see_through(options, submit, &spec, steps, (!ports.is_empty()).then_some(listeners)).await
}

/// Submits, streams the output, fetches the results, and ends as the job did.
pub(super) async fn see_through<M: Method<Result = Job>>(
    options: &Options,
    submit: KeyedSubmit<M>,
    spec: &Spec,
    steps: Steps,
    listeners: Option<Listeners>,
) -> Outcome {
    let wanted = Wanted { only: None, follow: true, tail: None, rank: None, json: options.json };
    let (link, (on_start, started)) = (submit.link.share(), oneshot::channel());
    let (has_results, is_traced) = (project::has_results(options, spec), spec.backtrace == Some(true));
    let on_start = listeners.is_some().then_some(on_start);
    let mut run = Run { submit, watch: None, wanted, on_start, has_results, is_traced };
    let outcome = tokio::select! {
        outcome = interruptible(run.see_through(false)) => outcome,
        left = interrupts::leave_key() => Err(left),
        never = forward(listeners, link, started, options.json) => never,
    };
    if !was_interrupted(&outcome) {
        let fetched = if outcome.is_ok() { run.fetch(options, steps).await } else { Ok(()) };
        // A job's own failure counts for more than that of the fetch.
        return run.conclude(options, outcome).await.and(fetched);
    }
    terminal::note(&format!(
        "cancelling the job; press Ctrl-C again to leave without waiting\nto leave a job running, press {} instead",
        interrupts::LEAVE_KEY
    ));
    let outcome = interruptible(run.see_through(true)).await;
    match run.conclude(options, outcome).await {
        Err(Exit::Failed(error)) => Err(error.into()),
        _ => Err(Exit::Code(exit::INTERRUPTED)),
    }
}

/// Forwards the ports once the job runs. If that fails, the job goes on. It never returns.
async fn forward<T>(listeners: Option<Listeners>, link: SharedLink, started: oneshot::Receiver<Job>, json: bool) -> T {
    if let (Some(listeners), Ok(job)) = (listeners, started.await) {
        let error = listeners.serve(&link, &job, None, |url| terminal::note(&format!("open {url}"))).await;
        terminal::report(&error, json);
    }
    std::future::pending().await
}

struct Run<M: Method> {
    submit: KeyedSubmit<M>,
    has_results: bool,
    is_traced: bool,
    /// Set once the submit is answered.
    watch: Option<Watch>,
    wanted: Wanted,
    /// For the watch.
    on_start: Option<oneshot::Sender<Job>>,
}

impl<M: Method<Result = Job>> Run<M> {
    /// Goes on from wherever an earlier call was dropped. A submit that was cut short is
    /// repeated, since only its answer tells whether there is a job to cancel.
    async fn see_through(&mut self, cancel: bool) -> Outcome {
        let watch = match &mut self.watch {
            Some(watch) => watch,
            none => none.insert(Watch::new(self.submit.send().await?)),
        };
        watch.on_start = self.on_start.take();
        let link = &mut self.submit.link;
        if cancel {
            let params = JobParams { cluster: Some(watch.job.cluster.clone()), job: watch.job.reference() };
            watch.job = link.insist::<JobCancel>(&params).await?;
        }
        watch.print(link, &self.wanted).await?;
        watch.wait(link).await
    }

    /// Also after a job that failed, whose outputs may say why.
    async fn fetch(&mut self, options: &Options, steps: Steps) -> Outcome {
        let is_wanted = !steps.no_fetch && self.has_results;
        let (Some(project), Some(Watch { job, .. }), true) = (&options.project, &self.watch, is_wanted) else {
            return Ok(());
        };
        match interruptible(super::fetch::bring(&mut self.submit.link, project, job, steps.force)).await {
            Ok(_) => Ok(()),
            Err(Exit::Failed(error)) => {
                terminal::report(&error, options.json);
                Err(Exit::Code(exit::OWN_FAILURE))
            }
            Err(left) => {
                terminal::note(&format!("`proxyctl fetch {}` fetches the rest", job.label()));
                Err(left)
            }
        }
    }

    async fn conclude(&mut self, options: &Options, outcome: Outcome) -> Outcome {
        match &self.watch {
            Some(watch) if outcome.is_ok() => {
                follow::end_output(&watch.job, &self.wanted)?;
                match self.is_traced {
                    true => explain::briefly_traced(options, &mut self.submit.link, &watch.job).await,
                    false => explain::briefly(options, &mut self.submit.link, &watch.job, false).await,
                }
                exit::like(&watch.job)
            }
            Some(Watch { job, .. }) if !job.is_final && !matches!(outcome, Err(Exit::Code(exit::PIPE_CLOSED))) => {
                spinner::hide();
                let (summary, label) = (wording::summary(job), job.label());
                terminal::note(&format!("{summary}; `proxyctl logs -f {label}` follows it again"));
                outcome
            }
            None if matches!(outcome, Err(Exit::Code(exit::INTERRUPTED | exit::LEFT))) => {
                self.submit.admit_doubt();
                outcome
            }
            _ => outcome,
        }
    }
}
