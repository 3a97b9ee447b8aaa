//! The keys that this daemon is submitting right now.

use rmproxy_protocol::JobKey;
use std::collections::HashSet;
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct BusyKeys(watch::Sender<HashSet<JobKey>>);

pub(crate) struct KeyGuard<'a> {
    keys: &'a BusyKeys,
    key: JobKey,
}

impl BusyKeys {
    pub(crate) async fn lock(&self, key: &JobKey) -> KeyGuard<'_> {
        while !self.0.send_if_modified(|keys| keys.insert(key.clone())) {
            self.until_free_or(key, || false).await;
        }
        KeyGuard { keys: self, key: key.clone() }
    }

    /// `ready` is tried whenever a submit takes a step.
    pub(crate) async fn until_free_or(&self, key: &JobKey, ready: impl Fn() -> bool) {
        _ = self.0.subscribe().wait_for(|keys| !keys.contains(key) || ready()).await;
    }

    pub(crate) fn took_a_step(&self) {
        self.0.send_modify(|_| {});
    }
}

impl Drop for KeyGuard<'_> {
    fn drop(&mut self) {
        self.keys.0.send_modify(|keys| _ = keys.remove(&self.key));
    }
}
