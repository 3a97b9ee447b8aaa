//! With `groupRanks`, a thread is an *entry*: the ranks that have the same state and stack. Its id is its first rank's.

use super::{
    adapter::Adapter,
    events::{each_rank, interest, is_alive},
    frames::{place, thread_of},
};
use rmproxy_protocol::{
    ErrorKind, Ranks, Result,
    debug::{DebugState, RankState, RankStatus, StopReason},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub ranks: Ranks,
    /// That of the rank with the most interesting stop.
    pub status: RankStatus,
}

#[derive(Default)]
pub(super) struct Grouping {
    /// As the editor was last told them.
    pub entries: Vec<Entry>,
    /// The ranks that the user has chosen to move. They share no entry with the others.
    focus: Option<Ranks>,
}

#[derive(Deserialize)]
pub(super) struct Focusing {
    pub ranks: Option<Ranks>,
}

impl Entry {
    pub(super) fn first(&self) -> u32 {
        self.ranks.first().unwrap_or_default()
    }

    pub(super) fn describe(&self, is_stopped: bool) -> Value {
        json!({"id": thread_of(self.first()), "name": self.name(), "ranks": self.ranks, "stopped": is_stopped})
    }

    /// Such as `ranks 0-1,3 at heat.c:88`.
    fn name(&self) -> String {
        let mut name = self.ranks.named();
        let waiting = if self.status.state == RankState::Blocked { ", waiting" } else { "" };
        name.extend(self.status.call.iter().map(|call| format!("{waiting} in {call}")));
        name.extend(self.status.frame.iter().map(|frame| match place(frame) {
            place if place.is_empty() => format!(" at {}", frame.function),
            place => format!(" at {place}"),
        }));
        name
    }
}

impl Grouping {
    /// The entries that `state` makes, by their first rank.
    pub(super) fn regroup(&self, state: &DebugState) -> Vec<Entry> {
        let mut found = HashMap::<_, (Vec<u32>, &RankStatus)>::new();
        for (rank, status) in each_rank(state).filter(|(_, status)| is_alive(status)) {
            let callers = state.same_callers.iter().position(|ranks| ranks.contains(rank));
            let crash = (status.reason == Some(StopReason::Signal)).then_some(&status.signal);
            let key = (status.state, &status.frame, &status.call, callers, crash, self.is_in_focus(rank));
            let (ranks, shown) = found.entry(key).or_insert((Vec::new(), status));
            ranks.push(rank);
            if interest(status) > interest(shown) {
                *shown = status;
            }
        }
        let entry =
            |(ranks, status): (_, &RankStatus)| Entry { ranks: Ranks::from_iter(ranks), status: status.clone() };
        let mut entries = Vec::from_iter(found.into_values().map(entry));
        entries.sort_by_key(Entry::first);
        entries
    }

    fn is_in_focus(&self, rank: u32) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.contains(rank))
    }

    pub(super) fn led_by(&self, rank: u32) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.first() == rank)
    }

    /// The ranks that the thread of `rank` stands for.
    pub(super) fn ranks_of(&self, rank: u32) -> Ranks {
        self.led_by(rank).map_or(Ranks::one(rank), |entry| entry.ranks.clone())
    }

    /// The ranks that a step of that thread moves. `None` is all.
    pub(super) fn moved_with(&self, rank: Option<u32>) -> Option<Ranks> {
        rank.filter(|rank| !self.is_in_focus(*rank)).map(|rank| self.ranks_of(rank)).or(self.focus.clone())
    }

    /// Takes the new entries. Gives the bodies of the `thread` events, and the stopped entries that the editor must hear of.
    pub(super) fn replace(&mut self, new: Vec<Entry>, has_stopped: impl Fn(u32) -> bool) -> (Vec<Value>, Vec<Entry>) {
        let event = |reason, entry: &Entry| json!({"reason": reason, "threadId": thread_of(entry.first())});
        let gone = self.entries.iter().filter(|old| new.iter().all(|entry| entry.first() != old.first()));
        let (mut events, mut stops) = (Vec::from_iter(gone.map(|old| event("exited", old))), Vec::new());
        for entry in &new {
            let (old, is_stopped) = (self.led_by(entry.first()), entry.status.state == RankState::Stopped);
            // The protocol has no event for a new name, and editors read the names again after this one.
            if old.is_none() || (old != Some(entry) && !is_stopped) {
                events.push(event("started", entry));
            }
            if is_stopped && (old != Some(entry) || entry.ranks.iter().any(&has_stopped)) {
                stops.push(entry.clone());
            }
        }
        self.entries = new;
        (events, stops)
    }
}

impl Adapter {
    /// The request `focus`, which is our addition to the protocol. The caller has the turn, and announces the result.
    pub(super) fn focus(&self, Focusing { ranks }: Focusing) -> Result<Value> {
        let all = Ranks::from_iter(each_rank(&self.ready()?).map(|(rank, _)| rank));
        if let Some(rank) = ranks.iter().flat_map(Ranks::iter).find(|rank| !all.contains(*rank)) {
            let hint = format!("the session has {}", all.named());
            return Err(ErrorKind::InvalidParams.error(format!("there is no rank {rank}")).hint(hint));
        }
        let memory = &mut *self.memory.lock();
        let Some(grouping) = &mut memory.grouping else {
            let hint = "add `groupRanks` to the configuration, or step a single thread";
            return Err(ErrorKind::InvalidState.error("each rank is a thread of its own here").hint(hint));
        };
        grouping.focus = ranks.filter(|ranks| !ranks.is_empty() && *ranks != all);
        // Its stop is told again, which brings the editor there.
        memory.told.favourite = grouping.focus.as_ref().and_then(Ranks::first).unwrap_or(memory.told.favourite);
        memory.told.stopped.remove(&memory.told.favourite);
        self.tell("focus", grouping.focus.as_ref().map_or(json!({}), |ranks| json!({"ranks": ranks})));
        Ok(json!({}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use std::collections::BTreeMap;

    fn state(groups: Value, same_callers: &[&str]) -> DebugState {
        let state = json!({
            "job": "1", "launched": true, "phase": "ready", "version": 1, "breakpoints": [],
            "groups": groups, "same_callers": same_callers,
        });
        serde_json::from_value(state).unwrap()
    }

    fn at(ranks: &str, state: &str, line: u32) -> Value {
        json!({"ranks": ranks, "state": state, "frame": {"function": "f", "file": "/src/heat.c", "line": line}})
    }

    #[test]
    fn ranks_share_an_entry_unless_their_callers_or_the_focus_part_them() {
        let (mut hit, mut waiting) = (at("5", "stopped", 8), at("62", "blocked", 9));
        (hit["reason"], waiting["call"]) = ("breakpoint".into(), "MPI_Barrier".into());
        let groups = json!([at("0-4,6-61", "stopped", 8), hit, waiting, {"ranks": "63", "state": "exited"}]);
        let grouping = Grouping { focus: "2-3".parse().ok(), ..Grouping::default() };
        let entries = grouping.regroup(&state(groups, &["0-60,62-63", "61"]));
        let names = [
            "ranks 0-1,4-60 at heat.c:8",
            "ranks 2-3 at heat.c:8",
            "rank 61 at heat.c:8",
            "rank 62, waiting in MPI_Barrier at heat.c:9",
        ];
        assert_eq!(Vec::from_iter(entries.iter().map(Entry::name)), names);
        assert_eq!(entries[0].status.reason, Some(StopReason::Breakpoint));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), ..ProptestConfig::default() })]

        #[test]
        fn an_editor_that_follows_the_events_has_the_entries(history in vec(vec((0..4usize, 0..2u32), 5), 1..8)) {
            let (mut grouping, mut shown) = (Grouping::default(), BTreeMap::new());
            for ranks in history {
                let states = ["running", "blocked", "stopped", "exited"];
                let groups = ranks.iter().zip(0..).map(|((state, line), rank)| at(&format!("{rank}"), states[*state], *line));
                let new = grouping.regroup(&state(groups.collect(), &[]));
                let (events, stops) = grouping.replace(new, |_| false);
                let told = events.iter().map(|it| it["threadId"].as_u64().unwrap() as u32 - 1);
                for rank in told.chain(stops.iter().map(Entry::first)) {
                    shown.insert(rank, grouping.led_by(rank).cloned());
                }
                prop_assert_eq!(&Vec::from_iter(shown.values().flatten().cloned()), &grouping.entries);
                let listed: usize = grouping.entries.iter().map(|entry| entry.ranks.len()).sum();
                prop_assert_eq!(listed, ranks.iter().filter(|(state, _)| *state != 3).count());
            }
        }
    }
}
