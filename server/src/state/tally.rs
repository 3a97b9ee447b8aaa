//! The totals over an array's elements. They follow each change, so that no question about the whole array has to
//! visit its elements.

use super::{Cancel, Progress};
use jiff::Timestamp;
use rmproxy_protocol::State::{self, *};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

/// The order in which elements speak for their array: the busiest first, then those that ended worst.
/// `failed` comes before `lost`, so that later evidence cannot change the array's state.
const PRECEDENCE: [State; 9] = [Running, Suspended, Queued, Held, Failed, Lost, Timeout, Cancelled, Completed];

/// What one element adds to the totals.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Share {
    state: State,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    pub has_unsent_cancel: bool,
}

impl Share {
    pub(super) fn of(progress: &Progress) -> Self {
        let view = progress.view();
        let has_unsent_cancel = !view.state.is_final() && progress.cancel() == Cancel::Requested;
        Self { state: view.state, started_at: view.started_at, ended_at: view.ended_at, has_unsent_cancel }
    }
}

/// Elements are named by their positions in the array.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    by_state: BTreeMap<State, BTreeSet<u32>>,
    starts: Times,
    ends: Times,
    unsent_cancels: usize,
}

impl Tally {
    pub(super) fn add(&mut self, position: usize, share: Share) {
        self.by_state.entry(share.state).or_default().insert(position as u32);
        self.starts.add(share.started_at);
        self.ends.add(share.ended_at);
        self.unsent_cancels += usize::from(share.has_unsent_cancel);
    }

    pub(super) fn replace(&mut self, position: usize, old: Share, new: Share) {
        if old != new {
            self.by_state.entry(old.state).or_default().remove(&(position as u32));
            self.starts.remove(old.started_at);
            self.ends.remove(old.ended_at);
            self.unsent_cancels -= usize::from(old.has_unsent_cancel);
            self.add(position, new);
        }
    }

    /// The element that speaks for the array.
    pub(super) fn leader(&self) -> Option<usize> {
        PRECEDENCE.iter().find_map(|state| Some(*self.by_state.get(state)?.first()? as usize))
    }

    /// The elements among `positions` that have not ended, the busiest first.
    pub(super) fn unfinished(&self, positions: Range<usize>) -> impl Iterator<Item = usize> {
        let groups = PRECEDENCE.iter().filter(|state| !state.is_final()).filter_map(|state| self.by_state.get(state));
        groups.flat_map(move |group| group.range(positions.start as u32..positions.end as u32)).map(|at| *at as usize)
    }

    /// A state that no element is in any more has a count of 0.
    pub(super) fn counts(&self) -> BTreeMap<State, u32> {
        self.by_state.iter().map(|(state, group)| (*state, group.len() as u32)).collect()
    }

    pub(super) fn first_start(&self) -> Option<Timestamp> {
        self.starts.0.keys().next().copied()
    }

    pub(super) fn last_end(&self) -> Option<Timestamp> {
        self.ends.0.keys().next_back().copied()
    }

    pub(super) fn has_unsent_cancel(&self) -> bool {
        self.unsent_cancels > 0
    }
}

/// How many elements have each time. A requeue takes an element's times back.
#[derive(Clone, Debug, Default)]
struct Times(BTreeMap<Timestamp, u32>);

impl Times {
    fn add(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time {
            *self.0.entry(time).or_default() += 1;
        }
    }

    fn remove(&mut self, time: Option<Timestamp>) {
        let Some((time, count)) = time.and_then(|time| self.0.remove_entry(&time)) else { return };
        if count > 1 {
            self.0.insert(time, count - 1);
        }
    }
}
