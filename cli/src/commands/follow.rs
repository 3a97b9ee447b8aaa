//! `wait` and `logs`.

use crate::{
    arguments::{Logs, Options, StreamName},
    exit::{self, Exit, Outcome},
    terminal::{self, wording},
    watch::{Wanted, Watch},
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Job, JobRef, State,
    files::FileFollowParams,
    messages::{OutputItem, StatusParams, Stream},
    methods::JobStatus,
};

async fn find(options: &Options, job: JobRef) -> Outcome<(Link, Watch)> {
    let mut link = options.connect().await?;
    let params = StatusParams { cluster: options.cluster(), job, refresh: false, expand: false };
    let job = link.insist::<JobStatus>(&params).await?;
    Ok((link, Watch::new(job)))
}

pub(super) async fn wait(options: &Options, job: JobRef) -> Outcome {
    let (mut link, mut watch) = find(options, job).await?;
    watch.wait(&mut link).await?;
    if options.json {
        terminal::print_json(&watch.job)?;
    }
    super::explain::briefly(options, &mut link, &watch.job, true).await;
    exit::like(&watch.job)
}

pub(super) async fn logs(options: &Options, Logs { job, file, follow, tail, rank, stream }: Logs) -> Outcome {
    let (Some(job), None) = (job.clone(), &file) else {
        let (path, cluster) = (file.unwrap_or_default(), options.cluster());
        let params = FileFollowParams { path, cluster, job, tail, follow: Some(follow), ..Default::default() };
        return super::follow_file::logs(options, params).await;
    };
    let only = stream.map(|name| match name {
        StreamName::Stdout => Stream::Stdout,
        StreamName::Stderr => Stream::Stderr,
    });
    let wanted = Wanted { only, follow, tail, rank, json: options.json };
    let (mut link, mut watch) = find(options, job).await?;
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
