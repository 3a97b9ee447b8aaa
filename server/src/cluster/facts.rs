//! The facts that jobs are checked against, kept so that a keystroke or a submit asks the scheduler nothing.

use super::Backend;
use crate::limits;
use parking_lot::Mutex;
use rmproxy_adapters::{profile::Profile, scheduler::Facts};
use rmproxy_protocol::{ErrorKind, Result};
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

type Answer = Result<Arc<Facts>>;

#[derive(Default)]
pub(crate) struct FactsCache(Mutex<Option<LastQuery>>);

/// The last time that the scheduler was asked.
#[derive(Clone)]
struct LastQuery {
    profile: Arc<Profile>,
    began: Instant,
    answer: watch::Receiver<Option<Answer>>,
    /// It serves while this one is under way.
    previous: Option<Answer>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    /// Only the first answer is waited for. One that has expired is renewed in the background.
    Cached,
    /// As new as the profile's `poll.nodes_interval` allows.
    Current,
}

impl FactsCache {
    /// `backend` is awaited only if the scheduler has to be asked.
    pub(crate) async fn get(
        &self,
        profile: Arc<Profile>,
        freshness: Freshness,
        backend: impl Future<Output = Result<Arc<Backend>>> + Send + 'static,
    ) -> Answer {
        let LastQuery { began, mut answer, previous, .. } = self.inquiry(profile, freshness, backend);
        let known = answer.borrow().clone();
        if let Some(known) = known.or(previous.filter(|_| freshness == Freshness::Cached)) {
            return known;
        }
        let arrived = tokio::time::timeout_at(began + limits::PATIENCE, answer.wait_for(Option::is_some)).await;
        let arrived = arrived.ok().and_then(|arrived| arrived.ok()?.clone());
        arrived.unwrap_or_else(|| Err(ErrorKind::SchedulerUnavailable.error("the scheduler has not answered yet")))
    }

    pub(super) fn forget(&self) {
        *self.0.lock() = None;
    }

    fn inquiry(
        &self,
        profile: Arc<Profile>,
        freshness: Freshness,
        backend: impl Future<Output = Result<Arc<Backend>>> + Send + 'static,
    ) -> LastQuery {
        let mut last = self.0.lock();
        let mut previous = None;
        if let Some(last) = last.as_ref().filter(|last| Arc::ptr_eq(&last.profile, &profile)) {
            previous = last.answer.borrow().clone();
            let lifetime = match &previous {
                None => Duration::MAX,
                Some(_) if freshness == Freshness::Current => Duration::ZERO,
                Some(Ok(_)) => limits::FACTS_LIFETIME,
                Some(Err(_)) => limits::FACTS_RETRY,
            };
            if last.began.elapsed() < lifetime.max(profile.poll.nodes_interval) {
                return last.clone();
            }
        }
        let (sender, answer) = watch::channel(None);
        tokio::spawn(async move { sender.send_replace(Some(gather(backend.await).await)) });
        last.insert(LastQuery { profile, began: Instant::now(), answer, previous }).clone()
    }
}

async fn gather(backend: Result<Arc<Backend>>) -> Answer {
    let backend = backend?;
    let facts = backend.ask(|scheduler| scheduler.facts()).await?;
    let accounts = backend.ask(|scheduler| scheduler.accounts()).await.unwrap_or_default();
    Ok(Arc::new(Facts { accounts, ..facts }))
}
