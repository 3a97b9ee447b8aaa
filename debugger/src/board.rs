//! All that a session's clients can see of it. The ranks' tasks write it, and clients wait for its changes.

use rmproxy_protocol::{JobRef, Ranks, debug::*, stacks::Frame};
use std::collections::{BTreeMap, HashMap, VecDeque};

/// So many messages are kept for clients that come later.
const MOST_MESSAGES: usize = 100;

pub(crate) struct Board {
    pub job: JobRef,
    pub launched: bool,
    pub phase: DebugPhase,
    pub version: u64,
    /// Each with the version of its last change.
    ranks: BTreeMap<u32, (RankStatus, u64)>,
    /// How often a rank has stopped, ended or been resumed.
    pub moves: u64,
    pub breakpoints: Vec<Breakpoint>,
    last_breakpoint: u32,
    messages: VecDeque<DebugMessage>,
    pub end: Option<DebugEnd>,
}

impl Board {
    pub(crate) fn new(job: JobRef, launched: bool) -> Self {
        let (ranks, breakpoints, messages) = Default::default();
        let phase = DebugPhase::Waiting;
        Self { job, launched, phase, version: 1, ranks, moves: 0, breakpoints, last_breakpoint: 0, messages, end: None }
    }

    pub(crate) fn enter(&mut self, phase: DebugPhase) {
        (self.phase, self.version) = (phase, self.version + 1);
    }

    /// Whether the ranks are shown, and take commands.
    pub(crate) fn has_begun(&self) -> bool {
        matches!(self.phase, DebugPhase::Ready | DebugPhase::Ended)
    }

    /// For a session that ends before it has begun.
    pub(crate) fn forget_ranks(&mut self) {
        self.ranks.clear();
        self.messages.clear();
    }

    pub(crate) fn state(&self) -> DebugState {
        let (mut by_status, mut by_callers) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (rank, status) in self.statuses(None).filter(|_| self.has_begun()) {
            by_status.entry(RankStatus { callers: 0, ..status.clone() }).or_default().push(rank);
            by_callers.entry(status.callers).or_default().push(rank);
        }
        let group = |(status, ranks): (RankStatus, Vec<u32>)| RankGroup { ranks: Ranks::from_iter(ranks), status };
        let mut same_callers = Vec::from_iter(by_callers.into_values().map(Ranks::from_iter));
        same_callers.sort();
        let mut groups = Vec::from_iter(by_status.into_iter().map(group));
        groups.sort_by_key(|group| group.ranks.first());
        let Self { launched, phase, version, .. } = *self;
        DebugState {
            job: self.job.clone(),
            launched,
            phase,
            version,
            groups,
            same_callers,
            breakpoints: self.breakpoints.clone(),
        }
    }

    pub(crate) fn statuses(&self, wanted: Option<&Ranks>) -> impl Iterator<Item = (u32, &RankStatus)> {
        let all = self.ranks.iter().map(|(rank, (status, _))| (*rank, status));
        all.filter(move |(rank, _)| wanted.is_none_or(|wanted| wanted.contains(*rank)))
    }

    pub(crate) fn state_of(&self, rank: u32) -> RankState {
        self.ranks.get(&rank).map_or(RankState::Lost, |(status, _)| status.state)
    }

    pub(crate) fn changed_since(&self, version: u64) -> Ranks {
        self.ranks.iter().filter(|(_, (_, changed))| *changed > version).map(|(rank, _)| *rank).collect()
    }

    pub(crate) fn is_any_stopped(&self) -> bool {
        self.has_begun() && self.statuses(None).any(|(_, status)| status.state == RankState::Stopped)
    }

    pub(crate) fn has_settled(&self, ranks: Option<&Ranks>) -> bool {
        self.statuses(ranks).all(|(_, status)| status.state != RankState::Running)
    }

    /// A rank has moved. That may have freed the blocked ones, which have to show again that they are.
    pub(crate) fn set(&mut self, rank: u32, status: RankStatus) {
        (self.moves, self.version) = (self.moves + 1, self.version + 1);
        for entry in self.ranks.values_mut().filter(|(status, _)| status.state == RankState::Blocked) {
            *entry = (RankStatus::default(), self.version);
        }
        self.ranks.insert(rank, (status, self.version));
    }

    /// It does nothing if a rank has moved since the count was `moves`. Like those below, it says if there is a change.
    pub(crate) fn block(&mut self, rank: u32, status: RankStatus, moves: u64) -> bool {
        moves == self.moves && self.is_any_stopped() && self.change(rank, RankState::Running, status)
    }

    pub(crate) fn unblock(&mut self, rank: u32) -> bool {
        self.change(rank, RankState::Blocked, RankStatus::default())
    }

    fn change(&mut self, rank: u32, from: RankState, to: RankStatus) -> bool {
        let Some(entry) = self.ranks.get_mut(&rank).filter(|(status, _)| status.state == from) else { return false };
        self.version += 1;
        *entry = (to, self.version);
        true
    }

    /// Notes where a rank has found a breakpoint, or why it has not. The first place stays.
    pub(crate) fn place(&mut self, id: u32, found: Result<Frame, String>) -> bool {
        let Some(breakpoint) = self.breakpoints.iter_mut().find(|it| it.id == id && it.place.is_none()) else {
            return false;
        };
        (breakpoint.place, breakpoint.message) = (found.clone().ok(), found.err());
        self.version += 1;
        true
    }

    pub(crate) fn add_breakpoint(&mut self, spec: BreakpointSpec) -> u32 {
        (self.last_breakpoint, self.version) = (self.last_breakpoint + 1, self.version + 1);
        let message = Some("it is set when the ranks have started".into()).filter(|_| !self.has_begun());
        self.breakpoints.push(Breakpoint { id: self.last_breakpoint, spec, place: None, message });
        self.last_breakpoint
    }

    pub(crate) fn has_given_out(&self, breakpoint: u32) -> bool {
        (1..=self.last_breakpoint).contains(&breakpoint)
    }

    pub(crate) fn delete_breakpoints(&mut self, is_deleted: impl Fn(&Breakpoint) -> bool) {
        self.breakpoints.retain(|it| !is_deleted(it));
        self.version += 1;
    }

    /// A message about a rank. Until the session has begun, no client has had any, and equal ones are merged.
    pub(crate) fn remark(&mut self, rank: u32, text: String, hint: Option<String>) {
        let has_begun = self.has_begun();
        match self.messages.iter_mut().find(|it| !has_begun && it.text == text) {
            Some(same) => same.ranks = same.ranks.iter().chain([rank]).collect(),
            None => self.say(Ranks::one(rank), text, hint),
        }
    }

    pub(crate) fn say(&mut self, ranks: Ranks, text: String, hint: Option<String>) {
        let number = self.messages.back().map_or(1, |last| last.number + 1);
        self.messages.push_back(DebugMessage { number, ranks, text, hint });
        self.messages.drain(..self.messages.len().saturating_sub(MOST_MESSAGES));
    }

    pub(crate) fn message_after(&self, number: u64) -> Option<&DebugMessage> {
        self.messages.iter().find(|it| self.has_begun() && it.number > number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), ..ProptestConfig::default() })]

        /// Ranks stop, run, end and report blocks in any order, some from evidence that is out of date.
        #[test]
        fn a_rank_is_blocked_only_while_another_is_stopped(steps in vec((0..4u32, 0..6u8), 0..40)) {
            let mut board = Board::new("1".parse().unwrap(), true);
            let status = |state| RankStatus { state, ..RankStatus::default() };
            (0..4).for_each(|rank| board.set(rank, status(RankState::Stopped)));
            board.enter(DebugPhase::Ready);
            for (rank, step) in steps {
                let before = board.state();
                match step {
                    0..3 => board.set(rank, status([RankState::Running, RankState::Stopped, RankState::Exited][step as usize])),
                    3 => _ = board.block(rank, status(RankState::Blocked), board.moves),
                    4 => prop_assert!(!board.block(rank, status(RankState::Blocked), board.moves - 1)),
                    _ => _ = board.unblock(rank),
                }
                let (state, changed) = (board.state(), board.changed_since(before.version));
                prop_assert!(board.is_any_stopped() || state.groups.iter().all(|it| it.status.state != RankState::Blocked));
                prop_assert_eq!(state.groups.iter().map(|it| it.ranks.len()).sum::<usize>(), 4);
                for group in before.groups {
                    let is_told = |rank| changed.contains(rank) || board.state_of(rank) == group.status.state;
                    prop_assert!(group.ranks.iter().all(is_told));
                }
            }
        }
    }
}
