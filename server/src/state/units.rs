//! The elements of an array, or the one unit of a plain job. Their progress changes only through this file, which
//! keeps an array's totals true.

use super::{
    Progress,
    tally::{Share, Tally},
};
use jiff::Timestamp;
use rmproxy_protocol::Indices;
use std::ops::{Deref, Range};

/// A job that is no array, or one element.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    pub index: Option<u32>,
    pub progress: Progress,
    /// When the last poll that listed it began.
    pub listed_at: Option<Timestamp>,
    /// Since when polls have left it out.
    pub absent_since: Option<Timestamp>,
}

/// Never empty, and sorted by index.
#[derive(Clone, Debug)]
pub(crate) struct Units {
    all: Vec<Unit>,
    array: Option<Box<Array>>,
}

#[derive(Clone, Debug)]
pub(super) struct Array {
    pub indices: Indices,
    pub tally: Tally,
}

impl Deref for Units {
    type Target = [Unit];

    fn deref(&self) -> &[Unit] {
        &self.all
    }
}

impl Units {
    pub(super) fn new(array: Option<&Indices>) -> Self {
        let mut units = Self { all: vec![Unit::default()], array: None };
        if let Some(indices) = array {
            units.add(indices.as_slice());
        }
        units
    }

    /// Adds the elements that are new, and returns whether there were any. A plain job that has not ended becomes an
    /// array, whose elements start with its progress.
    pub(super) fn add(&mut self, indices: &[u32]) -> bool {
        let new: Vec<_> = indices.iter().filter(|&&index| self.position(Some(index)).is_none()).collect();
        if new.is_empty() || (self.array.is_none() && self.all[0].progress.has_outcome()) {
            return false;
        }
        let template = if self.array.is_some() { Unit::default() } else { self.all.remove(0) };
        self.all.extend(new.into_iter().map(|&index| Unit { index: Some(index), ..template.clone() }));
        self.all.sort_unstable_by_key(|unit| unit.index);
        let mut tally = Tally::default();
        for (position, unit) in self.all.iter().enumerate() {
            tally.add(position, Share::of(&unit.progress));
        }
        let indices = Indices::new(self.all.iter().filter_map(|unit| unit.index));
        self.array = indices.map(|indices| Box::new(Array { indices, tally }));
        true
    }

    pub(super) fn array(&self) -> Option<&Array> {
        self.array.as_deref()
    }

    pub(super) fn position(&self, index: Option<u32>) -> Option<usize> {
        self.all.binary_search_by_key(&index, |unit| unit.index).ok()
    }

    /// Changes the progress of the unit at `position`.
    pub(super) fn change<T>(&mut self, position: usize, change: impl FnOnce(&mut Progress) -> T) -> T {
        let progress = &mut self.all[position].progress;
        let Some(array) = &mut self.array else { return change(progress) };
        let old = Share::of(progress);
        let result = change(progress);
        array.tally.replace(position, old, Share::of(progress));
        result
    }

    /// Notes that the poll which began at `poll` listed a unit, and returns the unit.
    pub(crate) fn note_listed(&mut self, index: Option<u32>, poll: Timestamp) -> Option<&Unit> {
        let position = self.position(index)?;
        let unit = &mut self.all[position];
        (unit.listed_at, unit.absent_since) = (unit.listed_at.max(Some(poll)), None);
        Some(unit)
    }

    /// Notes that the poll which began at `poll` is the first to leave a unit out.
    pub(crate) fn note_absent(&mut self, index: Option<u32>, poll: Timestamp) {
        if let Some(position) = self.position(index) {
            self.all[position].absent_since = Some(poll);
        }
    }

    /// The unit that speaks for the job: the first that is busiest, or else that ended worst.
    pub(super) fn leader(&self) -> &Unit {
        &self.all[self.array().and_then(|array| array.tally.leader()).unwrap_or(0)]
    }

    /// The units among `positions` that have not ended, the busiest first.
    pub(super) fn unfinished(&self, positions: Range<usize>) -> impl Iterator<Item = &Unit> {
        let is_open = self.array.is_none() && positions.contains(&0) && !self.all[0].progress.state().is_final();
        let elements = self.array().map(|array| array.tally.unfinished(positions)).into_iter().flatten();
        elements.chain(is_open.then_some(0)).map(|position| &self.all[position])
    }

    /// A unit that has not ended is to be cancelled, and the scheduler has not been told.
    pub(crate) fn has_unsent_cancel(&self) -> bool {
        match self.array() {
            Some(array) => array.tally.has_unsent_cancel(),
            None => Share::of(&self.all[0].progress).has_unsent_cancel,
        }
    }
}
