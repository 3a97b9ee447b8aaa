//! What the daemon remembers about one connection: its caller, its subscriptions, its limits.

use crate::{
    cluster::Caller, file_threads::StallListener, limits, process::own_environment, requests::uploads::Writes,
};
use parking_lot::Mutex;
use rmproxy_protocol::{
    ErrorKind, Result,
    client::{STALLED, notification_start},
    messages::{Chunk, OutputItem, SessionParams, Stalled, SubscriptionId},
    methods::{OutputSubscribe, Subscription},
};
use serde_json::json;
use std::{
    collections::HashMap,
    marker::PhantomData,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(super) struct Session {
    caller: Mutex<Caller>,
    /// Lines for the client, each with its newline.
    pub outbox: mpsc::Sender<Vec<u8>>,
    /// All that may still have something to say.
    pub tasks: TaskTracker,
    pub input_ended: CancellationToken,
    /// Nobody is left to read.
    pub closed: CancellationToken,
    pub waits: Arc<Semaphore>,
    pub large_replies: Arc<Semaphore>,
    pub file_reads: Semaphore,
    pub reply_turn: Arc<tokio::sync::Mutex<()>>,
    pub writes: Writes,
    /// The path of the latest stall notice. `None` unless the client wants them.
    last_stall: Mutex<Option<PathBuf>>,
    subscriptions: Mutex<(SubscriptionId, HashMap<SubscriptionId, CancellationToken>)>,
}

impl Session {
    pub(super) fn new(outbox: mpsc::Sender<Vec<u8>>) -> Self {
        // Until the client says otherwise, jobs get no more than any login would give them.
        let mut env = own_environment();
        env.retain(|name, _| ["HOME", "USER", "LOGNAME", "SHELL"].contains(&name.as_str()));
        env.insert("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into());
        let cwd = env.get("HOME").cloned().unwrap_or_else(|| "/".into());
        Self {
            caller: Mutex::new(Caller { env: Arc::new(env), cwd, umask: 0o022 }),
            outbox,
            tasks: TaskTracker::new(),
            input_ended: CancellationToken::new(),
            closed: CancellationToken::new(),
            waits: Arc::new(Semaphore::new(limits::WAITS)),
            large_replies: Arc::new(Semaphore::new(limits::LARGE_REPLIES)),
            file_reads: Semaphore::new(limits::FILE_READS),
            reply_turn: Arc::default(),
            writes: Writes::default(),
            last_stall: Mutex::default(),
            subscriptions: Mutex::default(),
        }
    }

    pub(super) fn caller(&self) -> Caller {
        self.caller.lock().clone()
    }

    pub(super) fn configure(&self, SessionParams { env, cwd, umask, stall_notices }: SessionParams) -> Result<()> {
        let is_illegal =
            |(name, value): (&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
        let problem = if env.iter().flatten().any(is_illegal) {
            "env: a name is empty or holds `=`, or there is a NUL character"
        } else if cwd.as_ref().is_some_and(|cwd| !cwd.starts_with('/')) {
            "cwd: give an absolute path"
        } else if umask.is_some_and(|umask| umask > 0o777) {
            "umask: give a number up to 511, which is octal 777"
        } else {
            let old = self.caller();
            let (env, cwd, umask) = (env.map_or(old.env, Arc::new), cwd.unwrap_or(old.cwd), umask.unwrap_or(old.umask));
            *self.caller.lock() = Caller { env, cwd, umask };
            if let Some(is_wanted) = stall_notices {
                *self.last_stall.lock() = is_wanted.then(PathBuf::new);
            }
            return Ok(());
        };
        Err(ErrorKind::InvalidParams.error(problem))
    }

    pub(super) fn stall_listener(self: &Arc<Self>) -> StallListener {
        let session = self.clone();
        Arc::new(move |path: &Path, waited| {
            let mut last = session.last_stall.lock();
            // Work without a path touches no file.
            let is_new = waited < 2 * limits::STALL_NOTICE && !path.as_os_str().is_empty();
            if let Some(last) = last.as_mut().filter(|last| is_new && *last != path) {
                let notice = json!({"jsonrpc": "2.0", "method": STALLED, "params": Stalled { path: path.to_string_lossy().into() }});
                _ = session.outbox.try_send(format!("{notice}\n").into_bytes());
                *last = path.into();
            }
        })
    }

    /// The subscription counts against the limit until its feed is dropped.
    pub(super) fn open_feed<S>(self: &Arc<Self>) -> Result<Feed<S>> {
        let (last_id, open) = &mut *self.subscriptions.lock();
        if open.len() >= limits::SUBSCRIPTIONS {
            let message = format!("a connection may hold {} subscriptions", limits::SUBSCRIPTIONS);
            return Err(ErrorKind::LimitExceeded.error(message).hint("unsubscribe from some first"));
        }
        *last_id += 1;
        let ended = open.entry(*last_id).or_insert_with(|| self.closed.child_token()).clone();
        Ok(Feed { session: self.clone(), id: *last_id, ended, items: PhantomData })
    }

    pub(super) fn unsubscribe(&self, id: SubscriptionId) -> bool {
        self.subscriptions.lock().1.remove(&id).inspect(CancellationToken::cancel).is_some()
    }
}

/// The sending end of a subscription.
pub(crate) struct Feed<S> {
    session: Arc<Session>,
    pub(super) id: SubscriptionId,
    pub(super) ended: CancellationToken,
    items: PhantomData<fn(S)>,
}

/// Room for one item in the connection's outbox.
pub(crate) struct Slot<'a, S> {
    permit: mpsc::Permit<'a, Vec<u8>>,
    feed: &'a Feed<S>,
}

impl<S> Feed<S> {
    /// Waits until the client has read enough. `None` if it is gone.
    pub(crate) async fn reserve(&self) -> Option<Slot<'_, S>> {
        Some(Slot { permit: self.session.outbox.reserve().await.ok()?, feed: self })
    }

    pub(crate) fn caller(&self) -> Caller {
        self.session.caller()
    }

    pub(crate) fn input_ended(&self) -> &CancellationToken {
        &self.session.input_ended
    }
}

impl<S> Drop for Feed<S> {
    fn drop(&mut self) {
        self.session.unsubscribe(self.id);
    }
}

impl<S: Subscription> Slot<'_, S> {
    pub(crate) fn send(self, item: &S::Item) {
        self.send_with(item, |_| {});
    }

    /// `add_fields` writes inside the item's closing brace.
    fn send_with(self, item: &S::Item, add_fields: impl FnOnce(&mut Vec<u8>)) {
        let mut line = notification_start(S::NOTIFICATION, self.feed.id).into_bytes();
        if serde_json::to_writer(&mut line, item).is_ok() {
            line.pop();
            add_fields(&mut line);
            line.extend(b"}}}\n");
            self.permit.send(line);
        }
    }
}

impl Slot<'_, OutputSubscribe> {
    /// serde_json escapes text a byte at a time, which would be most of the work of streaming a log.
    pub(crate) fn send_chunk(self, mut chunk: Chunk) {
        let text = chunk.text.take();
        self.send_with(&OutputItem::Chunk(chunk), |line| {
            if let Some(text) = text {
                line.extend(br#","text":"#);
                json_escape_simd::escape_into(&text, line);
            }
        });
    }
}
