//! `alloc`: holds nodes for later runs.

use crate::{
    arguments::Options,
    commands::{explain, interruptible, was_interrupted},
    exit::{Exit, Outcome},
    job_flags::JobFlags,
    terminal::{self, spinner, text},
    watch::Watch,
};
use clap::Args;
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    ErrorKind, Job, JobKey, Spec, State, Walltime,
    allocation::AllocateParams,
    messages::{Feature, JobParams, StatusParams},
    methods::{JobAllocate, JobCancel, JobEnter, JobStatus},
};

const EXAMPLES: &str = "\
Examples:
  proxyctl alloc --key dev -N 2 -n 16 -t 2h
  proxyctl run --in dev job.yaml
  proxyctl cancel dev

It waits for the nodes, and prints the allocation's id. Ctrl-C withdraws the request.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Alloc {
    /// Its name. Repeating the command gives the same allocation while that lasts, and then a new one
    #[arg(long)]
    key: Option<JobKey>,
    /// End it when nothing has run in it for this long [default: 30m]
    #[arg(long, value_name = "TIME")]
    idle: Option<Walltime>,
    /// Submit it whatever the linter would say
    #[arg(long)]
    no_lint: bool,
    #[command(flatten)]
    flags: JobFlags,
}

pub(crate) async fn alloc(options: &Options, Alloc { key, idle, no_lint, flags }: Alloc) -> Outcome {
    let (mut spec, is_named) = (Spec::default(), key.is_some());
    flags.apply(&mut spec)?;
    spec.name = spec.name.or(key.as_ref().map(JobKey::to_string));
    let mut link = interruptible(async { Ok(options.connect().await?) }).await?;
    let params = AllocateParams { cluster: options.cluster(), key, spec, idle, no_lint: no_lint.then_some(true) };
    let (job, nodes) = obtain(options, &mut link, params).await?;
    if options.json {
        return terminal::print_json(&job);
    }
    let label = job.label();
    if let Some(holds) = &job.holds {
        let (name, idle) = (if is_named { holds.name.as_str() } else { &label }, holds.idle);
        let nodes = if nodes.len() > 4 { format!("{} nodes", nodes.len()) } else { nodes.join(", ") };
        terminal::note(&format!(
            "holding {nodes} for `proxyctl run --in {name}`, until `proxyctl cancel {name}` or {idle} without a run"
        ));
    }
    terminal::print(&text::line(&label))
}

/// The allocation once it runs, and its nodes. One that cannot be used is given back.
pub(super) async fn obtain(
    options: &Options,
    link: &mut Link,
    mut params: AllocateParams,
) -> Outcome<(Job, Vec<String>)> {
    link.require(Feature::Allocations)?;
    if let Some(project) = &options.project {
        project.place(&mut params.spec);
    }
    let name =
        JobParams { cluster: options.cluster(), job: (&*params.key.get_or_insert_with(JobKey::generate)).into() };
    let mut is_unused = true;
    let outcome = interruptible(async {
        spinner::show("submitting");
        super::make_project_folder(options, link).await;
        let job = link.insist::<JobAllocate>(&params).await.inspect_err(|_| is_unused = false)?;
        terminal::diagnose(&job.diagnostics);
        is_unused = job.state != State::Running;
        let mut watch = Watch::new(job);
        watch.wait_until(link, |job| job.state == State::Running).await?;
        let refusal = match link.insist::<JobEnter>(&name).await {
            Ok(entered) => return Ok((watch.job, entered.nodes)),
            Err(refusal) => refusal,
        };
        let params =
            StatusParams { cluster: options.cluster(), job: watch.job.reference(), refresh: true, expand: false };
        let job = link.insist::<JobStatus>(&params).await?;
        if !job.is_final {
            return Err(refusal.into());
        }
        explain::briefly(options, link, &job, true).await;
        Err(ErrorKind::InvalidState.error("the allocation has ended before it could be used").into())
    })
    .await;
    spinner::hide();
    let is_cut_off = matches!(&outcome, Err(Exit::Failed(error)) if error.kind == ErrorKind::Connection);
    if outcome.is_err() && is_unused && !is_cut_off {
        if was_interrupted(&outcome) {
            terminal::note("withdrawing the request");
        }
        give_back(link, &name).await;
    }
    outcome
}

pub(super) async fn give_back(link: &mut Link, allocation: &JobParams) {
    let cancelled = interruptible(async { Ok(link.call::<JobCancel>(allocation).await?) }).await;
    if cancelled.is_err() {
        terminal::warn(&format!("the nodes may still be held; `proxyctl cancel {}` gives them back", allocation.job));
    }
}
