//! A client's end of channels. Any number share one link, and each goes on where it was after a break.

mod relay;

pub use relay::{Control, Streams, relay};

use crate::link::Link;
use rmproxy_protocol::{messages::Empty, methods::DaemonDescribe};
use std::time::Duration;

const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

/// Returns when the daemon has heard of the channels that were dropped. Without that, they would linger.
pub async fn flush(link: &Link) {
    _ = tokio::time::timeout(FLUSH_PATIENCE, link.call::<DaemonDescribe>(&Empty {})).await;
}
