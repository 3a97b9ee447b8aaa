//! `job.control`: which jobs a request means.

use super::{
    batch::{self, Target, poll},
    effect, refuse_other_host, refuse_piece,
};
use crate::{
    cluster::{Cluster, is_named_by},
    daemon::{Daemon, Found, find},
    state::{Tracked, Unit},
};
use futures_util::future::join_all;
use glob::Pattern;
use jiff::Timestamp;
use rmproxy_protocol::{
    Error, ErrorKind, Indices, JobKind, JobRef, Result, State, Verb,
    control::{ControlParams, ControlReport, ControlResult, MAX_NAMED_JOBS},
};
use std::{collections::BTreeMap, sync::Arc};

pub(crate) async fn control_many(daemon: &Daemon, params: ControlParams) -> Result<ControlReport> {
    check(&params)?;
    let began = Timestamp::now();
    let (mut targets, left_out) = if params.jobs.is_empty() {
        select(daemon, &params).await?
    } else {
        (named(daemon, &params).await, Vec::new())
    };
    let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
    for target in targets.iter_mut().flatten().filter(|target| target.outcome.is_none() && !params.dry_run) {
        by_cluster.entry(target.cluster.name.clone()).or_default().push(target);
    }
    join_all(by_cluster.into_values().map(|targets| batch::apply(daemon, params.verb, targets, began))).await;
    let result = |target: Result<Target>| match target {
        Ok(Target { found, elements, outcome, .. }) => {
            ControlResult { job: Some(found.describe()), elements, error: outcome.and_then(Result::err) }
        }
        Err(error) => ControlResult { job: None, elements: None, error: Some(error) },
    };
    Ok(ControlReport { results: targets.into_iter().map(result).collect(), left_out })
}

fn check(params: &ControlParams) -> Result<()> {
    let selects = params.all || params.name.is_some() || !params.states.is_empty();
    let problem = if !matches!(params.verb, Verb::Cancel | Verb::Hold | Verb::Release) {
        "verb: give cancel, hold or release".into()
    } else if selects != params.jobs.is_empty() {
        "give either `jobs`, or any of `all`, `name` and `states`".into()
    } else if params.jobs.len() > MAX_NAMED_JOBS {
        format!("jobs: give at most {MAX_NAMED_JOBS}")
    } else if !params.states.is_empty() && !params.states.iter().any(|state| applies(params.verb, *state)) {
        let states: Vec<_> = effect(params.verb).0.iter().map(State::to_string).collect();
        format!("{} is for jobs that are {}, so no job can match", params.verb, states.join(" or "))
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidParams.error(problem))
}

fn applies(verb: Verb, state: State) -> bool {
    effect(verb).0.contains(&state) || (verb, state) == (Verb::Cancel, State::Submitting)
}

async fn target(daemon: &Daemon, found: Found, elements: Option<Indices>, verb: Verb) -> Result<Target> {
    let cluster = daemon.catalog.of_job(&found.job).await?;
    let outcome = refuse_other_host(daemon, &found, verb).err().map(Err);
    Ok(Target { found, elements, cluster, outcome })
}

async fn named(daemon: &Daemon, params: &ControlParams) -> Vec<Result<Target>> {
    let (mut first_look, mut clusters) = (Vec::new(), BTreeMap::<_, Arc<Cluster>>::new());
    for job in &params.jobs {
        let looked = look_up(daemon, params, job).await;
        clusters.extend(looked.iter().map(|target| (target.cluster.name.clone(), target.cluster.clone())));
        first_look.push(looked.map(drop));
    }
    join_all(clusters.values().map(|cluster| poll(cluster))).await;
    // An id may have passed to a newer job.
    let mut targets = Vec::new();
    for (job, looked) in params.jobs.iter().zip(first_look) {
        targets.push(match looked {
            Ok(()) => look_up(daemon, params, job).await,
            Err(error) => Err(error),
        });
    }
    targets
}

async fn look_up(daemon: &Daemon, params: &ControlParams, job: &JobRef) -> Result<Target> {
    let found = Box::pin(find(daemon, params.cluster.as_deref(), job)).await?;
    let target = target(daemon, found, None, params.verb).await?;
    refuse_piece(&target.cluster, &target.found, job, params.verb).map(|()| target)
}

/// Also gives the external jobs that were left out. They may be what the user is working in, such as a desktop session.
async fn select(daemon: &Daemon, params: &ControlParams) -> Result<(Vec<Result<Target>>, Vec<JobRef>)> {
    let clusters = daemon.catalog.current().await?.select(params.cluster.as_deref()).await?;
    let (_, answers) = tokio::join!(daemon.catch_up(), join_all(clusters.iter().map(|cluster| poll(cluster))));
    let silent: Vec<_> = clusters.iter().zip(answers).filter(|(_, answered)| !answered).map(|it| &it.0.name).collect();
    // A job's own name, such as run[1], is not also a pattern for run1.
    let is_a_name = |name: &&str| name.contains('[') && daemon.jobs.any(|job| job.tracked().intent.name == **name);
    let pattern = params.name.as_deref().filter(|name| !is_a_name(name)).and_then(|name| Pattern::new(name).ok());
    let mut jobs = daemon.jobs.select(|job| {
        let tracked = job.tracked();
        let (intent, name) = (&tracked.intent, params.name.as_ref());
        !tracked.is_final()
            && params.cluster.as_ref().is_none_or(|wanted| is_named_by(&intent.cluster, wanted))
            && name
                .is_none_or(|name| *name == intent.name || pattern.as_ref().is_some_and(|it| it.matches(&intent.name)))
    });
    jobs.sort_by_cached_key(|job| job.position());
    let (mut targets, mut left_out) = (Vec::new(), Vec::new());
    for job in jobs {
        let Some(elements) = chosen(&job.tracked(), params) else { continue };
        let is_external = job.tracked().intent.kind == JobKind::External;
        let found = Found { job, index: None };
        if is_external && !params.external && params.name.is_none() {
            left_out.push(found.name());
        } else {
            let mut target = target(daemon, found, elements, params.verb).await;
            // A job that was last seen waiting may have run for hours, and its cancel would be sent later.
            let goes_by_state = params.verb == Verb::Cancel && !params.states.is_empty();
            if let Some(target) = target.as_mut().ok().filter(|it| goes_by_state && silent.contains(&&it.cluster.name))
            {
                target.outcome.get_or_insert(Err(unknown_state(&target.cluster)));
            }
            targets.push(target);
        }
    }
    Ok((targets, left_out))
}

fn unknown_state(cluster: &Cluster) -> Error {
    let message = format!("not cancelled: {} does not answer, so the job may be in another state by now", cluster.name);
    ErrorKind::SchedulerUnavailable.error(message).hint("repeat the command later, or name the job to cancel it anyway")
}

/// `None` if nothing of the job is selected. Otherwise its elements, unless all are selected that have not ended.
fn chosen(job: &Tracked, params: &ControlParams) -> Option<Option<Indices>> {
    let is_chosen = |unit: &&Unit| {
        let state = job.state(unit.index);
        applies(params.verb, state) && (params.states.is_empty() || params.states.contains(&state))
    };
    let indices: Vec<_> = job.unfinished().filter(is_chosen).map(|unit| unit.index).collect();
    let is_whole = indices.len() == job.unfinished().count();
    (!indices.is_empty()).then(|| Indices::new(indices.into_iter().flatten().filter(|_| !is_whole)))
}
