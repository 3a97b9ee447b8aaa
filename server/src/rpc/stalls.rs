//! What becomes of a request that waits for a file system: its client is told the path, and it can be given up.

use super::session::{Session, client_left};
use crate::{
    limits,
    sys::file_threads::{STALL_LISTENER, StallListener},
};
use rmproxy_protocol::{ErrorKind, Result};
use std::{path::Path, sync::Arc, time::Duration};
use tokio::{sync::mpsc, task::futures::TaskLocalFuture};

/// Runs `work`, and tells the client of each path that it waits long for.
pub(super) fn announced<W: Future>(session: &Arc<Session>, work: W) -> TaskLocalFuture<StallListener, W> {
    STALL_LISTENER.scope(session.stall_listener(), work)
}

/// Like `announced`, but drops `work` when the client has left or the file system has been silent for too long.
pub(super) async fn limited<T>(session: &Arc<Session>, work: impl Future<Output = Result<T>>) -> Result<T> {
    let (announce, (give_up, mut given_up)) = (session.stall_listener(), mpsc::channel(1));
    let listener: StallListener = Arc::new(move |path: &Path, waited: Duration| {
        announce(path, waited);
        if waited >= limits::STALL_LIMIT {
            _ = give_up.try_send(format!(
                "{}: its file system has not answered for {} s",
                path.display(),
                waited.as_secs()
            ));
        }
    });
    tokio::select! {
        biased;
        () = session.closed.cancelled() => Err(client_left()),
        result = STALL_LISTENER.scope(listener, work) => result,
        Some(message) = given_up.recv() => {
            Err(ErrorKind::Storage.error(message).hint("try again when it does; if it stays so, tell the site's admins"))
        }
    }
}
