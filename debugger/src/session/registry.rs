//! The daemon's sessions by their names, and the clients that follow them.

use super::Session;
use crate::{board::Board, job::Job};
use parking_lot::Mutex;
use rmproxy_protocol::{
    ErrorKind, Result,
    debug::{DebugItem, DebugKey, DebugOpening},
};
use std::{sync::Arc, time::Duration};
use tokio::sync::watch;

const USUAL_LINGER_SECONDS: u32 = 600;
const LONGEST_LINGER_SECONDS: u32 = 86_400;
/// How long an ended session still tells a returning client how it ended.
const KEPT: Duration = Duration::from_secs(3_600);
const MOST_OPEN: usize = 16;
/// Beyond so many names, the oldest is forgotten.
const MOST_NAMES: usize = 256;

#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<Vec<Entry>>>);

struct Entry {
    name: DebugKey,
    /// What tells its job from all others.
    job: String,
    session: Arc<Session>,
}

impl Entry {
    fn is_open(&self) -> bool {
        self.session.board.borrow().end.is_none()
    }
}

impl Sessions {
    pub fn get(&self, name: &DebugKey) -> Result<Arc<Session>> {
        self.0.lock().iter().find(|it| it.name == *name).map(|it| it.session.clone()).ok_or_else(|| {
            let hint = "its daemon has ended, or this login has reached another login node; \
                if the job still runs, `proxyctl debug --attach` with its id starts a new one";
            ErrorKind::NotFound.error("the debug session is gone").hint(hint)
        })
    }

    pub fn has_open(&self) -> bool {
        self.0.lock().iter().any(Entry::is_open)
    }

    /// Starts a session, unless there is one of this name or for the job that `identity` stands for.
    pub fn open(
        &self,
        name: DebugKey,
        identity: String,
        opening: DebugOpening,
        job: Box<dyn Job>,
    ) -> Result<Arc<Session>> {
        let mut entries = self.0.lock();
        if let Some(entry) = entries.iter().find(|it| it.name == name) {
            return Ok(entry.session.clone());
        }
        let open =
            std::collections::HashSet::<_>::from_iter(entries.iter().filter(|it| it.is_open()).map(|it| &it.job));
        let session = match entries.iter().find(|it| it.job == identity && it.is_open()) {
            Some(entry) => entry.session.clone(),
            None if open.len() >= MOST_OPEN => {
                let message = format!("{MOST_OPEN} debug sessions are open, which is the limit");
                return Err(ErrorKind::LimitExceeded.error(message).hint("quit some first"));
            }
            None => self.start(opening, job),
        };
        if entries.len() >= MOST_NAMES {
            let oldest = entries.iter().position(|it| !it.is_open()).unwrap_or(0);
            entries.remove(oldest);
        }
        entries.push(Entry { name, job: identity, session: session.clone() });
        Ok(session)
    }

    fn start(&self, opening: DebugOpening, job: Box<dyn Job>) -> Arc<Session> {
        let linger = opening.linger_seconds.unwrap_or(USUAL_LINGER_SECONDS).clamp(1, LONGEST_LINGER_SECONDS);
        let board = watch::Sender::new(Board::new(opening.job, opening.launched));
        let (ranks, quit, subscribers, answers) = Default::default();
        let session = Arc::new(Session { board, ranks, quit, subscribers, answers });
        let (sessions, living) = (self.clone(), session.clone());
        tokio::spawn(async move {
            Box::pin(living.live(&*job, opening.ranks, Duration::from_secs(linger.into()))).await;
            drop(job);
            tokio::time::sleep(KEPT).await;
            sessions.0.lock().retain(|it| !Arc::ptr_eq(&it.session, &living));
        });
        session
    }
}

/// A client that follows a session, which is not abandoned while it has one.
pub struct Subscriber {
    session: Arc<Session>,
    /// The last that were sent.
    version: u64,
    message: u64,
}

impl Subscriber {
    pub fn new(session: Arc<Session>, after_message: Option<u64>) -> Self {
        session.subscribers.send_modify(|count| *count += 1);
        Self { session, version: 0, message: after_message.unwrap_or_default() }
    }

    /// Returns when `take` has an item.
    pub async fn wait(&self) {
        let has_news = |board: &Board| board.message_after(self.message).is_some() || board.end.is_some();
        self.session.until(|board| board.version > self.version || has_news(board)).await;
    }

    pub fn take(&mut self) -> Option<DebugItem> {
        let board = self.session.board.borrow();
        if let Some(message) = board.message_after(self.message).filter(|_| self.version > 0) {
            self.message = message.number;
            Some(DebugItem::Message(message.clone()))
        } else if board.version > self.version {
            let changed = board.changed_since(std::mem::replace(&mut self.version, board.version));
            Some(DebugItem::State { state: board.state(), changed })
        } else {
            board.end.clone().map(DebugItem::End)
        }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.session.subscribers.send_modify(|count| *count -= 1);
    }
}
