//! The checks that submit nothing.

use super::{Finding, check, fine, folders};
use crate::{
    cluster::{Backend, Cluster},
    daemon::Daemon,
    sys::{
        file_threads::blocking_on,
        files::{cannot, no_answer},
        process::Caller,
    },
};
use rmproxy_adapters::{profile::Profile, scheduler::SchedulerKind};
use rmproxy_protocol::{Error, ErrorKind, Result, doctor::Check};
use std::io::Write;

/// It stops at the first check that the later ones depend on.
pub(super) async fn of_cluster(daemon: &Daemon, cluster: &Cluster) -> Vec<Check> {
    let profile = match cluster.profile() {
        Ok(profile) => profile,
        Err(error) => return vec![check("profile", Err(error))],
    };
    let mut checks = vec![check("profile", describe_profile(daemon, cluster, &profile).await)];
    let commands = find_commands(cluster, &profile).await;
    let has_commands = commands.is_ok();
    checks.push(check("commands", commands));
    if !has_commands {
        return checks;
    }
    let listing = async {
        let backend = cluster.backend().await?;
        let jobs = backend.ask(|scheduler| scheduler.poll(Vec::new())).await?.len();
        Ok::<_, Error>((backend, jobs))
    };
    match listing.await {
        Ok((backend, jobs)) => checks.extend([
            check("controller", fine(format!("it answers, and lists {jobs} of your jobs"))),
            check("accounting", accounting(&backend)),
            check("queues", queues(&backend).await),
            check("nodes", backend.nodes().await.and_then(|nodes| fine(format!("{} listed", nodes.len())))),
        ]),
        Err(error) => {
            let fix = "try the scheduler's own status command: if it works only in a login shell, add `setup` to the profile; if not, tell the site";
            checks.push(check("controller", Err(Error { hint: error.hint.clone().or(Some(fix.into())), ..error })));
        }
    }
    checks
}

async fn describe_profile(daemon: &Daemon, cluster: &Cluster, profile: &Profile) -> Result<Finding> {
    match &cluster.profile_files()[..] {
        [] if profile.scheduler == SchedulerKind::LOCAL => match &daemon.catalog.unrecognised().await[..] {
            [] => fine("none: jobs run on this machine"),
            names => Ok(Finding::Doubtful(
                format!(
                    "none: jobs run on this machine. The commands of {} are here, but not set up",
                    names.join(" and ")
                ),
                "to use one, write a profile with its `scheduler` and `setup`, and run doctor on that",
            )),
        },
        [] => fine(format!("none: {} was detected, and `proxyctl init` writes one", profile.scheduler)),
        files => fine(files.join(", ")),
    }
}

async fn find_commands(cluster: &Cluster, profile: &Profile) -> Result<Finding> {
    let (environment, programs) = (cluster.current_environment().await?, profile.programs());
    if programs.is_empty() {
        return fine("none is needed");
    }
    let listed = programs.join(", ");
    let missing: Vec<_> = blocking_on(environment.search_path(), move || {
        programs.into_iter().filter(|name| !environment.has_program(name)).collect()
    })
    .await;
    if missing.is_empty() {
        return fine(listed);
    }
    Err(ErrorKind::SchedulerUnavailable
        .error(format!("not on the PATH: {}", missing.join(", ")))
        .hint("add the commands that provide them, such as `module load ...`, to the profile's `setup`"))
}

fn accounting(backend: &Backend) -> Result<Finding> {
    if backend.capabilities.accounting {
        return fine("outcomes are kept after jobs end");
    }
    let trouble = "the scheduler forgets finished jobs, so a batch script that ends while no daemon runs may be `lost`";
    if let Some(fix) = backend.scheduler.history_advice() {
        return Ok(Finding::Doubtful(
            "the scheduler forgets a job as it ends, so a batch script may be `lost`".into(),
            fix,
        ));
    }
    Ok(Finding::Doubtful(
        trouble.into(),
        "a command job leaves its outcome in its own files; only the site can turn accounting on",
    ))
}

async fn queues(backend: &Backend) -> Result<Finding> {
    let queues = backend.queues().await?;
    let open: Vec<_> = queues.iter().filter(|queue| queue.available).map(|queue| queue.name.as_str()).collect();
    match &backend.profile.defaults.queue {
        Some(default) if !queues.is_empty() && !default.split(',').any(|name| open.contains(&name)) => {
            Ok(Finding::Doubtful(
                format!("the profile's queue {default} is not an open one"),
                "`proxyctl queues` lists them",
            ))
        }
        _ if queues.is_empty() => Ok(Finding::Skipped("the scheduler names none".into())),
        _ if open.is_empty() => Ok(Finding::Doubtful("no queue is open".into(), "ask the site when that will change")),
        _ => fine(format!("open: {}", open.join(", "))),
    }
}

/// Nothing where the site has locked nothing.
pub(super) fn of_locks(daemon: &Daemon, cluster: Option<&Cluster>, caller: &Caller) -> Vec<Check> {
    let locked = daemon.catalog.locks().summary().map(|summary| check("locked", fine(summary)));
    let overruled = cluster.into_iter().flat_map(Cluster::overruled).chain(daemon.places.overruled(&caller.env));
    let overruled = overruled.map(|it| check("overruled", Ok(Finding::Doubtful(it.message, "remove your setting"))));
    locked.into_iter().chain(overruled).collect()
}

pub(super) async fn of_state_directory(daemon: &Daemon) -> Result<Finding> {
    let (state, store) = (daemon.places.state.clone(), daemon.store.clone());
    let shown = state.display().to_string();
    let writing = blocking_on(state.clone(), move || {
        store.repair()?;
        let written =
            tempfile::tempfile_in(&state).and_then(|mut file| file.write_all(b"\n").and_then(|()| file.sync_all()));
        written.map_err(cannot("write in", &state))
    });
    daemon.unless_state_hangs(writing).await.ok_or_else(|| no_answer(&daemon.places.state))??;
    match daemon.jobs.problems().first() {
        Some(problem) => Ok(Finding::Doubtful(problem.message.clone(), "`proxyctl status` lists all such records")),
        None => folders::seen_out_of_reach(daemon).map_or_else(|| fine(format!("{shown} is writable")), Ok),
    }
}
