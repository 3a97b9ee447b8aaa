//! `logs --file`.

use crate::{arguments::Options, exit::Outcome, routes::recover, terminal};
use rmproxy_client::{copying::remote_path, link::Link};
use rmproxy_protocol::{
    ErrorKind,
    files::{FileFollowParams, FileItem, FileStatParams},
    messages::Stream,
    methods::{FsStat, FsSubscribe},
};

pub(super) async fn logs(options: &Options, mut params: FileFollowParams) -> Outcome {
    let mut link = options.connect().await?;
    if params.job.is_none() {
        params.path = remote_path(options.host(), options.project.as_ref(), &params.path);
        if params.follow == Some(true)
            && let Err(error) =
                link.call::<FsStat>(&FileStatParams { path: params.path.clone(), ..Default::default() }).await
            && error.kind == ErrorKind::NotFound
        {
            terminal::note(&format!("{error}; waiting for it"));
        }
    }
    while let Err(failure) = print(&mut link, &mut params, options.json).await {
        recover(&mut link, failure).await?;
    }
    Ok(())
}

/// Keeps `params` at the next byte.
async fn print(link: &mut Link, params: &mut FileFollowParams, json: bool) -> Outcome {
    let subscription = link.call::<FsSubscribe>(params).await?;
    loop {
        let item = link.client().item::<FsSubscribe>(subscription).await?;
        match &item {
            FileItem::End { error: Some(error), .. } => return Err(error.clone().into()),
            FileItem::End { .. } => return if json { terminal::print_json(&item) } else { Ok(()) },
            FileItem::Chunk(chunk) => {
                link.progressed();
                if params.generation.replace(chunk.generation).is_some_and(|before| before != chunk.generation) {
                    terminal::note(&format!("{} was truncated or replaced, and starts again", params.path));
                }
                (params.offset, params.tail) = (Some(chunk.next_offset), None);
                if json { terminal::print_json(&item)? } else { terminal::pass_on(Stream::Stdout, &chunk.bytes()?)? }
            }
            FileItem::Unknown => {}
        }
    }
}
