//! Gathers the parts of an upload into requests, and keeps enough of those unanswered to fill the link.

use super::{Arrived, COPIED_PART_BYTES, PART_BYTES, WINDOW_BYTES};
use crate::{connection::Client, event::Meter, link::Link};
use futures_util::{FutureExt, future::LocalBoxFuture};
use rmproxy_protocol::{
    Result,
    files::{self, FileWriteParams, FolderParams, WritePart, WritePartsParams},
    messages::Feature,
    methods::{FsMkdir, FsWrite, FsWriteParts},
    sync::{Project, Replaced, SyncPlan},
};
use std::{collections::VecDeque, time::Duration};

const MOST_PARTS: usize = 256;
const MOST_REQUESTS: usize = 128;
/// How long an upload that has failed waits for the daemon to remove what is unfinished.
const TIDYING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    Sync(&'a SyncPlan),
    /// With the project whose files get a copy before they are replaced.
    Anywhere(Option<&'a Project>),
}

/// What the daemon has confirmed. It outlasts an attempt that fails.
#[derive(Default)]
pub(crate) struct Uploaded {
    /// One for each of the first uploads. `None` for a folder, and for a file that is gone.
    pub files: Vec<Option<Arrived>>,
    pub replaced: Vec<Replaced>,
    /// Some request was answered.
    pub has_progressed: bool,
}

#[derive(Default)]
struct Batch {
    /// The uploads that end in it.
    ends: Vec<Option<Arrived>>,
    name: String,
    sent: u64,
    copied: u64,
}

pub(super) struct Batches<'a> {
    client: &'a Client,
    destination: Destination<'a>,
    done: &'a mut Uploaded,
    pub progress: Meter,
    next: Batch,
    parts: Vec<WritePart>,
    attachment: Vec<u8>,
    unanswered: VecDeque<(Batch, LocalBoxFuture<'static, Result<Replaced>>)>,
}

impl<'a> Batches<'a> {
    pub(super) fn new(link: &'a Link, destination: Destination<'a>, total: u64, done: &'a mut Uploaded) -> Self {
        let (progress, next, unanswered) = (Meter::new(link.observer, total), Batch::default(), VecDeque::new());
        Self {
            client: link.client(),
            destination,
            done,
            progress,
            next,
            parts: Vec::new(),
            attachment: Vec::new(),
            unanswered,
        }
    }

    pub(super) async fn add(&mut self, part: WritePart, bytes: &[u8]) -> Result<()> {
        let most_parts = if self.client.has(Feature::BulkTransfer) { MOST_PARTS } else { 1 };
        if self.parts.len() >= most_parts || self.next.sent >= PART_BYTES || self.next.copied >= COPIED_PART_BYTES {
            self.send().await?;
        }
        self.next.sent += bytes.len() as u64;
        self.next.copied += part.copy_from.map_or(0, |_| part.length);
        self.next.name.clone_from(&part.path);
        self.attachment.extend(bytes);
        self.parts.push(part);
        Ok(())
    }

    /// Says that an upload has no more parts.
    pub(super) fn end(&mut self, arrived: Option<Arrived>) {
        self.next.ends.push(arrived);
    }

    /// Sends what has gathered, once the window has room.
    pub(super) async fn send(&mut self) -> Result<()> {
        while self.unanswered.len() >= MOST_REQUESTS
            || self.unanswered.iter().map(|(batch, _)| batch.sent).sum::<u64>() >= WINDOW_BYTES
        {
            self.take_reply().await?;
        }
        let (batch, reply) = (std::mem::take(&mut self.next), self.request());
        self.progress.advance(&batch.name, 0);
        self.unanswered.push_back((batch, reply));
        tokio::task::yield_now().await;
        Ok(())
    }

    fn request(&mut self) -> LocalBoxFuture<'static, Result<Replaced>> {
        let (mut parts, attachment) = (std::mem::take(&mut self.parts), std::mem::take(&mut self.attachment));
        let (sync, project) = match self.destination {
            Destination::Sync(plan) => (Some(plan.sync), None),
            Destination::Anywhere(project) => (None, project.cloned()),
        };
        if self.client.has(Feature::BulkTransfer) && !parts.is_empty() {
            let params = WritePartsParams { parts, sync, project, discard: false };
            return self
                .client
                .call_attached::<FsWriteParts>(&params, &attachment)
                .map(|reply| Ok(reply?.0))
                .boxed_local();
        }
        // A daemon of release 0.1.0 takes one part at a time.
        match parts.pop() {
            None => async { Ok(Replaced::default()) }.boxed_local(),
            Some(WritePart { path, folder: true, .. }) => {
                self.client.call::<FsMkdir>(&FolderParams { path }).map(kept_nothing).boxed_local()
            }
            Some(WritePart { path, offset, more, sha256, mode, link, .. }) => {
                let (text, base64) = files::encode(attachment);
                let params = FileWriteParams {
                    path,
                    text,
                    base64,
                    link,
                    offset,
                    more,
                    sha256,
                    mode,
                    sync,
                    ..Default::default()
                };
                self.client.call::<FsWrite>(&params).map(kept_nothing).boxed_local()
            }
        }
    }

    /// False if none is due.
    pub(super) async fn take_reply(&mut self) -> Result<bool> {
        let Some((batch, reply)) = self.unanswered.pop_front() else { return Ok(false) };
        self.done.replaced.push(reply.await?);
        self.done.files.extend(batch.ends);
        self.done.has_progressed = true;
        self.progress.advance(&batch.name, batch.sent + batch.copied);
        Ok(true)
    }

    /// After a failure: has unfinished files removed, which may be what fills the disk.
    pub(super) async fn give_up(self) {
        if self.client.has(Feature::BulkTransfer) {
            let discarding =
                self.client.call::<FsWriteParts>(&WritePartsParams { discard: true, ..Default::default() });
            self.done.replaced.extend(tokio::time::timeout(TIDYING, discarding).await.into_iter().flatten());
        }
        self.done.replaced.extend(self.unanswered.into_iter().filter_map(|(_, reply)| reply.now_or_never()?.ok()));
    }
}

fn kept_nothing<T>(reply: Result<T>) -> Result<Replaced> {
    reply.map(|_| Replaced::default())
}
