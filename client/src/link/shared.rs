//! The use of a link by tasks that do not own it. Its owner repairs it for them.

use crate::connection::Client;
use rmproxy_protocol::{ErrorKind, Result, methods::Method};
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone)]
pub struct SharedLink {
    pub(super) current: watch::Receiver<Arc<Client>>,
    /// Through ssh. A daemon on this machine is lost only with all that it had.
    pub can_drop: bool,
}

impl SharedLink {
    /// Waits for a connection that works.
    pub async fn client(&self) -> Arc<Client> {
        match self.current.clone().wait_for(|client| !client.is_broken()).await.map(|client| client.clone()) {
            Ok(client) => client,
            Err(_) => std::future::pending().await,
        }
    }

    /// The latest connection, which may be broken.
    pub fn latest(&self) -> Arc<Client> {
        self.current.borrow().clone()
    }

    /// Repeats a call until it is answered. Only for requests that are safe to repeat.
    pub async fn insist<M: Method>(&self, params: &M::Params) -> Result<M::Result> {
        loop {
            let client = self.client().await;
            match client.call::<M>(params).await {
                Err(error) if error.kind == ErrorKind::Connection && client.is_broken() => {}
                outcome => return outcome,
            }
        }
    }
}
