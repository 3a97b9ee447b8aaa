//! Turns the session's states into events.
//!
//! An editor jumps to each thread that stops. So ranks that stop together are told together, in one event if they are all.

use super::{
    adapter::{Adapter, Memory},
    entries::Entry,
    frames::thread_of,
};
use futures_util::{StreamExt, stream::BoxStream};
use rmproxy_protocol::{
    Ranks, dap,
    debug::{DebugItem, DebugPhase, DebugState, Motion, RankState, RankStatus, StopReason},
    debug_text,
};
use serde_json::{Value, json};
use std::{cmp::Reverse, collections::BTreeSet, time::Duration};
use tokio::time::Instant;

/// How long a rank's stop waits for those of the ranks that still run.
const GATHERING: Duration = Duration::from_secs(1);

/// What the editor takes the ranks to be.
#[derive(Default)]
pub(super) struct Told {
    pub stopped: BTreeSet<u32>,
    blocked: BTreeSet<u32>,
    alive: BTreeSet<u32>,
    /// Older states are from before the editor's last command.
    pub version: u64,
    /// The rank that the user last moved, and will want to see again.
    pub favourite: u32,
    /// When the untold stops can wait no longer.
    deadline: Option<Instant>,
}

impl Memory {
    /// Whether the editor has a thread with this rank's id.
    pub(super) fn has_thread(&self, rank: u32) -> bool {
        self.grouping.as_ref().is_none_or(|grouping| grouping.led_by(rank).is_some())
    }
}

pub(super) fn each_rank(state: &DebugState) -> impl Iterator<Item = (u32, &RankStatus)> {
    state.groups.iter().flat_map(|group| group.ranks.iter().map(|rank| (rank, &group.status)))
}

pub(super) fn is_alive(status: &RankStatus) -> bool {
    !matches!(status.state, RankState::Exited | RankState::Lost)
}

impl Adapter {
    /// Gives the worst exit code of the ranks, if all have exited.
    pub(super) async fn follow_session(&self, mut items: BoxStream<'static, DebugItem>) -> Option<i32> {
        loop {
            self.transcript.room().await;
            let deadline = self.memory.lock().told.deadline;
            let item = match deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, items.next()).await.ok(),
                None => Some(items.next().await),
            };
            let _turn = self.turn.lock().await;
            match item {
                None => self.announce(true).await,
                Some(Some(DebugItem::State { state, changed })) => {
                    self.take_state(state, &changed);
                    self.announce(false).await;
                }
                Some(Some(DebugItem::Message(message))) => {
                    let ranks = if message.ranks.is_empty() { String::new() } else { message.ranks.named() + ": " };
                    let hint = message.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                    self.say("important", &format!("{ranks}{}{hint}", message.text));
                }
                Some(Some(DebugItem::End(end))) => {
                    match &end.error {
                        Some(error) => self.say("important", &dap::with_hint(error)),
                        None => self.say("console", &end.message),
                    }
                    break;
                }
                Some(Some(DebugItem::Unknown)) => {}
                Some(None) => break,
            }
        }
        let mut memory = self.memory.lock();
        let state = memory.state.as_mut()?;
        state.phase = DebugPhase::Ended;
        let code = |status: &RankStatus| status.exit_code.or(status.signal.as_ref().map(|_| 1));
        let codes = state.groups.iter().map(|it| code(&it.status).filter(|_| it.status.state == RankState::Exited));
        codes.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// Tells what need not wait: breakpoints, and ranks that have started, ended or been moved by someone else.
    fn take_state(&self, state: DebugState, changed: &Ranks) {
        let memory = &mut *self.memory.lock();
        for breakpoint in memory.marks.update(&state.breakpoints, memory.line_shift) {
            self.tell("breakpoint", json!({"reason": "changed", "breakpoint": breakpoint}));
        }
        for (rank, status) in each_rank(&state) {
            let (has_thread, thread) = (memory.has_thread(rank), thread_of(rank));
            // Entries come and go only when the ranks have settled.
            let (is_own, told) = (memory.grouping.is_none(), &mut memory.told);
            if is_own && is_alive(status) && told.alive.insert(rank) {
                self.tell("thread", json!({"reason": "started", "threadId": thread}));
            } else if !is_alive(status) && told.alive.remove(&rank) {
                self.tell("thread", json!({"reason": "exited", "threadId": thread}));
            }
            if (changed.contains(rank) || status.state != RankState::Stopped) && told.stopped.remove(&rank) {
                memory.handles.forget(|of| of == rank);
                if is_alive(status) && has_thread {
                    self.tell("continued", json!({"threadId": thread, "allThreadsContinued": false}));
                }
            }
        }
        memory.state = Some(state);
    }

    /// Tells of the stops, once the ranks have settled or `is_overdue`. The caller has the turn.
    pub(super) async fn announce(&self, is_overdue: bool) {
        if self.passes_first_stop()
            && let Err(error) = self.move_ranks(None, Motion::Continue).await
        {
            self.say("important", &dap::with_hint(&error));
        }
        let memory = &mut *self.memory.lock();
        let deadline = memory.told.deadline.take().unwrap_or_else(|| Instant::now() + GATHERING);
        let is_current = |state: &&DebugState| state.phase == DebugPhase::Ready && state.version >= memory.told.version;
        let Some(state) = memory.state.as_ref().filter(is_current).filter(|_| memory.is_configured) else { return };
        let ranks_in = |wanted| each_rank(state).filter(move |(_, status)| status.state == wanted);
        let stops = Vec::from_iter(ranks_in(RankState::Stopped).filter(|it| !memory.told.stopped.contains(&it.0)));
        let entries = memory.grouping.as_ref().map(|grouping| grouping.regroup(state));
        if ranks_in(RankState::Running).next().is_some() && !is_overdue {
            let has_regrouped = entries.as_ref() != memory.grouping.as_ref().map(|grouping| &grouping.entries);
            memory.told.deadline = (!stops.is_empty() || has_regrouped).then_some(deadline);
            return;
        }
        let blocked = BTreeSet::from_iter(ranks_in(RankState::Blocked).map(|(rank, _)| rank));
        for group in &state.groups {
            let is_new = |rank| blocked.contains(&rank) && !memory.told.blocked.contains(&rank);
            let has_crashed =
                group.status.reason == Some(StopReason::Signal) && stops.iter().any(|it| group.ranks.contains(it.0));
            if group.ranks.iter().any(is_new) || has_crashed {
                let words = debug_text::status(&group.status, super::frames::place);
                self.say("console", &debug_text::rows([(&group.ranks, words)]));
            }
        }
        memory.told.blocked = blocked;
        let fresh = Ranks::from_iter(stops.iter().map(|(rank, _)| *rank));
        memory.told.stopped.extend(fresh.iter());
        let mut are_all = each_rank(state).all(|(_, status)| status.state == RankState::Stopped || !is_alive(status));
        let mut stops = match memory.grouping.as_mut().zip(entries) {
            Some((grouping, entries)) => {
                // Each entry has a reason of its own to show.
                are_all &= entries.len() == 1;
                let (events, stops) = grouping.replace(entries, |rank| fresh.contains(rank));
                events.into_iter().for_each(|body| self.tell("thread", body));
                stops
            }
            None => Vec::from_iter(stops.iter().map(|it| Entry { ranks: Ranks::one(it.0), status: it.1.clone() })),
        };
        let is_fresh = |entry: &Entry| entry.ranks.iter().any(|rank| fresh.contains(rank));
        stops.sort_by_key(|it| {
            (!is_fresh(it), Reverse(interest(&it.status)), !it.ranks.contains(memory.told.favourite), it.first())
        });
        for (position, entry) in stops.iter().enumerate().take(if are_all { 1 } else { usize::MAX }) {
            let mut body = stop(&entry.status, entry.status.breakpoint.and_then(|id| memory.marks.by_session_id(id)));
            body["threadId"] = thread_of(entry.first()).into();
            body["allThreadsStopped"] = are_all.into();
            body["preserveFocusHint"] = (position > 0 || !is_fresh(entry)).into();
            self.tell("stopped", body);
        }
    }

    /// True once, when the editor has set its breakpoints and the ranks wait at a place that it does not want to see.
    fn passes_first_stop(&self) -> bool {
        let memory = &mut *self.memory.lock();
        let state = memory.state.as_ref().filter(|state| state.phase == DebugPhase::Ready && memory.is_configured);
        let (Some(state), Some(target)) = (state, &mut memory.target) else { return false };
        let is_wanted = |it: &RankStatus| matches!(it.reason, Some(StopReason::Signal | StopReason::Breakpoint));
        std::mem::take(&mut target.runs_on) && !state.groups.iter().any(|group| is_wanted(&group.status))
    }
}

/// Of the ranks that stop together, the editor shows the highest.
pub(super) fn interest(status: &RankStatus) -> u8 {
    match status.reason {
        Some(StopReason::Signal) => 2,
        Some(StopReason::Breakpoint | StopReason::Other) => 1,
        _ => 0,
    }
}

/// `mark` is the editor's id of the breakpoint, and whether it is on a function.
fn stop(status: &RankStatus, mark: Option<(u32, bool)>) -> Value {
    let reason = match status.reason {
        Some(StopReason::Entry) => "entry",
        Some(StopReason::Breakpoint) if mark.is_some_and(|mark| mark.1) => "function breakpoint",
        Some(StopReason::Breakpoint) => "breakpoint",
        Some(StopReason::Step) => "step",
        Some(StopReason::Signal) => "exception",
        Some(StopReason::Attach | StopReason::Pause | StopReason::Other) | None => "pause",
    };
    let mut body = json!({"reason": reason});
    mark.into_iter().for_each(|(id, _)| body["hitBreakpointIds"] = json!([id]));
    status.signal.iter().for_each(|signal| body["text"] = json!(signal));
    status.detail.iter().for_each(|detail| body["description"] = json!(detail));
    body
}
