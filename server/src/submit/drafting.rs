//! Everything between a spec and its submit command that needs the file system.

use super::parents;
use crate::{
    cluster::{Backend, Cluster},
    daemon::Daemon,
    limits,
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
    plan::{self, Findings, Plan, Request},
    report::Token,
    scheduler::{SchedulerKind, UserScript},
    table,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, JobKind, Result, Spec};
use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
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
    pub spec: Arc<Spec>,
    pub plan: Plan,
    script: Option<UserScript>,
    /// Where the plan's script must be saved before the submit command runs.
    script_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Submit,
    Preview,
}

impl Purpose {
    /// A preview goes on past what may be different by the time of the submit.
    fn tolerate<T: Default>(self, result: Result<T>, obstacles: &mut Vec<Diagnostic>) -> Result<T> {
        match result {
            Err(error) if self == Self::Preview => {
                obstacles.push(Diagnostic::warning("not_yet_submittable", format!("a submit would fail now: {error}")));
                Ok(T::default())
            }
            other => other,
        }
    }
}

/// The checked spec for this cluster, and what its owner should know of the overrides. Every request
/// that takes a spec starts here, and only the result is stored.
pub(crate) fn tailor(
    daemon: &Daemon,
    cluster: &Cluster,
    spec: &Arc<Spec>,
    purpose: Purpose,
) -> Result<(Arc<Spec>, Vec<Diagnostic>)> {
    if spec.clusters.is_empty() {
        return plan::check(spec).map(|()| (spec.clone(), Vec::new()));
    }
    let target = daemon.catalog.target(cluster)?;
    let mut remarks: Vec<_> = target.misspelt(spec).into_iter().map(|(_, doubt)| doubt).collect();
    let tailored = target.tailor(spec)?;
    plan::check(&tailored)
        .map_err(|error| Error { message: format!("on {}, {}", cluster.name, error.message), ..error })?;
    remarks.extend(target.account(spec).filter(|_| purpose == Purpose::Preview));
    Ok((Arc::new(tailored), remarks))
}

impl Draft {
    pub(super) async fn new(
        daemon: &Daemon,
        cluster: &Cluster,
        mut caller: Caller,
        token: Token,
        mut spec: Arc<Spec>,
        purpose: Purpose,
    ) -> Result<Self> {
        if spec.after.iter().any(|parent| parent.job.name == token.key.as_str()) {
            return Err(ErrorKind::InvalidSpec
                .error("`after`: a job cannot wait for itself")
                .hint("name an earlier job"));
        }
        let mut obstacles = Vec::new();
        let backend = cluster.backend().await?;
        obstacles.extend(cluster.overruled().into_iter().chain(daemon.places.overruled(&caller.env)));
        let after = purpose.tolerate(parents::resolve(daemon, cluster, &spec.after).await, &mut obstacles)?;
        let (store, home) = (daemon.store.clone(), daemon.places.home.clone());
        let default_cwd = backend.profile.defaults.cwd.as_ref().filter(|_| spec.command.is_some());
        let cwd = absolute(spec.cwd.as_ref().or(default_cwd).map_or(".", String::as_str), &caller.cwd, &home);
        caller.cwd = text(&cwd);
        purpose.tolerate(on_file(cwd, check_folder).await, &mut obstacles)?;
        let findings = find_out(&backend, &caller, &home, &spec).await;
        let file = store.script_path(&token.key, spec.script_name.as_deref().unwrap_or("script"));
        let script = match (&spec.script, &spec.script_text) {
            (Some(path), _) => Some(on_file(absolute(path, &caller.cwd, &home), read_script).await?),
            (None, Some(script)) => Some(UserScript { path: text(&file), text: script.clone() }),
            (None, None) => None,
        };
        if let (Some(path), None) = (&spec.parameters, &spec.parameters_text) {
            // It is stored with the job, so that a rerun of some elements gets the same rows.
            let table = on_file(absolute(path, &caller.cwd, &home), read_table).await?;
            Arc::make_mut(&mut spec).parameters_text = Some(table);
        }
        // The one program that a plan asks for is looked up first, since a folder on the PATH may hang.
        let has_bash = locate_program("bash", Some(&backend.runner.environment.search_path())).await.is_some();
        computing(move || {
            if caller.env.contains_key("PWD") {
                Arc::make_mut(&mut caller.env).insert("PWD".into(), caller.cwd.clone());
            }
            let environment = &backend.runner.environment;
            let mut plan = plan::plan(&Request {
                spec: &spec,
                profile: &backend.profile,
                scheduler: &*backend.scheduler,
                token: &token,
                cwd: &caller.cwd,
                home: &text(&home),
                inbox: &text(&store.inbox()),
                script: script.as_ref(),
                after: &after,
                client_env: &environment.extend(&caller.env),
                umask: caller.umask,
                has_program: &|program| if program == "bash" { has_bash } else { environment.has_program(program) },
                findings: &findings,
            })?;
            plan.diagnostics.extend(plan.launcher_choice.take().filter(|_| purpose == Purpose::Preview));
            plan.diagnostics.extend(obstacles);
            let needs_file = plan.command.name_script_file(&text(&file)) || spec.script_text.is_some();
            Ok(Self { backend, caller, token, spec, plan, script, script_file: needs_file.then_some(file) })
        })
        .await
    }

    pub(super) fn intent(&self, daemon: &Daemon, cluster: &Cluster) -> Intent {
        let (plan, host) = (&self.plan, &daemon.places.host);
        Intent {
            token: Some(self.token.clone()),
            cluster: cluster.name.clone(),
            kind: if self.script.is_some() { JobKind::Script } else { JobKind::Command },
            name: plan.name.clone(),
            native_name: plan.native_name.clone(),
            created_at: Timestamp::now(),
            submitter: Some((host.clone(), std::process::id())),
            host: (self.backend.profile.scheduler == SchedulerKind::LOCAL).then(|| host.clone()),
            cwd: Some(self.caller.cwd.clone()),
            output: plan.output.clone(),
            shared_output: plan.shared_output.clone(),
            array: plan.array.clone(),
            part_size: plan.part_size,
            max_restarts: plan.max_restarts,
            parent: None,
            labels: plan.labels.clone(),
            interconnects: plan.interconnects.clone(),
            queue: plan.queue.clone(),
            nodes: plan.nodes,
            time_limit_seconds: plan.time_limit.map(|time| time.seconds()),
            after: parents::by_key(daemon, cluster, &self.spec.after),
            special_exit_codes: self.backend.scheduler.job_variables().special_exit_codes,
            diagnostics: plan.diagnostics.clone(),
        }
    }

    /// Claims the key, and puts in place what the job needs. It blocks.
    pub(super) fn claim(&self, store: &Store, intent: &Intent) -> Result<Claim> {
        let claim = store.claim(&self.token, intent, &self.spec)?;
        if let (Claim::Won, Some(file)) = (&claim, &self.script_file) {
            // Some schedulers run the file itself.
            store::replace(file, self.plan.script.as_bytes())
                .and_then(|()| fs::set_permissions(file, Permissions::from_mode(0o700)).map_err(cannot("write", file)))
                .inspect_err(|_| _ = store.remove(&self.token.key))?;
        }
        Ok(claim)
    }

    /// A job that cannot open its output fails after its wait in the queue, and leaves no word why.
    pub(super) async fn prepare_output(&self) -> Result<()> {
        let Some(output) = &self.plan.output else { return Ok(()) };
        for (field, path) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            let Some(PathPart::Text(start)) = path.0.first() else { continue };
            let folder = PathBuf::from(start.rsplit_once('/').map_or("", |(folder, _)| folder));
            let (file, umask) = ((path.0.len() == 1).then(|| PathBuf::from(start)), self.caller.umask);
            let place = file.clone().unwrap_or_else(|| folder.clone());
            blocking_on(place, move || make_writable(field, &folder, file.as_deref(), umask)).await?;
        }
        Ok(())
    }
}

/// Makes the folder of an output file, and checks that the job can write there. `file` is given if its name is known.
fn make_writable(field: &str, folder: &Path, file: Option<&Path>, umask: u32) -> Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| folder.is_absolute() && !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        let permissions = Permissions::from_mode(0o777 & !umask);
        let made = fs::create_dir_all(folder).and_then(|()| fs::set_permissions(folder, permissions));
        made.map_err(unusable(field, folder))?;
    }
    let target = file.filter(|file| file.exists()).unwrap_or(folder);
    if !target.is_absolute() {
        return Ok(());
    }
    rustix::fs::access(target, rustix::fs::Access::WRITE_OK).map_err(io::Error::from).map_err(|cause| {
        unusable(field, target)(cause).hint("choose a `cwd`, or `stdout` and `stderr`, where you can write")
    })
}

/// Each file gets a task of its own, so that one that hangs holds up only the jobs that name it.
async fn on_file<T: Send + 'static>(path: PathBuf, work: fn(&Path) -> T) -> T {
    blocking_on(path.clone(), move || work(&path)).await
}

fn check_folder(cwd: &Path) -> Result<()> {
    let found = fs::metadata(cwd).map_err(unusable("cwd", cwd))?;
    if found.is_dir() { Ok(()) } else { Err(unusable("cwd", cwd)(io::ErrorKind::NotADirectory.into())) }
}

/// What cannot be found out stops no job.
async fn find_out(backend: &Backend, caller: &Caller, home: &Path, spec: &Spec) -> Findings {
    let questions = plan::questions(spec, &backend.profile, &*backend.scheduler);
    let mut findings = Findings::default();
    if let Some(program) = questions.program {
        match Box::pin(crate::mpi::linked(backend, caller, home, program)).await {
            Ok(mpi) => findings.mpi = Some(mpi),
            Err(why) => findings.no_linkage = Some(why),
        }
    }
    if questions.nodes {
        findings.nodes = backend.nodes().await.unwrap_or_default();
    }
    findings
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

fn unusable(field: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let message = format!("`{field}`: {}", cannot("use", path)(cause));
        ErrorKind::InvalidSpec.error(message).hint("check the path: it is one on the cluster")
    }
}

pub(crate) fn read_script(path: &Path) -> Result<UserScript> {
    let read = || {
        let found = fs::metadata(path)?;
        if !found.is_file() || found.len() > limits::SCRIPT_BYTES {
            return Err(io::Error::other(format!("it is not a file of at most {} MiB", limits::SCRIPT_BYTES >> 20)));
        }
        let mut bytes = Vec::new();
        File::open(path)?.read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(unusable("script", path))?;
    Ok(UserScript { path: text(path), text: String::from_utf8_lossy(&bytes).into() })
}

fn read_table(path: &Path) -> Result<String> {
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(table::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let hint =
        "check the path: `proxyctl` sends a table that it finds on your machine, and any other is on the cluster";
    table::decode(&read().map_err(|cause| unusable("parameters", path)(cause).hint(hint))?, &text(path))
}
