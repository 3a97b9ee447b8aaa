//! Connects each method of the protocol to the code that does it.

use super::{
    session::{Feed, Session},
    stalls,
};
use crate::{daemon::Daemon, requests};
use futures_util::future::BoxFuture;
use jsonrpsee::{Methods, RpcModule, types::ErrorObjectOwned};
use parking_lot::Mutex;
use rmproxy_protocol::{
    Error, ErrorKind, Result, VERSION, Verb,
    messages::{DaemonInfo, Empty, JobParams, SignalParams},
    methods::*,
    reading, schema,
};
use serde::Serialize;
use std::sync::Arc;
use tokio_util::{bytes::BytesMut, sync::CancellationToken};

/// Methods whose replies can be of any size.
pub(super) const LARGE: &[&str] =
    &[JobListing::NAME, JobPreview::NAME, ClusterNodes::NAME, ClusterQueues::NAME, Discover::NAME];
/// More such methods, which wait for a file system and so take turns among themselves.
pub(super) const FILE_READS: &[&str] = &[FsList::NAME, FsStat::NAME, FsRead::NAME, FetchPlanning::NAME];

/// What a method is told about its call.
#[derive(Clone)]
pub(super) struct Call {
    pub session: Arc<Session>,
    /// Fires when the reply is in the outbox.
    pub replied: CancellationToken,
    /// `None` in a batch.
    pub attachments: Option<Arc<Attachments>>,
}

pub(super) struct Attachments {
    request: Mutex<BytesMut>,
    pub reply: Mutex<Vec<u8>>,
}

impl Attachments {
    pub(super) fn with(request: BytesMut) -> Self {
        Self { request: request.into(), reply: Mutex::default() }
    }
}

impl Call {
    /// Returns when the replies that took their turn before are in the outbox. One event can answer thousands of calls,
    /// whose replies would otherwise all be in memory before the client has read any.
    async fn take_turn_to_reply(&self) {
        // A batch has one reply, which would wait for itself.
        if self.attachments.is_some() {
            let (turn, replied) = (self.session.reply_turn.clone().lock_owned().await, self.replied.clone());
            tokio::spawn(async move {
                replied.cancelled().await;
                drop(turn);
            });
        }
    }
}

pub(crate) fn methods(daemon: Arc<Daemon>) -> Methods {
    let mut table = Table(RpcModule::from_arc(daemon));
    table.add::<JobSubmit, _>(|daemon, call, params| async move {
        requests::submit(&daemon, call.session.caller(), params).await
    });
    table.add_query::<JobPreview, _>(|daemon, call, params| async move {
        requests::preview(&daemon, call.session.caller(), params).await
    });
    table.add_query_as::<JobStatus, _, _>(|daemon, _, params| async move { requests::status(&daemon, params).await });
    table.add_query::<JobListing, _>(|daemon, _, params| async move { requests::list(&daemon, params).await });
    table.add_as::<JobWait, _, _>(|daemon, call, params| async move {
        let waiting = async {
            let job = requests::wait(&daemon, params).await?;
            call.take_turn_to_reply().await;
            Ok(job)
        };
        // Pinned here, since `run_until_cancelled` would keep two copies of it.
        let waited = call.session.closed.run_until_cancelled(std::pin::pin!(waiting)).await;
        waited.unwrap_or_else(|| Err(ErrorKind::Connection.error("the client has left")))
    });
    table.add_query::<JobExplain, _>(|daemon, _, params| async move { requests::explain(&daemon, params).await });
    table.add::<JobResubmit, _>(|daemon, call, params| async move {
        requests::resubmit(&daemon, call.session.caller(), params).await
    });
    table.add_verb::<JobCancel>(Verb::Cancel);
    table.add_verb::<JobHold>(Verb::Hold);
    table.add_verb::<JobRelease>(Verb::Release);
    table.add_verb::<JobSuspend>(Verb::Suspend);
    table.add_verb::<JobResume>(Verb::Resume);
    table.add_verb::<JobRequeue>(Verb::Requeue);
    table.add::<JobSignal, _>(|daemon, _, SignalParams { cluster, job, signal }| async move {
        requests::control(&daemon, JobParams { cluster, job }, Verb::Signal, Some(signal)).await
    });
    table.add::<JobGrow, _>(|daemon, call, params| async move {
        requests::grow(&daemon, params, &call.session.closed).await
    });
    table.add::<JobShrink, _>(|daemon, _, params| async move { requests::shrink(&daemon, params).await });
    table.add_subscription::<EventsSubscribe, _, _>(requests::events);
    table.add_subscription::<OutputSubscribe, _, _>(requests::output);
    table
        .add::<SessionConfigure, _>(|_, call, params| async move { call.session.configure(params).map(|()| Empty {}) });
    table.add::<ClusterListing, _>(|daemon, _, params| requests::list_clusters(daemon, params));
    table.add_query::<ClusterNodes, _>(|daemon, _, params| async move { requests::nodes(&daemon, params).await });
    table.add_query::<ClusterQueues, _>(|daemon, _, params| async move { requests::queues(&daemon, params).await });
    table.add::<ClusterInit, _>(|daemon, _, params| async move { requests::init(&daemon, params).await });
    table.add::<ClusterDoctor, _>(|daemon, call, params| async move {
        requests::doctor(&daemon, call.session.caller(), params, &call.session.closed).await
    });
    table
        .add_query::<ScriptLint, _>(|daemon, call, params| requests::lint::lint(daemon, call.session.caller(), params));
    table.add_query::<ScriptComplete, _>(|daemon, _, params| requests::lint::complete(daemon, params));
    table.add_query::<ScriptHover, _>(|daemon, _, params| requests::lint::hover(daemon, params));
    table.add_query::<SpecRead, _>(|_, _, params| requests::lint::read_spec(params));
    table.add::<DaemonDescribe, _>(|daemon, _, _| async move { Ok(describe(&daemon)) });
    table.add::<DaemonStop, _>(|daemon, call, _| async move {
        let info = describe(&daemon);
        tokio::spawn(async move {
            call.replied.cancelled().await;
            // With the whole outbox free, the reply has been written.
            let flushed = call.session.outbox.reserve_many(crate::limits::OUTBOX_LINES);
            _ = tokio::time::timeout(crate::limits::PATIENCE, flushed).await;
            daemon.stopping.cancel();
        });
        Ok(info)
    });
    table.add::<Discover, _>(|_, _, _| async {
        serde_json::from_str(schema::OPENRPC).map_err(|error| ErrorKind::Internal.error(error.to_string()))
    });
    add_files(&mut table);
    table.0.into()
}

fn add_files(table: &mut Table) {
    use requests::{files, projects, uploads};
    table.add_file_work::<FsList, _>(|daemon, call, params| files::list(daemon, call.session.caller(), params));
    table.add_file_work::<FsStat, _>(|daemon, call, params| files::stat(daemon, call.session.caller(), params));
    table.add_file_work::<FsRead, _>(|daemon, call, params| async move {
        if params.binary && call.attachments.is_none() {
            return Err(ErrorKind::InvalidParams.error("binary: a batch can have no attachments"));
        }
        let (part, bytes) = files::read(daemon, call.session.caller(), params).await?;
        if let Some(attachments) = call.attachments {
            *attachments.reply.lock() = bytes;
        }
        Ok(part)
    });
    table.add_file_work::<FsWrite, _>(|daemon, Call { session, .. }, params| {
        uploads::write(daemon, session.caller(), session.writes.clone(), params)
    });
    table.add_file_work::<FsWriteParts, _>(|daemon, Call { session, attachments, .. }, params| {
        let attachment = attachments.map(|it| std::mem::take(&mut *it.request.lock())).unwrap_or_default();
        uploads::write_parts(daemon, session.caller(), session.writes.clone(), params, attachment)
    });
    table.add_file_work::<FsMkdir, _>(|daemon, Call { session, .. }, params| {
        uploads::mkdir(daemon, session.caller(), session.writes.clone(), params.path)
    });
    table.add_subscription::<FsSubscribe, _, _>(requests::follow_file);
    table.add_file_work::<SyncList, _>(|_, call, params| projects::list(call.session.writes.clone(), params));
    table.add_file_work::<SyncBegin, _>(|daemon, call, params| {
        projects::begin(daemon, call.session.writes.clone(), params)
    });
    table.add_file_work::<SyncCompare, _>(|_, call, params| projects::compare(call.session.writes.clone(), params));
    table.add_file_work::<SyncFinish, _>(|_, Call { session, .. }, params| {
        projects::finish(session.writes.clone(), session.caller().umask, params)
    });
    table.add_subscription::<BuildSubscribe, _, _>(requests::build);
    table.add_file_work::<FetchPlanning, _>(|daemon, _, params| projects::plan_fetch(daemon, params));
    table.add::<FetchRecord, _>(|daemon, _, params| projects::record_fetched(daemon, params));
}

fn describe(daemon: &Daemon) -> DaemonInfo {
    DaemonInfo {
        version: VERSION.into(),
        pid: std::process::id(),
        host: daemon.places.host.clone(),
        socket: daemon.socket.to_string_lossy().into(),
        state_dir: daemon.places.state.to_string_lossy().into(),
        log: daemon.store.log().to_string_lossy().into(),
    }
}

struct Table(RpcModule<Daemon>);

impl Table {
    fn add<M: Method, Answer: Future<Output = Result<M::Result>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add_as::<M, M::Result, _>(answer);
    }

    /// For a method whose `Reply` is not its result's own type, but is written as that.
    fn add_as<M: Method, Reply: Serialize + Clone + Send + 'static, Answer: Future<Output = Result<Reply>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        let registered = self.0.register_async_method(M::NAME, move |params, daemon, mut extensions| {
            let answer = answer.clone();
            let answering = async move {
                let call =
                    extensions.remove::<Call>().ok_or_else(|| ErrorKind::Internal.error("the call has no session"))?;
                let json = params.as_str().filter(|json| !json.chars().all(|c| "[] \t".contains(c))).unwrap_or("{}");
                let parsed = reading::from_params(json)?;
                drop(params);
                stalls::announced(&call.session.clone(), answer(daemon, call, parsed)).await
            };
            // Boxed, so that a request that waits costs only what its own method needs.
            async { Box::pin(answering).await.map_err(error_object) }
        });
        registered.expect("each method is added once");
    }

    /// For a method that may be dropped at any point.
    fn add_file_work<M: Method, Answer: Future<Output = Result<M::Result>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add::<M, _>(move |daemon, call, params| {
            let (session, work) = (call.session.clone(), answer(daemon, call, params));
            async move { stalls::limited(&session, work).await }
        });
    }

    fn add_verb<M: Method<Params = JobParams, Result = rmproxy_protocol::Job>>(&mut self, verb: Verb) {
        self.add::<M, _>(move |daemon, _, params| async move { requests::control(&daemon, params, verb, None).await });
    }

    /// For a method that changes nothing. Its work ends when its client leaves.
    fn add_query<M: Method, Answer: Future<Output = Result<M::Result>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add_query_as::<M, M::Result, _>(answer);
    }

    fn add_query_as<
        M: Method,
        Reply: Serialize + Clone + Send + 'static,
        Answer: Future<Output = Result<Reply>> + Send,
    >(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add_as::<M, Reply, _>(move |daemon, call, params| {
            let answering = call.session.closed.clone().run_until_cancelled_owned(answer(daemon, call, params));
            async { answering.await.unwrap_or_else(|| Err(ErrorKind::Connection.error("the client has left"))) }
        });
    }

    /// `prepare` checks the request. The work that it returns starts once the reply is on its way.
    fn add_subscription<S, Prepared, Work>(&mut self, prepare: fn(Arc<Daemon>, S::Params, Feed<S>) -> Prepared)
    where
        S: Subscription,
        Prepared: Future<Output = Result<Work>> + Send + 'static,
        Work: Future<Output = Option<()>> + Send + 'static,
    {
        self.add::<S, _>(move |daemon, call, params| async move {
            let feed = call.session.open_feed()?;
            let (id, ended) = (feed.id, feed.ended.clone());
            let left = || ErrorKind::Connection.error("the client has left");
            let work =
                call.session.closed.run_until_cancelled(prepare(daemon, params, feed)).await.ok_or_else(left)??;
            let work: BoxFuture<_> = Box::pin(stalls::announced(&call.session, work));
            call.session.tasks.spawn(async move {
                call.replied.cancelled().await;
                ended.run_until_cancelled(work).await;
            });
            Ok(id)
        });
        self.add::<S::Unsubscribe, _>(
            |_, call, params| async move { Ok(call.session.unsubscribe(params.subscription)) },
        );
    }
}

fn error_object(error: Error) -> ErrorObjectOwned {
    let data = serde_json::to_value(&error).ok().map(|mut wire| wire["data"].take());
    ErrorObjectOwned::owned(error.kind.code(), error.message, data)
}
