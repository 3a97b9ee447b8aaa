//! `output.subscribe`: a job's output from any offset, until the job has ended and all is sent.

mod any_file;
mod overwritten;

pub(crate) use any_file::follow_file;

use crate::{
    daemon::{Daemon, Found, find},
    jobs::{OutputFile, Topic, Watcher},
    limits,
    state::{Fact, Observation, Tracked},
    stream::{Feed, Follower, RankFilter, Reading, read_for},
};
use jiff::Timestamp;
use rmproxy_adapters::OutputFiles;
use rmproxy_protocol::{
    ErrorKind, Result,
    messages::{OutputItem, OutputParams, Stream},
    methods::OutputSubscribe,
};
use std::{sync::Arc, time::SystemTime};

/// Checks the request, and returns the work of feeding its subscriber.
pub(crate) async fn output(
    daemon: Arc<Daemon>,
    params: OutputParams,
    feed: Feed<OutputSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    if params.offset.is_some() && params.tail.is_some() {
        return Err(ErrorKind::InvalidParams.error("give `offset` or `tail`, not both"));
    }
    let found = find(&daemon, params.cluster.as_deref(), &params.job).await?;
    if let Some(first) = found.job.tracked().units_of(found.index).first().and_then(|unit| unit.index)
        && found.index.is_none()
    {
        let message = format!("job {} is an array, and each element has its own output", params.job);
        return Err(ErrorKind::InvalidParams.error(message).hint(format!("name one, as in {}[{first}]", params.job)));
    }
    params.rank.map(|rank| rank_filter(&found, &params, rank)).transpose()?;
    Ok(async move {
        let error = stream(&daemon, &found, &params, &feed).await.err();
        let mut job = found.describe();
        let stream = params.stream.or(params.offset.map(|_| Stream::Stdout));
        job.diagnostics.extend(Box::pin(overwritten::note(&daemon, &found, stream)).await);
        feed.reserve().await?.send(&OutputItem::End { job: job.into(), error });
        Some(())
    })
}

fn rank_filter(found: &Found, params: &OutputParams, rank: u32) -> Result<RankFilter> {
    let refusal = |problem: String| ErrorKind::InvalidParams.error(format!("`rank`: job {} {problem}", params.job));
    match found.job.tracked().intent.labels.clone() {
        Some(labels) if rank < labels.ranks => Ok(RankFilter::new(labels, rank)),
        Some(labels) => Err(refusal(format!("has no rank {rank}")).hint(format!("its last is {}", labels.ranks - 1))),
        None => Err(refusal("has no labels that tell its ranks' lines apart".into())
            .hint("submit a command with --labels; a launcher of the profile also needs `label_format`")),
    }
}

/// What the job's state means for reading its files.
struct Phase {
    pub not_before: Option<SystemTime>,
    has_started: bool,
    /// Nothing more will be written.
    pub is_over: bool,
    /// A file that is missing now will not appear.
    pub is_long_over: bool,
}

impl Phase {
    fn of(job: &Tracked, index: Option<u32>) -> Self {
        let units = job.units_of(index);
        let progress = units.first().map(|unit| unit.progress.clone()).unwrap_or_default();
        let (view, is_final) = (progress.view(), job.state(index).is_final());
        let has_started =
            progress.has_run() || view.started_at.is_some() || view.exit_code.is_some() || view.attempt > 1;
        let ago = |time: Option<Timestamp>, span| {
            time.is_none_or(|time| Timestamp::now().duration_since(time).unsigned_abs() >= span)
        };
        let ended_by_itself = progress.reported_exit().is_some_and(|exit| exit.decisive);
        // Until the job has surely opened its file, what is there may be left from an earlier run.
        let is_own = progress.reported_start().is_some()
            || (has_started && (is_final || ago(view.started_at, limits::LATE_FILE)));
        Self {
            not_before: (!is_own).then(|| job.intent.created_at.into()),
            has_started,
            is_over: is_final && (ended_by_itself || !has_started || ago(view.ended_at, limits::DRAIN)),
            is_long_over: is_final && (!has_started || ago(view.ended_at, limits::LATE_FILE)),
        }
    }
}

async fn stream(daemon: &Daemon, found: &Found, params: &OutputParams, feed: &Feed<OutputSubscribe>) -> Result<()> {
    let follow = params.follow.unwrap_or(true);
    let mut job = found.watch_for(daemon, Topic::Change).await;
    let Some(mut followers) = followers(daemon, found, params, &mut job).await? else { return Ok(()) };
    let (mut pause, mut is_first) = (limits::FOLLOW_SHORTEST, true);
    loop {
        let phase = Phase::of(&job.look(), found.index);
        let (mut has_more, mut missing) = (false, None);
        for follower in std::mem::take(&mut followers) {
            let read = read_for(feed, follower, phase.not_before, phase.is_over || !follow).await?;
            let Some((follower, reading, slot)) = read else { return Ok(()) };
            match reading {
                Reading::Piece(piece) => {
                    if params.binary == Some(true) {
                        slot.send_attached(&OutputItem::Chunk(piece.place), piece.bytes.into());
                    } else {
                        slot.send_chunk(piece.into_chunk());
                    }
                    has_more = true;
                }
                Reading::Missing if follower.inode.is_none() => missing = Some(follower.file.path.clone()),
                Reading::Missing | Reading::UpToDate => {}
            }
            followers.push(follower);
        }
        if has_more {
            pause = limits::FOLLOW_SHORTEST;
            continue;
        }
        match missing {
            Some(path) if phase.is_long_over && phase.has_started => {
                return Err(ErrorKind::Storage
                    .error(format!("the job's output file {} does not exist", path.display()))
                    .hint("it may have been removed, or be on a disk that only the compute node sees"));
            }
            _ if !follow || phase.is_long_over || (phase.is_over && missing.is_none()) => return Ok(()),
            _ => {}
        }
        // A job that waits in the queue costs no file-system call.
        let is_waiting = !phase.has_started && !std::mem::take(&mut is_first);
        tokio::select! {
            () = job.changed() => pause = limits::FOLLOW_SHORTEST,
            () = tokio::time::sleep(pause), if !is_waiting => pause = (pause * 3 / 2).min(limits::FOLLOW_LONGEST),
        }
    }
}

/// `None` if the job never got an id, and so has no files.
async fn followers(
    daemon: &Daemon,
    found: &Found,
    params: &OutputParams,
    job: &mut Watcher,
) -> Result<Option<Vec<Follower>>> {
    let follow = params.follow.unwrap_or(true);
    let is_unplaced = |job: &Tracked| job.intent.output.is_none() && !Phase::of(job, found.index).has_started;
    job.until(|job| !follow || job.state(found.index).is_final() || (job.id.is_some() && !is_unplaced(job))).await;
    let Some(id) = Some(job.look()).filter(|job| !is_unplaced(job)).and_then(|job| job.id.clone()) else {
        return Ok(None);
    };
    let OutputFiles { stdout, stderr } = locate(daemon, found, &id).await?;
    let only = params.stream.or(params.offset.map(|_| Stream::Stdout));
    let files = [Some((Stream::Stdout, &stdout)), (stderr != stdout).then_some((Stream::Stderr, &stderr))];
    let wanted = files.into_iter().flatten().filter(|(stream, _)| only.is_none_or(|only| only == *stream));
    let followers = wanted.map(|(stream, path)| Follower {
        file: OutputFile::of(&found.job, found.index, stream, path.resolve(Some(&id), found.index)),
        stream,
        generation: params.generation.unwrap_or(0),
        offset: params.offset.unwrap_or(0),
        tail: params.tail,
        inode: None,
        witness: Vec::new(),
        filter: params.rank.and_then(|rank| rank_filter(found, params, rank).ok()),
    });
    Ok(Some(followers.collect()))
}

pub(crate) async fn locate(daemon: &Daemon, found: &Found, id: &str) -> Result<OutputFiles> {
    if let Some(output) = found.job.tracked().intent.output.clone() {
        return Ok(output);
    }
    let backend = daemon.catalog.of_job(&found.job).await?.backend().await?;
    let output = backend.ask(|scheduler| scheduler.locate_output(id, found.index)).await?;
    if found.index.is_none() {
        daemon.jobs.observe(&found.job, [Observation::now(None, Fact::Located(output.clone()))]);
    }
    Ok(output)
}
