//! `debug.subscribe`, and what a session needs of its job. The sessions themselves are in the `debugger` crate.

mod job;
mod process;

use crate::{
    daemon::{Daemon, find},
    stream::Feed,
};
use job::DebuggedJob;
use rmproxy_adapters::profile::inside::Ability;
use rmproxy_debugger::session::{Session, Subscriber};
use rmproxy_protocol::{
    ErrorKind, Result,
    debug::{DebugItem, DebugKey, DebugOpening, DebugParams},
    methods::DebugSubscribe,
};
use std::sync::Arc;

/// Opens the session if asked to, and returns the work of sending its items.
pub(crate) async fn subscribe(
    daemon: Arc<Daemon>,
    DebugParams { session: name, open, after_message }: DebugParams,
    feed: Feed<DebugSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let session = match (daemon.debug_sessions.get(&name), open) {
        (Err(_), Some(opening)) => Box::pin(start(&daemon, name, opening, &feed)).await?,
        (known, _) => known?,
    };
    let mut subscriber = Subscriber::new(session, after_message);
    Ok(async move {
        loop {
            subscriber.wait().await;
            let slot = feed.reserve().await?;
            let Some(item) = subscriber.take() else { continue };
            slot.send(&item);
            if matches!(item, DebugItem::End(_)) {
                return Some(());
            }
        }
    })
}

async fn start(
    daemon: &Arc<Daemon>,
    name: DebugKey,
    opening: DebugOpening,
    feed: &Feed<DebugSubscribe>,
) -> Result<Arc<Session>> {
    daemon.catalog.recent().await?.locks().inside.allow_any(&[Ability::Debugging])?;
    let found = find(daemon, opening.cluster.as_deref(), &opening.job).await?;
    let (job, label) = (found.describe(), found.name());
    if job.array.is_some() {
        let message = format!("job {label} is an array");
        return Err(ErrorKind::InvalidParams.error(message).hint(format!("name one element, as in '{label}[1]'")));
    } else if job.holds.is_some() {
        let hint = format!("attach to one of its runs, or launch one with `proxyctl debug --in {label}`");
        return Err(ErrorKind::InvalidParams.error(format!("job {label} is an allocation")).hint(hint));
    }
    let identity = format!("{} {}", job.cluster, job.reference());
    let job = DebuggedJob { daemon: daemon.clone(), found, caller: feed.caller(), launched: opening.launched };
    daemon.debug_sessions.open(name, identity, DebugOpening { job: label, ..opening }, Box::new(job))
}
