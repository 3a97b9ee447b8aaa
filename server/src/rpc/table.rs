//! The ways in which a method can be added to jsonrpsee's table, by what becomes of its work when its client leaves.

use super::{
    session::{Session, client_left},
    stalls,
};
use crate::{cluster::CALLER, daemon::Daemon, stream::Feed};
use futures_util::future::BoxFuture;
use jsonrpsee::{RpcModule, types::ErrorObjectOwned};
use parking_lot::Mutex;
use rmproxy_protocol::{
    Error, ErrorKind, Result, Verb,
    messages::JobParams,
    methods::{Method, Subscription},
    reading,
};
use serde::Serialize;
use std::sync::Arc;
use tokio_util::{bytes::BytesMut, sync::CancellationToken};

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
    pub request: Mutex<BytesMut>,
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
    pub(super) async fn take_turn_to_reply(&self) {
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

pub(super) struct Table(pub RpcModule<Daemon>);

impl Table {
    /// For a method that runs to its end, whatever its client does.
    pub(super) fn add<M: Method, Answer: Future<Output = Result<M::Result>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add_as::<M, M::Result, _>(answer);
    }

    /// For a method whose `Reply` is not its result's own type, but is written as that.
    pub(super) fn add_as<
        M: Method,
        Reply: Serialize + Clone + Send + 'static,
        Answer: Future<Output = Result<Reply>> + Send,
    >(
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
                let session = call.session.clone();
                stalls::announced(&session, CALLER.scope(session.caller.clone(), answer(daemon, call, parsed))).await
            };
            // Boxed, so that a request that waits costs only what its own method needs.
            async { Box::pin(answering).await.map_err(error_object) }
        });
        registered.expect("each method is added once");
    }

    /// For a method that may be dropped at any point.
    pub(super) fn add_file_work<M: Method, Answer: Future<Output = Result<M::Result>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add::<M, _>(move |daemon, call, params| {
            let (session, work) = (call.session.clone(), answer(daemon, call, params));
            async move { stalls::limited(&session, work).await }
        });
    }

    pub(super) fn add_verb<M: Method<Params = JobParams, Result = rmproxy_protocol::Job>>(&mut self, verb: Verb) {
        self.add::<M, _>(
            move |daemon, _, params| async move { crate::control::control(&daemon, params, verb, None).await },
        );
    }

    /// For a method that changes nothing. Its work ends when its client leaves.
    pub(super) fn add_query<M: Method, Answer: Future<Output = Result<M::Result>> + Send>(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add_query_as::<M, M::Result, _>(answer);
    }

    pub(super) fn add_query_as<
        M: Method,
        Reply: Serialize + Clone + Send + 'static,
        Answer: Future<Output = Result<Reply>> + Send,
    >(
        &mut self,
        answer: impl Fn(Arc<Daemon>, Call, M::Params) -> Answer + Clone + Send + Sync + 'static,
    ) {
        self.add_as::<M, Reply, _>(move |daemon, call, params| {
            let answering = call.session.closed.clone().run_until_cancelled_owned(answer(daemon, call, params));
            async { answering.await.unwrap_or_else(|| Err(client_left())) }
        });
    }

    /// `prepare` checks the request. The work that it returns starts once the reply is on its way.
    pub(super) fn add_subscription<S, Prepared, Work>(
        &mut self,
        prepare: fn(Arc<Daemon>, S::Params, Feed<S>) -> Prepared,
    ) where
        S: Subscription,
        Prepared: Future<Output = Result<Work>> + Send + 'static,
        Work: Future<Output = Option<()>> + Send + 'static,
    {
        self.add::<S, _>(move |daemon, call, params| async move {
            let feed = call.session.subscriptions.open(call.session.caller())?;
            let (id, ended) = (feed.id, feed.ended.clone());
            let work = call
                .session
                .closed
                .run_until_cancelled(prepare(daemon, params, feed))
                .await
                .ok_or_else(client_left)??;
            let work: BoxFuture<_> = Box::pin(stalls::announced(&call.session, work));
            call.session.tasks.spawn(async move {
                call.replied.cancelled().await;
                ended.run_until_cancelled(work).await;
            });
            Ok(id)
        });
        self.add::<S::Unsubscribe, _>(|_, call, params| async move {
            Ok(call.session.subscriptions.unsubscribe(params.subscription))
        });
    }
}

fn error_object(error: Error) -> ErrorObjectOwned {
    let data = serde_json::to_value(&error).ok().map(|mut wire| wire["data"].take());
    ErrorObjectOwned::owned(error.kind.code(), error.message, data)
}
