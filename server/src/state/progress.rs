//! The state of one job or array element.
//!
//! It keeps the strongest evidence of each kind and derives the state from that, so the order in
//! which facts arrive, and how often, does not matter.

use super::observation::{Exit, Fact};
use jiff::Timestamp;
use rmproxy_adapters::{reason, scheduler::Status};
use rmproxy_protocol::{Signal, State};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cancel {
    #[default]
    None,
    Requested,
    Sent,
    Confirmed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    earlier_attempts: u32,
    /// Evidence about the latest attempt.
    attempt: Attempt,
    cancel: Cancel,
    gone_at: Option<Timestamp>,
    /// Set once, and never to `lost`.
    outcome: Option<State>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Attempt {
    started: Option<Timestamp>,
    interconnect: Option<Arc<str>>,
    exit: Option<Exit>,
    /// The newest word of the scheduler that names an unfinished state.
    seen: Option<(Timestamp, Arc<Status>)>,
    /// The newest word that names no state: one for cleaning up, or one that the adapter does not know.
    unplaced: Option<(Timestamp, Arc<Status>)>,
    verdict: Option<Arc<Status>>,
    /// When we first knew that it ran.
    running_since: Option<Timestamp>,
    /// When it last gave a sign of life.
    alive_at: Option<Timestamp>,
}

/// What a client is shown.
#[derive(Debug, PartialEq)]
pub(crate) struct View<'a> {
    pub state: State,
    pub attempt: u32,
    pub native_state: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub node_list: Option<&'a str>,
    pub interconnect: Option<&'a str>,
    pub cancel_requested: bool,
}

impl Progress {
    pub(crate) fn apply(&mut self, at: Timestamp, fact: &Fact) {
        match fact {
            Fact::Accepted { .. } | Fact::Unclear { .. } | Fact::Located(_) | Fact::Grew { .. } => {}
            Fact::PartAccepted { .. } | Fact::Noted(_) => {}
            Fact::CancelRequested | Fact::CancelSent { .. } | Fact::Gone if self.outcome.is_some() => {}
            Fact::CancelRequested => self.cancel = self.cancel.max(Cancel::Requested),
            Fact::CancelSent { confirmed: false } => self.cancel = self.cancel.max(Cancel::Sent),
            Fact::CancelSent { confirmed: true } => self.cancel = Cancel::Confirmed,
            Fact::Gone => self.gone_at = self.gone_at.max(Some(at)),
            Fact::Started { attempt, time, interconnect } => {
                if let Some(attempt) = self.enter(*attempt).filter(|attempt| attempt.started.is_none()) {
                    attempt.started = Some(*time);
                    attempt.interconnect = interconnect.as_deref().map(Arc::from);
                    attempt.note_life(at, true);
                }
            }
            Fact::Exited { attempt, exit } => {
                if let Some(attempt) = self.enter(*attempt).filter(|attempt| attempt.exit.is_none()) {
                    attempt.exit = Some(*exit);
                    attempt.running_since.get_or_insert(at);
                }
            }
            Fact::Seen { attempt, status } => self.see(at, *attempt, status),
        }
        self.outcome = self.outcome.or_else(|| self.conclude());
    }

    /// The evidence about attempt `number`, unless that attempt no longer matters.
    fn enter(&mut self, number: u32) -> Option<&mut Attempt> {
        if number > self.attempt() && self.outcome.is_none() {
            self.earlier_attempts = number - 1;
            self.attempt = Attempt::default();
        }
        (number == self.attempt()).then_some(&mut self.attempt)
    }

    fn see(&mut self, at: Timestamp, number: u32, status: &Arc<Status>) {
        let outcome = self.outcome;
        let Some(attempt) = self.enter(number) else { return };
        match status.state {
            Some(state) if state.is_final() => {
                if outcome.is_none_or(|outcome| outcome == state) {
                    attempt.verdict.get_or_insert_with(|| status.clone());
                }
            }
            _ if outcome.is_some() => {}
            None => {
                attempt.note_life(at, false);
                keep_newest(&mut attempt.unplaced, at, status);
            }
            Some(state) => {
                attempt.note_life(at, matches!(state, State::Running | State::Suspended));
                keep_newest(&mut attempt.seen, at, status);
            }
        }
    }

    fn conclude(&self) -> Option<State> {
        let by_code = |exit: Exit| if exit.code == 0 { State::Completed } else { State::Failed };
        if let Some(verdict) = &self.attempt.verdict {
            // A script of ours says whether it was told to end. Of any other, only a failure suggests it.
            let was_cut_short = match self.attempt.exit {
                Some(exit) => !exit.decisive,
                None => self.attempt.started.is_some() || verdict.state == Some(State::Failed),
            };
            let was_cancelled =
                verdict.may_be_cancelled == Some(true) && self.cancel == Cancel::Confirmed && was_cut_short;
            return if was_cancelled { Some(State::Cancelled) } else { verdict.state };
        }
        match self.attempt.exit {
            Some(exit) if exit.decisive && self.cancel == Cancel::None => Some(by_code(exit)),
            _ if !self.is_gone() => None,
            Some(exit) if exit.decisive => Some(by_code(exit)),
            _ if self.cancel == Cancel::Confirmed => Some(State::Cancelled),
            // It may have been cancelled or timed out, and have exited 0 from its trap.
            Some(exit) if exit.code == 0 && exit.signal == Some(Signal::TERM) => None,
            exit => exit.map(by_code),
        }
    }

    fn is_gone(&self) -> bool {
        self.gone_at.is_some() && self.gone_at >= self.attempt.alive_at
    }

    pub(crate) fn state(&self) -> State {
        let seen = self.attempt.seen.as_ref().and_then(|(_, status)| status.state);
        match (self.outcome, seen) {
            (Some(outcome), _) => outcome,
            _ if self.is_gone() => State::Lost,
            (_, Some(State::Suspended)) => State::Suspended,
            _ if self.has_run() => State::Running,
            _ => seen.unwrap_or(State::Queued),
        }
    }

    pub(crate) fn attempt(&self) -> u32 {
        self.earlier_attempts.saturating_add(1)
    }

    /// The attempt that a poll speaks of, for schedulers that do not count: a job that waits
    /// although it was known to run before the poll began has been requeued.
    pub(crate) fn attempt_of(&self, status: &Status, poll_began: Timestamp) -> u32 {
        // A poll that a requeue has overtaken still shows the run before it.
        let is_overtaken = !self.has_run() && self.attempt.alive_at > Some(poll_began);
        if let Some(earlier) = status.attempt.filter(|attempt| is_overtaken && *attempt < self.attempt()) {
            return earlier;
        }
        let waits = matches!(status.state, Some(State::Queued | State::Held));
        let requeued = waits && self.attempt.running_since.is_some_and(|since| since < poll_began);
        self.attempt().saturating_add(requeued.into()).max(status.attempt.unwrap_or(0))
    }

    pub(crate) fn cancel(&self) -> Cancel {
        self.cancel
    }

    pub(crate) fn has_outcome(&self) -> bool {
        self.outcome.is_some()
    }

    pub(crate) fn has_run(&self) -> bool {
        self.attempt.running_since.is_some()
    }

    /// Whether the job's files show that it has ended, though not how.
    pub(crate) fn has_ended_unseen(&self) -> bool {
        self.attempt.seen.as_ref().is_some_and(|(_, status)| status.reason.as_deref() == Some(reason::ENDED_UNSEEN))
    }

    pub(crate) fn reported_start(&self) -> Option<Timestamp> {
        self.attempt.started
    }

    pub(crate) fn reported_exit(&self) -> Option<Exit> {
        self.attempt.exit
    }

    pub(crate) fn view(&self) -> View<'_> {
        let state = self.state();
        let Attempt { exit, verdict, seen, unplaced, .. } = &self.attempt;
        let is_latest = |at: &Timestamp| !state.is_final() && seen.as_ref().is_none_or(|(before, _)| before < at);
        let unplaced = unplaced.as_ref().filter(|(at, _)| is_latest(at)).map(|(_, status)| &**status);
        let seen = seen.as_ref().map(|(_, status)| &**status);
        let current = verdict.as_deref().or(seen.filter(|seen| seen.state == Some(state)));
        let exit = exit.filter(|_| state.is_final());
        // The job knows its code best: accounting keeps only 7 bits of it. But a report that saw
        // TERM may be from before a requeue of which nothing else is known yet.
        let own_code = exit.filter(|exit| exit.signal != Some(Signal::TERM)).map(|exit| exit.code);
        let exit_code = own_code.or(current.and_then(|status| status.exit_code)).or(exit.map(|exit| exit.code));
        // A shell gives 128 + N for a program that died of signal N.
        let died_of = exit.map(|exit| exit.code - 128).filter(|number| (1..=64).contains(number));
        let told_to_end = exit.and_then(|exit| exit.signal).filter(|signal| *signal == Signal::TERM);
        // Some schedulers infer a signal from the code too.
        let disproved = died_of.filter(|_| exit.is_some_and(|exit| exit.is_own_code));
        let signal = current.and_then(|status| status.signal).or(died_of).filter(|number| Some(*number) != disproved);
        let signal = signal.or(told_to_end.map(Signal::number));
        let unexplained = match (state, told_to_end) {
            _ if verdict.is_some() => None,
            (State::Lost | State::Failed, Some(_)) => Some("it was told to end, and the scheduler no longer says why"),
            (State::Lost, None) if self.has_ended_unseen() => Some(reason::ENDED_UNSEEN),
            (State::Lost, None) => Some("the scheduler no longer knows the job, and it left no report"),
            _ => None,
        };
        let ran = verdict.as_deref().into_iter().chain(seen.filter(|_| self.has_run()));
        View {
            state,
            attempt: self.attempt(),
            native_state: unplaced.or(current).and_then(|status| status.native_state.as_deref()),
            reason: current.and_then(|status| status.reason.as_deref()).or(unexplained),
            exit_code,
            signal: signal.filter(|_| state != State::Completed),
            started_at: self.attempt.started.or_else(|| ran.clone().find_map(|status| status.started_at)),
            ended_at: exit.map(|exit| exit.time).or(verdict.as_ref().and_then(|verdict| verdict.ended_at)),
            node_list: ran.clone().find_map(|status| status.node_list.as_deref()),
            interconnect: self.attempt.interconnect.as_deref(),
            cancel_requested: self.cancel != Cancel::None,
        }
    }
}

fn keep_newest(kept: &mut Option<(Timestamp, Arc<Status>)>, at: Timestamp, status: &Arc<Status>) {
    if kept.as_ref().is_none_or(|(newest, _)| at >= *newest) {
        *kept = Some((at, status.clone()));
    }
}

impl Attempt {
    fn note_life(&mut self, at: Timestamp, running: bool) {
        self.alive_at = self.alive_at.max(Some(at));
        if running {
            self.running_since = Some(self.running_since.map_or(at, |since| since.min(at)));
        }
    }
}
