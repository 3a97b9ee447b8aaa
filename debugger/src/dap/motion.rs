//! `continue`, the steps and `pause`. They move all ranks, unless the request names some.

use super::{
    adapter::Adapter,
    events::{each_rank, is_alive},
    frames::{rank_of, thread_of},
};
use rmproxy_protocol::{
    Ranks, Result,
    debug::{DebugRanksParams, DebugResumeParams, Motion, RankState},
    methods::{DebugPause, DebugResume},
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Moving {
    thread_id: Option<u32>,
    single_thread: Option<bool>,
    /// Our addition to the protocol.
    ranks: Option<Ranks>,
}

impl Adapter {
    /// `None` is all ranks. A step keeps to the focus, and a pause does not.
    fn chosen(&self, Moving { thread_id, single_thread, ranks }: Moving, is_step: bool) -> Result<Option<Ranks>> {
        let (state, is_single) = (self.ready()?, single_thread == Some(true));
        // Some editors make a thread up when they mean all.
        let rank = match rank_of(&state, thread_id.unwrap_or_default()) {
            Ok((rank, _)) => Some(rank),
            Err(error) if is_single => return Err(error),
            Err(_) => None,
        };
        let mut memory = self.memory.lock();
        memory.told.favourite = rank.unwrap_or(memory.told.favourite);
        Ok(ranks.or_else(|| match (&memory.grouping, rank.filter(|_| is_single)) {
            (Some(grouping), Some(rank)) => Some(grouping.ranks_of(rank)),
            (Some(grouping), None) => grouping.moved_with(rank).filter(|_| is_step),
            (None, single) => single.map(Ranks::one),
        }))
    }

    pub(super) async fn resume(&self, command: &str, moving: Moving) -> Result<Value> {
        let motion = match command {
            "next" => Motion::Next,
            "stepIn" => Motion::Step,
            "stepOut" => Motion::Finish,
            _ => Motion::Continue,
        };
        let ranks = self.chosen(moving, true)?;
        let are_all = ranks.is_none();
        self.move_ranks(ranks, motion).await?;
        Ok(if motion == Motion::Continue { json!({"allThreadsContinued": are_all}) } else { json!({}) })
    }

    pub(super) async fn move_ranks(&self, ranks: Option<Ranks>, motion: Motion) -> Result<()> {
        let params = DebugResumeParams { session: self.name.clone(), once: None, ranks: ranks.clone(), motion };
        let state = self.daemon.call::<DebugResume>(params).await?;
        let (mut memory, moves) = (self.memory.lock(), |rank| ranks.as_ref().is_none_or(|it| it.contains(rank)));
        memory.told.version = state.version;
        memory.handles.forget(moves);
        let mut moved = Vec::from_iter(memory.told.stopped.extract_if(.., |rank| moves(*rank)));
        moved.retain(|rank| memory.has_thread(*rank));
        // An editor takes only the thread that it named to be running.
        for rank in moved.into_iter().take(if ranks.is_none() { 1 } else { usize::MAX }) {
            self.tell("continued", json!({"threadId": thread_of(rank), "allThreadsContinued": ranks.is_none()}));
        }
        Ok(())
    }

    pub(super) async fn pause(&self, moving: Moving) -> Result<Value> {
        let (state, ranks) = (self.ready()?, self.chosen(moving, false)?);
        let is_meant = |rank: u32| ranks.as_ref().is_none_or(|ranks| ranks.contains(rank));
        let mut meant = each_rank(&state).filter(|(rank, status)| is_meant(*rank) && is_alive(status));
        if meant.all(|(_, status)| status.state == RankState::Stopped) {
            // The editor waits for an event, so they are told again.
            self.memory.lock().told.stopped.retain(|rank| !is_meant(*rank));
        }
        self.daemon.call::<DebugPause>(DebugRanksParams { session: self.name.clone(), ranks }).await?;
        Ok(json!({}))
    }
}
