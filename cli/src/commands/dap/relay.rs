//! Carries messages to and from the daemon's adapter, across broken links, with none lost or doubled.

use super::framing;
use futures_util::{StreamExt, stream::FuturesOrdered};
use rmproxy_client::link::SharedLink;
use rmproxy_protocol::{
    ErrorKind, Result,
    dap::{DapItem, DapOpening, DapParams, DapSendParams, Request},
    debug::DebugKey,
    methods::{DapSend, DapSubscribe},
};
use serde_json::json;
use std::collections::VecDeque;
use tokio::sync::mpsc;

/// The `seq` of a request that no editor has sent, and whose response is not passed on.
pub(super) const OWN_SEQ: u32 = i32::MAX as u32;

struct Relay {
    params: DapParams,
    unsent: mpsc::Receiver<Request>,
    /// Sent, and not yet known to have arrived.
    unconfirmed: VecDeque<DapSendParams>,
    last_number: u64,
}

/// Returns when the adapter has ended.
pub(super) async fn relay(link: SharedLink, opening: DapOpening, unsent: mpsc::Receiver<Request>) -> Result<()> {
    let params = DapParams { adapter: DebugKey::generate(), open: Some(opening), after: 0 };
    let mut relay = Relay { params, unsent, unconfirmed: VecDeque::new(), last_number: 0 };
    loop {
        match relay.use_connection(&link).await {
            Err(error) if error.kind == ErrorKind::Connection => {}
            outcome => return outcome,
        }
    }
}

impl Relay {
    async fn use_connection(&mut self, link: &SharedLink) -> Result<()> {
        let client = link.client().await;
        let subscription = client.call::<DapSubscribe>(&self.params).await?;
        self.params.open = None;
        let mut replies = FuturesOrdered::from_iter(self.unconfirmed.iter().map(|it| client.call::<DapSend>(it)));
        loop {
            tokio::select! {
                Some(Request { seq, command, arguments }) = self.unsent.recv(), if replies.len() < super::QUEUED_REQUESTS => {
                    self.last_number += 1;
                    let message = json!({"type": "request", "seq": seq, "command": command, "arguments": arguments});
                    let params = DapSendParams { adapter: self.params.adapter.clone(), message, number: Some(self.last_number) };
                    replies.push_back(client.call::<DapSend>(&params));
                    self.unconfirmed.push_back(params);
                }
                Some(reply) = replies.next() => {
                    let refusal = match reply {
                        Err(error) if error.kind == ErrorKind::Connection => return Err(error),
                        reply => reply.err(),
                    };
                    let request = self.unconfirmed.pop_front().and_then(|sent| Request::read(&sent.message).ok());
                    if let Some((request, error)) = request.filter(|it| it.seq != OWN_SEQ).zip(refusal) {
                        framing::write(request.response(Err(error)));
                    }
                }
                item = client.item::<DapSubscribe>(subscription) => match item? {
                    DapItem::Message { message } => {
                        self.params.after = message["seq"].as_u64().unwrap_or(self.params.after);
                        if message["request_seq"] != OWN_SEQ {
                            framing::write(message);
                        }
                    }
                    DapItem::End => return Ok(()),
                    DapItem::Unknown => {}
                },
            }
        }
    }
}
