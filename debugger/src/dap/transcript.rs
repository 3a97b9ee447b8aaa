//! An adapter's numbered messages. The latest are kept, for a client that comes back after a broken link.

use serde_json::Value;
use std::{collections::VecDeque, time::Duration};
use tokio::sync::watch;

/// More than can be on its way through ssh. Messages that nobody has taken yet are kept in any case.
const KEPT_BYTES: usize = 4 << 20;
/// With so many messages untaken, the adapter waits.
const MOST_UNTAKEN: u64 = 16;

#[derive(Clone, Default)]
pub(super) struct Transcript(watch::Sender<Kept>);

#[derive(Default)]
struct Kept {
    messages: VecDeque<String>,
    bytes: usize,
    /// The `seq` of the last message, and of the last that a reader took.
    last: u64,
    taken: u64,
    readers: usize,
    has_ended: bool,
}

impl Kept {
    /// The `seq` before the first kept one.
    fn forgotten(&self) -> u64 {
        self.last - self.messages.len() as u64
    }
}

impl Transcript {
    pub(super) fn push(&self, mut message: Value) {
        self.0.send_modify(|kept| {
            kept.last += 1;
            message["seq"] = kept.last.into();
            let text = message.to_string();
            kept.bytes += text.len();
            kept.messages.push_back(text);
            while kept.bytes > KEPT_BYTES && kept.forgotten() < kept.taken {
                kept.bytes -= kept.messages.pop_front().map_or(0, |text| text.len());
            }
        });
    }

    pub(super) async fn room(&self) {
        _ = self.0.subscribe().wait_for(|kept| kept.last - kept.taken < MOST_UNTAKEN).await;
    }

    pub(super) fn end(&self) {
        self.0.send_modify(|kept| kept.has_ended = true);
    }

    pub(super) fn reader(&self, after: u64) -> Reader {
        self.0.send_modify(|kept| kept.readers += 1);
        Reader { transcript: self.clone(), after }
    }

    /// Returns when there has been no reader for so long.
    pub(super) async fn unread_for(&self, span: Duration) {
        let mut kept = self.0.subscribe();
        loop {
            _ = kept.wait_for(|kept| kept.readers == 0).await;
            if tokio::time::timeout(span, kept.wait_for(|kept| kept.readers > 0)).await.is_err() {
                return;
            }
        }
    }
}

/// One subscriber's place in an adapter's messages.
pub struct Reader {
    transcript: Transcript,
    after: u64,
}

impl Reader {
    /// `None` once the adapter has ended.
    pub async fn next(&mut self) -> Option<Value> {
        let (mut changes, after) = (self.transcript.0.subscribe(), self.after);
        let kept = changes.wait_for(|kept| kept.last > after || kept.has_ended).await.ok()?;
        let after = after.max(kept.forgotten());
        let message = serde_json::from_str(kept.messages.get((after - kept.forgotten()) as usize)?).ok();
        drop(kept);
        self.after = after + 1;
        self.transcript.0.send_modify(|kept| kept.taken = kept.taken.max(after + 1));
        message
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.transcript.0.send_modify(|kept| kept.readers -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;
    use serde_json::json;

    fn seqs(mut reader: Reader) -> Vec<u64> {
        std::iter::from_fn(|| reader.next().now_or_never()??["seq"].as_u64()).collect()
    }

    #[test]
    fn only_messages_that_were_taken_are_forgotten() {
        let (transcript, large) = (Transcript::default(), json!({"text": "x".repeat(KEPT_BYTES / 3)}));
        (0..4).for_each(|_| transcript.push(large.clone()));
        assert_eq!(seqs(transcript.reader(0)), [1, 2, 3, 4]);
        transcript.push(json!({}));
        assert_eq!(seqs(transcript.reader(3)), [4, 5]);
        assert_eq!(seqs(transcript.reader(0)), [3, 4, 5]);
        assert!(seqs(transcript.reader(u64::MAX)).is_empty());
    }
}
