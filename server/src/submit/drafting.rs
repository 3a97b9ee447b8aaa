//! From a checked spec to its submit command: the job is resolved, linted and planned, each once.

use super::{
    allocations::Allocation,
    lineage,
    lint_job::{self, Linted},
    parents,
    recording::Recorded,
    resolving::{check_folder, on_file, resolve, text, unusable},
    slips,
};
use crate::{
    cluster::{Backend, Cluster},
    daemon::{Daemon, allocations::queue_of, node_binary},
    state::Intent,
    store::{self, Claim, Store},
    sys::{
        file_threads::{blocking_on, computing},
        files::{absolute, cannot},
        process::Caller,
        programs::locate_program,
    },
};
use jiff::Timestamp;
use rmproxy_adapters::{
    PathPart,
    allocation::Settings,
    job::{CheckedSpec, ResolvedJob},
    lint,
    plan::{self, Answers, Plan, PlanInput},
    report::Token,
    scheduler::{Parent, SchedulerKind},
};
use rmproxy_protocol::{Diagnostic, ErrorKind, JobKind, Result, Spec, runs::Frozen};
use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

/// A job that is ready to be submitted. Making one changes nothing.
pub(super) struct Draft {
    pub backend: Arc<Backend>,
    /// With the job's directory.
    pub caller: Caller,
    pub token: Token,
    pub job: Arc<ResolvedJob>,
    pub plan: Plan,
    /// Where the plan's script must be saved before the submit command runs.
    script_file: Option<PathBuf>,
    pub allocation: Option<Allocation>,
    /// Its frozen run, and the spec to store, whose paths are the shared folder's.
    pub frozen: Option<(Frozen, Spec)>,
    pub recorded: Box<Recorded>,
}

/// What a draft is made from.
pub(super) struct DraftInput {
    pub spec: CheckedSpec,
    pub token: Token,
    pub purpose: Purpose,
    pub lints: bool,
    /// The script that gives it the files of the jobs that it goes on from.
    pub first_call: Option<String>,
    /// The one that it is to run in.
    pub allocation: Option<Allocation>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Submit,
    Preview,
}

impl Purpose {
    /// A preview goes on past what may be different by the time of the submit.
    fn tolerate<T: Default>(self, result: Result<T>, obstacles: &mut Vec<Diagnostic>) -> Result<T> {
        match result {
            Err(error) if self == Self::Preview => {
                let obstacle = Diagnostic::warning("not_yet_submittable", format!("a submit would fail now: {error}"));
                obstacles.push(Diagnostic { field: error.field.map(String::from), ..obstacle });
                Ok(T::default())
            }
            other => other,
        }
    }
}

impl Draft {
    /// The one way from a spec to a submit command, for previews too.
    pub(super) async fn new(daemon: &Daemon, cluster: &Cluster, mut caller: Caller, input: DraftInput) -> Result<Self> {
        let DraftInput { spec, token, purpose, lints, first_call, allocation } = input;
        let (mut backend, home) = (cluster.backend().await?, &daemon.places.home);
        if let Some(allocation) = &allocation {
            backend = queue_of(daemon, &backend, &allocation.key).into();
        }
        let seeks_slips = lints;
        // The linter knows the limits of queues, which do not apply in an allocation.
        let lints = lints && allocation.is_none();
        caller.cwd = text(&absolute(spec.directory(&backend.profile.defaults), &caller.cwd, home));
        // A copy of a script keeps its name, after which the scheduler names the job.
        let own_name = spec.script.as_deref().and_then(|path| Path::new(path).file_name()?.to_str());
        let file = daemon.store.script_path(&token.key, spec.script_name.as_deref().or(own_name).unwrap_or("script"));
        let job = resolve(spec.clone(), backend.profile.clone(), &caller.cwd, home, &file).await;
        let job = job.and_then(|job| lineage::call_first(job, first_call.as_deref(), &file)).map(Arc::new);
        let linted = match &job {
            Ok(job) if lints => lint_job::check(cluster, &backend, &caller, job).await,
            _ => Linted::default(),
        };
        if purpose == Purpose::Submit {
            linted.refusal()?;
        }

        let planned = async move {
            let (after, mut obstacles) =
                check_surroundings(daemon, cluster, &caller, &token, &spec, allocation.as_ref(), purpose).await?;
            // Its error comes second: a missing `cwd` is the better explanation of a missing script.
            let job = job?;
            if seeks_slips {
                let is_unbuilt = purpose == Purpose::Preview && spec.build.is_some();
                let setting = slips::Setting { is_unbuilt, is_in_allocation: allocation.is_some() };
                obstacles.extend(Box::pin(slips::check(&backend, &caller, &job, setting)).await);
            }
            let answers = find_out(&backend, &caller, home, &job).await?;
            // It is looked up before the plan is made, since a folder on the PATH may hang.
            let has_bash = locate_program("bash", Some(&backend.runner.environment.search_path())).await.is_some();
            let inbox = text(&daemon.store.inbox());
            computing(move || {
                if caller.env.contains_key("PWD") {
                    Arc::make_mut(&mut caller.env).insert("PWD".into(), caller.cwd.clone());
                }
                let mut plan = plan::plan(&PlanInput {
                    job: &job,
                    profile: &backend.profile,
                    scheduler: &*backend.scheduler,
                    token: &token,
                    inbox: &inbox,
                    after: &after,
                    client_env: &backend.runner.environment.extend(&caller.env),
                    umask: caller.umask,
                    has_bash,
                    answers: &answers,
                    // The linter says all that, and more.
                    warns_of_directives: !lints,
                })?;
                plan.diagnostics.extend(plan.launcher_choice.take().filter(|_| purpose == Purpose::Preview));
                plan.diagnostics.extend(obstacles);
                let needs_file = plan.command.name_script_file(&text(&file))
                    || job.script().is_some_and(|script| script.path == text(&file));
                Ok(Self {
                    backend,
                    caller,
                    token,
                    job,
                    plan,
                    script_file: needs_file.then_some(file),
                    allocation,
                    frozen: None,
                    recorded: Box::default(),
                })
            })
            .await
        };
        // A preview shows the linter's errors beside the script. If there is none, it is refused as a submit is.
        let mut draft: Self = planned.await.map_err(|error| linted.refusal().err().unwrap_or(error))?;
        let lacks_cwd = draft.plan.diagnostics.iter().any(|it| it.field.as_deref() == Some("cwd"));
        if purpose == Purpose::Preview && !lacks_cwd {
            let refusal = draft.check_output(None).await.err();
            draft.plan.diagnostics.extend(refusal.map(|error| lint::as_diagnostic("unwritable_output", error)));
        }
        draft.plan.diagnostics.splice(..0, linted.into_kept());
        Ok(draft)
    }

    pub(super) fn intent(&self, daemon: &Daemon, cluster: &Cluster) -> Intent {
        let (plan, host) = (&self.plan, &daemon.places.host);
        Intent {
            token: Some(self.token.clone()),
            cluster: cluster.name.clone(),
            installation: self.backend.installation.clone().map(Box::new),
            kind: if self.job.script().is_some() { JobKind::Script } else { JobKind::Command },
            name: plan.name.clone(),
            native_name: plan.native_name.clone(),
            created_at: Timestamp::now(),
            submitter: Some((host.clone(), std::process::id())),
            host: (self.backend.profile.scheduler == SchedulerKind::LOCAL).then(|| host.clone()),
            cwd: Some(self.caller.cwd.clone()),
            frozen: self.frozen.as_ref().map(|(frozen, _)| Box::new(frozen.clone())),
            output: plan.output.clone(),
            shared_output: plan.shared_output.clone(),
            array: plan.array.clone(),
            part_size: plan.part_size,
            max_restarts: plan.max_restarts,
            parent: None,
            holds: Settings::of(&self.job.spec).map(|settings| settings.holding),
            within: self.allocation.as_ref().map(|allocation| allocation.key.clone()),
            retry_of: self.recorded.retry_of.clone(),
            goes_on_from: self.recorded.goes_on_from.clone(),
            labels: plan.labels.clone(),
            interconnects: plan.interconnects.clone(),
            queue: self.allocation.as_ref().map_or(&plan.queue, |allocation| &allocation.job.queue).clone(),
            nodes: plan.nodes,
            time_limit_seconds: plan.time_limit.map(|time| time.seconds()),
            after: parents::by_key(daemon, cluster, &self.job.spec.after),
            deferred: parents::deferred(daemon, cluster, &plan.deferred),
            special_exit_codes: self.backend.scheduler.job_shell().special_exit_codes,
            diagnostics: plan.diagnostics.clone(),
        }
    }

    /// Claims the key, and puts in place what the job needs. It blocks.
    pub(super) fn claim(&self, store: &Store, intent: &Intent) -> Result<Claim> {
        let spec = self.frozen.as_ref().map_or(&*self.job.spec, |(_, spec)| spec);
        let claim = store.claim(&self.token, intent, spec)?;
        if let (Claim::Won, Some(file)) = (&claim, &self.script_file) {
            // Some schedulers run the file itself.
            store::replace(file, self.plan.script.as_bytes())
                .and_then(|()| fs::set_permissions(file, Permissions::from_mode(0o700)).map_err(cannot("write", file)))
                .inspect_err(|_| _ = store.remove(&self.token.key))?;
        }
        if claim == Claim::Won {
            let saved = store.save_submission(&self.token.key, &self.recorded.submission);
            _ = saved.inspect_err(|error| tracing::warn!("{error}"));
        }
        if claim == Claim::Won && (self.job.backtrace || self.plan.starter.is_some()) {
            let prepared = store.prepare_shim(&self.token, self.job.backtrace, self.plan.starter.as_deref());
            prepared.inspect_err(|_| _ = store.remove(&self.token.key))?;
        }
        Ok(claim)
    }

    /// A job that cannot open its output fails after its wait in the queue, and leaves no word why.
    pub(super) async fn prepare_output(&self) -> Result<()> {
        self.check_output(Some(self.caller.umask)).await
    }

    /// With a `umask`, it also makes the folders that are missing.
    async fn check_output(&self, umask: Option<u32>) -> Result<()> {
        let Some(output) = &self.plan.output else { return Ok(()) };
        for (field, path) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            let Some(PathPart::Text(start)) = path.0.first() else { continue };
            let folder = PathBuf::from(start.rsplit_once('/').map_or("", |(folder, _)| folder));
            let file = (path.0.len() == 1).then(|| PathBuf::from(start));
            let place = file.clone().unwrap_or_else(|| folder.clone());
            blocking_on(place, move || make_writable(field, &folder, file.as_deref(), umask)).await?;
        }
        Ok(())
    }
}

/// The job's unfinished parents, and warnings about all that is outside its spec: those, its folder and the site's locks.
async fn check_surroundings(
    daemon: &Daemon,
    cluster: &Cluster,
    caller: &Caller,
    token: &Token,
    spec: &Spec,
    allocation: Option<&Allocation>,
    purpose: Purpose,
) -> Result<(Vec<Parent>, Vec<Diagnostic>)> {
    if spec.after.iter().any(|parent| parent.job.name == token.key.as_str()) {
        return Err(ErrorKind::InvalidSpec
            .in_field("after", "a job cannot wait for itself")
            .hint("name an earlier job"));
    }
    let mut obstacles: Vec<_> = cluster.overruled().into_iter().chain(daemon.places.overruled(&caller.env)).collect();
    obstacles.extend(allocation.map(|allocation| allocation.check(spec)).transpose()?.flatten());
    let within = allocation.map(|allocation| &allocation.key);
    let after = purpose.tolerate(parents::resolve(daemon, cluster, within, &spec.after).await, &mut obstacles)?;
    purpose.tolerate(on_file(caller.cwd.clone().into(), check_folder).await, &mut obstacles)?;
    Ok((after, obstacles))
}

/// Checks that the job can write an output file. `file` is given if its name is known. With a `umask`, its folder is made.
fn make_writable(field: &str, folder: &Path, file: Option<&Path>, umask: Option<u32>) -> Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| folder.is_absolute() && !folder.exists()).collect();
    let existing = folder.ancestors().nth(missing.len()).unwrap_or(folder);
    let target = file.filter(|file| file.exists()).unwrap_or(existing);
    if !target.is_absolute() {
        return Ok(());
    }
    let allowed = match existing.is_dir() {
        true => rustix::fs::access(target, rustix::fs::Access::WRITE_OK).map_err(io::Error::from),
        false => Err(io::ErrorKind::NotADirectory.into()),
    };
    allowed.map_err(|cause| {
        unusable(field, missing.last().unwrap_or(&target))(cause)
            .hint("choose a `cwd`, or `stdout` and `stderr`, where you can write")
    })?;
    let Some(umask) = umask else { return Ok(()) };
    for folder in missing.into_iter().rev() {
        let permissions = Permissions::from_mode(0o777 & !umask);
        let made = fs::create_dir_all(folder).and_then(|()| fs::set_permissions(folder, permissions));
        made.map_err(unusable(field, folder))?;
    }
    Ok(())
}

/// What cannot be found out stops no job, except where its shim is.
async fn find_out(backend: &Backend, caller: &Caller, home: &Path, job: &ResolvedJob) -> Result<Answers> {
    let questions = plan::questions(job, &backend.profile, &*backend.scheduler);
    let mut answers = Answers::default();
    if let Some(program) = questions.program {
        match Box::pin(crate::mpi::linked(backend, caller, home, program)).await {
            Ok(mpi) => answers.mpi = Some(mpi),
            Err(why) => answers.no_linkage = Some(why),
        }
    }
    if questions.mpi_plugins {
        answers.mpi_plugins = backend.ask(|scheduler| scheduler.mpi_plugins()).await.unwrap_or_default();
    }
    if questions.nodes {
        answers.nodes = backend.nodes().await.unwrap_or_default();
    }
    if questions.shim {
        answers.shim_binary = Some(node_binary(backend, false).await?);
    }
    Ok(answers)
}
