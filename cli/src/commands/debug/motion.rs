//! `continue`, the steps and `pause`, and when such a command has ended.

use super::{
    conversation::{Conversation, is_over},
    session::{Known, once},
};
use crate::exit::Outcome;
use rmproxy_protocol::{
    Ranks, Result,
    debug::{DebugRanksParams, DebugResumeParams, DebugWaitParams, Motion, RankState, StopReason},
    methods::{DebugPause, DebugResume, DebugWait},
};
use std::time::Duration;

/// How long a command waits for more ranks to stop, once some have. The others may wait for those outside MPI.
const PATIENCE: Duration = Duration::from_secs(3);
/// A script cannot look at what has happened before it goes on.
const SCRIPTS_PATIENCE: Duration = Duration::from_secs(20);

impl Conversation<'_> {
    pub(super) async fn advance(&mut self, motion: Motion, count: u32) -> Outcome {
        let ranks = self.view.focus.clone();
        for _ in 0..count {
            let params = DebugResumeParams { session: self.session.key(), once: once(), ranks: ranks.clone(), motion };
            self.session.learn(self.session.link.insist::<DebugResume>(&params).await?);
            self.settle(ranks.clone()).await?;
            // Ranks that wait do not end the count, since a later step of the others may free them.
            let stopped = self.view.ranks_that(|status| status.state == RankState::Stopped);
            let stepped =
                self.view.ranks_that(|it| it.state == RankState::Stopped && it.reason == Some(StopReason::Step));
            if stopped.is_empty() || stopped != stepped {
                break;
            }
        }
        self.report_stop(ranks).await
    }

    pub(super) async fn pause(&mut self, ranks: Option<Ranks>) -> Outcome {
        let params = DebugRanksParams { session: self.session.key(), ranks: ranks.clone() };
        self.session.learn(self.session.link.insist::<DebugPause>(&params).await?);
        self.settle(ranks.clone()).await?;
        self.report_stop(ranks).await
    }

    /// Waits until the ranks are stopped, blocked or gone, or until some are stopped and the others take too long.
    pub(super) async fn settle(&self, ranks: Option<Ranks>) -> Result<()> {
        let params = DebugWaitParams { session: self.session.key(), ranks, timeout_seconds: None };
        tokio::select! {
            state = self.session.link.insist::<DebugWait>(&params) => self.session.learn(state?),
            () = self.stops_have_ceased(params.ranks.as_ref()) => {}
        }
        Ok(())
    }

    async fn stops_have_ceased(&self, ranks: Option<&Ranks>) {
        let stopped = |known: &Known| {
            let groups = known.state.iter().flat_map(|state| &state.groups);
            let stopped =
                groups.filter(|group| group.status.state == RankState::Stopped).flat_map(|it| it.ranks.iter());
            stopped.filter(|rank| ranks.is_none_or(|ranks| ranks.contains(*rank))).count()
        };
        let (patience, mut seen) = (if self.is_script { SCRIPTS_PATIENCE } else { PATIENCE }, 0);
        loop {
            let before = seen;
            let change = self.session.until(|known| {
                seen = stopped(known);
                seen != before
            });
            if before == 0 {
                change.await;
            } else if tokio::time::timeout(patience, change).await.is_err() {
                return;
            }
        }
    }

    async fn report_stop(&mut self, ranks: Option<Ranks>) -> Outcome {
        self.view.forget_frame();
        // What the program printed on its way comes before the stop.
        self.output.catch_up().await?;
        self.view.report(ranks).await?;
        if self.session.state().is_some_and(|state| is_over(&state)) {
            self.session.until(|known| known.end.is_some()).await;
        }
        Ok(())
    }
}
