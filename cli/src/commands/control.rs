//! `cancel`, `hold`, `release`, `suspend`, `resume`, `requeue` and `signal`.

use super::for_each;
use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, text, wording},
};
use rmproxy_protocol::{
    Job, JobRef, Signal,
    messages::{JobParams, SignalParams},
    methods::{JobSignal, Method},
};

pub(super) async fn apply<M: Method<Params = JobParams, Result = Job>>(
    options: &Options,
    jobs: Vec<JobRef>,
) -> Outcome {
    let requests = jobs.into_iter().map(|job| JobParams { cluster: options.cluster(), job });
    send::<M>(options, requests.collect(), wording::summary).await
}

pub(super) async fn signal(options: &Options, signal: Signal, jobs: Vec<JobRef>) -> Outcome {
    let requests = jobs.into_iter().map(|job| SignalParams { cluster: options.cluster(), job, signal });
    send::<JobSignal>(options, requests.collect(), |job| format!("sent SIG{signal} to job {}", wording::label(job)))
        .await
}

async fn send<M: Method<Result = Job>>(
    options: &Options,
    requests: Vec<M::Params>,
    describe: impl Fn(&Job) -> String,
) -> Outcome {
    let link = options.connect().await?;
    for_each(options, requests, async |params| {
        let job = link.call::<M>(&params).await?;
        if options.json { terminal::print_json(&job) } else { terminal::print(&text::line(&describe(&job))) }
    })
    .await
}
