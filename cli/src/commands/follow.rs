//! `wait` and `logs`.

use crate::{
    arguments::{Logs, Options, StreamName, Waiting},
    exit::{self, Exit, Outcome},
    terminal::{self, wording},
    watch::{Wanted, Watch},
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    ErrorKind, Job, JobRef, State,
    files::FileFollowParams,
    messages::{ListParams, OutputItem, StatusParams, Stream},
    methods::{JobListing, JobStatus},
};

async fn find(options: &Options, link: &mut Link, job: JobRef) -> Outcome<Watch> {
    let params = StatusParams { cluster: options.cluster(), job, refresh: false, expand: false };
    Ok(Watch::new(link.insist::<JobStatus>(&params).await?))
}

/// The job that was submitted last, but for those that only hold hosts for another. The user is told which it is.
pub(super) async fn latest(options: &Options, link: &mut Link) -> Outcome<Job> {
    let mut params = ListParams { cluster: options.cluster(), limit: Some(20), ..ListParams::default() };
    loop {
        let page = link.insist::<JobListing>(&params).await?;
        if let Some(job) = page.jobs.into_iter().find(|job| job.parent.is_none()) {
            terminal::note(&format!("your latest job is {} ({})", job.label(), job.name));
            return Ok(job);
        }
        let none = || ErrorKind::UnknownJob.error("you have no jobs").hint("`proxyctl run -- PROGRAM` starts one");
        params.cursor = Some(page.next_cursor.ok_or_else(none)?);
    }
}

pub(super) async fn wait(options: &Options, Waiting { jobs, started }: Waiting) -> Outcome {
    let (mut link, mut watches) = (options.connect().await?, Vec::new());
    // A mistyped name shows now, and not after the jobs before it.
    for job in jobs {
        watches.push(find(options, &mut link, job).await?);
    }
    let (is_one, mut outcome) = (watches.len() == 1, Ok(()));
    for mut watch in watches {
        watch.wait_until(&mut link, if started { has_started } else { |_| false }).await?;
        watch.unsubscribe(&link).await;
        let job = &watch.job;
        if options.json {
            terminal::print_json(job)?;
        }
        if job.is_final && job.state != State::Completed {
            super::explain::briefly(options, &mut link, job, true).await;
            outcome = outcome.and(exit::like(job));
        } else if started || !is_one {
            terminal::say(&wording::summary(job));
        }
    }
    outcome
}

/// An array has when one of its elements has.
fn has_started(job: &Job) -> bool {
    matches!(job.state, State::Running | State::Suspended) || (job.array.is_some() && job.started_at.is_some())
}

pub(super) async fn logs(options: &Options, Logs { job, file, follow, tail, rank, stream }: Logs) -> Outcome {
    if let Some(path) = file {
        let cluster = options.cluster();
        let params = FileFollowParams { path, cluster, job, tail, follow: Some(follow), ..Default::default() };
        return super::follow_file::logs(options, params).await;
    }
    let only = stream.map(|name| match name {
        StreamName::Stdout => Stream::Stdout,
        StreamName::Stderr => Stream::Stderr,
    });
    let wanted = Wanted { only, follow, tail, rank, json: options.json };
    let mut link = options.connect().await?;
    let mut watch = match job {
        Some(job) => find(options, &mut link, job).await?,
        None => Watch::new(latest(options, &mut link).await?),
    };
    watch.print(&mut link, &wanted).await?;
    if watch.incomplete {
        return Err(Exit::Code(exit::OWN_FAILURE));
    }
    if follow {
        watch.wait(&mut link).await?;
    } else if matches!(watch.job.state, State::Submitting | State::Queued | State::Held) {
        terminal::note(&format!("{}; -f waits for its output", wording::summary(&watch.job)));
    }
    end_output(&watch.job, &wanted)
}

/// With `--json`, one last item stands for the ends of all streams and elements.
pub(super) fn end_output(job: &Job, wanted: &Wanted) -> Outcome {
    if wanted.json {
        terminal::print_json(&OutputItem::End { job: Box::new(job.clone()), error: None })
    } else {
        Ok(())
    }
}
