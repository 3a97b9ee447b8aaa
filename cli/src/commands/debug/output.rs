//! The program's output, in whole lines above the prompt. Unlike in `run`, it is escaped: it shares the screen with us.

use crate::{
    exit::{Exit, Outcome},
    terminal::{self, editor::above_prompt, text},
};
use rmproxy_client::link::SharedLink;
use rmproxy_protocol::{
    ErrorKind, Job,
    messages::{OutputItem, OutputParams, Stream, UnsubscribeParams},
    methods::{OutputSubscribe, OutputUnsubscribe},
};
use std::{cell::RefCell, time::Duration};
use tokio::sync::watch;

/// A line that stays unfinished for so long, or grows so long, is shown as it is.
const UNFINISHED_AFTER: Duration = Duration::from_millis(500);
const LONGEST_LINE: usize = 64 << 10;
/// For output that never ends, or cannot be read.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Output {
    link: SharedLink,
    streams: [RefCell<Reading>; 2],
    has_ended: watch::Sender<bool>,
}

struct Reading {
    /// They ask for what has not arrived yet.
    params: OutputParams,
    stream: Stream,
    unfinished: Vec<u8>,
    is_muted: bool,
}

impl Output {
    pub(super) fn new(link: SharedLink, job: &Job, from_start: bool) -> Self {
        let reading = |stream| {
            let params = OutputParams {
                cluster: Some(job.cluster.clone()),
                job: job.reference(),
                stream: Some(stream),
                offset: None,
                generation: None,
                tail: (!from_start).then_some(0),
                rank: None,
                follow: None,
                binary: None,
            };
            RefCell::new(Reading { params, stream, unfinished: Vec::new(), is_muted: false })
        };
        Self { link, streams: [Stream::Stdout, Stream::Stderr].map(reading), has_ended: watch::Sender::new(false) }
    }

    /// It returns only if the output cannot be written.
    pub(super) async fn follow(&self) -> Exit {
        if let Err(exit) = self.print_both(true).await {
            return exit;
        }
        self.has_ended.send_replace(true);
        std::future::pending().await
    }

    /// Returns when the job has ended, and all is shown.
    pub(super) async fn ended(&self) {
        _ = self.has_ended.subscribe().wait_for(|has_ended| *has_ended).await;
    }

    /// Shows all that has been written so far, without waiting for `follow` to notice it.
    pub(super) async fn catch_up(&self) -> Outcome {
        tokio::time::timeout(PATIENCE, self.print_both(false)).await.unwrap_or(Ok(()))
    }

    /// Shows no more. A launcher has much to say when its job is cancelled.
    pub(super) fn mute(&self) {
        self.streams.iter().for_each(|reading| reading.borrow_mut().is_muted = true);
    }

    async fn print_both(&self, follow: bool) -> Outcome {
        tokio::try_join!(self.print(&self.streams[0], follow), self.print(&self.streams[1], follow)).map(drop)
    }

    async fn print(&self, reading: &RefCell<Reading>, follow: bool) -> Outcome {
        loop {
            match self.print_from_connection(reading, follow).await {
                Err(Exit::Failed(error)) if error.kind == ErrorKind::Connection => {}
                Err(Exit::Failed(error)) => {
                    if follow && reading.borrow().stream == Stream::Stdout {
                        above_prompt(|| terminal::warn(&format!("the program's output is not shown: {error}")));
                    }
                    return Ok(());
                }
                outcome => return outcome.and_then(|()| reading.borrow_mut().show(true)),
            }
        }
    }

    async fn print_from_connection(&self, reading: &RefCell<Reading>, follow: bool) -> Outcome {
        let client = self.link.client().await;
        let params = OutputParams { follow: Some(follow), ..reading.borrow().params.clone() };
        let subscription = client.call::<OutputSubscribe>(&params).await?;
        let _leaving = OnDrop(|| drop(client.call::<OutputUnsubscribe>(&UnsubscribeParams { subscription })));
        loop {
            let item = tokio::time::timeout(UNFINISHED_AFTER, client.item::<OutputSubscribe>(subscription)).await;
            let mut reading = reading.borrow_mut();
            match item.ok().transpose()? {
                None => reading.show(true)?,
                Some(OutputItem::Chunk(chunk)) => {
                    // `follow` and `catch_up` can bring the same bytes.
                    let place = reading.params.generation.zip(reading.params.offset);
                    if place < Some((chunk.generation, chunk.next_offset)) {
                        let seen = place.filter(|place| place.0 == chunk.generation).map_or(0, |place| place.1);
                        let bytes = chunk.bytes()?;
                        reading.unfinished.extend(bytes.iter().skip(seen.saturating_sub(chunk.offset) as usize));
                        let params = &mut reading.params;
                        (params.generation, params.offset) = (Some(chunk.generation), Some(chunk.next_offset));
                        params.tail = None;
                        reading.show(false)?;
                    }
                }
                Some(OutputItem::End { error, .. }) => return error.map_or(Ok(()), |error| Err(error.into())),
                Some(OutputItem::Unknown) => {}
            }
        }
    }
}

impl Reading {
    fn show(&mut self, also_unfinished: bool) -> Outcome {
        let whole = self.unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let takes_all = also_unfinished || self.unfinished.len() - whole > LONGEST_LINE;
        let bytes = Vec::from_iter(self.unfinished.drain(..if takes_all { self.unfinished.len() } else { whole }));
        let shown = String::from_iter(String::from_utf8_lossy(&bytes).lines().map(harmless));
        if shown.is_empty() || self.is_muted {
            Ok(())
        } else {
            above_prompt(|| terminal::pass_on(self.stream, shown.as_bytes()))
        }
    }
}

/// Without colours, and of a line that a progress meter rewrote, the last state.
fn harmless(line: &str) -> String {
    let last = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    text::lines(&anstream::adapter::strip_str(last).to_string()) + "\n"
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
