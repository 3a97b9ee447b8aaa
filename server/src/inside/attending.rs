//! What is done for a channel into a job while it is open: its allocation stays busy, and its terminal is warned of the
//! job's time limit.

use crate::{
    agents::Channel,
    daemon::{Daemon, Entered, allocations},
    limits,
};
use rmproxy_adapters::allocation::InAllocation;
use std::sync::Arc;
use tokio::time::sleep;

pub(super) fn attend(daemon: &Daemon, entered: &Entered, channel: Arc<Channel>) {
    let holder = entered.holder.clone();
    let job = holder.describe(entered.found.index.filter(|_| entered.job.within.is_none()), false);
    let queue = job.key.as_ref().zip(job.holds.as_ref()).map(|(key, holds)| {
        (allocations::queue_of(daemon, &entered.backend, key), (holds.idle.duration() / 4).min(limits::KEEP_BUSY))
    });
    tokio::spawn(async move {
        let keep_busy = async {
            while let Some((queue, pause)) = &queue {
                _ = queue.ask(|_| InAllocation::keep_busy()).await;
                sleep(*pause).await;
            }
        };
        let warn = async {
            if let Some((wait, message)) = allocations::last_call(&job).filter(|_| channel.is_terminal) {
                sleep(wait).await;
                channel.announce(&message);
            }
        };
        tokio::select! {
            // The first word to the allocation is sent even for a channel that ends at once.
            biased;
            _ = async { tokio::join!(keep_busy, warn) } => {}
            () = channel.ended() => {}
        }
    });
}
