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
use rmproxy_protocol::{Error, ErrorKind, Job, JobKind, Result, State, messages::JobParams};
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

/// Whether a request must know which node runs the job's script. Learning that may take a command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    ScriptFirst,
    Any,
}

/// Fails unless the job runs, and the site allows one of `abilities`.
pub(crate) async fn enter(daemon: &Daemon, params: &JobParams, abilities: &[Ability]) -> Result<Entered> {
    enter_in_order(daemon, params, abilities, Order::ScriptFirst).await
}

/// As `enter`, for a request that treats all nodes alike.
pub(crate) async fn enter_all_nodes(daemon: &Daemon, params: &JobParams, abilities: &[Ability]) -> Result<Entered> {
    enter_in_order(daemon, params, abilities, Order::Any).await
}

async fn enter_in_order(daemon: &Daemon, params: &JobParams, abilities: &[Ability], order: Order) -> Result<Entered> {
    daemon.catalog.recent().await?.locks().inside.allow_any(abilities)?;
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let (within, token) = {
        let intent = &found.job.tracked().intent;
        (intent.within.clone(), intent.token.clone())
    };
    let Some(allocation) = within else { return enter_job(daemon, found, order).await };
    let job = running(daemon, &*daemon.catalog.of_job(&found.job).await?, &found, true).await?;
    let holder =
        daemon.jobs.load(&allocation).await?.ok_or_else(|| super::lookup::unknown(allocation.as_str(), None))?;
    let entered = enter_job(daemon, Found { job: holder, index: None }, order).await?;
    let nodes = match &job.node_list {
        Some(list) if entered.nodes.len() > 1 => list.split(',').map(String::from).collect(),
        _ => entered.nodes.clone(),
    };
    Ok(Entered { marks: marks(token.as_ref(), found.index), nodes, found, job, ..entered })
}

/// For a job of the scheduler itself.
pub(super) async fn enter_job(daemon: &Daemon, found: Found, order: Order) -> Result<Entered> {
    let cluster = daemon.catalog.of_job(&found.job).await?;
    let backend = cluster.backend().await?;
    let job = running(daemon, &cluster, &found, backend.scheduler.entry_needs_poll()).await?;
    let name = format!("{} {} {} {:?}", job.cluster, job.reference(), job.attempt, job.submitted_at);
    let team = daemon.teams.get(name, Box::pin(form(daemon, backend.clone(), found.clone(), &job, order))).await?;
    let Entry { mut nodes, marks, .. } = team.entry.clone();
    if order == Order::ScriptFirst {
        let ask = async || Ok::<_, Error>(ask_entry(&backend, &found, &job).await?.nodes.into_iter().take(1).collect());
        let first = team.first_node.get_or_try_init(|| Box::pin(ask())).await?;
        nodes.sort_by_key(|node| node != first);
    }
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

/// The job with the id and index that the scheduler knows it by.
fn native(found: &Found, job: &Job) -> Job {
    let (id, index) = found.job.tracked().native(found.index).map(|(id, it)| (id.clone(), it)).unwrap_or_default();
    Job { id: Some(id), index, ..job.clone() }
}

async fn ask_entry(backend: &Backend, found: &Found, job: &Job) -> Result<Entry> {
    let (native, token) = (native(found, job), found.job.tracked().intent.token.clone());
    backend.ask(|scheduler| scheduler.entry(&native, token.as_ref())).await
}

async fn form(daemon: &Daemon, backend: Arc<Backend>, found: Found, job: &Job, order: Order) -> Result<Team> {
    let native = native(&found, job);
    let (mut entry, first_node) = match backend.scheduler.polled_entry(&native).filter(|_| order == Order::Any) {
        Some(entry) => (entry, None),
        None => ask_entry(&backend, &found, job).await.map(|entry| (entry.clone(), entry.nodes.into_iter().next()))?,
    };
    let id = native.id.unwrap_or_default();
    if job.kind == JobKind::Command {
        entry.mark_as_command_job(job);
    }
    let settings = &backend.profile.inside;
    if let Some(command) = &settings.enter {
        (entry.way, entry.node_variable) = (WayIn::Login(command.0.clone()), None);
    }
    let binary = node_binary(&backend, matches!(entry.way, WayIn::Direct)).await?;
    let (place, way, variable) = (format!("job {}", found.name()), entry.way.clone(), entry.node_variable.clone());
    let (attempt, found, daemon) = (job.attempt, Arc::new(found), daemon.weak());
    let mut team = Team::new(place, entry, move |node| {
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
    });
    team.first_node = tokio::sync::OnceCell::new_with(first_node);
    Ok(team)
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
