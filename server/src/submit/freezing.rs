//! Gives a submit its frozen run.

use super::{drafting::Draft, resolving::text};
use crate::{
    cluster::Cluster,
    daemon::Daemon,
    project::{self, Mirror, Turn},
    runs::{Patterns, Run, RunJob, Runs},
    sys::{file_threads::blocking_on, files::absolute, process::Caller},
};
use rmproxy_adapters::{job::CheckedSpec, report::Token};
use rmproxy_protocol::{
    Diagnostic, Error, Result, Spec,
    runs::{Freeze, Frozen},
};
use std::sync::Arc;

/// What a frozen run is made from.
#[derive(Clone)]
pub(crate) enum Code {
    /// The shared folder as it is now.
    Today(Freeze),
    /// An earlier run, as it was before its job started.
    Of(Frozen),
}

/// A run whose job is yet to be submitted.
pub(super) struct NewRun {
    pub frozen: Frozen,
    diagnostics: Vec<Diagnostic>,
    /// The spec with the shared folder's paths. That is what is stored, so that it can be frozen again.
    asked: CheckedSpec,
}

impl NewRun {
    /// Makes the run's folder, and moves `spec` and `caller` into it. After an error there is no folder.
    pub(super) async fn make(
        daemon: &Daemon,
        cluster: &Cluster,
        code: Code,
        token: &Token,
        spec: &mut CheckedSpec,
        caller: &mut Caller,
    ) -> Result<Self> {
        let (job, token) = (job_of(daemon, cluster, spec, caller).await?, token.clone());
        let (frozen, job, diagnostics) = match code {
            Code::Today(freeze) => {
                let mirror = Mirror::of(&freeze.project, &daemon.places)?;
                let _turn = Turn::wait(&mirror.root).await;
                let reserved = freeze.project.clone();
                let made = blocking_on(mirror.root.clone(), move || from_shared(&mirror, freeze, &token, job)).await;
                // The scheduler may take long, and the next client need not wait for it.
                project::release(&reserved);
                made?
            }
            Code::Of(earlier) => blocking_on(earlier.folder.clone(), move || from_run(earlier, &token, job)).await?,
        };
        let run = Self { frozen, diagnostics, asked: spec.clone() };
        match take_over(job, spec, caller) {
            Ok(()) => Ok(run),
            Err(error) => {
                run.discard().await;
                Err(error)
            }
        }
    }

    /// Makes the draft that of a frozen job.
    pub(super) async fn attach(&self, draft: &mut Draft) {
        let (run, output) = (Run::of(&self.frozen), draft.plan.output.clone());
        let logs = output.into_iter().flat_map(|output| [output.stdout, output.stderr]);
        blocking_on(&self.frozen.folder, move || logs.for_each(|log| run.make_room_for(&log))).await;
        draft.plan.diagnostics.extend_from_slice(&self.diagnostics);
        let parameters_text = draft.job.spec.parameters_text.clone();
        draft.frozen = Some((self.frozen.clone(), Spec { parameters_text, ..Spec::clone(&self.asked) }));
    }

    /// For a submit that has made no job.
    pub(super) async fn discard(&self) {
        let run = Run::of(&self.frozen);
        blocking_on(&self.frozen.folder, move || discard(&run)).await;
    }

    /// A refusal in terms of the shared folder, since the run's is gone.
    pub(super) fn reword(&self, error: Error) -> Error {
        Error { message: error.message.replace(&self.frozen.folder, &self.frozen.shared), ..error }
    }
}

/// Moves a stored spec into the run that it has already, for the later parts of an array.
pub(super) async fn move_again(
    daemon: &Daemon,
    cluster: &Cluster,
    run: Run,
    spec: &mut CheckedSpec,
    caller: &mut Caller,
) -> Result<()> {
    let mut job = job_of(daemon, cluster, spec, caller).await?;
    job.cwd = run.in_shared(&text(&job.cwd)).into();
    let moving = blocking_on(run.folder.clone(), move || run.move_in(&run.manifest()?, job, None, &mut Vec::new()));
    take_over(moving.await?, spec, caller)
}

async fn job_of(daemon: &Daemon, cluster: &Cluster, spec: &CheckedSpec, caller: &Caller) -> Result<RunJob> {
    let (backend, home) = (cluster.backend().await?, daemon.places.home.clone());
    let cwd = absolute(spec.directory(&backend.profile.defaults), &caller.cwd, &home);
    Ok(RunJob { spec: Spec::clone(spec), cwd, env: (*caller.env).clone(), home, typed_in: (&caller.cwd).into() })
}

fn take_over(job: RunJob, spec: &mut CheckedSpec, caller: &mut Caller) -> Result<()> {
    (*spec, caller.env) = (CheckedSpec::new(&Arc::new(job.spec), None)?, Arc::new(job.env));
    Ok(())
}

type Made = (Frozen, RunJob, Vec<Diagnostic>);

fn from_shared(mirror: &Mirror, Freeze { share, writable, .. }: Freeze, token: &Token, job: RunJob) -> Result<Made> {
    let (shared, listed) = (Patterns::new("share", &share)?, Patterns::new("writable", &writable)?);
    let (run, mut diagnostics) = (Runs::of(&mirror.root).new_run(token), Vec::new());
    let make = || {
        mirror.check_reservation()?;
        let manifest = run.freeze(&shared, &mut diagnostics)?;
        mirror.check_reservation()?;
        run.move_in(&manifest, job, Some(&listed), &mut diagnostics)
    };
    let job = make().inspect_err(|_| discard(&run))?;
    Ok((Frozen { folder: text(&run.folder), shared: text(&run.shared), share, writable }, job, diagnostics))
}

fn from_run(frozen: Frozen, token: &Token, job: RunJob) -> Result<Made> {
    let (earlier, listed) = (Run::of(&frozen), Patterns::new("writable", &frozen.writable)?);
    let (run, mut diagnostics) = (earlier.sibling(token), Vec::new());
    let job = RunJob { cwd: earlier.in_shared(&text(&job.cwd)).into(), ..job };
    let made = run.repeat(&earlier).and_then(|manifest| run.move_in(&manifest, job, Some(&listed), &mut diagnostics));
    Ok((Frozen { folder: text(&run.folder), ..frozen }, made.inspect_err(|_| discard(&run))?, diagnostics))
}

fn discard(run: &Run) {
    _ = run.remove().inspect_err(|error| tracing::warn!("{error}"));
}
