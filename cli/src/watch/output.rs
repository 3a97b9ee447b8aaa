//! The output of one job or element, with the place that each of its streams has reached.

use crate::{exit::Outcome, terminal};
use rmproxy_client::{connection::Notification, link::Link};
use rmproxy_protocol::{
    Error, ErrorKind, Job, JobRef, Result,
    messages::{Chunk, Feature, OutputItem, OutputParams, Stream, SubscriptionId},
    methods::OutputSubscribe,
};
use serde::Serialize;

/// Which output to print, and how.
pub(crate) struct Wanted {
    /// By default both, each on the stream of the same name.
    pub only: Option<Stream>,
    pub follow: bool,
    pub tail: Option<u32>,
    pub rank: Option<u32>,
    pub json: bool,
}

impl Wanted {
    /// Returns the last byte of text that it printed. The chunk's bytes are `attached`, unless it holds them itself.
    pub(super) fn print(&self, chunk: Chunk, attached: &[u8], index: Option<u32>) -> Outcome<Option<u8>> {
        #[derive(Serialize)]
        struct Line {
            #[serde(flatten)]
            item: OutputItem,
            #[serde(skip_serializing_if = "Option::is_none")]
            index: Option<u32>,
        }
        if self.json {
            return terminal::print_json(&Line { item: OutputItem::Chunk(chunk), index }).map(|()| Some(b'\n'));
        }
        let bytes = if attached.is_empty() { chunk.bytes()? } else { attached.into() };
        terminal::pass_on(if self.only.is_some() { Stream::Stdout } else { chunk.stream }, &bytes)?;
        Ok(bytes.last().copied())
    }
}

pub(super) struct Output {
    cluster: String,
    pub job: JobRef,
    /// Those that have not ended.
    streams: Vec<Reading>,
    announced: bool,
}

struct Reading {
    stream: Stream,
    /// The generation and offset of the next byte, once a chunk has come.
    place: Option<(u32, u64)>,
    /// The link's epoch, and the subscription that was made in it.
    subscription: Option<(u32, SubscriptionId)>,
}

pub(super) enum Received {
    Chunk(Chunk),
    /// One stream has ended.
    End {
        job: Box<Job>,
        error: Option<Error>,
    },
    Other,
}

impl Output {
    pub(super) fn new(cluster: &str, job: JobRef, wanted: &Wanted) -> Self {
        let streams = [Stream::Stdout, Stream::Stderr].into_iter();
        let streams = streams.filter(|stream| wanted.only.is_none_or(|only| only == *stream));
        let streams = streams.map(|stream| Reading { stream, place: None, subscription: None }).collect();
        Self { cluster: cluster.into(), job, streams, announced: false }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.streams.is_empty()
    }

    /// Heads an element's output, once.
    pub(super) fn announce(&mut self, array: &str) {
        if let (false, Some(index)) = (std::mem::replace(&mut self.announced, true), self.job.index) {
            terminal::say(&format!("==> {array}[{index}] <=="));
        }
    }

    /// Makes the subscriptions that this connection lacks. A refusal ends the output, and is returned.
    pub(super) async fn subscribe(&mut self, link: &mut Link, wanted: &Wanted) -> Result<Option<Error>> {
        for reading in &mut self.streams {
            if reading.subscription.is_some_and(|(epoch, _)| epoch == link.epoch()) {
                continue;
            }
            let params = OutputParams {
                cluster: Some(self.cluster.clone()),
                job: self.job.clone(),
                stream: Some(reading.stream),
                generation: reading.place.map(|(generation, _)| generation),
                offset: reading.place.map(|(_, offset)| offset),
                tail: wanted.tail.filter(|_| reading.place.is_none()),
                rank: wanted.rank,
                follow: Some(wanted.follow),
                binary: (!wanted.json && link.client().has(Feature::Channels)).then_some(true),
            };
            match link.call::<OutputSubscribe>(&params).await {
                Ok(subscription) => reading.subscription = Some((link.epoch(), subscription)),
                Err(error) if error.kind == ErrorKind::Connection => return Err(error),
                Err(refusal) => {
                    self.streams.clear();
                    return Ok(Some(refusal));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn receive(&mut self, notification: &Notification) -> Result<Received> {
        let is_source = |reading: &Reading| reading.subscription.is_some_and(|(_, id)| id == notification.subscription);
        let Some(position) = self.streams.iter().position(is_source) else { return Ok(Received::Other) };
        Ok(match notification.parse()? {
            OutputItem::Chunk(chunk) => {
                let before = self.streams[position].place.replace((chunk.generation, chunk.next_offset));
                if before.is_some_and(|(generation, _)| generation != chunk.generation) {
                    terminal::note(&format!("the job's {} was truncated, and starts again", chunk.stream));
                }
                let is_empty = chunk.text.as_deref().is_none_or(str::is_empty) && chunk.base64.is_none();
                if is_empty && notification.attachment.is_empty() { Received::Other } else { Received::Chunk(chunk) }
            }
            OutputItem::End { job, error } => {
                self.streams.remove(position);
                let overwritten = job.diagnostics.iter().filter(|it| it.code == "output_overwritten");
                overwritten.for_each(|it| terminal::diagnose(std::slice::from_ref(it)));
                Received::End { job, error }
            }
            OutputItem::Unknown => Received::Other,
        })
    }
}
