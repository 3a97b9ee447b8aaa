//! The Debug Adapter Protocol, as a view of a debug session: ranks are threads, and paths are the editor's.
//!
//! An adapter runs in the daemon, so that an editor needs nothing but its one connection. It knows the session only
//! through the daemon's methods, like any other client.

mod across;
mod adapter;
mod breakpoints;
mod calls;
mod console;
mod entries;
mod events;
mod frames;
mod lifecycle;
mod motion;
mod paths;
mod transcript;
mod variables;

pub use calls::Methods;
pub use transcript::Reader;

use adapter::Adapter;
use calls::Calls;
use parking_lot::Mutex;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    dap::{DapParams, DapSendParams, MAX_MESSAGE_BYTES, Request},
    debug::DebugKey,
};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::sync::mpsc;
use transcript::Transcript;

const MOST_ADAPTERS: usize = 16;
/// So many requests can be under way, and as many can wait.
const MOST_REQUESTS: usize = 256;
/// How long an adapter waits for its client after a broken link. Its session then waits as long for another.
const LINGER: Duration = Duration::from_secs(300);
/// The same for an adapter that has only its last messages to give.
const LAST_LINGER: Duration = Duration::from_secs(30);

/// The daemon's adapters, by their clients' names for them.
#[derive(Clone, Default)]
pub struct Adapters(Arc<Mutex<HashMap<DebugKey, Running>>>);

struct Running {
    requests: mpsc::Sender<Request>,
    transcript: Transcript,
    last_number: u64,
}

impl Adapters {
    /// `dap.subscribe`. A new adapter will call `methods`.
    pub fn join(&self, params: DapParams, methods: impl FnOnce() -> Arc<dyn Methods>) -> Result<Reader> {
        let (DapParams { adapter: name, open, after }, mut running) = (params, self.0.lock());
        if let Some(found) = running.get(&name) {
            return Ok(found.transcript.reader(after));
        }
        let opening = open.ok_or_else(|| unknown(&name))?;
        if running.values().filter(|it| !it.requests.is_closed()).count() >= MOST_ADAPTERS {
            let message = format!("a daemon runs at most {MOST_ADAPTERS} debug adapters");
            return Err(ErrorKind::LimitExceeded.error(message).hint("end a debug session in an editor"));
        }
        let ((requests, received), transcript) = (mpsc::channel(MOST_REQUESTS), Transcript::default());
        let (reader, adapters) = (transcript.reader(after), self.clone());
        running.insert(name.clone(), Running { requests, transcript: transcript.clone(), last_number: 0 });
        let adapter = Adapter::new(name.clone(), opening, Calls(methods()), transcript.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = Box::pin(adapter.serve(received)) => {}
                () = transcript.unread_for(LINGER) => {}
            }
            transcript.end();
            transcript.unread_for(LAST_LINGER).await;
            adapters.0.lock().remove(&name);
        });
        Ok(reader)
    }

    /// `dap.send`.
    pub fn send(&self, DapSendParams { adapter, message, number }: DapSendParams) -> Result<()> {
        let mut running = self.0.lock();
        let found = running.get_mut(&adapter).ok_or_else(|| unknown(&adapter))?;
        if number.is_some_and(|number| number <= found.last_number) {
            return Ok(());
        }
        found.last_number = number.unwrap_or(found.last_number);
        if message.to_string().len() > MAX_MESSAGE_BYTES {
            let message = format!("the message is longer than {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(ErrorKind::LimitExceeded.error(message));
        }
        found.requests.try_send(Request::read(&message)?).map_err(|error| match error {
            mpsc::error::TrySendError::Closed(_) => ErrorKind::InvalidState.error("the adapter has been disconnected"),
            _ => ErrorKind::LimitExceeded.error("too many requests are unanswered").hint("wait for their responses"),
        })
    }
}

fn unknown(name: &DebugKey) -> Error {
    let hint = "it was left alone too long, or its daemon has ended; start debugging again";
    ErrorKind::NotFound.error(format!("there is no debug adapter {name}")).hint(hint)
}
