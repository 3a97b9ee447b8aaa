//! `dap.*`. An adapter calls the daemon's methods for its client, so it is started where their table is known.

use super::{
    connection::dispatch,
    message::Request,
    session::Session,
    table::{Call, Table},
};
use crate::{daemon::Daemon, stream::Feed, sys::process::Caller};
use futures_util::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use rmproxy_protocol::{
    ErrorKind, Result,
    codec::Frame,
    dap::{DapItem, DapParams},
    messages::Empty,
    methods::{DapSend, DapSubscribe},
};
use serde_json::{Value, value::RawValue};
use std::{future::ready, sync::Arc};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub(super) fn add(table: &mut Table) {
    table.add_subscription::<DapSubscribe, _, _>(subscribe);
    table.add::<DapSend, _>(|daemon, _, params| ready(daemon.adapters.send(params).map(|()| Empty {})));
}

async fn subscribe(
    daemon: Arc<Daemon>,
    params: DapParams,
    feed: Feed<DapSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let within = || Arc::new(Within { methods: super::methods::methods(daemon.clone()), caller: feed.caller() }) as _;
    let mut reader = daemon.adapters.join(params, within)?;
    Ok(async move {
        while let Some(message) = reader.next().await {
            feed.reserve().await?.send(&DapItem::Message { message });
        }
        feed.reserve().await?.send(&DapItem::End);
        Some(())
    })
}

/// Makes each call on a connection of its own, which has no socket, so that no subscription waits for another's reader.
struct Within {
    methods: jsonrpsee::Methods,
    caller: Caller,
}

impl rmproxy_debugger::dap::Methods for Within {
    fn call(
        &self,
        method: &'static str,
        params: String,
    ) -> BoxFuture<'static, Result<(Value, BoxStream<'static, Value>)>> {
        let ((outbox, mut lines), methods) = (mpsc::channel(2), self.methods.clone());
        let session = Arc::new(Session::new(outbox, None));
        *session.caller.lock() = self.caller.clone();
        Box::pin(async move {
            let open = session.closed.clone().drop_guard();
            let call = Call { session, replied: CancellationToken::new(), attachments: None };
            let (id, params) = (RawValue::from_string("1".into()).ok(), RawValue::from_string(params).ok());
            let reply = dispatch(&methods, &call, Request { id, method: method.into(), params }).await;
            call.replied.cancel();
            let mut reply: Value = serde_json::from_str(&reply.unwrap_or_default()).unwrap_or_default();
            let Some(result) = reply.get_mut("result").map(Value::take) else {
                let error = serde_json::from_value(reply["error"].clone());
                return Err(error.unwrap_or_else(|error| ErrorKind::Internal.error(error.to_string())));
            };
            let lines = stream::poll_fn(move |context| {
                let _while_read = &open;
                lines.poll_recv(context)
            });
            let item = |line: Frame| {
                Some(serde_json::from_slice::<Value>(&line.json).ok()?.pointer_mut("/params/result")?.take())
            };
            Ok((result, lines.filter_map(move |line| ready(item(line))).boxed()))
        })
    }
}
