//! Makes a follower's next read for a subscriber: when the client has room, and again after an error that may pass.

use super::{
    feed::{Feed, Slot},
    follower::{Follower, Reading},
};
use crate::{
    limits,
    sys::{
        file_threads::blocking_on,
        files::{cannot, may_pass},
    },
};
use rmproxy_protocol::Result;
use std::{pin::pin, time::SystemTime};
use tokio::time::{Instant, sleep, timeout};

/// What was read, and room to send it. `None` if the client is gone. The other arguments are [`Follower::read`]'s.
pub(crate) async fn read_for<S>(
    feed: &Feed<S>,
    mut follower: Follower,
    not_before: Option<SystemTime>,
    is_last: bool,
) -> Result<Option<(Follower, Reading, Slot<'_, S>)>> {
    let (mut failing_since, mut pause) = (None, limits::FOLLOW_SHORTEST);
    loop {
        // Reading only with room to send keeps memory constant, however slow the client.
        let Some(slot) = feed.reserve().await else { return Ok(None) };
        let (mut slot, path) = (Some(slot), follower.file.path.clone());
        let reading;
        let mut task = pin!(blocking_on(path, move || (follower.read(not_before, is_last), follower)));
        (reading, follower) = match timeout(limits::FOLLOW_SLOT_KEPT, &mut task).await {
            Ok(read) => read,
            Err(_) => {
                slot = None;
                task.await
            }
        };
        match reading {
            Ok(reading) => {
                let slot = if slot.is_some() { slot } else { feed.reserve().await };
                return Ok(slot.map(|slot| (follower, reading, slot)));
            }
            Err(error)
                if may_pass(&error)
                    && failing_since.get_or_insert_with(Instant::now).elapsed() < limits::FOLLOW_RETRY => {}
            Err(error) => return Err(cannot("read", &follower.file.path)(error)),
        }
        drop(slot);
        sleep(pause).await;
        pause = (pause * 2).min(limits::FOLLOW_LONGEST);
    }
}
