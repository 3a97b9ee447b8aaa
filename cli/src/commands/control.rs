//! `cancel`, `hold`, `release`, `suspend`, `resume`, `requeue`, `signal` and `update`.

use super::for_each;
use crate::{
    arguments::{Options, Targets, Update},
    exit::Outcome,
    terminal::{self, text, wording},
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Job, JobRef, Severity, Signal, Spec, Verb, Walltime,
    control::{ControlParams, ControlReport, ControlResult, UpdateParams},
    messages::{Feature, JobParams, SignalParams},
    methods::{JobControl, JobSignal, JobUpdate, Method},
};

/// So many of the jobs that a selection left out are named.
const NAMED_JOBS: usize = 10;

pub(super) async fn apply<M: Method<Params = JobParams, Result = Job>>(
    options: &Options,
    jobs: Vec<JobRef>,
) -> Outcome {
    one_by_one::<M>(options, &options.connect().await?, jobs).await
}

async fn one_by_one<M: Method<Params = JobParams, Result = Job>>(
    options: &Options,
    link: &Link,
    jobs: Vec<JobRef>,
) -> Outcome {
    let requests = jobs.into_iter().map(|job| JobParams { cluster: options.cluster(), job });
    send::<M>(options, link, requests.collect(), wording::summary).await
}

/// `M` is the verb's method for one job.
pub(super) async fn apply_to_many<M: Method<Params = JobParams, Result = Job>>(
    options: &Options,
    verb: Verb,
    Targets { jobs, all, name, states, external, dry_run }: Targets,
) -> Outcome {
    let link = options.connect().await?;
    if !dry_run && (jobs.len() == 1 || (!jobs.is_empty() && !link.client().has(Feature::ManyJobs))) {
        return one_by_one::<M>(options, &link, jobs).await;
    }
    link.require(Feature::ManyJobs)?;
    let params = ControlParams { cluster: options.cluster(), verb, jobs, all, name, states, external, dry_run };
    let ControlReport { results, left_out } = link.call::<JobControl>(&params).await?;
    if results.is_empty() {
        terminal::say(&format!("no job to {verb}"));
        if let Some(name) = params.name.as_ref().filter(|name| !name.contains('*')) {
            terminal::note(&format!("--name takes a whole name, or a pattern such as '*{name}*'"));
        }
    }
    let outcome = for_each(options, results, async |result| print(options, &params, result)).await;
    if !left_out.is_empty() {
        let mut names: Vec<_> = left_out.iter().take(NAMED_JOBS).map(JobRef::to_string).collect();
        names.extend((left_out.len() > NAMED_JOBS).then(|| format!("and {} more", left_out.len() - NAMED_JOBS)));
        let names = names.join(", ");
        terminal::note(&format!("left alone, as not submitted through proxyctl: {names}; --external includes them"));
    }
    outcome
}

fn print(options: &Options, params: &ControlParams, ControlResult { job, elements, error }: ControlResult) -> Outcome {
    if let Some(mut error) = error {
        // A scheduler's own words need not say which job they are about.
        if let Some(label) = job.as_ref().map(Job::label).filter(|it| !error.message.contains(&format!("job {it}"))) {
            error.message = format!("job {label}: {}", error.message);
        }
        return Err(error.into());
    }
    let Some(job) = job else { return Ok(()) };
    let what = format!("{}{}", job.label(), elements.map(|it| format!("[{it}]")).unwrap_or_default());
    let line = match params.verb {
        _ if options.json => return terminal::print_json(&job),
        verb if params.dry_run => format!("would {verb} job {what} ({})", job.name),
        _ if !params.jobs.is_empty() => wording::summary(&job),
        Verb::Hold => format!("held job {what} ({})", job.name),
        Verb::Release => format!("released job {what} ({})", job.name),
        _ => format!("cancelled job {what} ({})", job.name),
    };
    terminal::print(&text::line(&line))
}

pub(super) async fn update(options: &Options, Update { job, flags }: Update) -> Outcome {
    let mut changes = Spec::default();
    flags.apply(&mut changes)?;
    let link = options.connect().await?;
    link.require(Feature::ManyJobs)?;
    let params = UpdateParams { cluster: options.cluster(), job, changes };
    let mut job = link.call::<JobUpdate>(&params).await?;
    if options.json {
        return terminal::print_json(&job);
    }
    let Spec { time, queue, name, .. } = &params.changes;
    let values = [
        time.and(job.time_limit_seconds).map(|seconds| format!("the time limit {}", Walltime::from_seconds(seconds))),
        queue.as_ref().and(job.queue.as_ref()).map(|queue| format!("the queue {queue}")),
        name.as_ref().map(|_| format!("the name {}", job.name)),
    ];
    let values: Vec<_> = values.into_iter().flatten().collect();
    terminal::print(&text::line(&format!("job {} now has {}", job.label(), values.join(" and "))))?;
    job.diagnostics.retain(|it| it.severity != Severity::Note);
    terminal::diagnose(&job.diagnostics);
    Ok(())
}

pub(super) async fn signal(options: &Options, signal: Signal, jobs: Vec<JobRef>) -> Outcome {
    let requests = jobs.into_iter().map(|job| SignalParams { cluster: options.cluster(), job, signal });
    let link = options.connect().await?;
    send::<JobSignal>(options, &link, requests.collect(), |job| format!("sent SIG{signal} to job {}", job.label()))
        .await
}

async fn send<M: Method<Result = Job>>(
    options: &Options,
    link: &Link,
    requests: Vec<M::Params>,
    describe: impl Fn(&Job) -> String,
) -> Outcome {
    for_each(options, requests, async |params| {
        let job = link.call::<M>(&params).await?;
        if options.json { terminal::print_json(&job) } else { terminal::print(&text::line(&describe(&job))) }
    })
    .await
}
