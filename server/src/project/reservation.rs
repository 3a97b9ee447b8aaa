//! `reservation.subscribe`: keeps other clients out of a remote folder from a submit's sync until its freeze.
//!
//! Clients that reserve wait for each other in this daemon. A file in the state directory names the latest reservation,
//! and any other sync or build removes it. So one from another login node, or after a broken link, is noticed too.

use super::{Mirror, Turn};
use crate::{
    daemon::Daemon,
    limits,
    stream::Feed,
    sys::{
        file_threads::blocking_on,
        files::{cannot, if_present},
    },
};
use parking_lot::Mutex;
use rmproxy_protocol::{
    ErrorKind, Result,
    methods::ReservationSubscribe,
    runs::{ReserveItem, ReserveParams},
    sync::Project,
};
use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

/// Oldest first. The first for a folder has it.
static QUEUE: Mutex<Vec<Request>> = Mutex::new(Vec::new());

struct Request {
    root: PathBuf,
    name: String,
    active_at: Instant,
}

/// A place in the queue, which is given up when this is dropped.
struct Place(String);

impl Drop for Place {
    fn drop(&mut self) {
        leave(&self.0);
    }
}

fn leave(name: &str) {
    QUEUE.lock().retain(|request| request.name != name);
}

fn keep_alive(name: &str) {
    QUEUE.lock().iter_mut().filter(|request| request.name == name).for_each(|it| it.active_at = Instant::now());
}

/// Whether the folder is now `name`'s. A holder that has long done nothing loses it: its client may be gone unnoticed.
fn may_have(root: &Path, name: &str) -> bool {
    keep_alive(name);
    let (is_busy, mut queue) = (Turn::is_taken_below(root), QUEUE.lock());
    let Some(first) = queue.iter().position(|request| request.root == root) else { return !is_busy };
    if is_busy {
        queue[first].active_at = Instant::now();
        return false;
    }
    let is_first = queue[first].name == name;
    if !is_first && queue[first].active_at.elapsed() > limits::RESERVATION_IDLE {
        queue.remove(first);
    }
    is_first
}

pub(crate) async fn reserve(
    daemon: Arc<Daemon>,
    params: ReserveParams,
    feed: Feed<ReservationSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let (mirror, name) = (Mirror::of(&params.project, &daemon.places)?, format!("{:016x}", fastrand::u64(..)));
    QUEUE.lock().push(Request { root: mirror.root.clone(), name: name.clone(), active_at: Instant::now() });
    let place = Place(name.clone());
    Ok(async move {
        if !may_have(&mirror.root, &name) {
            feed.reserve().await?.send(&ReserveItem::Waiting);
            while !may_have(&mirror.root, &name) {
                tokio::time::sleep(limits::TURN_TICK).await;
            }
        }
        let (path, text) = (mirror.reserved, name.clone());
        // If this fails, the submit says so.
        _ = blocking_on(path.clone(), move || {
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text))
        })
        .await;
        feed.reserve().await?.send(&ReserveItem::Granted { reservation: name });
        while QUEUE.lock().iter().any(|request| request.name == place.0) {
            tokio::time::sleep(limits::BUSY_TICK).await;
        }
        drop(place);
        Some(())
    })
}

impl Mirror {
    fn latest_reservation(&self) -> Result<Option<String>> {
        if_present(fs::read_to_string(&self.reserved)).map_err(cannot("read", &self.reserved))
    }

    /// Call it before and after a change to the remote folder. It voids another client's reservation.
    pub(crate) fn note_change(&self) {
        self.reservation.iter().for_each(|name| keep_alive(name));
        if self.reservation.is_none() || self.latest_reservation().is_ok_and(|latest| latest != self.reservation) {
            _ = fs::remove_file(&self.reserved);
        }
    }

    pub(crate) fn check_reservation(&self) -> Result<()> {
        if self.reservation.is_none() || self.latest_reservation()? == self.reservation {
            return Ok(());
        }
        let root = self.root.display();
        let message = format!("the job was not submitted: another client has synced or built in {root} meanwhile");
        Err(ErrorKind::FileChanged.error(message).hint("submit it again, so that it runs your code and not a mixture"))
    }
}

/// Lets the next client in. The reservation stays valid until one comes.
pub(crate) fn release(project: &Project) {
    project.reservation.iter().for_each(|name| leave(name));
}
