//! One adapter: what it remembers, and which code answers which request.

use super::{
    MOST_REQUESTS, breakpoints::Marks, calls::Calls, entries::Grouping, events::Told, lifecycle::Target, paths::Paths,
    transcript::Transcript, variables::Handles,
};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use rmproxy_protocol::{
    ErrorKind, Result,
    dap::{self, DapOpening, Request},
    debug::{DebugKey, DebugPhase, DebugState},
    reading::quoted,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

pub(super) struct Adapter {
    /// Also its session's.
    pub name: DebugKey,
    pub opening: DapOpening,
    pub daemon: Calls,
    pub transcript: Transcript,
    pub memory: Mutex<Memory>,
    /// Held while the session is changed or its changes are told, so that a response comes before what follows from it.
    pub turn: tokio::sync::Mutex<()>,
    /// A `launch` or `attach` has been answered.
    pub begun: Notify,
}

#[derive(Default)]
pub(super) struct Memory {
    /// What to take from a line's or a column's number for an editor that counts from 0.
    pub line_shift: u32,
    pub column_shift: u32,
    pub paths: Paths,
    pub target: Option<Target>,
    pub is_configured: bool,
    pub state: Option<DebugState>,
    pub marks: Marks,
    pub told: Told,
    /// Without it, each rank is a thread.
    pub grouping: Option<Grouping>,
    pub handles: Handles,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
    path_format: Option<String>,
}

impl Adapter {
    pub(super) fn new(name: DebugKey, opening: DapOpening, daemon: Calls, transcript: Transcript) -> Self {
        Self {
            name,
            opening,
            daemon,
            transcript,
            memory: Mutex::default(),
            turn: Default::default(),
            begun: Notify::new(),
        }
    }

    /// Returns when `disconnect` has been answered.
    pub(super) async fn serve(self, mut requests: mpsc::Receiver<Request>) {
        let (mut answering, mut following) = (FuturesUnordered::new(), Box::pin(self.follow().fuse()));
        loop {
            let next = async {
                self.transcript.room().await;
                requests.recv().await
            };
            tokio::select! {
                biased;
                Some(has_disconnected) = answering.next() => if has_disconnected { return },
                () = &mut following => {}
                Some(request) = next, if answering.len() < MOST_REQUESTS => answering.push(self.answer(request)),
            }
        }
    }

    async fn answer(&self, request: Request) -> bool {
        let command = request.command.as_str();
        // These can wait for a rank as long as it likes, or are the way out of such a wait.
        let is_free =
            matches!(command, "stackTrace" | "variables" | "evaluate" | "source" | "disconnect" | "terminate");
        let _turn = if is_free { None } else { Some(self.turn.lock().await) };
        let outcome = self.obey(&request).await;
        let has_passed = outcome.is_ok();
        self.transcript.push(request.response(outcome));
        match command {
            "initialize" if has_passed => self.tell("initialized", json!({})),
            "launch" | "attach" if has_passed => self.begun.notify_one(),
            "configurationDone" | "pause" | "focus" => self.announce(false).await,
            _ => {}
        }
        command == "disconnect"
    }

    async fn obey(&self, request: &Request) -> Result<Value> {
        match request.command.as_str() {
            "initialize" => self.initialize(request.arguments()?),
            "launch" => self.begin(request.arguments()?, true).await,
            "attach" => self.begin(request.arguments()?, false).await,
            "configurationDone" => {
                self.memory.lock().is_configured = true;
                Ok(json!({}))
            }
            "terminate" => self.quit(Some(true)).await,
            "disconnect" => self.quit(request.arguments["terminateDebuggee"].as_bool()).await,
            "setBreakpoints" => self.set_in_file(request.arguments()?).await,
            "setFunctionBreakpoints" => self.set_on_functions(request.arguments()?).await,
            // A crash always stops.
            "setExceptionBreakpoints" => Ok(json!({})),
            "continue" | "next" | "stepIn" | "stepOut" => self.resume(&request.command, request.arguments()?).await,
            "pause" => self.pause(request.arguments()?).await,
            "focus" => self.focus(request.arguments()?),
            "threads" => Ok(self.threads()),
            "stackTrace" => self.stack_trace(request.arguments()?).await,
            "source" => self.source(request.arguments()?).await,
            "exceptionInfo" => self.exception_info(request.arguments()?),
            "scopes" => self.scopes(request.arguments()?),
            "variables" => self.variables(request.arguments()?).await,
            "evaluate" => self.evaluate(request.arguments()?).await,
            other => Err(ErrorKind::MethodNotFound.error(format!("this adapter has no request {}", quoted(other)))),
        }
    }

    fn initialize(&self, Initialize { lines_start_at1, columns_start_at1, path_format }: Initialize) -> Result<Value> {
        if path_format.is_some_and(|format| format != "path") {
            return Err(ErrorKind::Unsupported.in_field("pathFormat", "this adapter takes only `path`"));
        }
        let mut memory = self.memory.lock();
        memory.line_shift = (lines_start_at1 == Some(false)).into();
        memory.column_shift = (columns_start_at1 == Some(false)).into();
        Ok(json!({
            "supportsConfigurationDoneRequest": true,
            "supportsConditionalBreakpoints": true,
            "supportsFunctionBreakpoints": true,
            "supportsEvaluateForHovers": true,
            "supportsExceptionInfoRequest": true,
            "supportsDelayedStackTraceLoading": true,
            "supportsSingleThreadExecutionRequests": true,
            "supportsTerminateRequest": true,
            "supportTerminateDebuggee": true,
        }))
    }

    pub(super) fn tell(&self, event: &str, body: Value) {
        self.transcript.push(dap::event(event, body));
    }

    /// A line in the editor's console. The category `important` also asks for the user's attention.
    pub(super) fn say(&self, category: &str, line: &str) {
        self.transcript.push(dap::output(category, &format!("{line}\n")));
    }

    /// The state, once the ranks are under the debugger.
    pub(super) fn ready(&self) -> Result<DebugState> {
        let memory = self.memory.lock();
        let problem = match (&memory.target, &memory.state) {
            (None, _) => "no job is being debugged; send `launch` or `attach` first",
            (Some(target), _) if !target.has_session => "the job runs without the debugger",
            (_, Some(state)) if state.phase == DebugPhase::Ready => return Ok(state.clone()),
            (_, Some(state)) if state.phase == DebugPhase::Ended => "the debug session has ended",
            _ => "the job's ranks have not started yet",
        };
        Err(ErrorKind::InvalidState.error(problem))
    }
}
