//! An array that is past the scheduler's limit is several arrays there, each with an id and indices from 1.
//! Any other job is one part, with its own indices.

use super::{Tracked, Unit};
use rmproxy_adapters::{report::Token, scheduler::ListedJob};
use rmproxy_protocol::Indices;

impl Tracked {
    fn part_size(&self) -> usize {
        self.intent.part_size.map_or(self.units.len(), |size| size as usize).max(1)
    }

    pub(crate) fn part_count(&self) -> usize {
        self.units.len().div_ceil(self.part_size())
    }

    pub(crate) fn units_in(&self, part: usize) -> &[Unit] {
        self.units.chunks(self.part_size()).nth(part).unwrap_or_default()
    }

    pub(crate) fn part_id(&self, part: usize) -> Option<&String> {
        if part == 0 { self.id.as_ref() } else { self.later_ids.get(&part) }
    }

    /// The scheduler's ids of all parts that have one.
    pub(crate) fn ids(&self) -> impl Iterator<Item = &String> {
        self.id.iter().chain(self.later_ids.values())
    }

    pub(crate) fn part_with_id(&self, id: &str) -> Option<usize> {
        (0..self.part_count()).find(|part| self.part_id(*part).is_some_and(|known| known == id))
    }

    pub(crate) fn part_marked_by(&self, token: &Token) -> Option<usize> {
        self.intent.token.as_ref()?.part_marked_by(token, self.part_count())
    }

    /// The parts that have no id, and whose fate is open.
    pub(crate) fn unplaced_parts(&self) -> impl Iterator<Item = usize> {
        (0..self.part_count()).filter(|part| self.part_id(*part).is_none() && self.is_open(*part))
    }

    /// The part has an element that has not ended.
    pub(crate) fn is_open(&self, part: usize) -> bool {
        self.unfinished_in(part).next().is_some()
    }

    pub(super) fn unfinished_in(&self, part: usize) -> impl Iterator<Item = &Unit> {
        self.units.unfinished(part * self.part_size()..(part + 1) * self.part_size())
    }

    /// The part that an element is in, and its index there.
    pub(crate) fn place_of(&self, index: Option<u32>) -> (usize, Option<u32>) {
        let position = self.intent.part_size.and_then(|_| self.units.position(index));
        position.map_or((0, index), |at| (at / self.part_size(), Some((at % self.part_size()) as u32 + 1)))
    }

    /// The id and the index under which the scheduler knows an element.
    pub(crate) fn native(&self, index: Option<u32>) -> Option<(&String, Option<u32>)> {
        let (part, index) = self.place_of(index);
        Some((self.part_id(part)?, index))
    }

    /// The user's index for the scheduler's.
    pub(crate) fn own_index(&self, part: usize, native: u32) -> Option<u32> {
        match self.intent.part_size {
            None => Some(native),
            Some(_) => self.units_in(part).get(native.checked_sub(1)? as usize)?.index,
        }
    }

    /// Gives a row of this job the user's indices, and says which part it is of. `None` if it has no such elements.
    pub(crate) fn translate(&self, mut row: ListedJob) -> Option<(usize, ListedJob)> {
        let part = self.part_of(&row).unwrap_or(0);
        if let Some(indices) = row.indices.as_mut().filter(|_| self.intent.part_size.is_some()) {
            *indices = Indices::new(indices.as_slice().iter().filter_map(|&index| self.own_index(part, index)))?;
        }
        Some((part, row))
    }
}
