//! How an adapter reaches the daemon that it runs in.

use futures_util::{StreamExt, future::BoxFuture, stream::BoxStream};
use rmproxy_protocol::{
    ErrorKind, Result,
    methods::{Method, Subscription},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::sync::Arc;

/// The daemon's methods, called for the adapter's client.
pub trait Methods: Send + Sync {
    /// The result, and a subscription's items. Dropping either is like closing a connection.
    fn call(
        &self,
        method: &'static str,
        params: String,
    ) -> BoxFuture<'static, Result<(Value, BoxStream<'static, Value>)>>;
}

pub(super) struct Calls(pub Arc<dyn Methods>);

impl Calls {
    pub(super) async fn call<M: Method>(&self, params: M::Params) -> Result<M::Result> {
        let called = self.0.call(M::NAME, text(params));
        read(called.await?.0)
    }

    pub(super) async fn subscribe<S: Subscription>(&self, params: S::Params) -> Result<BoxStream<'static, S::Item>> {
        let called = self.0.call(S::NAME, text(params));
        Ok(called.await?.1.filter_map(|item| std::future::ready(read(item).ok())).boxed())
    }
}

fn text(params: impl Serialize) -> String {
    serde_json::to_string(&params).unwrap_or_default()
}

fn read<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| ErrorKind::Internal.error(error.to_string()))
}
