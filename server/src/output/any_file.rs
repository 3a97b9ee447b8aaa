//! `fs.subscribe`: any file as it grows, for as long as a job lasts or the client listens.

use super::Phase;
use crate::{
    daemon::{Daemon, Found, find},
    files::{self, resolve},
    limits,
    stream::{Feed, Follower, Reading, read_for},
    sys::{file_threads::blocking_on, files::cannot},
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileFollowParams, FileItem},
    messages::Stream,
    methods::FsSubscribe,
};
use std::{io, sync::Arc};

/// Checks the request, and returns the work of feeding its subscriber.
pub(crate) async fn follow_file(
    daemon: Arc<Daemon>,
    params: FileFollowParams,
    feed: Feed<FsSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    if params.offset.is_some() && params.tail.is_some() {
        return Err(ErrorKind::InvalidParams.error("give `offset` or `tail`, not both"));
    }
    let found = match &params.job {
        Some(job) => Some(find(&daemon, params.cluster.as_deref(), job).await?),
        None => None,
    };
    let cwd = found.as_ref().and_then(|found| found.describe().cwd).unwrap_or_else(|| feed.caller().cwd);
    let path = resolve(&daemon, &cwd, &params.path)?;
    let probed = path.clone();
    if blocking_on(&path, move || probed.metadata().is_ok_and(|found| !found.is_file())).await {
        return Err(cannot("follow", &path)(io::Error::other("it is not a regular file")));
    }
    let follower = Follower {
        file: crate::jobs::OutputFile::at(path),
        stream: Stream::Stdout,
        generation: params.generation.unwrap_or(0),
        offset: params.offset.unwrap_or(0),
        tail: params.tail,
        inode: None,
        witness: Vec::new(),
        filter: None,
    };
    Ok(async move {
        let error = stream(&daemon, found.as_ref(), follower, params.follow.unwrap_or(true), &feed).await.err();
        feed.reserve().await?.send(&FileItem::End { job: found.map(|found| found.describe().into()), error });
        Some(())
    })
}

async fn stream(
    daemon: &Daemon,
    found: Option<&Found>,
    mut follower: Follower,
    follow: bool,
    feed: &Feed<FsSubscribe>,
) -> Result<()> {
    let mut job = match found.filter(|_| follow) {
        Some(found) => Some((found.watch(daemon).await, found.index)),
        None => None,
    };
    let mut pause = limits::FOLLOW_SHORTEST;
    loop {
        let phase = job.as_mut().map(|(job, index)| Phase::of(&job.borrow_and_update(), *index));
        let is_last = !follow || phase.as_ref().is_some_and(|phase| phase.is_over);
        let may_appear = follow && !phase.as_ref().is_some_and(|phase| phase.is_long_over);
        let not_before = phase.and_then(|phase| phase.not_before).filter(|_| !is_last);
        let Some((next, reading, slot)) = read_for(feed, follower, not_before, is_last).await? else { return Ok(()) };
        follower = next;
        match reading {
            Reading::Piece(piece) => {
                slot.send(&FileItem::Chunk(piece.into_chunk()));
                pause = limits::FOLLOW_SHORTEST;
                continue;
            }
            Reading::Missing if follower.inode.is_none() && !may_appear => {
                return Err(files::failed("read", &follower.file.path)(io::ErrorKind::NotFound.into()));
            }
            Reading::Missing if follower.inode.is_none() => {}
            _ if is_last => return Ok(()),
            _ => {}
        }
        drop(slot);
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(limits::FOLLOW_LONGEST);
    }
}
