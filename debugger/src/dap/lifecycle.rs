//! `launch`, `attach` and their ends, and the program's output in between.

use super::{LINGER, adapter::Adapter, entries::Grouping, paths::Paths};
use futures_util::{StreamExt, stream::BoxStream};
use rmproxy_protocol::{
    ErrorKind, Job, Ranks, Result, State,
    dap::{self, JobName},
    debug::{DebugItem, DebugOpening, DebugParams, DebugPhase, DebugQuitParams},
    files::FileStatParams,
    messages::{JobParams, OutputItem, OutputParams, StatusParams},
    methods::{DebugQuit, DebugSubscribe, FsStat, JobCancel, JobStatus, JobWait, OutputSubscribe},
};
use serde::Deserialize;
use serde_json::{Value, json};

/// Editors add fields of their own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Beginning {
    job: Option<JobName>,
    ranks: Option<Ranks>,
    stop_on_entry: Option<bool>,
    no_debug: Option<bool>,
    group_ranks: Option<bool>,
    no_output: Option<bool>,
}

/// The job that is being debugged.
pub(super) struct Target {
    job: JobParams,
    launched: bool,
    /// False after a launch with `noDebug`.
    pub has_session: bool,
    /// The ranks' first stop is still to be passed, and not shown.
    pub runs_on: bool,
    /// False if the client follows the job's output itself.
    passes_output: bool,
    /// Until `follow` takes them.
    items: Option<BoxStream<'static, DebugItem>>,
}

impl Adapter {
    pub(super) async fn begin(&self, beginning: Beginning, launched: bool) -> Result<Value> {
        let Beginning { job, ranks, stop_on_entry, no_debug, group_ranks, no_output } = beginning;
        if self.memory.lock().target.is_some() {
            return Err(ErrorKind::InvalidState.error("this adapter has a job already").hint("start another adapter"));
        }
        let JobName(job) = job.ok_or_else(|| match launched {
            true => ErrorKind::InvalidParams
                .error("`launch` needs a `job` here")
                .hint("submit the spec with `wait_for_debugger`, as `proxyctl dap` does, and name that job"),
            false => ErrorKind::InvalidParams.error("`attach` needs a `job`").hint("give a running job's id or key"),
        })?;
        let params = StatusParams { cluster: self.opening.cluster.clone(), job, refresh: false, expand: false };
        let found = self.daemon.call::<JobStatus>(params).await?;
        let job = JobParams { cluster: Some(found.cluster.clone()), job: found.reference() };
        self.find_project().await;
        let (has_session, mut items) = (!launched || no_debug != Some(true), None);
        if has_session {
            let own = job.clone();
            let (JobParams { cluster, job }, linger_seconds) = (job.clone(), Some(LINGER.as_secs() as u32));
            let open = Some(DebugOpening { cluster, job, launched, ranks, linger_seconds });
            let params = DebugParams { session: self.name.clone(), open, after_message: None };
            let subscribed = self.daemon.subscribe::<DebugSubscribe>(params).await;
            if launched && subscribed.is_err() {
                // Its ranks would wait for a debugger that never comes.
                _ = self.daemon.call::<JobCancel>(own).await;
            }
            items = Some(subscribed?);
        }
        let passes_output = no_output != Some(true);
        let runs_on = !stop_on_entry.unwrap_or(!launched);
        self.memory.lock().grouping = (group_ranks == Some(true)).then(Grouping::default);
        self.memory.lock().target = Some(Target { job, launched, has_session, runs_on, passes_output, items });
        self.say("console", &summary(&found));
        self.apply_all_breakpoints().await;
        Ok(json!({}))
    }

    /// Only now has a first sync made the remote folder.
    async fn find_project(&self) {
        let Some(roots) = &self.opening.roots else { return };
        let path =
            if roots.remote.starts_with(['/', '~']) { roots.remote.clone() } else { format!("~/{}", roots.remote) };
        if let Ok(root) = self.daemon.call::<FsStat>(FileStatParams { path, ..FileStatParams::default() }).await {
            self.memory.lock().paths = Paths::new(&roots.local, [root.path].into_iter().chain(root.real_path));
        }
    }

    pub(super) async fn quit(&self, cancel: Option<bool>) -> Result<Value> {
        // A launch that is under way has its turn first.
        let has_begun = self.memory.lock().target.is_some();
        let _turn = if has_begun { None } else { Some(self.turn.lock().await) };
        let target = self.memory.lock().target.as_ref().map(|target| (target.job.clone(), target.has_session));
        match target {
            None => self.tell("terminated", json!({})),
            Some((job, false)) if cancel != Some(false) => _ = self.daemon.call::<JobCancel>(job).await?,
            Some((_, false)) => {}
            Some(_) if self.memory.lock().state.as_ref().is_some_and(|it| it.phase == DebugPhase::Ended) => {}
            Some(_) => {
                _ = self.daemon.call::<DebugQuit>(DebugQuitParams { session: self.name.clone(), cancel }).await?
            }
        }
        Ok(json!({}))
    }

    /// Tells all that happens, from the beginning to `terminated`.
    pub(super) async fn follow(&self) {
        self.begun.notified().await;
        let target = self.memory.lock().target.as_mut().map(|it| (it.job.clone(), it.launched, it.items.take()));
        let Some((job, launched, items)) = target else { return };
        let session = async {
            match items {
                Some(items) => self.follow_session(items).await,
                None => None,
            }
        };
        let exit_code = if launched {
            tokio::join!(session, self.pass_output(&job, true));
            let ended = self.daemon.call::<JobWait>(job).await.ok();
            ended.iter().for_each(|job| self.say("console", &summary(job)));
            ended.as_ref().map(exit_code)
        } else {
            let output = async {
                self.pass_output(&job, false).await;
                std::future::pending().await
            };
            tokio::select! {
                exit_code = session => exit_code,
                never = output => never,
            }
        };
        exit_code.into_iter().for_each(|code| self.tell("exited", json!({"exitCode": code})));
        self.tell("terminated", json!({}));
    }

    /// Returns when the job has ended, or at once if its output is not wanted.
    async fn pass_output(&self, JobParams { cluster, job }: &JobParams, from_start: bool) {
        if self.memory.lock().target.as_ref().is_some_and(|target| !target.passes_output) {
            return;
        }
        let (cluster, job, tail) = (cluster.clone(), job.clone(), (!from_start).then_some(0));
        let params = OutputParams {
            cluster,
            job,
            stream: None,
            offset: None,
            generation: None,
            tail,
            rank: None,
            follow: None,
            binary: None,
        };
        let passing = async {
            let mut items = self.daemon.subscribe::<OutputSubscribe>(params).await?;
            while let Some(item) = items.next().await {
                match item {
                    OutputItem::Chunk(chunk) => {
                        let bytes = chunk.bytes()?;
                        if !bytes.is_empty() {
                            self.transcript
                                .push(dap::output(&chunk.stream.to_string(), &String::from_utf8_lossy(&bytes)));
                        }
                    }
                    OutputItem::End { error, .. } => return error.map_or(Ok(()), Err),
                    OutputItem::Unknown => {}
                }
                self.transcript.room().await;
            }
            Ok(())
        };
        if let Err(error) = passing.await {
            self.say("console", &format!("the program's output is not shown: {}", dap::with_hint(&error)));
        }
    }
}

fn summary(job: &Job) -> String {
    let reason = job.reason.iter().map(|reason| format!(" ({reason})")).collect::<String>();
    format!("job {}: {}{reason}", job.label(), job.state)
}

/// As a shell would report it.
fn exit_code(job: &Job) -> i32 {
    let failure = job.signal.map(|signal| 128 + signal).or(job.exit_code).filter(|code| *code != 0);
    if job.state == State::Completed { 0 } else { failure.unwrap_or(1) }
}
