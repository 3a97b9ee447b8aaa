//! Finds the way into a job, or onto the login node, and forms its team of agents.

use super::{Daemon, Found, find};
use crate::{
    agents::Team,
    cluster::{Backend, Cluster},
    jobs::JobCell,
    limits,
    sys::{
        file_threads::blocking_on,
        places::{self, OWN_BINARY},
        process::{Invocation, own_environment},
    },
};
use futures_util::FutureExt;
use rmproxy_adapters::{
    profile::inside::Ability,
    scheduler::{Entry, WayIn, local::marks},
};
use rmproxy_protocol::{ErrorKind, Job, JobKind, Result, State, messages::JobParams};
use std::sync::Arc;

/// A running job, and its agents.
pub(crate) struct Entered {
    pub found: Found,
    pub job: Job,
    /// The scheduler's job that has the nodes: this one, or its allocation.
    pub holder: Arc<JobCell>,
    pub backend: Arc<Backend>,
    /// The holder's.
    pub team: Arc<Team>,
    /// This job's own, which for a run are not the team's.
    pub nodes: Vec<String>,
    pub marks: Vec<(String, String)>,
}

pub(crate) async fn login_team(daemon: &Daemon) -> Result<Arc<Team>> {
    let host = daemon.places.host.replace(char::is_whitespace, "_");
    let entry = Entry { nodes: vec![host], way: WayIn::Direct, marks: Vec::new(), node_variable: None };
    let forming = async {
        let binary = own_binary(true).await?;
        Ok(Team::new("the login node".into(), entry, move |node| {
            let (program, args) = (binary.clone(), vec!["agent".into(), format!("--node={node}")]);
            let invocation = Invocation {
                program,
                path: None,
                args,
                stdin: None,
                env: own_environment(),
                cwd: "/".into(),
                umask: None,
                inheritance: Default::default(),
            };
            (invocation, std::future::pending().boxed())
        }))
    };
    daemon.teams.get(String::new(), forming).await
}

/// Fails unless the job runs, and the site allows one of `abilities`.
pub(crate) async fn enter(daemon: &Daemon, params: &JobParams, abilities: &[Ability]) -> Result<Entered> {
    daemon.catalog.recent().await?.locks().inside.allow_any(abilities)?;
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let (within, token) = {
        let intent = &found.job.tracked().intent;
        (intent.within.clone(), intent.token.clone())
    };
    let Some(allocation) = within else { return enter_job(daemon, found).await };
    let job = running(daemon, &*daemon.catalog.of_job(&found.job).await?, &found, true).await?;
    let holder =
        daemon.jobs.load(&allocation).await?.ok_or_else(|| super::lookup::unknown(allocation.as_str(), None))?;
    let entered = enter_job(daemon, Found { job: holder, index: None }).await?;
    let nodes = match &job.node_list {
        Some(list) if entered.nodes.len() > 1 => list.split(',').map(String::from).collect(),
        _ => entered.nodes.clone(),
    };
    Ok(Entered { marks: marks(token.as_ref(), found.index), nodes, found, job, ..entered })
}

/// For a job of the scheduler itself.
pub(super) async fn enter_job(daemon: &Daemon, found: Found) -> Result<Entered> {
    let cluster = daemon.catalog.of_job(&found.job).await?;
    let backend = cluster.backend().await?;
    let job = running(daemon, &cluster, &found, backend.scheduler.entry_needs_poll()).await?;
    let name = format!("{} {} {} {:?}", job.cluster, job.reference(), job.attempt, job.submitted_at);
    let team = daemon.teams.get(name, Box::pin(form(daemon, backend.clone(), found.clone(), &job))).await?;
    let Entry { nodes, marks, .. } = team.entry.clone();
    Ok(Entered { holder: found.job.clone(), found, job, backend, team, nodes, marks })
}

/// The job, which a poll may have to show to be running, and on which nodes.
async fn running(daemon: &Daemon, cluster: &Cluster, found: &Found, needs_nodes: bool) -> Result<Job> {
    let (name, mut job) = (found.name(), found.describe());
    if job.array.is_some() {
        let message = format!("job {name} is an array");
        return Err(ErrorKind::InvalidParams.error(message).hint(format!("name one element, as in '{name}[1]'")));
    }
    let is_ready = |job: &Job| job.state == State::Running && !(needs_nodes && job.node_list.is_none());
    if !is_ready(&job) && !job.is_final {
        daemon.catch_up().await;
        if !is_ready(&found.describe()) {
            cluster.poll_anew(cluster.poll_settings().min_interval + limits::PATIENCE).await;
        }
        job = found.describe();
    }
    if job.state != State::Running {
        let message = format!("job {name} is not running: its state is {}", job.state);
        return Err(ErrorKind::InvalidState.error(message).hint(format!("`proxyctl explain {name}` says why")));
    }
    match job.host.as_ref().filter(|host| **host != daemon.places.host) {
        Some(host) => Err(ErrorKind::InvalidState.error(format!("job {name} runs on {host}")).hint("log in there")),
        None => Ok(job),
    }
}

async fn form(daemon: &Daemon, backend: Arc<Backend>, found: Found, job: &Job) -> Result<Team> {
    let (id, index, token) = {
        let tracked = found.job.tracked();
        let (id, index) = tracked.native(found.index).map(|(id, index)| (id.clone(), index)).unwrap_or_default();
        (id, index, tracked.intent.token.clone())
    };
    let native = Job { id: Some(id), index, ..job.clone() };
    let (found, is_own_way) = (Arc::new(found), backend.profile.inside.enter.is_none());
    let team_for = |entry| new_team(daemon, backend.clone(), found.clone(), &native, entry);
    // A step takes longer to start than the scheduler to say where the job is, so one starts on the last poll's nodes.
    let mut early = match backend.scheduler.polled_entry(&native).filter(|_| is_own_way) {
        Some(entry) => team_for(entry).await?.started().await,
        None => None,
    };
    let answer = backend.ask(|scheduler| scheduler.entry(&native, token.as_ref())).await;
    if let Some(misplaced) = early.take_if(|early| !answer.as_ref().is_ok_and(|it| it.is_same_step(&early.entry))) {
        misplaced.disband();
    }
    let mut entry = answer?;
    if job.kind == JobKind::Command {
        entry.mark_as_command_job(job);
    }
    Ok(team_for(entry).await?.with_agents_of(early))
}

/// `native` is the job as the scheduler knows it.
async fn new_team(
    daemon: &Daemon,
    backend: Arc<Backend>,
    found: Arc<Found>,
    native: &Job,
    mut entry: Entry,
) -> Result<Team> {
    if let Some(command) = &backend.profile.inside.enter {
        (entry.way, entry.node_variable) = (WayIn::Login(command.0.clone()), None);
    }
    let binary = node_binary(&backend, matches!(entry.way, WayIn::Direct)).await?;
    let (place, way, variable) = (format!("job {}", found.name()), entry.way.clone(), entry.node_variable.clone());
    let (id, attempt, daemon) = (native.id.clone().unwrap_or_default(), native.attempt, daemon.weak());
    Ok(Team::new(place, entry, move |node| {
        let naming = variable.as_ref().map_or(format!("--node={node}"), |name| format!("--node-variable={name}"));
        let invocation =
            backend.runner.invocation(way.command(&id, node, &[binary.clone(), "agent".into(), naming]), None);
        let (found, daemon, ends_with_job) = (found.clone(), daemon.clone(), matches!(way, WayIn::Step(_)));
        let job_ended = async move {
            // Watching a job has it polled, which a step does not need.
            let Some(daemon) = daemon.upgrade().filter(|_| !ends_with_job) else { return std::future::pending().await };
            let mut changes = found.watch(&daemon).await;
            let goes_on = |job: Job| job.attempt == attempt && matches!(job.state, State::Running | State::Suspended);
            while goes_on(found.describe()) && changes.changed().await.is_ok() {}
        };
        (invocation, job_ended.boxed())
    }))
}

/// The `proxyctl` that a cluster's nodes run: the profile's, or else this build.
pub(crate) async fn node_binary(backend: &Backend, is_for_this_machine: bool) -> Result<String> {
    match &backend.profile.inside.binary {
        Some(binary) => Ok(binary.clone()),
        None => own_binary(is_for_this_machine).await,
    }
}

/// A path to this very build. Another node needs one in the shared file system.
async fn own_binary(is_for_this_machine: bool) -> Result<String> {
    match blocking_on(std::env::current_exe().unwrap_or_default(), places::installed_binary).await {
        Some(path) => Ok(path.to_string_lossy().into()),
        None if is_for_this_machine => Ok(OWN_BINARY.into()),
        None => {
            Err(ErrorKind::Unsupported.error("proxyctl has been replaced since this daemon started").hint("try again"))
        }
    }
}
