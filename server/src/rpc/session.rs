//! What the daemon remembers about one connection: its caller, its subscriptions, its limits.

use crate::{
    limits,
    stream::Subscriptions,
    sys::{
        file_threads::StallListener,
        inheritance::{Inheritance, lacks_login},
        process::{Caller, Origin, own_environment},
    },
    upload::Writes,
};
use parking_lot::Mutex;
use rmproxy_protocol::{
    ErrorKind, Result,
    codec::Frame,
    messages::{SessionParams, Stalled},
};
use serde_json::json;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(super) struct Session {
    pub caller: Arc<Mutex<Caller>>,
    /// Lines for the client, each with its newline.
    pub outbox: mpsc::Sender<Frame>,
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
    pub subscriptions: Arc<Subscriptions>,
}

impl Session {
    /// `peer` is the process that has connected.
    pub(super) fn new(outbox: mpsc::Sender<Frame>, peer: Option<i32>) -> Self {
        let inheritance = Arc::new(peer.map(Inheritance::of_process).unwrap_or_default());
        let origin = Origin { inheritance, lacks_login: peer.is_some_and(lacks_login), ..Origin::default() };
        // Until the client says otherwise, jobs get no more than any login would give them.
        let mut env = own_environment();
        env.retain(|name, _| ["HOME", "USER", "LOGNAME", "SHELL"].contains(&name.as_str()));
        env.insert("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into());
        let cwd = env.get("HOME").cloned().unwrap_or_else(|| "/".into());
        let (input_ended, closed) = (CancellationToken::new(), CancellationToken::new());
        Self {
            subscriptions: Arc::new(Subscriptions::new(outbox.clone(), input_ended.clone(), closed.clone())),
            caller: Arc::new(Mutex::new(Caller { env: Arc::new(env), cwd, umask: 0o022, origin })),
            outbox,
            tasks: TaskTracker::new(),
            input_ended,
            closed,
            waits: Arc::new(Semaphore::new(limits::WAITS)),
            large_replies: Arc::new(Semaphore::new(limits::LARGE_REPLIES)),
            file_reads: Semaphore::new(limits::FILE_READS),
            reply_turn: Arc::default(),
            writes: Writes::default(),
            last_stall: Mutex::default(),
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
            let (old, env) = (self.caller(), env.map(Arc::new));
            let origin = Origin {
                is_env_replaced: old.origin.is_env_replaced || (old.origin.env.is_some() && env.is_some()),
                env: old.origin.env.or(env.clone()),
                umask: old.origin.umask.or(umask),
                ..old.origin
            };
            let (env, cwd, umask) = (env.unwrap_or(old.env), cwd.unwrap_or(old.cwd), umask.unwrap_or(old.umask));
            *self.caller.lock() = Caller { env, cwd, umask, origin };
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
                let notice = json!({"jsonrpc": "2.0", "method": Stalled::METHOD, "params": Stalled { path: path.to_string_lossy().into() }});
                _ = session.outbox.try_send(Frame::of(notice.to_string()));
                *last = path.into();
            }
        })
    }
}

/// The answer, which nobody reads, of a request that was dropped with its connection.
pub(super) fn client_left() -> rmproxy_protocol::Error {
    ErrorKind::Connection.error("the client has left")
}
