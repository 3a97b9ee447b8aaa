//! Runs the scenarios side by side in a scratch folder, and cleans up whatever happens.

use super::{Finding, check, fine, folders, mpi::Survey, scenarios};
use crate::{
    cluster::{Backend, Cluster},
    daemon::Daemon,
    jobs::JobCell,
    limits,
    sys::{
        file_threads::blocking_on,
        files::{absolute, cannot},
        process::Caller,
    },
};
use futures_util::{FutureExt, future::join_all};
use parking_lot::Mutex;
use rmproxy_protocol::{
    Error, ErrorKind, Job, JobKey, Result, Spec, State, Verb, Walltime,
    doctor::{Check, DoctorParams},
    messages::{JobParams, SubmitParams},
};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

pub(super) struct Trial<'a> {
    pub daemon: &'a Daemon,
    pub cluster: &'a Cluster,
    pub backend: &'a Backend,
    /// In the scratch folder.
    caller: Caller,
    /// What every job needs to be accepted here.
    base: Spec,
    deadline: Instant,
    abandoned: &'a CancellationToken,
    /// Fires when the one-core jobs have all had their turn.
    scenarios_ended: CancellationToken,
    submitted: Mutex<Vec<Arc<JobCell>>>,
}

pub(super) async fn run(
    daemon: &Daemon,
    caller: Caller,
    cluster: &Cluster,
    backend: &Backend,
    params: &DoctorParams,
    survey: &Survey,
    abandoned: &CancellationToken,
) -> Vec<Check> {
    let folder = absolute(params.folder.as_deref().unwrap_or("~"), &caller.cwd, &daemon.places.home);
    let scratch = blocking_on(folder.clone(), move || {
        tempfile::Builder::new().prefix("rmproxy-doctor-").tempdir_in(&folder).map_err(cannot("write in", &folder))
    });
    let scratch = match scratch.await {
        Ok(scratch) => scratch,
        Err(error) => return vec![check("jobs", Err(error))],
    };
    let (defaults, cwd) = (&backend.profile.defaults, scratch.path().to_string_lossy().into_owned());
    let takes_time = !backend.capabilities.unsupported_fields.iter().any(|field| field == "time");
    let base = Spec {
        name: Some("rmproxy doctor".into()),
        cwd: Some(cwd.clone()),
        queue: params.queue.clone().or(defaults.queue.clone()),
        account: params.account.clone().or(defaults.account.clone()),
        qos: defaults.qos.clone(),
        time: takes_time.then_some(limits::DOCTOR_JOB_TIME),
        ..Spec::default()
    };
    let deadline = Instant::now() + params.timeout.map_or(limits::DOCTOR_TIMEOUT, Walltime::duration);
    let caller = Caller { cwd, ..caller };
    let trial = Trial {
        daemon,
        cluster,
        backend,
        caller,
        base,
        deadline,
        abandoned,
        scenarios_ended: CancellationToken::new(),
        submitted: Mutex::default(),
    };
    let scenarios = scenarios::all(&trial).inspect(|_| trial.scenarios_ended.cancel());
    let (mut checks, of_mpi) = tokio::join!(scenarios, survey.prove(&trial));
    checks.extend(of_mpi);
    folders::find_cause(&trial, scratch.path(), &mut checks).await;
    let cleaned = trial.end_jobs().await;
    let path = scratch.path().to_owned();
    let removed = blocking_on(&path, move || scratch.close()).await.map_err(cannot("remove", &path));
    checks.push(check("clean_up", removed.and(cleaned)));
    checks
}

impl Trial<'_> {
    /// A command job that runs shell code once, on one core.
    pub(super) fn shell(&self, code: &str) -> Spec {
        let (command, one) = (["sh", "-c", code].map(String::from).into(), Some(std::num::NonZeroU32::MIN));
        let takes_tasks = !self.backend.capabilities.unsupported_fields.iter().any(|field| field == "tasks");
        Spec {
            command: Some(command),
            launcher: Some("none".into()),
            tasks: one.filter(|_| takes_tasks),
            ..self.base()
        }
    }

    /// No further job would be waited for.
    pub(super) fn is_over(&self) -> bool {
        self.abandoned.is_cancelled() || Instant::now() >= self.deadline
    }

    pub(super) fn base(&self) -> Spec {
        self.base.clone()
    }

    pub(super) fn needs(&self, verb: Verb) -> Result<()> {
        let is_able = self.backend.capabilities.verbs.contains(&verb);
        if is_able { Ok(()) } else { Err(ErrorKind::Unsupported.error(format!("this cluster cannot {verb} jobs"))) }
    }

    pub(super) async fn submit(&self, spec: Spec) -> Result<Arc<JobCell>> {
        let key = JobKey::generate();
        let params = SubmitParams {
            within: None,
            built: None,
            freeze: None,
            fresh: None,
            origin: None,
            cluster: Some(self.cluster.name.clone()),
            key: Some(key.clone()),
            spec,
            no_lint: Some(true),
        };
        crate::submit::submit(self.daemon, self.caller.clone(), params).await?;
        let job =
            self.daemon.jobs.load(&key).await?.ok_or_else(|| defect(format!("the record of job {key} is gone")))?;
        self.submitted.lock().push(job.clone());
        Ok(job)
    }

    pub(super) async fn control(&self, job: &JobCell, verb: Verb) -> Result<Job> {
        let params = JobParams { cluster: Some(self.cluster.name.clone()), job: job.describe(None, false).reference() };
        crate::control::control(self.daemon, params, verb, None).await
    }

    /// The job when it is in `state`, or has ended.
    pub(super) async fn reach(&self, job: &JobCell, state: Option<State>) -> Result<Job> {
        let mut watching = job.watch();
        self.daemon.replan_polls();
        let reached = async { drop(watching.wait_for(|job| job.is_final() || Some(job.state(None)) == state).await) };
        let in_time = self.abandoned.run_until_cancelled(timeout_at(self.deadline, reached)).await;
        let job = job.describe(None, false);
        in_time.and_then(Result::ok).map(|()| job.clone()).ok_or_else(|| {
            defect(format!("the time ran out while {}", summary(&job)))
                .hint("choose a free --queue, or a longer --timeout")
        })
    }

    /// Whether a larger job starts soon after the small ones have ended. There may be no room for it at all.
    pub(super) async fn gets_its_turn(&self, job: &JobCell) -> Result<bool> {
        let overdue = self.scenarios_ended.cancelled().then(|()| tokio::time::sleep(limits::DOCTOR_LARGER_JOB_WAIT));
        tokio::select! {
            started = self.reach(job, Some(State::Running)) => started.map(|_| true),
            () = overdue => Ok(false),
        }
    }

    /// Waits for the job's end, which must be this one.
    pub(super) async fn expect(&self, job: &JobCell, state: State, exit_code: Option<i32>) -> Result<Job> {
        let ended = self.reach(job, None).await?;
        if ended.state == state && exit_code.is_none_or(|code| ended.exit_code == Some(code)) {
            return Ok(ended);
        }
        let expected = exit_code.map_or(state.to_string(), |code| format!("{state} with exit code {code}"));
        let errors = self.read(ended.stderr.as_deref(), "").await;
        Err(defect(format!("{}, and should be {expected}", summary(&ended))).scheduler_output(errors.trim()))
    }

    /// A file's text, once it holds `expected` or has had time to.
    pub(super) async fn read(&self, path: Option<&str>, expected: &str) -> String {
        let deadline = Instant::now() + limits::LATE_FILE;
        loop {
            let path = path.unwrap_or_default().to_owned();
            let text = String::from_utf8_lossy(
                &blocking_on(path.clone(), move || std::fs::read(path)).await.unwrap_or_default(),
            )
            .into_owned();
            if text.contains(expected) || Instant::now() > deadline {
                return text;
            }
            tokio::time::sleep(limits::FOLLOW_LONGEST).await;
        }
    }

    async fn end_jobs(&self) -> Result<Finding> {
        let jobs = self.submitted.lock().clone();
        let ending = jobs.iter().map(async |job| {
            let mut watching = job.watch();
            self.control(job, Verb::Cancel).await?;
            let ended = timeout(Duration::from_secs(60), watching.wait_for(|job| job.is_final())).await.is_ok();
            if ended { Ok(()) } else { Err(defect(summary(&job.describe(None, false))).hint("cancel it by hand")) }
        });
        join_all(ending).await.into_iter().collect::<Result<()>>()?;
        fine(format!("all {} jobs have ended, and their files are removed", jobs.len()))
    }
}

/// The cluster did not behave as its adapter expects.
pub(super) fn defect(message: String) -> Error {
    ErrorKind::Internal.error(message).hint("send this report to whoever maintains the cluster's profile or adapter")
}

pub(super) fn summary(job: &Job) -> String {
    let code = job.exit_code.map(|code| format!("exit code {code}"));
    let details: Vec<_> = [job.native_state.clone(), code, job.reason.clone()].into_iter().flatten().collect();
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    format!("job {} is {}{details}", job.id.clone().unwrap_or_else(|| job.reference().name), job.state)
}
